"""Where a world's cells have changed lately, so that a stream need not look at all that it shows.

Stamps go by whole chunks, and a mesh reads a layer of each neighbour. So one cell changes the stamps of
27 regions of level 0, though it seldom shows in more than one.
"""

from collections import deque
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.boxes import CellBoxes, cell_boxes_of_chunks
from chunkserve.voxels.coordinates import Grid, chunk_of
from chunkserve.voxels.wrapping import touching
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.stored_chunks import Superseded
from chunkserve_storage.store import Damaged

_MAX_BOXES = 4096
# Of one step. In a larger change most neighbours have changed too.
_MAX_NARROWED = 16


class Step(NamedTuple):
    before: Snapshot
    after: Snapshot
    # A part of the trail's own array, with a box in each chunk that differs.
    boxes: CellBoxes

    def narrow(self, watched: IntegerRows) -> None:
        """Shrinks the boxes that touch any of `watched` to the cells that differ. It may read the store."""
        for row in touching(self.boxes, watched, self.after.size.cells).tolist():
            x, y, z = self.boxes[row, :3].tolist()
            grid = Grid.of_chunk(chunk_of((x, y, z)))
            with suppress(Superseded, Damaged):
                xs, zs, ys = np.nonzero(self.before.sample(grid) != self.after.sample(grid))
                if len(xs):
                    cells = np.array([xs + x, ys + y, zs + z])
                    self.boxes[row] = np.concatenate([cells.min(axis=1), cells.max(axis=1)])


class Trail:
    """The states of a world that one event loop has seen, in that order, as the boxes between them.

    A place on it is the count of the boxes that lead up to that state.
    """

    def __init__(self) -> None:
        self._last: Snapshot | None = None
        self._boxes = np.empty((_MAX_BOXES, 6), np.int64)
        # The places of the first box that is still kept, and of `_last`.
        self._start = self._end = 0
        self._coarse_steps: deque[Step] = deque(maxlen=4)

    def reach(self, snapshot: Snapshot) -> int:
        last, self._last = self._last, snapshot
        if snapshot is last:
            return self._end
        is_same_world = last is not None and last.fingerprint == snapshot.fingerprint
        chunks = snapshot.edits.chunks_changed_since(last.edits) if last and is_same_world else None
        if last is None or chunks is None or len(chunks) > _MAX_BOXES // 2:
            self._start = self._end = self._end + 1
            self._boxes = np.empty_like(self._boxes)
            return self._end
        if self._end - self._start + len(chunks) > _MAX_BOXES:
            kept = self._boxes[self._end - self._start - _MAX_BOXES // 2 :][: _MAX_BOXES // 2]
            self._boxes, self._start = np.concatenate([kept, np.empty_like(kept)]), self._end - len(kept)
        boxes = self._boxes[self._end - self._start :][: len(chunks)]
        boxes[:] = cell_boxes_of_chunks(chunks)
        self._end += len(chunks)
        if 0 < len(chunks) <= _MAX_NARROWED:
            self._coarse_steps.append(Step(last, snapshot, boxes))
        return self._end

    def since(self, place: int) -> IntegerRows | None:
        """Boxes around all cells that have changed up to the last state, or None if those are forgotten."""
        return self._boxes[place - self._start : self._end - self._start] if place >= self._start else None

    def take_coarse_steps(self) -> list[Step]:
        steps = list(self._coarse_steps)
        self._coarse_steps.clear()
        return steps
