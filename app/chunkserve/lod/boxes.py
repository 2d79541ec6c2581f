"""Boxes of cells, as rows of the min and the max cell. These kernels are too short to give up the GIL."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel_with_gil
from chunkserve.lod.regions import REACH_CHUNKS, STEP, Regions
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.coordinates import CHUNK_SIZE

Stamps = Annotated[NDArray[np.uint64], 2]

_MARGINS = [reach * CHUNK_SIZE + step for reach, step in zip(REACH_CHUNKS, STEP, strict=True)]
# By level, for the region at the origin: its cells and one sample around them, which its mesh reads.
PADDED = np.array([[-margin] * 3 + [CHUNK_SIZE - 1 + margin] * 3 for margin in _MARGINS])


@kernel_with_gil
def placed_boxes(regions: Regions, at_origin: IntegerRows) -> IntegerRows:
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


@helper
def _overlap_in_a_ring(first: int, last: int, other_first: int, other_last: int, size: int) -> bool:
    """Two stretches of a ring overlap if one of them starts inside the other."""
    return (other_first - first) & size - 1 <= last - first or (
        first - other_first
    ) & size - 1 <= other_last - other_first


@kernel_with_gil
def touching(boxes: IntegerRows, others: IntegerRows, size_cells: int) -> Integers:
    """The rows of `boxes` that share a cell with any of `others`, in a world that wraps at that size."""
    found, count = np.empty(len(boxes), np.int64), 0
    for row in range(len(boxes)):
        for other in range(len(others)):
            if (
                boxes[row, 1] <= others[other, 4]
                and others[other, 1] <= boxes[row, 4]
                and _overlap_in_a_ring(
                    boxes[row, 0], boxes[row, 3], others[other, 0], others[other, 3], size_cells
                )
                and _overlap_in_a_ring(
                    boxes[row, 2], boxes[row, 5], others[other, 2], others[other, 5], size_cells
                )
            ):
                found[count] = row
                count += 1
                break
    return found[:count]
