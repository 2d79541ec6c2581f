"""Merges the small segments of single commits, and trims history to its bounds."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from chunkserve.world.config.schema import HistorySettings
from chunkserve.world.history.records import DamagedHistory
from chunkserve.world.history.segments import merged
from chunkserve_storage.background import Background
from chunkserve_storage.history import HistoryLog, Label, Segment, Series, now_ms
from chunkserve_storage.store import Commit, Replaced, StoreError

# What merging makes stays within these, so that a search reads little that it does not need.
MERGED_RECORDS = 1024
MERGED_BYTES = 1 << 17
_DAY_MS = 86_400_000
MERGE_AFTER_SEGMENTS = 32
_TRIM_SECONDS = 600
# History may pass its bound by this share between two trims.
_TRIM_AFTER_SHARE = 1 / 64
# What a store adds for a row, and a filter for a record.
_ROW_BYTES, _BLOOM_BYTES = 100, 4

logger = logging.getLogger("chunkserve.history")


class Upkeep:
    """Tidies history in the background. Each writing process has one. The store ignores work done twice."""

    def __init__(self, log: HistoryLog, settings: Callable[[], HistorySettings]) -> None:
        self._log = log
        self._settings = settings
        # No segment up to these ids can be merged any further.
        self._settled_ids = dict.fromkeys(Series, 0)
        self._new_segments = self._new_bytes = 0
        self._trim_time = self._trim_after_bytes = 0.0
        self._is_due = False
        self._background = Background("history", self._tidy_if_possible, delay_seconds=1)

    def note(self, commit: Commit) -> None:
        segments = commit.history
        if commit.documents:  # the bounds may be new
            self._trim_time = 0
        self._new_segments += len(segments)
        self._new_bytes += sum(_stored_bytes(segment.label) for segment in segments)
        self.wake_if_due()

    def wake_if_due(self) -> None:
        if self._new_segments >= MERGE_AFTER_SEGMENTS or self._needs_trim():
            self._is_due = True
            self._background.wake()

    def merge(self) -> None:
        self._new_segments = 0
        for series in Series:
            runs = list(_mergeable_runs(self._log.all_labels(series, self._settled_ids[series])))
            for run in runs:
                if len(run) > 1:
                    segments = self._log.read(run, 0, MERGED_BYTES)
                    if [segment.label[:3] for segment in segments] != [label[:3] for label in run]:
                        return  # another process is at it
                    with suppress(DamagedHistory):  # readers are told, and later runs must still be merged
                        self._log.replace(merged(segments))
            if len(runs) > 1:
                self._settled_ids[series] = runs[-2][-1].last_id

    def trim(self) -> None:
        """Falling cells get only the room that authors leave."""
        self._new_bytes, self._trim_time = 0, time.monotonic() + _TRIM_SECONDS
        settings = self._settings()
        self._trim_after_bytes = settings.bytes * _TRIM_AFTER_SHARE
        oldest_ms, room_bytes = now_ms() - settings.days * _DAY_MS, settings.bytes
        for series in (Series.AUTHORS, Series.FALLING):
            labels = list(self._log.all_labels(series))
            while labels and not labels[-1].is_gap:
                if labels[-1].latest_ms < oldest_ms or _stored_bytes(labels[-1]) > room_bytes:
                    latest_ms = max(label.latest_ms for label in labels)
                    self._log.replace(Segment.gap(series, labels[-1].last_id, latest_ms))
                    break
                room_bytes -= _stored_bytes(labels.pop())

    def close(self) -> None:
        """Does what is due, or commands that write once and end would never tidy."""
        self._background.close()
        if self._is_due:
            self._tidy_if_possible()

    def _needs_trim(self) -> bool:
        has_grown = self._new_bytes > self._trim_after_bytes
        return has_grown or time.monotonic() >= self._trim_time

    def _tidy_if_possible(self) -> None:
        self._is_due = False
        try:
            try:
                self.merge()
            finally:
                if self._needs_trim():
                    self.trim()
        except Replaced:
            pass  # the history has gone with its world
        except StoreError as error:
            logger.warning("history is not merged and trimmed for now: %s", error)


def _stored_bytes(label: Label) -> int:
    return _ROW_BYTES + label.content_bytes + _BLOOM_BYTES * label.record_count


def _mergeable_runs(labels: Iterable[Label]) -> Iterator[list[Label]]:
    """A run stays within one day, as a segment is kept for as long as its newest entry."""
    run: list[Label] = []
    record_count = content_bytes = 0
    for label in labels:
        record_count += label.record_count
        content_bytes += label.content_bytes
        is_full = record_count > MERGED_RECORDS or content_bytes > MERGED_BYTES
        if run and (is_full or run[0].is_gap or run[0].latest_ms // _DAY_MS != label.latest_ms // _DAY_MS):
            yield run
            run, record_count, content_bytes = [], label.record_count, label.content_bytes
        run.append(label)
    if run:
        yield run
