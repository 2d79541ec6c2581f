"""What a change reads and writes while it holds the write lock."""

import functools
import weakref
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.formats.cell_data import Data, checked_text_of, data_of
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.boxes import cell_boxes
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
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.chunk_changes import ChunkChange, DataChanges
from chunkserve.world.edits.differences import overwrite_cells, take_generated_cubes
from chunkserve.world.edits.draft_data import DraftData, OpenChunk
from chunkserve.world.edits.group import CommitGroup
from chunkserve.world.overlap import chunks_of, lay_over, overlap

# Some cells of each of some chunks, by key. None stands for all of a chunk.
ChunkMasks = dict[int, NDArray[np.bool_] | None]


class Draft:
    """A change in progress. Reads show its own writes, over those of earlier changes in its group."""

    def __init__(self, group: CommitGroup) -> None:
        self.snapshot = group.snapshot
        self.palette = group.snapshot.palette
        # How many cells a partial batch has left as they were. None for any other change.
        self.skipped: int | None = None
        self._group = group
        # It knows the draft weakly, or each draft's chunks would wait for the garbage collector.
        self.data = DraftData(group, functools.partial(Draft._open_to_change, weakref.proxy(self)))
        self._chunks: dict[int, OpenChunk] = {}
        # By their chunk as `changes` names it.
        self._compared_keys: dict[Vector, int] = {}
        self._changes: ChangedCells | None = None
        # With their causes, if the draft is split into several.
        self._entries: list[tuple[int, ChangedCells]] | None = None
        self._documents: dict[str, bytes] = {}
        self._receipts: dict[str, bytes] = {}

    def chunk(self, chunk: Vector) -> WritableCells:
        """The chunk's cells, to read or to change in place."""
        return self._open_to_change(chunk).cells

    def stacked_chunks(self, keys: list[int]) -> NDArray[np.uint32]:
        """`chunk` for each key, as the rows of one array. Earlier arrays of these chunks no longer count."""
        stacked, self._changes = np.empty((len(keys), *CHUNK_SHAPE), np.uint32), None
        for key, cells, (before, generated) in zip(
            keys, stacked, self._group.whole_chunks(keys), strict=True
        ):
            earlier = self._chunks.get(key)
            cells[...] = earlier.cells if earlier else before
            self._chunks[key] = OpenChunk(cells, before, generated)
        return stacked

    def generated(self, chunk: Vector) -> Cells:
        return self._open(chunk).generated

    def sample(self, grid: Grid, *, before: bool = False) -> WritableCells:
        """Returns the grid's cells. With `before`, they are without this draft's own writes."""
        cells = self.snapshot.sample(grid)
        for chunk in chunks_of(grid.box) if self._chunks or self._group.changed_chunk_count else ():
            key = self.snapshot.size.key_of(chunk)
            is_written = key in self._chunks or self._group.has_written(key)
            if is_written and MIN_CHUNK_Y <= chunk[1] <= MAX_CHUNK_Y:
                opened = self._open(chunk)
                lay_over(grid, cells, chunk, opened.before if before else opened.cells)
        return cells

    def stamps_before(self, boxes: list[Box]) -> list[bytes]:
        """A box that has the stamp it had in a trial also starts with the same cells and data."""
        stamps = self._group.stamps(cell_boxes(boxes))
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

        `any_rotation` is for cubes that were given as a material only. Where the generator made the very same
        cube, but turned, they become the generator's, so ground that is dug and put back is unedited again.
        """
        nx, nz, ny = cells.shape
        grid = Grid(origin_cell, (nx, ny, nz))
        overlaps = {
            chunk: parts
            for chunk in chunks_of(grid.box)
            if (parts := overlap(grid, chunk)) and (mask is None or mask[parts[0]].any())
        }
        given, changed, self._changes = np.empty(CHUNK_SHAPE, np.uint32), 0, None
        for (in_grid, in_chunk), opened in zip(overlaps.values(), self._open_all(overlaps), strict=True):
            is_given = np.zeros(CHUNK_SHAPE, bool)
            given[in_chunk], is_given[in_chunk] = cells[in_grid], mask is None or mask[in_grid]
            changed += overwrite_cells(opened.cells, given, is_given, opened.generated, any_rotation)
        return changed

    def take_generated_rotations(self) -> None:
        """`any_rotation` for all the cells that were changed in place."""
        self._changes = self._compare(any_rotation=True)

    def split_by_cause(self, masks_by_cause: Mapping[int, ChunkMasks]) -> None:
        """Ends the changing with one entry for each cause, and takes the generated rotations.

        Each changed cell must be in the masks of exactly one cause.
        """
        self._entries = [
            (cause, changes)
            for cause, masks in sorted(masks_by_cause.items())
            if (changes := self._compare(any_rotation=True, masks=masks))
        ]

    def put_data(self, at: Vector, data: Data) -> None:
        """Replaces the object of a cell, which must have been written first. An empty one removes it."""
        self.data.replace(at, data_of(checked_text_of(data)))

    def put_change(self, change: ChunkChange, *, undo: bool = False) -> None:
        """Gives the cells of a change what it left them with, data included, or with `undo` what it found."""
        self.chunk(change.chunk).put(change.indices, change.before if undo else change.after)
        if change.data:
            indices = change.data.keys() & change.indices.tolist()
            self.data.put_texts(change.chunk, {index: change.data[index][not undo] for index in indices})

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
            self._changes = self._compare(any_rotation=False)
        return self._changes

    def entry_id(self) -> int | None:
        """The id that history will give to this draft as it is now."""
        return self._group.next_id() if self.changes() else None

    def revision(self) -> int:
        """The first revision that will show the world as this draft has it now."""
        is_new = self._group.commit.makes_revision or bool(self._documents) or bool(self._new_entries())
        return self.snapshot.revision + is_new

    def add_to_group(self, author: str) -> None:
        """Ends this draft."""
        for cause, changes in self._new_entries():
            self._group.add_entry(author, changes, cause)
            for part in changes.parts:
                key = self._compared_keys[part.chunk]
                if part.chunk not in changes.unchanged_chunks and (opened := self._chunks.pop(key, None)):
                    self._group.put_chunk(key, opened.cells, opened.generated)
        self.data.add_to_group()
        self._group.commit.documents |= self._documents
        self._group.commit.receipts |= self._receipts

    def _new_entries(self) -> list[tuple[int, ChangedCells]]:
        if self._entries is not None:
            return self._entries
        return [(0, changes)] if (changes := self.changes()) else []

    def _open_to_change(self, chunk: Vector) -> OpenChunk:
        self._changes = None
        return self._open(chunk)

    def _open(self, chunk: Vector) -> OpenChunk:
        [opened] = self._open_all([chunk])
        return opened

    def _open_all(self, chunks: Collection[Vector]) -> Iterator[OpenChunk]:
        """Yields the draft's own copy of each chunk, which it makes when the chunk is first asked for."""
        keys = []
        for chunk in chunks:
            if not MIN_CHUNK_Y <= chunk[1] <= MAX_CHUNK_Y:
                raise Problem(f"cells can be written from y = {MIN_CELL_Y} to {MAX_CELL_Y} only")
            keys.append(self.snapshot.size.key_of(chunk))
        fetched = self._group.whole_chunks([key for key in dict.fromkeys(keys) if key not in self._chunks])
        for key in keys:
            if key not in self._chunks:
                before, generated = next(fetched)
                self._chunks[key] = OpenChunk(before.copy(), before, generated)
            yield self._chunks[key]

    def _compare(self, *, any_rotation: bool, masks: ChunkMasks | None = None) -> ChangedCells:
        compared = dict.fromkeys(self._chunks) if masks is None else masks
        with_data = self.data.keys_with_data(list(compared))

        def data_changes(chunk: Vector) -> DataChanges:
            key = self._compared_keys[chunk]
            texts = self.data.changes_in(key, self._chunks[key]) if key in with_data else {}
            mask = compared[key]
            return texts if mask is None else {index: texts[index] for index in texts if mask.item(index)}

        return ChangedCells(self._versions(compared, any_rotation=any_rotation), data_changes=data_changes)

    def _versions(self, masks: ChunkMasks, *, any_rotation: bool) -> Iterator[tuple[Vector, Cells, Cells]]:
        size = self.snapshot.size
        for key in sorted(masks):
            (cells, before, generated), chunk = self._chunks[key], _centered_chunk_of(key, size)
            self._compared_keys[chunk] = key
            if any_rotation:
                take_generated_cubes(before, cells, generated)
            yield chunk, before, cells if (mask := masks[key]) is None else np.where(mask, cells, before)


@functools.lru_cache(maxsize=2048)
def _centered_chunk_of(key: int, size: WorldSize) -> Vector:
    """Falling cells change the same chunks tick after tick."""
    return centered_chunk(chunk_of_key(key), size)
