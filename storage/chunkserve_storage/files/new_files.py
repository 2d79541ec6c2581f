"""Writes `edited/` for a folder that is no world yet. Nobody reads it meanwhile, so nothing is staged."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from chunkserve_storage.chunk_files import chunk_path_text
from chunkserve_storage.contents import Record
from chunkserve_storage.disk import create_file, sync_folder, write_all
from chunkserve_storage.files.edited import FOLDER_NAME

# Syncs that come together share a wait for the disk.
_SYNC_THREADS = 16
_FILES_PER_SYNC_TASK = 256


class NewFiles:
    """The chunk files of a new world, and their digests."""

    def __init__(self, world_folder: Path) -> None:
        self.digests: dict[int, bytes] = {}
        self._folder = world_folder / FOLDER_NAME
        self._subfolders: set[str] = set()
        self._pool = ThreadPoolExecutor(_SYNC_THREADS)
        self._syncs: list[Future[None]] = []

    def write(self, records: Sequence[Record], dropped: Iterable[int]) -> None:
        for key in self.digests.keys() & dropped:
            del self.digests[key]
            Path(chunk_path_text(self._folder, key)).unlink()
        for start in range(0, len(records), _FILES_PER_SYNC_TASK):
            paths = list(map(self._write_file, records[start : start + _FILES_PER_SYNC_TASK]))
            self._syncs.append(self._pool.submit(_sync_each, paths))

    def sync(self) -> None:
        """Returns when all is on the disk. The sync of a subfolder empties the drive's cache."""
        for sync in self._syncs:
            sync.result()
        for subfolder in self._subfolders:
            sync_folder(subfolder)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _write_file(self, record: Record) -> str:
        path = chunk_path_text(self._folder, record.key)
        self._subfolders.add(path.rpartition("/")[0])
        descriptor = create_file(path, in_world=True)
        try:
            write_all(descriptor, record.frame)
        finally:
            os.close(descriptor)
        self.digests[record.key] = record.digest
        return path


def _sync_each(paths: list[str]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):  # a later batch has dropped it
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
