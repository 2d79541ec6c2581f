"""Edited chunks and data by digest. A store keeps only the newest, so older snapshots live on these."""

from collections.abc import Iterator, Mapping

import numpy as np

from chunkserve.formats.chunk_data import ChunkData
from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.coordinates import CHUNK_SHAPE
from chunkserve_storage.keys import DATA
from chunkserve_storage.store import Damaged, Store

# Far less than the cache holds.
MAX_PRELOADED_CHUNKS = 128
_CELL = np.dtype("<u4")


class Superseded(Exception):
    """A chunk changed before this snapshot had read it. Read again from a newer one."""

    def __init__(self, key: int) -> None:
        self.key = key


class StoredChunks:
    """A cache of edited chunks by digest, in front of the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: Section[Cells] = budget.CHUNKS.section()
        self._data: Section[ChunkData] = budget.DATA.section()

    def get(self, key: int, digest: bytes) -> Cells:
        cells = self._cache.get(digest)
        if cells is not None:
            return cells
        raw = self._store.get_version(key, digest)
        if raw is None:
            raise Superseded(key)
        return self.hold(digest, raw)

    def get_data(self, key: int, digest: bytes) -> ChunkData:
        """`key` is that of the chunk."""
        if (record := self._data.get(digest)) is None:
            if (raw := self._store.get_version(key | DATA, digest)) is None:
                raise Superseded(key | DATA)
            self.hold_data(digest, record := data_of_raw(key, raw))
        return record

    def hold_data(self, digest: bytes, record: ChunkData) -> None:
        self._data.put(digest, record, record.size_bytes)

    def is_held(self, digest: bytes) -> bool:
        return self._cache.get(digest) is not None

    def get_undamaged(self, digests: Mapping[int, bytes]) -> Iterator[tuple[int, Cells]]:
        """Those that `get` would not raise for, with one question to the store. None is held anew."""
        missing = {}
        for key, digest in digests.items():
            if (cells := self._cache.get(digest)) is None:
                missing[key] = digest
            else:
                yield key, cells
        for key, raw in self._store.get_versions(missing) if missing else ():
            yield key, cells_of_raw(raw)

    def preload(self, digests: Mapping[int, bytes]) -> None:
        """Spares `get` a question to the store for each, of up to MAX_PRELOADED_CHUNKS."""
        missing = {key: digest for key, digest in digests.items() if not self.is_held(digest)}
        for key, raw in self._store.get_versions(missing) if len(missing) > 1 else ():
            self.hold(missing[key], raw)

    def hold(self, digest: bytes, raw: bytes) -> Cells:
        cells = cells_of_raw(raw)
        self._cache.put(digest, cells, len(raw))
        return cells


def data_of_raw(key: int, raw: bytes) -> ChunkData:
    try:
        return ChunkData(raw)
    except ValueError:
        raise Damaged(key | DATA, "it is no record of data") from None


def cells_of_raw(raw: bytes) -> Cells:
    return np.ndarray(CHUNK_SHAPE, _CELL, raw)
