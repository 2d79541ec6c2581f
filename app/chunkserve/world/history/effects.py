"""What entries have set off: the entries of falling cells that name them as their cause."""

from collections.abc import Iterable

import numpy as np

from chunkserve.voxels.coordinates import CHUNK_CELLS, Vector
from chunkserve.world.edits.chunk_changes import ChunkChange
from chunkserve.world.history.staging import StagedChanges

# Each takes 36 KiB.
_MAX_OPEN_RUNS = 1024


class _Run:
    """Changes of one chunk, of which each goes on from what the earlier ones left."""

    def __init__(self, first_id: int, end_id: int | None) -> None:
        self.first_id = first_id
        # Of the next staged change of this chunk, which must not fall inside the run.
        self._end_id = end_id
        self._is_touched = np.zeros(CHUNK_CELLS, bool)
        self._before, self._after = np.zeros((2, CHUNK_CELLS), np.uint32)

    def extend(self, entry_id: int, change: ChunkChange) -> bool:
        """Returns false, and stays as it is, if something else came between."""
        indices = change.indices.astype(np.intp)
        is_touched = self._is_touched[indices]
        is_past_end = self._end_id is not None and entry_id > self._end_id
        if is_past_end or (is_touched & (self._after[indices] != change.before)).any():
            return False
        self._before[indices[~is_touched]] = change.before[~is_touched]
        self._after[indices], self._is_touched[indices] = change.after, True
        return True

    def joined(self, chunk: Vector) -> ChunkChange:
        return ChunkChange.between(chunk, self._before, self._after)


def stage_effects(staged: StagedChanges, effects: Iterable[tuple[int, ChunkChange]]) -> None:
    """Takes changes with their entries' ids, oldest first, once their causes are staged.

    Cells fall through a chunk for many ticks. Those become one change, which is quick to undo.
    """
    runs: dict[Vector, _Run] = {}

    def end_run(chunk: Vector) -> None:
        if (run := runs.pop(chunk, None)) and len((change := run.joined(chunk)).indices):
            staged.add([(run.first_id, change)], are_effects=True)

    for entry_id, change in effects:
        chunk = change.chunk
        if change.data:
            end_run(chunk)
            staged.add([(entry_id, change)], are_effects=True)
        elif chunk not in runs or not runs[chunk].extend(entry_id, change):
            end_run(chunk)
            if len(runs) >= _MAX_OPEN_RUNS:
                end_run(next(iter(runs)))
            runs[chunk] = _Run(entry_id, staged.next_id(chunk, entry_id))
            runs[chunk].extend(entry_id, change)
    for chunk in list(runs):
        end_run(chunk)
