"""What a change reads and writes while it holds the write lock."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.coordinates import (
    CHUNK_SHAPE,
    MAX_CELL_Y,
    MAX_CHUNK_Y,
    MIN_CELL_Y,
    MIN_CHUNK_Y,
    Grid,
    Vector,
)
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.overlap import chunks_of, lay_over, overlap
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Commit, Store


class Draft:
    """Reads show its own writes, over those of earlier changes in the same commit, over `snapshot`."""

    def __init__(self, store: Store, snapshot: Snapshot, batch: Commit) -> None:
        self.snapshot = snapshot
        self.palette = snapshot.palette
        self._store = store
        self._batch = batch
        self._before: dict[int, Cells] = {}
        self._chunks: dict[int, WritableCells] = {}
        self._documents: dict[str, bytes] = {}
        self._receipts: dict[str, bytes] = {}

    def chunk(self, chunk: Vector) -> WritableCells:
        """The chunk's cells, to read or to change in place."""
        if not MIN_CHUNK_Y <= chunk[1] <= MAX_CHUNK_Y:
            raise Problem(f"cells can be written from y = {MIN_CELL_Y} to {MAX_CELL_Y} only")
        key = self.snapshot.size.key_of(chunk)
        if key not in self._chunks:
            self._before[key] = self._earlier_cells(key)
            self._chunks[key] = self._before[key].copy()
        return self._chunks[key]

    def sample(self, grid: Grid) -> WritableCells:
        cells = self.snapshot.sample(grid)
        if self._chunks or self._batch.raws:
            for chunk in chunks_of(grid.box):
                key = self.snapshot.size.key_of(chunk)
                if (key in self._chunks or key in self._batch.raws) and MIN_CHUNK_Y <= chunk[
                    1
                ] <= MAX_CHUNK_Y:
                    lay_over(grid, cells, chunk, self.chunk(chunk))
        return cells

    def write(self, origin_cell: Vector, cells: Cells, mask: NDArray[np.bool_] | None = None) -> int:
        """Write the cells, or those that `mask` marks, and count how many of them this changed."""
        nx, nz, ny = cells.shape
        grid = Grid(origin_cell, (nx, ny, nz))
        changed = 0
        for chunk in chunks_of(grid.box):
            if (parts := overlap(grid, chunk)) and (mask is None or mask[parts[0]].any()):
                source, target = cells[parts[0]], self.chunk(chunk)[parts[1]]
                differs = source != target if mask is None else (source != target) & mask[parts[0]]
                np.copyto(target, source, where=differs)
                changed += int(np.count_nonzero(differs))
        return changed

    def put_document(self, name: str, content: bytes) -> None:
        self._documents[name] = content

    def receipt(self, name: str) -> bytes | None:
        return self._receipts.get(name) or self._batch.receipts.get(name) or self._store.receipt(name)

    def put_receipt(self, name: str, content: bytes) -> None:
        self._receipts[name] = content

    def changed_count(self) -> int:
        """How many cells now differ from what this draft began with."""
        return sum(int(np.count_nonzero(cells != self._before[key])) for key, cells in self._chunks.items())

    def revision(self) -> int:
        """The first revision that will show the world as this draft has it now."""
        is_new = self._batch.makes_revision or bool(self._documents) or self.changed_count() > 0
        return self.snapshot.revision + is_new

    def add_to_batch(self) -> None:
        for key, cells in self._chunks.items():
            if (raw := cells.tobytes()) != self._before[key].tobytes():
                self._batch.raws[key] = raw
        self._batch.documents |= self._documents
        self._batch.receipts |= self._receipts

    def _earlier_cells(self, key: int) -> Cells:
        if raw := self._batch.raws.get(key):
            return np.frombuffer(raw, "<u4").reshape(CHUNK_SHAPE)
        return self.snapshot.sample(Grid.of_chunk(chunk_of_key(key)))
