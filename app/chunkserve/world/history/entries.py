"""Entries as they are read from a stored segment."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Trimmed
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.centering import centered_boxes
from chunkserve.voxels.coordinates import CHUNK_SHIFT, Box
from chunkserve.voxels.size import WorldSize
from chunkserve.world.changes import ChunkChange, cell_positions
from chunkserve.world.history.records import Table, decode_block, decode_head
from chunkserve.world.history.upkeep import MERGED_BYTES
from chunkserve_storage.history import HistoryLog, Segment

# Boxes whose x and z are wrapped like those of entries. None stands for the whole world.
Boxes = Sequence[Box] | None


class Entry(NamedTuple):
    id: int
    revision: int
    time_ms: int
    author: str
    changed: int
    box: Box
    segment: "OpenSegment"

    def changes(self, box: Box | None = None, *, skip: int = 0) -> Iterator[ChunkChange]:
        """Its cells within the box, always in one order, but for the first `skip` of those."""
        boxes = None if box is None else centered_boxes(box, self.segment.size)
        return self.segment.changes(self.id, boxes, skip)


class OpenSegment:
    def __init__(self, log: HistoryLog, start: Segment, size: WorldSize) -> None:
        """`start` has the first MERGED_BYTES of the content: all of it, if it may yet be merged."""
        self._log = log
        self.size = size
        self.label, self._held = start
        self._held_offset = 0
        self._records, self._blocks_offset = decode_head(self._read)

    def entries(
        self, id_range: range, ids: Integers | None, author: str | None, since_ms: int, boxes: Boxes
    ) -> Iterator[Entry]:
        table, authors = self._records.entries, self._records.authors
        table = table[_rows_of(table, id_range.start, id_range.stop)]
        if ids is not None:
            table = table[ids.take(ids.searchsorted(table["id"]), mode="clip") == table["id"]]
        if author is not None:
            table = table[table["author"] == (authors.index(author) if author in authors else -1)]
        if since_ms:
            table = table[table["time_ms"] >= since_ms]
        if boxes is not None:
            table = table[_meet(boxes, table["box"][:, 0], table["box"][:, 1])]
        for entry_id, revision, time_ms, author_number, changed, corners in table.tolist():
            box = Box(*map(tuple, corners.tolist()))
            if boxes is None or _lies_in(box, boxes) or any(self.changes(entry_id, boxes, 0)):
                yield Entry(entry_id, revision, time_ms, authors[author_number], changed, box, self)

    def changes(self, entry_id: int, boxes: Boxes, skip: int) -> Iterator[ChunkChange]:
        for change in self._cell_changes(entry_id, boxes):
            if skip < len(change.indices):
                yield change.part(slice(skip, None)) if skip else change
            skip = max(skip - len(change.indices), 0)
        for number in self._block_numbers(entry_id, boxes):
            block = self._records.blocks[number]
            if boxes is None and skip >= block["changed"]:
                skip -= int(block["changed"])
                continue
            frame = self._read(int(self._block_offsets[number]), int(block["bytes"]))
            change = decode_block(tuple(block["chunk"].tolist()), frame)
            if boxes is not None:
                change = change.part(_meet(boxes, positions := change.positions(), positions))
            if skip < len(change.indices):
                yield change.part(slice(skip, None))
            skip = max(skip - len(change.indices), 0)

    def _cell_changes(self, entry_id: int, boxes: Boxes) -> Iterator[ChunkChange]:
        cells = self._records.cells[_rows_of(self._records.cells, entry_id, entry_id + 1)]
        if boxes is not None and len(cells):
            cells = cells[
                _meet(boxes, positions := cell_positions(cells["chunk"], cells["index"]), positions)
            ]
        end = 0
        for (x, y, z), members in itertools.groupby(cells["chunk"].tolist()):
            # A copy, or a few cells would keep their whole segment in memory.
            some = cells[end : (end := end + len(list(members)))].copy()
            yield ChunkChange((x, y, z), some["index"], some["before"], some["after"])

    def _block_numbers(self, entry_id: int, boxes: Boxes) -> Sequence[int]:
        rows = _rows_of(self._records.blocks, entry_id, entry_id + 1)
        if boxes is None or rows.start == rows.stop:
            return range(rows.start, rows.stop)
        chunks = self._records.blocks["chunk"][rows].astype(np.int64)
        is_met = _meet(boxes, chunks << CHUNK_SHIFT, ((chunks + 1) << CHUNK_SHIFT) - 1)
        return list((rows.start + np.flatnonzero(is_met)).tolist())

    @cached_property
    def _block_offsets(self) -> NDArray[np.int64]:
        lengths = self._records.blocks["bytes"].astype(np.int64)
        return np.asarray(self._blocks_offset + lengths.cumsum() - lengths)

    def _read(self, offset: int, length: int) -> bytes:
        """Reads ahead, as the next block is likely to be asked for too."""
        if not self._held_offset <= offset <= offset + length <= self._held_offset + len(self._held):
            label, content = self._log.read(self.label, offset, max(length, MERGED_BYTES))
            if label.is_gap:
                raise Trimmed(f"entry {self.label.last_id} was trimmed while it was being read")
            self._held_offset, self._held = offset, content
        return self._held[offset - self._held_offset : offset - self._held_offset + length]


def _rows_of(table: Table, first_id: int, past_id: int) -> slice:
    return slice(*table["id"].searchsorted([first_id, past_id]).tolist())


def _meet(boxes: Sequence[Box], lows: IntegerRows, highs: IntegerRows) -> NDArray[np.bool_]:
    """Which of the boxes with these corners share a cell with any of `boxes`."""
    meets = np.zeros(len(lows), bool)
    for low, high in boxes:
        along = [(highs[:, axis] >= low[axis]) & (lows[:, axis] <= high[axis]) for axis in range(3)]
        meets |= along[0] & along[1] & along[2]
    return meets


def _lies_in(inner: Box, boxes: Sequence[Box]) -> bool:
    return any(
        all(low[axis] <= inner.min[axis] and inner.max[axis] <= high[axis] for axis in range(3))
        for low, high in boxes
    )
