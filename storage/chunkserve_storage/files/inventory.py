"""The file that says what `edited/` should hold, so that a folder knows it without its journal.

    header    16 bytes "chunkserve list\\n", u64 number of records when the file was last written whole
    records   u64 key, 16 bytes of digest; all zeros if the chunk is no longer edited

Numbers are big-endian. Records are appended, and a key's last one counts.
"""

import os
import struct
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from chunkserve_storage.disk import no_check, replace_durably, sync_files, write_all
from chunkserve_storage.keys import DATA
from chunkserve_storage.store import DIGEST_BYTES, INDEX_RECORD, NO_DIGEST, Index, StoreError

FILE_NAME = "inventory"
# It is written whole again once it has doubled and grown by this.
SLACK_RECORDS = 65_536

_SLICE_RECORDS = 65_536
_MAGIC = b"chunkserve list\n"
_HEADER = struct.Struct(f">{len(_MAGIC)}sQ")
_RECORD = struct.Struct(f">Q{DIGEST_BYTES}s")


class Inventory:
    """The list of a folder's edited chunks. Whoever changes it holds the world's write lock."""

    def __init__(self, world_folder: Path, check: Callable[[], None] = no_check) -> None:
        self._path = world_folder / FILE_NAME
        self._check = check

    def digests(self) -> dict[int, bytes] | None:
        """None if there is no inventory, as in format 1."""
        if not self._path.exists():
            return None
        if not self.is_whole() or (latest := self._latest_records()) is None:
            raise StoreError(
                f"{self._path} is damaged and the journal is gone, so nothing tells whether chunks are lost. "
                "Restore a backup, or remove that file to take edited/ as it is"
            )
        return {key: digest for key, digest in latest.items() if digest != NO_DIGEST}

    def is_whole(self) -> bool:
        return self._counts() is not None

    def needs_rewriting(self) -> bool:
        counts = self._counts()
        return not counts or counts[1] > 2 * counts[0] + SLACK_RECORDS

    def rewrite(self, index: Index) -> None:
        records = np.empty(len(index.keys), INDEX_RECORD)
        records["key"], records["digest"] = index.keys, index.digests
        content = _HEADER.pack(_MAGIC, len(records)) + records.tobytes()
        replace_durably({self._path: content}, in_world=True, check=self._check)

    def append(self, digests: Mapping[int, bytes | None], *, sync: bool) -> None:
        records = b"".join(_RECORD.pack(key, digest or NO_DIGEST) for key, digest in digests.items())
        descriptor = os.open(self._path, os.O_WRONLY)
        try:
            self._check()
            # Over any record that a crash or a full disk has cut short.
            os.lseek(descriptor, -_cut_bytes(os.fstat(descriptor).st_size), os.SEEK_END)
            write_all(descriptor, records)
            if sync:
                sync_files([descriptor])
        finally:
            os.close(descriptor)

    def _latest_records(self) -> dict[int, bytes] | None:
        """Returns None at the first impossible key. The file has no size limit, so it is read in slices."""
        latest: dict[int, bytes] = {}
        with self._path.open("rb") as file:
            file.seek(_HEADER.size)
            while records := file.read(_SLICE_RECORDS * _RECORD.size):
                some = dict(_RECORD.iter_unpack(records[: len(records) - len(records) % _RECORD.size]))
                if max(some, default=0) >= 2 * DATA:
                    return None
                latest |= some
        return latest

    def _counts(self) -> tuple[int, int] | None:
        """Of records when it was written whole, and now. None if it is missing or damaged."""
        try:
            with self._path.open("rb") as file:
                magic, written = _HEADER.unpack(file.read(_HEADER.size))
                present = (file.seek(0, os.SEEK_END) - _HEADER.size) // _RECORD.size
        except (FileNotFoundError, struct.error):
            return None
        return (written, present) if magic == _MAGIC and written <= present else None


def _cut_bytes(file_bytes: int) -> int:
    return max(file_bytes - _HEADER.size, 0) % _RECORD.size
