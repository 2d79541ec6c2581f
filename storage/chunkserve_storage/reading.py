"""Reads a file whole, unless it is too large for what it should be."""

import os
from pathlib import Path

from chunkserve_storage.disk import MIB
from chunkserve_storage.store import StoreError


class TooLarge(StoreError):
    """A file has more bytes than its kind may have."""

    def __init__(self, name: object, max_bytes: int) -> None:
        super().__init__(f"{name} is too large: the limit is {max_bytes / MIB:.1f} MiB")


def read_limited(path: Path | str, max_bytes: int) -> bytes:
    """Raises `TooLarge` before it reads anything. A pipe has no size, so it is read up to the limit."""
    with open(path, "rb") as file:  # noqa: PTH123 (making a Path takes as long as reading a small file)
        size = os.fstat(file.fileno()).st_size
        if size > max_bytes or len(content := file.read(size or max_bytes + 1)) > max_bytes:
            raise TooLarge(path, max_bytes)
        return content
