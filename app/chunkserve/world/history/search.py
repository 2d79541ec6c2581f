"""Finds entries. Segments may be merged or trimmed at any moment of a search."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterator

from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.centering import centered_boxes
from chunkserve.voxels.size import WorldSize
from chunkserve.world.config.schema import HistorySettings
from chunkserve.world.history.blooms import Probe
from chunkserve.world.history.entries import Entry
from chunkserve.world.history.reading import START_BYTES, Selection, entries_in
from chunkserve.world.history.upkeep import Upkeep
from chunkserve_storage.history import LABELS_AT_ONCE, Label, Series
from chunkserve_storage.store import Store

_SEGMENTS_AT_ONCE = 16


class History:
    """A world's log of changes, with the ways to search it."""

    def __init__(self, store: Store, size: WorldSize, settings: Callable[[], HistorySettings]) -> None:
        self._log = store.history
        # With no I/O. No entry comes without a rise in it.
        self.revision = store.revision
        self.size = size
        self.upkeep = Upkeep(store.history, settings)

    def newest_id(self) -> int:
        return self._log.newest_id()

    def entries(self, selection: Selection) -> Iterator[Entry]:
        """Oldest first. Whoever must not miss trimmed ones asks for the `gaps` afterwards."""
        after, until = selection.after, self._last_id(selection)
        if selection.ids is not None:
            after, until = max(after, int(selection.ids[0]) - 1), min(until, int(selection.ids[-1]))
        selection = selection._replace(after=after, until=until)
        searches = (self._search(series, selection) for series in selection.series)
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

    def _search(self, series: Series, selection: Selection) -> Iterator[Entry]:
        candidates, after = self._candidates(series, selection), selection.after
        while some := list(itertools.islice(candidates, _SEGMENTS_AT_ONCE)):
            for start in self._log.read(some, 0, START_BYTES):
                # A merger comes once for each of its parts.
                if start.label.last_id > after and not start.label.is_gap:
                    yield from entries_in(start, selection._replace(after=after), self._log, self.size)
                after = max(after, start.label.last_id)

    def _candidates(self, series: Series, selection: Selection) -> Iterator[Label]:
        after, until, ids = selection.after, self._last_id(selection), selection.ids
        probe = Probe(
            selection.author, selection.box and centered_boxes(selection.box, self.size), selection.causes
        )
        while after < until:
            limit, since_ms = min(LABELS_AT_ONCE, until - after), selection.since_ms
            labels = self._log.labels(
                series, after, limit=limit, since_ms=since_ms, with_bloom=probe.needs_blooms
            )
            yield from probe.candidates(
                [
                    label
                    for label in labels
                    if not label.is_gap
                    and label.first_id <= until
                    and (ids is None or _holds_any(label, ids))
                ]
            )
            after = labels[-1].last_id if len(labels) == limit else until


def _holds_any(label: Label, ids: Integers) -> bool:
    return bool(ids.searchsorted(label.first_id) < ids.searchsorted(label.last_id, "right"))
