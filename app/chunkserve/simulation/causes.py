"""Remembers which entry of history is behind the latest change of each cell, while anything moves.

All of it is derived from history, so a new simulator goes on where the last one stopped.
"""

import itertools
import logging
from collections.abc import Iterator

import numpy as np

from chunkserve.errors import Trimmed
from chunkserve.falling.occupancy import FIXED
from chunkserve.falling.tracing import MAX_TICK_CAUSES, NO_MARK, SEVERAL_MARKS, Trace
from chunkserve.simulation.neighbours import neighbours_of
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import side_a_of, side_b_of
from chunkserve.voxels.coordinates import CHUNK_CELLS, CHUNK_SHAPE
from chunkserve.world.edits.authors import FALLING
from chunkserve.world.edits.draft import ChunkMasks
from chunkserve.world.history.entries import Entry
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.records import DamagedHistory
from chunkserve.world.history.search import History

# Only so many of the newest entries, and of their chunks, can become causes at once.
MAX_READ_ENTRIES = 4096
MAX_MARKED_CHUNKS = 4096
# Past this, the marks are made anew from history.
_MAX_MARKS = 1 << 20

logger = logging.getLogger("chunkserve.simulator")


class Causes:
    """The marks of `falling.tracing` for the chunks that have changed lately."""

    def __init__(self, history: History, weights: MaterialTable) -> None:
        self._history = history
        self._weights = weights
        self.forget(0)

    def forget(self, revision: int) -> None:
        """Call it when nothing can move as of that revision, as no entry so far can then be a cause."""
        self._revision = revision
        # The one changed longest ago is first.
        self._rows: dict[int, int] = {}
        self._marks = np.zeros((0, CHUNK_CELLS), np.uint32)
        self._causes = np.zeros(1, np.int64)
        self._next_mark = NO_MARK + 1
        self._fresh_mark: int | None = None

    def follow(self, revision: int) -> None:
        """Marks the cells that entries up to this revision have opened, or filled with what moves."""
        if self._next_mark > _MAX_MARKS:
            self.forget(0)
        if revision <= self._revision:
            return
        try:
            for entry in reversed(list(self._unread_entries(revision))):
                self._mark(entry)
        except (DamagedHistory, Trimmed) as error:
            logger.warning("some falling cells get no cause: %s", error)
        self._revision = revision

    def begin_tick(self, keys: list[int]) -> Trace:
        self._make_room(MAX_TICK_CAUSES)
        self._give_rows(keys)
        neighbours = neighbours_of(self._history.size, np.array(keys, np.int64))
        rows = map(self._rows.get, neighbours.ravel().tolist(), itertools.repeat(0))
        around, first = np.fromiter(rows, np.int64).reshape(neighbours.shape), self._next_mark
        chunk_marks = np.full(len(keys), NO_MARK, np.int64)
        return Trace(
            self._marks,
            self._causes,
            around,
            chunk_marks,
            self._fresh_mark or first,
            first,
            np.array([first]),
        )

    def end_tick(self, keys: list[int], trace: Trace) -> dict[int, ChunkMasks]:
        """Returns the cells that the tick has marked, by their cause. That is 0 if it is not known."""
        self._fresh_mark, self._next_mark = trace.first_mark, int(trace.next_mark[0])
        masks: dict[int, ChunkMasks] = {}
        for key, mark in zip(keys, trace.chunk_marks.tolist(), strict=True):
            if mark == SEVERAL_MARKS:
                marks = self._marks[self._rows[key]].reshape(CHUNK_SHAPE)
                for each in np.unique(marks[marks >= trace.first_mark]).tolist():
                    masks.setdefault(int(self._causes[each]), {})[key] = marks == each
            elif mark != NO_MARK:
                masks.setdefault(int(self._causes[mark]), {})[key] = None
        return masks

    def note_commit(self, revision: int) -> None:
        """The tick has become this revision, so its entries need not be read."""
        self._revision = revision

    def _unread_entries(self, revision: int) -> Iterator[Entry]:
        """Newest first."""
        until, count, room = self._history.newest_id(), 4, MAX_MARKED_CHUNKS
        oldest_id = max(until - MAX_READ_ENTRIES, 0)
        while until > oldest_id:
            after = max(until - count, oldest_id)
            for entry in reversed(list(self._history.entries(Selection(after=after, until=until)))):
                if entry.revision <= self._revision or room <= 0:
                    return
                if entry.revision <= revision and entry.chunk_count <= MAX_MARKED_CHUNKS:
                    room -= entry.chunk_count
                    yield entry
            until, count = after, 4 * count

    def _mark(self, entry: Entry) -> None:
        self._make_room(1)
        mark, self._next_mark = self._next_mark, self._next_mark + 1
        self._causes[mark] = (entry.cause or 0) if entry.author == FALLING else entry.id
        for change in entry.changes():
            lightest = np.minimum(
                self._weights[side_a_of(change.after)], self._weights[side_b_of(change.after)]
            )
            if len(indices := change.indices[lightest < FIXED]):
                self._give_rows([key := self._history.size.key_of(change.chunk)])
                self._marks[self._rows[key], indices] = mark

    def _make_room(self, mark_count: int) -> None:
        if self._next_mark + mark_count > len(self._causes):
            self._causes = np.pad(self._causes, (0, self._next_mark + mark_count))

    def _give_rows(self, keys: list[int]) -> None:
        """Past the limit, a new chunk takes the row of the one that changed longest ago."""
        rows = self._rows
        for key in rows.keys() & keys:
            rows[key] = rows.pop(key)
        for key in (key for key in keys if key not in rows):
            if len(rows) >= max(MAX_MARKED_CHUNKS, len(keys)):
                rows[key] = rows.pop(next(iter(rows)))
                self._marks[rows[key]] = NO_MARK
            else:
                rows[key] = len(rows) + 1
                if rows[key] >= len(self._marks):
                    self._marks = np.pad(self._marks, ((0, len(rows) // 2 + 8), (0, 0)))
