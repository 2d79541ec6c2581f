"""Where a world's cells have changed lately, so that a reader need not look again at all that it holds."""

from collections import deque
from collections.abc import Callable

import numpy as np

from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.boxes import CellBoxes
from chunkserve.voxels.coordinates import Grid, chunk_of
from chunkserve.voxels.wrapping import touching
from chunkserve.world.edit_index import EditIndex

MAX_BOXES = 8192
# In a change of more chunks than this, most of each chunk's neighbours have changed too.
_MAX_NARROWED_CHUNKS = 16


class ChangeLog:
    """A bounded list of boxes, one in each chunk that a commit changed. Any thread may read it.

    A reader that finds its revision forgotten must compare stamps, or drop what it holds.
    """

    def __init__(self, revision: int) -> None:
        # For each revision, how many of the boxes lead up to it. The pair is replaced as one.
        self._state = {revision: 0}, np.empty((MAX_BOXES, 6), np.int64)
        self._whole_chunks: deque[tuple[EditIndex, EditIndex, CellBoxes]] = deque(maxlen=4)

    def advance(self, revision: int, changed: CellBoxes, before: EditIndex, after: EditIndex) -> None:
        """Adds the chunks that have changed since the last call. One thread calls it at a time."""
        ends, boxes = self._state
        end, half = next(reversed(ends.values())), len(boxes) // 2
        if len(changed) > half:
            self._state = {revision: 0}, np.empty_like(boxes)
            return
        if max(end + len(changed), len(ends)) > len(boxes):
            kept = [(each, at) for each, at in list(ends.items())[-half:] if end - at <= half]
            start = kept[0][1]
            ends, boxes, end = {each: at - start for each, at in kept}, np.roll(boxes, -start, 0), end - start
        boxes[end : end + len(changed)] = changed
        ends[revision], self._state = end + len(changed), (ends, boxes)
        if 0 < len(changed) <= _MAX_NARROWED_CHUNKS:
            self._whole_chunks.append((before, after, boxes[end : end + len(changed)]))

    def between(self, revision: int, other_revision: int) -> CellBoxes | None:
        """Returns boxes around all cells that differ between two revisions, or None if one is forgotten.

        A chunk whose data differs has a box too, though not always around the cells that hold that data.
        """
        ends, boxes = self._state
        if revision not in ends or other_revision not in ends:
            return None
        return boxes[slice(*sorted((ends[revision], ends[other_revision])))]

    @property
    def can_narrow(self) -> bool:
        return bool(self._whole_chunks)

    def narrow(self, watched: CellBoxes, read: Callable[[EditIndex, Grid], Cells]) -> None:
        """Shrinks the latest boxes that touch any of `watched` to the cells that differ.

        A mesh reads a layer of each neighbouring chunk, so a whole chunk touches 27 regions of level 0.
        One cell seldom touches more than one.
        """
        for before, after, boxes in list(self._whole_chunks):
            self._whole_chunks.clear()
            for row in touching(boxes, watched, after.size.cells).tolist():
                x, y, z = boxes[row, :3].tolist()
                grid = Grid.of_chunk(chunk_of((x, y, z)))
                xs, zs, ys = np.nonzero(read(before, grid) != read(after, grid))
                if len(xs):
                    cells = np.array([xs, ys, zs]).T + grid.origin_cell
                    boxes[row] = *cells.min(axis=0), *cells.max(axis=0)
