"""Finds entries. Segments may be merged or trimmed at any moment of a search."""

import heapq
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.centering import centered_boxes
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.size import WorldSize
from chunkserve.world.config import HistorySettings
from chunkserve.world.history.blooms import Probe
from chunkserve.world.history.entries import Entry, OpenSegment
from chunkserve.world.history.segments import series_of
from chunkserve.world.history.upkeep import MERGED_BYTES, Upkeep
from chunkserve_storage.history import LABELS_AT_ONCE, Label, Series
from chunkserve_storage.store import Store


class Selection(NamedTuple):
    """Entries that match all of these."""

    after: int = 0
    # By default, the newest id when the search starts.
    until: int | None = None
    # In rising order.
    ids: NDArray[np.int64] | None = None
    author: str | None = None
    since_ms: int = 0
    # They changed a cell in it.
    box: Box | None = None

    @property
    def series(self) -> list[Series]:
        return list(Series) if self.author is None else [series_of(self.author)]


class History:
    def __init__(self, store: Store, size: WorldSize, settings: Callable[[], HistorySettings]) -> None:
        self._log = store.history
        # With no I/O. No entry comes without a rise in it.
        self.revision = store.revision
        self._size = size
        self.upkeep = Upkeep(store.history, settings)

    def newest_id(self) -> int:
        return self._log.newest_id()

    def entries(self, selection: Selection) -> Iterator[Entry]:
        """Oldest first. Whoever must not miss trimmed ones asks for the `gaps` afterwards."""
        after, until = selection.after, self._last_id(selection)
        if selection.ids is not None:
            after, until = max(after, int(selection.ids[0]) - 1), min(until, int(selection.ids[-1]))
        searches = (self._search(series, selection, after, until) for series in selection.series)
        return heapq.merge(*searches, key=lambda entry: entry.id)

    def newest_entries(self, selection: Selection, count: int) -> list[Entry]:
        """The last so many, oldest first."""
        found: list[Entry] = []
        until, width = self._last_id(selection), count
        while len(found) < count and until > selection.after:
            after = max(until - width, selection.after)
            found[:0] = deque(self.entries(selection._replace(after=after, until=until)), count - len(found))
            until, width = after, 4 * width
        return found

    def gaps(self, selection: Selection) -> list[Label]:
        """Of each series that has lost entries which the selection might match."""
        firsts = (self._log.labels(series, selection.after, limit=1) for series in selection.series)
        return [
            label
            for labels in firsts
            for label in labels
            if label.is_gap and label.latest_ms >= selection.since_ms
        ]

    def _last_id(self, selection: Selection) -> int:
        return self.newest_id() if selection.until is None else selection.until

    def _search(self, series: Series, selection: Selection, after: int, until: int) -> Iterator[Entry]:
        boxes = None if selection.box is None else centered_boxes(selection.box, self._size)
        probe, ids, since_ms = Probe(selection.author, boxes), selection.ids, selection.since_ms
        while after < until and (
            labels := self._log.labels(
                series,
                after,
                limit=min(LABELS_AT_ONCE, until - after),
                since_ms=since_ms,
                with_bloom=probe.needs_blooms,
            )
        ):
            for label in probe.candidates([label for label in labels if not label.is_gap]):
                if (
                    label.last_id <= after
                    or label.first_id > until
                    or (ids is not None and not _holds_any(label, ids))
                ):
                    continue
                start = self._log.read(label, 0, MERGED_BYTES)
                if not start.label.is_gap:
                    segment = OpenSegment(self._log, start, self._size)
                    yield from segment.entries(
                        range(after + 1, until + 1), ids, selection.author, since_ms, boxes
                    )
                after = start.label.last_id
            after = max(after, labels[-1].last_id)


def _holds_any(label: Label, ids: NDArray[np.int64]) -> bool:
    return bool(ids.searchsorted(label.first_id) < ids.searchsorted(label.last_id, "right"))
