"""Compares boxes in a world that repeats along x and z. One repetition is a lap.

Boxes are unwrapped, so a box may lie on any lap, or on several. A `period` is the world's size, which is a
power of two, in the same unit as the other arguments.
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel_with_gil, shared_helper
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.boxes import CellBoxes
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.size import WorldSize
from chunkserve_storage.keys import Numbers


@shared_helper
def wrapped(coordinate: Numbers, period: int) -> Numbers:
    """Returns the same coordinate on the lap that starts at 0."""
    return coordinate & period - 1


@helper
def lap_starts(first: int, last: int, period: int) -> range:
    """Returns where each lap starts that the span from `first` to `last` touches."""
    return range(first & -period, last + 1, period)


@helper
def part_in_lap(first: int, last: int, lap_start: int, period: int) -> tuple[int, int]:
    """Returns the first and the last coordinate of a span's part in one lap, both wrapped."""
    return max(first - lap_start, 0), min(last - lap_start, period - 1)


def contains(outer: Box, inner: Box, size: WorldSize) -> bool:
    """Returns whether every cell of `inner` is in `outer`, on whichever lap."""
    for axis in (0, 2):
        width = outer.max[axis] - outer.min[axis] + 1
        offset = wrapped(inner.min[axis] - outer.min[axis], size.cells)
        if width < size.cells and offset + inner.max[axis] - inner.min[axis] >= width:
            return False
    return outer.min[1] <= inner.min[1] and inner.max[1] <= outer.max[1]


def outside_along_axes(box: Box, grid: Grid, size: WorldSize) -> list[NDArray[np.bool_]]:
    """Returns which of the grid's x, y and z are outside the box on every lap. The grid's step must be 1."""
    x, y, z = (np.arange(grid.shape[axis]) + grid.origin_cell[axis] - box.min[axis] for axis in range(3))
    width, height, depth = Grid.of_box(box).shape
    return [wrapped(x, size.cells) >= width, (y < 0) | (y >= height), wrapped(z, size.cells) >= depth]


@helper
def _overlap_along(boxes: CellBoxes, row: int, others: CellBoxes, other: int, axis: int, period: int) -> bool:
    """Returns whether two boxes overlap along x or z. They do if one of them starts inside the other."""
    first, other_first = boxes[row, axis], others[other, axis]
    return bool(
        wrapped(other_first - first, period) <= boxes[row, 3 + axis] - first
        or wrapped(first - other_first, period) <= others[other, 3 + axis] - other_first
    )


@helper
def touches(boxes: CellBoxes, row: int, others: CellBoxes, size_cells: int) -> bool:
    """Returns whether one of `boxes` shares a cell with any of `others`."""
    for other in range(len(others)):
        if (
            boxes[row, 1] <= others[other, 4]
            and others[other, 1] <= boxes[row, 4]
            and _overlap_along(boxes, row, others, other, 0, size_cells)
            and _overlap_along(boxes, row, others, other, 2, size_cells)
        ):
            return True
    return False


@kernel_with_gil
def touching(boxes: CellBoxes, others: CellBoxes, size_cells: int) -> Integers:
    """Returns the rows of `boxes` that share a cell with any of `others`."""
    found, count = np.empty(len(boxes), np.int64), 0
    for row in range(len(boxes)):
        found[count] = row
        count += touches(boxes, row, others, size_cells)
    return found[:count]
