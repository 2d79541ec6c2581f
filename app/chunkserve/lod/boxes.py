"""Boxes of cells, as rows of the min and the max cell. These kernels are too short to give up the GIL."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel_with_gil
from chunkserve.lod.regions import HIGHEST_EXACT_LEVEL, REACH_CHUNKS, STEP, Regions
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.boxes import CellBoxes
from chunkserve.voxels.coordinates import CHUNK_SIZE
from chunkserve.voxels.wrapping import touches

Stamps = Annotated[NDArray[np.uint64], 2]

_MARGINS = [reach * CHUNK_SIZE + step for reach, step in zip(REACH_CHUNKS, STEP, strict=True)]
# By level, for the region at the origin: its cells and one sample around them, which its mesh reads.
PADDED = np.array([[-margin] * 3 + [CHUNK_SIZE - 1 + margin] * 3 for margin in _MARGINS])


@helper
def _place(
    regions: Regions, row: int, at_origin: CellBoxes, boxes: CellBoxes, to_row: int, grain: int
) -> None:
    """Writes a region's box, grown to multiples of `grain` cells."""
    for axis in range(3):
        cell = regions[row, 1 + axis] * CHUNK_SIZE
        boxes[to_row, axis] = cell + at_origin[regions[row, 0], axis] & -grain
        boxes[to_row, 3 + axis] = cell + at_origin[regions[row, 0], 3 + axis] | grain - 1


@kernel_with_gil
def placed_boxes(regions: Regions, at_origin: CellBoxes) -> CellBoxes:
    """The box of each region's level, moved to that region."""
    boxes = np.empty((len(regions), 6), np.int64)
    for row in range(len(regions)):
        _place(regions, row, at_origin, boxes, row, 1)
    return boxes


@kernel_with_gil
def changed_regions(
    regions: Regions, at_origin: CellBoxes, changes: CellBoxes, size_cells: int
) -> tuple[Integers, CellBoxes, Integers]:
    """The rows whose placed boxes touch a changed chunk, and those boxes.

    Also gives the places among them of the regions whose meshes may have changed.
    """
    rows, reached = np.empty(len(regions), np.int64), np.empty(len(regions), np.int64)
    boxes, count, reached_count = np.empty((len(regions), 6), np.int64), 0, 0
    for row in range(len(regions)):
        _place(regions, row, at_origin, boxes, count, CHUNK_SIZE)
        if touches(boxes, count, changes, size_cells):
            _place(regions, row, at_origin, boxes, count, 1)
            rows[count], reached[reached_count] = row, count
            # A coarse mesh also depends on how the chunks that it reads are classified.
            reached_count += regions[row, 0] > HIGHEST_EXACT_LEVEL or touches(
                boxes, count, changes, size_cells
            )
            count += 1
    return rows[:count], boxes[:count], reached[:reached_count]


@kernel_with_gil
def within_heights(regions: Regions, stamps: Stamps, low_y: int, high_y: int) -> tuple[Integers, Integers]:
    """The rows that have cells from `low_y` and under `high_y`, or a stamp; and those with a stamp."""
    rows, stamped = np.empty(len(regions), np.int64), np.empty(len(regions), np.int64)
    count = stamped_count = 0
    for row in range(len(regions)):
        y, reach = regions[row, 2], REACH_CHUNKS[regions[row, 0]]
        has_stamp = stamps[row, 0] | stamps[row, 1] != 0
        rows[count] = stamped[stamped_count] = row
        count += has_stamp | ((y + reach + 1) * CHUNK_SIZE > low_y) & ((y - reach) * CHUNK_SIZE < high_y)
        stamped_count += has_stamp
    return rows[:count], stamped[:stamped_count]
