"""Entries as they are read back. Each holds only its own part of its segment."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.centering import centered_boxes
from chunkserve.voxels.coordinates import CHUNK_SHIFT, Box
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.wrapping import contains
from chunkserve.world.edits.chunk_changes import Block, ChunkChange, cell_positions
from chunkserve.world.history.records import ReadContent, Table, decode_block


class Entry(NamedTuple):
    """One change in history: who made it, when, and to which cells."""

    id: int
    revision: int
    time_ms: int
    author: str
    changed: int
    box: Box
    size: WorldSize
    cells: Table
    blocks: Table
    # Offsets count from its first block.
    read_blocks: ReadContent
    # The id of the entry that set it off. Only entries of falling cells have one.
    cause: int | None = None

    def changes(self, box: Box | None = None, *, skip: int = 0) -> Iterator[ChunkChange]:
        """Its cells within the box, always in one order, but for the first `skip` of those."""
        boxes = None if box is None else centered_boxes(box, self.size)
        for change in self._cell_changes(boxes):
            if skip < len(change.indices):
                yield change.part(slice(skip, None)) if skip else change
            skip = max(skip - len(change.indices), 0)
        for chunk, changed, offset, length in self._blocks_in(boxes):
            if boxes is None and skip >= changed:
                skip -= changed
                continue
            change = decode_block(Block(tuple(chunk), changed, self.read_blocks(offset, length)))
            if boxes is not None:
                change = change.part(meeting(boxes, positions := change.positions(), positions))
            if skip < len(change.indices):
                yield change.part(slice(skip, None))
            skip = max(skip - len(change.indices), 0)

    @property
    def chunk_count(self) -> int:
        chunks = self.cells["chunk"]
        return len(self.blocks) + min(len(chunks), 1) + int((chunks[1:] != chunks[:-1]).any(axis=1).sum())

    def touches(self, box: Box) -> bool:
        return contains(box, self.box, self.size) or any(self.changes(box))

    def _cell_changes(self, boxes: Sequence[Box] | None) -> Iterator[ChunkChange]:
        cells, end = self.cells, 0
        if boxes is not None and len(cells):
            positions = cell_positions(cells["chunk"], cells["index"])
            cells = cells[meeting(boxes, positions, positions)]
        for (x, y, z), members in itertools.groupby(cells["chunk"].tolist()):
            some = cells[end : (end := end + len(list(members)))]
            yield ChunkChange((x, y, z), some["index"], some["before"], some["after"])

    def _blocks_in(self, boxes: Sequence[Box] | None) -> Iterator[tuple[Any, int, int, int]]:
        """The chunk, the count of cells, the offset and the bytes of each."""
        if len(self.blocks):
            chunks, lengths = self.blocks["chunk"].astype(np.int64), self.blocks["bytes"].astype(np.int64)
            columns = [chunks, self.blocks["changed"], lengths.cumsum() - lengths, lengths]
            if boxes is not None:
                is_met = meeting(boxes, chunks << CHUNK_SHIFT, ((chunks + 1) << CHUNK_SHIFT) - 1)
                columns = [column[is_met] for column in columns]
            yield from zip(*(column.tolist() for column in columns), strict=True)


def meeting(boxes: Sequence[Box], lows: IntegerRows, highs: IntegerRows) -> NDArray[np.bool_]:
    """Which of the boxes with these corners share a cell with any of `boxes`."""
    meets = np.zeros(len(lows), bool)
    for low, high in boxes:
        along = [(highs[:, axis] >= low[axis]) & (lows[:, axis] <= high[axis]) for axis in range(3)]
        meets |= along[0] & along[1] & along[2]
    return meets
