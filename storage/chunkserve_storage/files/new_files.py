"""Writes `edited/` for a folder that is no world yet. Nobody reads it meanwhile, so nothing is staged."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chunkserve_storage.chunk_files import chunk_path_text, subfolders_of
from chunkserve_storage.contents import Record
from chunkserve_storage.disk import create_file, sync_disk, sync_folder, write_all
from chunkserve_storage.files.edited import FOLDER_NAME

# For more files than this, one sync of the whole disk is quicker than one for each.
_MAX_SINGLE_SYNCS = 512
# Syncs that come together share a wait for the disk.
_SYNC_THREADS = 16


class NewFiles:
    """The chunk files of a new world, and their digests."""

    def __init__(self, world_folder: Path) -> None:
        self.digests: dict[int, bytes] = {}
        self._folder = world_folder / FOLDER_NAME
        self._has_other_owner = world_folder.stat().st_uid != os.geteuid()

    def write(self, records: Iterable[Record], dropped: Iterable[int]) -> None:
        for key in self.digests.keys() & dropped:
            del self.digests[key]
            Path(chunk_path_text(self._folder, key)).unlink()
        for key, _, digest, frame in records:
            descriptor = create_file(chunk_path_text(self._folder, key), in_world=self._has_other_owner)
            try:
                write_all(descriptor, frame)
            finally:
                os.close(descriptor)
            self.digests[key] = digest

    def sync(self) -> None:
        """Returns when all is on the disk."""
        if len(self.digests) > _MAX_SINGLE_SYNCS and sync_disk(self._folder):
            return
        paths = [chunk_path_text(self._folder, key) for key in self.digests]
        with ThreadPoolExecutor(_SYNC_THREADS) as pool:
            shares = (paths[first::_SYNC_THREADS] for first in range(min(_SYNC_THREADS, len(paths))))
            list(pool.map(_sync_each, shares))
        for subfolder in subfolders_of(self._folder):
            sync_folder(subfolder)  # which also empties the drive's cache


def _sync_each(paths: list[str]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
