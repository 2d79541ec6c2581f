"""What columns show from above. Their cells are read from the top down, and no further than that takes."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, kernel
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import AIR, is_air, side_a_of, side_b_of
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.volume import Profile

# A column's fields: the y and the two materials of its highest cell that is not air, then the y and the
# material of its highest that stops the view. All are 0 if there is no such cell.
TOP_Y, TOP_SIDE_A, TOP_SIDE_B, STOP_Y, STOP = range(5)
# Indexed [x, z, field].
Tops = Annotated[NDArray[np.int32], 3, WRITABLE]

_HEIGHTS_AT_ONCE = 96


def look_down(grid: Grid, profile: Profile, sample: Callable[[Grid], Cells], stops: MaterialTable) -> Tops:
    """Finds the top of each of the grid's columns.

    `profile` must hold for the grid, and `stops` must be true of all that it calls buried.
    """
    tops = np.zeros((grid.shape[0], grid.shape[2], 5), np.int32)
    floor_y, high_y = profile.seen_from_above()
    while high_y > floor_y:
        low_y = max(high_y - _HEIGHTS_AT_ONCE, floor_y)
        if not _scan(sample(grid.between(low_y, high_y)), low_y, stops, tops):
            break
        high_y = profile.between(floor_y, low_y).air_from_y
    return tops


@kernel
def _scan(cells: Cells, low_y: int, stops: MaterialTable, tops: Tops) -> bool:
    """Fills in `tops`, and says whether any column still lacks a cell that stops the view."""
    is_any_open = False
    for i in range(cells.shape[0]):
        for k in range(cells.shape[1]):
            column, top, j = cells[i, k], tops[i, k], cells.shape[2] - 1
            while j >= 0 and top[STOP] == AIR:
                while j > 0 and is_air(column[np.uint64(j)]):
                    j -= 1
                a, b = side_a_of(column[j]), side_b_of(column[j])
                if a | b and not top[TOP_SIDE_A] | top[TOP_SIDE_B]:
                    top[TOP_Y], top[TOP_SIDE_A], top[TOP_SIDE_B] = low_y + j, a, b
                if stops[a] | stops[b]:
                    top[STOP_Y], top[STOP] = low_y + j, a if stops[a] else b
                j -= 1
            is_any_open |= top[STOP] == AIR
    return is_any_open
