"""What a change reads and writes while it holds the write lock."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.centering import centered_chunk
from chunkserve.voxels.coordinates import (
    CHUNK_SHAPE,
    MAX_CELL_Y,
    MAX_CHUNK_Y,
    MIN_CELL_Y,
    MIN_CHUNK_Y,
    Box,
    Grid,
    Vector,
)
from chunkserve.voxels.differences import is_same_cube, take_generated_cubes
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.changes import ChangedCells, ChunkChange
from chunkserve.world.group import Group
from chunkserve.world.overlap import chunks_of, lay_over, overlap

Packed = TypeVar("Packed", NDArray[np.uint32], np.uint32)


def with_generated_rotations(cells: Packed, generated: Packed) -> NDArray[np.uint32]:
    """Where the generator made the very same cube, but turned, the generator's.

    So ground that is dug and put back by its name is generated ground again.
    """
    return np.where(is_same_cube(cells, generated), generated, cells)


class Draft:
    """Reads show its own writes, over those of earlier changes in its group, over `snapshot`."""

    def __init__(self, group: Group) -> None:
        self.snapshot = group.snapshot
        self.palette = group.snapshot.palette
        self._group = group
        self._before: dict[int, Cells] = {}
        self._chunks: dict[int, WritableCells] = {}
        self._unedited_keys: set[int] = set()
        self._changes: ChangedCells | None = None
        self._documents: dict[str, bytes] = {}
        self._receipts: dict[str, bytes] = {}

    def chunk(self, chunk: Vector) -> WritableCells:
        """The chunk's cells, to read or to change in place."""
        if not MIN_CHUNK_Y <= chunk[1] <= MAX_CHUNK_Y:
            raise Problem(f"cells can be written from y = {MIN_CELL_Y} to {MAX_CELL_Y} only")
        key, self._changes = self.snapshot.size.key_of(chunk), None
        if key not in self._chunks:
            self._chunks[key] = self._read_before(key).copy()
        return self._chunks[key]

    def stacked_chunks(self, keys: list[int]) -> NDArray[np.uint32]:
        """`chunk` for each key, as the rows of one array. Earlier arrays of these chunks no longer count."""
        self._group.look_up(keys)
        stacked, self._changes = np.empty((len(keys), *CHUNK_SHAPE), np.uint32), None
        for key, cells in zip(keys, stacked, strict=True):
            cells[...] = self._chunks[key] if key in self._chunks else self._read_before(key)
            self._chunks[key] = cells
        return stacked

    def generated(self, chunk: Vector) -> Cells:
        return self._generated(self.snapshot.size.key_of(chunk))

    def sample(self, grid: Grid) -> WritableCells:
        cells = self.snapshot.sample(grid)
        if self._chunks or self._group.changed_chunk_count:
            for chunk in chunks_of(grid.box):
                key = self.snapshot.size.key_of(chunk)
                is_written = key in self._chunks or self._group.has_written(key)
                if is_written and MIN_CHUNK_Y <= chunk[1] <= MAX_CHUNK_Y:
                    lay_over(grid, cells, chunk, self.chunk(chunk))
        return cells

    def sample_before(self, grid: Grid) -> WritableCells:
        """As `sample`, but without this draft's own writes."""
        cells = self.sample(grid)
        for chunk in chunks_of(grid.box):
            before = self._before.get(self.snapshot.size.key_of(chunk))
            if before is not None and MIN_CHUNK_Y <= chunk[1] <= MAX_CHUNK_Y:
                lay_over(grid, cells, chunk, before)
        return cells

    def stamps_before(self, boxes: list[Box]) -> list[bytes]:
        """A box that has the stamp it had in a trial also has, to begin with, the cells that it had there."""
        stamps = self._group.stamps(np.array(boxes, np.int64).reshape(-1, 6))
        return [self.snapshot.fingerprint + stamp.tobytes() for stamp in stamps]

    def write(
        self,
        origin_cell: Vector,
        cells: Cells,
        mask: NDArray[np.bool_] | None = None,
        *,
        any_rotation: bool = False,
    ) -> int:
        """Write the cells, or those that `mask` marks, and count how many of them this changed.

        `any_rotation` is for cubes that were given as a material only; see `with_generated_rotations`.
        """
        nx, nz, ny = cells.shape
        grid = Grid(origin_cell, (nx, ny, nz))
        changed = 0
        for chunk in chunks_of(grid.box):
            if (parts := overlap(grid, chunk)) and (mask is None or mask[parts[0]].any()):
                source, target = cells[parts[0]], self.chunk(chunk)[parts[1]]
                if any_rotation:
                    source = with_generated_rotations(source, self.generated(chunk)[parts[1]])
                differs = source != target if mask is None else (source != target) & mask[parts[0]]
                np.copyto(target, source, where=differs)
                changed += int(np.count_nonzero(differs))
        return changed

    def take_generated_rotations(self) -> None:
        """`any_rotation` for all the cells that were changed in place."""
        self._changes = None
        for key, cells in self._chunks.items():
            take_generated_cubes(self._before[key], cells, self._generated(key))

    def put_document(self, name: str, content: bytes) -> None:
        self._documents[name] = content

    def receipt(self, name: str) -> bytes | None:
        group = self._group
        return self._receipts.get(name) or group.commit.receipts.get(name) or group.store.receipt(name)

    def put_receipt(self, name: str, content: bytes) -> None:
        self._receipts[name] = content

    def changes(self) -> ChangedCells:
        """The cells that now differ from what this draft began with. Ask `chunk` anew to change more."""
        if self._changes is None:
            size = self.snapshot.size
            self._changes = ChangedCells(
                ChunkChange.between(
                    centered_chunk(chunk_of_key(key), size), self._before[key], self._chunks[key]
                )
                for key in sorted(self._chunks)
            )
        return self._changes

    def changed_count(self) -> int:
        return len(self.changes())

    def entry_id(self) -> int | None:
        """The id that history will give to this draft as it is now."""
        return self._group.next_id() if self.changes() else None

    def revision(self) -> int:
        """The first revision that will show the world as this draft has it now."""
        is_new = self._group.commit.makes_revision or bool(self._documents) or bool(self.changes())
        return self.snapshot.revision + is_new

    def add_to_group(self, author: str) -> None:
        """Ends this draft."""
        if changes := self.changes():
            self._group.add_entry(author, changes)
        for change in changes.chunks:
            key = self.snapshot.size.key_of(change.chunk)
            self._group.put_chunk(key, self._chunks.pop(key), self._generated(key))
            del self._before[key]
        self._group.commit.documents |= self._documents
        self._group.commit.receipts |= self._receipts

    def _read_before(self, key: int) -> Cells:
        if (before := self._group.edited_cells(key)) is None:
            before = self.snapshot.generator.sample(Grid.of_chunk(chunk_of_key(key)))
            self._unedited_keys.add(key)
        self._before[key] = before
        return before

    def _generated(self, key: int) -> Cells:
        return self._before[key] if key in self._unedited_keys else self._group.generated_cells(key)
