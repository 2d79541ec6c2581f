"""Makes the segments that a store keeps: for a commit's entries, or from several small ones."""

import functools
import operator
from collections.abc import Iterable, Sequence

from chunkserve.voxels.cell import USE_COUNT
from chunkserve.world.edits.authors import FALLING
from chunkserve.world.history.blooms import make_bloom
from chunkserve.world.history.records import (
    NewEntry,
    Records,
    encode_head,
    joined_records,
    new_records,
    split_content,
)
from chunkserve_storage.history import HistoryLog, Label, Segment, Series, now_ms


def series_of(author: str) -> Series:
    return Series.FALLING if author == FALLING else Series.AUTHORS


def new_segments(entries: Sequence[NewEntry], revision: int) -> list[Segment]:
    segments, time_ms = [], now_ms()
    for series in Series:
        if members := [entry for entry in entries if series_of(entry.author) == series]:
            material_bits = functools.reduce(operator.or_, (entry.cells.material_bits() for entry in members))
            segments.append(make_segment(series, *new_records(members, revision, time_ms), material_bits))
    return sorted(segments, key=lambda segment: segment.label.last_id)


def merged(segments: Sequence[Segment]) -> Segment:
    """They follow each other in one series."""
    parts, frames = zip(*(split_content(segment.content) for segment in segments), strict=True)
    material_bits = _material_bits_of(segment.label for segment in segments)
    return make_segment(segments[0].label.series, joined_records(parts), frames, material_bits)


def materials_in_history(log: HistoryLog) -> set[int]:
    """The ids that a rollback could put back, or that an entry shows."""
    bits = _material_bits_of(label for series in Series for label in log.all_labels(series))
    return {material for material in range(1, USE_COUNT) if bits >> material & 1}


def _material_bits_of(labels: Iterable[Label]) -> int:
    bits = 0
    for label in labels:
        bits |= int.from_bytes(label.materials, "little")
    return bits


def make_segment(series: int, records: Records, frames: Iterable[bytes], material_bits: int) -> Segment:
    content, ids = b"".join([encode_head(records), *frames]), records.entries["id"]
    label = Label(
        series=int(series),
        first_id=int(ids[0]),
        last_id=int(ids[-1]),
        latest_ms=int(records.entries["time_ms"].max()),
        record_count=records.record_count,
        content_bytes=len(content),
        materials=material_bits.to_bytes(USE_COUNT // 8, "little").rstrip(b"\0"),
        bloom=make_bloom(records),
    )
    return Segment(label, content)
