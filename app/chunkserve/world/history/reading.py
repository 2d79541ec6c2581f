"""Takes the entries that a selection matches out of one stored segment."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Trimmed
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.centering import centered_boxes
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.size import WorldSize
from chunkserve.world.history.entries import Entry, meeting
from chunkserve.world.history.records import Records, Table, decode_head
from chunkserve.world.history.segments import series_of
from chunkserve.world.history.upkeep import MERGED_BYTES
from chunkserve_storage.history import HistoryLog, Label, Segment, Series

# A segment is first read this far. That is all of it if a merge could take it away.
START_BYTES = MERGED_BYTES


class Selection(NamedTuple):
    """Selects the entries that match all of its members."""

    after: int = 0
    # By default, the newest id when the search starts.
    until: int | None = None
    # In rising order.
    ids: Integers | None = None
    author: str | None = None
    since_ms: int = 0
    # They changed a cell in it.
    box: Box | None = None
    # One of these entries set them off. In rising order.
    causes: Integers | None = None

    @property
    def series(self) -> list[Series]:
        return list(Series) if self.author is None else [series_of(self.author)]


def entries_in(start: Segment, selection: Selection, log: HistoryLog, size: WorldSize) -> Iterator[Entry]:
    records, blocks_offset = decode_head(_Content(log, start.label, 0, start.content).read)
    if not len(table := _narrowed(records, selection, size)):
        return
    authors = records.authors() if selection.author is None else None
    causes = dict(records.causes.tolist())
    id_bounds = np.add.outer(table["id"], (0, 1))
    cell_bounds, block_bounds = (
        some["id"].searchsorted(id_bounds) for some in (records.cells, records.blocks)
    )
    byte_bounds = blocks_offset + np.cumsum([0, *records.blocks["bytes"].tolist()])[block_bounds]
    bounds = (cell_bounds.tolist(), block_bounds.tolist(), byte_bounds.tolist())
    for row, cell_rows, block_rows, byte_range in zip(table.tolist(), *bounds, strict=True):
        entry_id, revision, time_ms, author_number, changed, corners = row
        entry = Entry(
            entry_id,
            revision,
            time_ms,
            authors[author_number] if authors else str(selection.author),
            changed,
            Box(*map(tuple, corners.tolist())),
            size,
            records.cells[slice(*cell_rows)].copy(),
            records.blocks[slice(*block_rows)].copy(),
            _Content(log, start.label, byte_range[0], start.content[slice(*byte_range)]).read,
            cause=causes.get(entry_id),
        )
        if selection.box is None or entry.touches(selection.box):
            yield entry


def _narrowed(records: Records, selection: Selection, size: WorldSize) -> Table:
    """The entries that may match. Of their cells only the box around them is looked at."""
    table, (after, until, ids, author, since_ms, box, causes) = records.entries, selection
    if author is not None:
        table = table[table["author"] == records.number_of(author)]
    if box is not None:
        table = table[meeting(centered_boxes(box, size), table["box"][:, 0], table["box"][:, 1])]
    if ids is not None:
        table = table[_is_among(table["id"], ids)]
    if causes is not None:
        caused = records.causes
        table = table[np.isin(table["id"], caused["id"][_is_among(caused["cause"], causes)])]
    if since_ms:
        table = table[table["time_ms"] >= since_ms]
    return table[slice(*table["id"].searchsorted([after, until or 0], "right"))]


def _is_among(ids: Integers, rising_ids: Integers) -> NDArray[np.bool_]:
    return np.asarray(rising_ids.take(rising_ids.searchsorted(ids), mode="clip") == ids)


class _Content:
    """A segment's content from `origin` on, of which the start is at hand."""

    def __init__(self, log: HistoryLog, label: Label, origin: int, held: bytes) -> None:
        self._log = log
        self._label = label
        self._origin = origin
        self._held_offset, self._held = 0, held

    def read(self, offset: int, length: int) -> bytes:
        if not self._held_offset <= offset <= self._held_offset + len(self._held) - length:
            # Ahead too, as the next block is likely to be asked for.
            [part] = self._log.read([self._label], self._origin + offset, max(length, START_BYTES))
            if part.label.is_gap:
                raise Trimmed(f"entry {self._label.last_id} was trimmed while it was being read")
            self._held_offset, self._held = offset, part.content
        return self._held[offset - self._held_offset : offset - self._held_offset + length]
