"""Edited chunks by digest. A store keeps only the newest, so older snapshots live on these."""

import numpy as np

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.coordinates import CHUNK_SHAPE
from chunkserve_storage.store import Store


class Superseded(Exception):
    """A chunk changed before this snapshot had read it. Read again from a newer one."""

    def __init__(self, key: int) -> None:
        self.key = key


class StoredChunks:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: Section[Cells] = budget.CHUNKS.section()

    def get(self, key: int, digest: bytes) -> Cells:
        cells = self._cache.get(digest)
        if cells is not None:
            return cells
        raw = self._store.get_version(key, digest)
        if raw is None:
            raise Superseded(key)
        return self.hold(digest, raw)

    def hold(self, digest: bytes, raw: bytes) -> Cells:
        cells = np.frombuffer(raw, "<u4").reshape(CHUNK_SHAPE)
        self._cache.put(digest, cells, len(raw))
        return cells
