"""Boxes of cells, as rows of the min and the max cell. These kernels are too short to give up the GIL."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import kernel_with_gil
from chunkserve.lod.regions import REACH_CHUNKS, STEP, Regions
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.boxes import CellBoxes
from chunkserve.voxels.coordinates import CHUNK_SIZE

Stamps = Annotated[NDArray[np.uint64], 2]

_MARGINS = [reach * CHUNK_SIZE + step for reach, step in zip(REACH_CHUNKS, STEP, strict=True)]
# By level, for the region at the origin: its cells and one sample around them, which its mesh reads.
PADDED = np.array([[-margin] * 3 + [CHUNK_SIZE - 1 + margin] * 3 for margin in _MARGINS])


@kernel_with_gil
def placed_boxes(regions: Regions, at_origin: CellBoxes) -> CellBoxes:
    """The box of each region's level, moved to that region."""
    boxes = np.empty((len(regions), 6), np.int64)
    for row in range(len(regions)):
        for axis in range(3):
            cell = regions[row, 1 + axis] * CHUNK_SIZE
            boxes[row, axis] = cell + at_origin[regions[row, 0], axis]
            boxes[row, 3 + axis] = cell + at_origin[regions[row, 0], 3 + axis]
    return boxes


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
