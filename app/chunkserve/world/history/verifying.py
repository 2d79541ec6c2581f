"""Finds the segments that can no longer be read."""

from collections.abc import Iterable, Iterator

from chunkserve.world.edits.chunk_changes import Block
from chunkserve.world.history.records import DamagedHistory, decode_block, split_content
from chunkserve_storage.history import HistoryLog, Label, Segment


def damaged_segments(log: HistoryLog, labels: Iterable[Label]) -> Iterator[Label]:
    return (segment.label for segment in map(log.whole, labels) if is_damaged(segment))


def is_damaged(segment: Segment) -> bool:
    if segment.label.is_gap:
        return False
    try:
        (records, frames), end = split_content(segment.content), 0
        for _, chunk, cell_count, length in records.blocks.tolist():
            decode_block(Block(tuple(chunk), cell_count, frames[end : (end := end + length)]))
    except DamagedHistory:
        return True
    return False
