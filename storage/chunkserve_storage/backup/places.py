"""Where backups are kept: a folder, or a prefix in an S3 bucket."""

import contextlib
import hashlib
import re
from pathlib import Path
from typing import Protocol

from chunkserve_storage.disk import naming_disk_errors, replace_durably
from chunkserve_storage.reading import read_limited
from chunkserve_storage.store import DiskFull, StoreError


class Place(Protocol):
    """Somewhere that a backup's files are kept."""

    def read(self, name: str, max_bytes: int) -> bytes | None:
        """Returns None if it is missing, and raises `TooLarge` without reading it."""

    def sha256(self, name: str) -> str:
        """Returns its hash, for which it is read in pieces."""

    def write(self, name: str, data: bytes) -> None:
        """Durable on return, and never seen in part."""

    def names(self) -> list[str]:
        """The top level only."""


def open_place(location: str) -> Place:
    if "://" not in location:
        return Folder(Path(location).expanduser())
    # The location is not quoted: it may be a store's URL, or hold keys.
    if not re.fullmatch(r"s3://[\w.-]+(/.*)?", location):
        raise StoreError("a backup is a folder or s3://bucket/prefix; S3's keys go in AWS_* variables")
    try:
        from chunkserve_storage.backup.s3 import Bucket
    except ModuleNotFoundError as error:
        raise StoreError(f"s3:// needs {error.name}: install chunkserve with the extra [s3]") from None
    return Bucket(location)


class Folder:
    """A folder for a backup. Only its owner can read the files, since a backup holds the world's secret."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __str__(self) -> str:
        return str(self._path)

    def read(self, name: str, max_bytes: int) -> bytes | None:
        with naming_disk_errors(self._path), contextlib.suppress(FileNotFoundError):
            return read_limited(self._path / name, max_bytes)
        return None

    def sha256(self, name: str) -> str:
        with naming_disk_errors(self._path), (self._path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def write(self, name: str, data: bytes) -> None:
        try:
            with naming_disk_errors(self._path):
                replace_durably({self._path / name: data}, mode=0o600)
        except DiskFull:
            raise DiskFull(f"the disk of {self} is full") from None

    def names(self) -> list[str]:
        with naming_disk_errors(self._path):
            return [path.name for path in self._path.glob("[!.]*") if path.name != "lost+found"]
