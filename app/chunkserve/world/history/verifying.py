"""Finds the segments that can no longer be read."""

from collections.abc import Iterable, Iterator

from chunkserve.world.edits.chunk_changes import Block
from chunkserve.world.history.records import DamagedHistory, decode_block, split_content
from chunkserve_storage.history import HistoryLog, Label


def damaged_segments(log: HistoryLog, labels: Iterable[Label]) -> Iterator[Label]:
    for listed in labels:
        label, content = log.whole(listed)
        if label.is_gap:
            continue
        try:
            (records, frames), end = split_content(content), 0
            for _, chunk, cell_count, length in records.blocks.tolist():
                decode_block(Block(tuple(chunk), cell_count, frames[end : (end := end + length)]))
        except DamagedHistory:
            yield label
