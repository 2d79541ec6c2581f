"""History as a store sees it: segments of bytes, each for a run of entry ids in one series.

A commit adds a segment for its entries. Later one segment replaces several: their merger, or a gap.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

LABELS_AT_ONCE = 256


class Series(IntEnum):
    """The two lists of entries. They share one run of ids, but are merged and trimmed apart."""

    AUTHORS = 0
    FALLING = 1


class Label(NamedTuple):
    """The columns of a segment's row, but for its content."""

    series: int
    first_id: int
    last_id: int
    latest_ms: int
    record_count: int
    content_bytes: int
    # A bit for each material id in it.
    materials: bytes
    # Tells a search that the segment cannot match, so that it need not be read.
    bloom: bytes

    @property
    def is_gap(self) -> bool:
        return self.first_id == 0


class Segment(NamedTuple):
    """A run of entries, as a store keeps it."""

    label: Label
    content: bytes

    @classmethod
    def gap(cls, series: int, last_id: int, latest_ms: int) -> "Segment":
        """Stands for all that was trimmed from the start of a series."""
        return cls(Label(int(series), 0, last_id, latest_ms, 0, 0, b"", b""), b"")


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def label_columns(*, with_bloom: bool = True) -> str:
    return ", ".join([*Label._fields[:-1], "bloom" if with_bloom else "substr(bloom, 1, 0)"])


class HistoryLog(ABC):
    """The segments that a store holds."""

    @abstractmethod
    def newest_id(self) -> int:
        """0 before the first entry. Every entry up to it has been committed."""

    @abstractmethod
    def labels(
        self, series: int, after_id: int, *, limit: int, since_ms: int = 0, with_bloom: bool = False
    ) -> list[Label]:
        """The first segments that end after that id, and not before that time, in order."""

    @abstractmethod
    def read(self, labels: Sequence[Label], offset: int, length: int) -> list[Segment]:
        """Part of the content of each of those segments, or of the one that has replaced it."""

    @abstractmethod
    def replace(self, segment: Segment) -> None:
        """Puts it in place of those within its ids, unless one of them reaches beyond it by now."""

    def all_labels(self, series: int, after_id: int = 0) -> Iterator[Label]:
        while labels := self.labels(series, after_id, limit=LABELS_AT_ONCE):
            yield from labels
            after_id = labels[-1].last_id

    def whole(self, label: Label) -> Segment:
        [segment] = self.read([label], 0, label.content_bytes)
        return segment if len(segment.content) == segment.label.content_bytes else self.whole(segment.label)
