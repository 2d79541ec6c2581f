"""A padded grid as bit masks: one 64-bit word for each column, and in it bit y for the cell at height y.

Columns are numbered x·(columns along z) + z, so the word beside another is a fixed distance away.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, routine
from chunkserve.meshing.bits import LANES, at, equal_items, trailing_zeros, word
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import side_a_of, side_b_of

Words = NDArray[np.int64]
FlatCells = Annotated[NDArray[np.uint32], 1]

X_AXIS, Y_AXIS, Z_AXIS = range(3)


class Masks(NamedTuple):
    cube: Words  # an inner cell of one material, not air
    covers: Words  # no whole face is drawn against it, as it hides or is split
    split: Words  # two materials, of which one may be air
    hides_whole: Words
    hides_part: Words  # at least one side hides
    same: Words  # [axis, column]: side A equals that of the cell before it on that axis


class Layout(NamedTuple):
    """The size of a padded grid."""

    nx: int
    nz: int
    ny: int


@helper
def column_step(layout: Layout, axis: int) -> int:
    return layout.nz if axis == X_AXIS else int(axis == Z_AXIS)


@helper
def is_inner(layout: Layout, x: int, y: int, z: int) -> bool:
    return min(min(x, y), z) > 0 and max(max(x - layout.nx, y - layout.ny), z - layout.nz) < -1


@helper
def _unzip(cells: FlatCells, sides_a: NDArray[np.uint8], sides_b: NDArray[np.uint8]) -> None:
    for index in range(len(cells)):
        sides_a[index], sides_b[index] = side_a_of(cells[index]), side_b_of(cells[index])


@helper
def _hiding(sides: NDArray[np.uint8], start: int, run_starts: int, hides: MaterialTable) -> int:
    """Looks at the first cell of each run, and lets its answer stand for all the bits above it."""
    hiding = 0
    while run_starts:
        y = trailing_zeros(run_starts)
        run_starts &= run_starts - 1
        hiding ^= ((hiding >> 63) ^ -word(hides[at(sides[at(start + y)])])) << y
    return hiding


@routine
def build_masks(cells: Cells, hides: MaterialTable) -> Masks:
    """Bits above the grid's height mean nothing."""
    nx, nz, ny = cells.shape
    words = np.empty((8, nx * nz), np.int64)
    masks = Masks(words[0], words[1], words[2], words[3], words[4], words[5:])
    flat, row, all_bits = cells.reshape(cells.size), nz * ny, ~(-2 << ny - 1)
    # Air, then side A of this row and the last in turns, then side B; a load may run past a row's end.
    slot = row + LANES
    sides = np.zeros(LANES + 3 * slot, np.uint8)
    for x in range(nx):
        here, behind, other = LANES + (x & 1) * slot, LANES + (~x & 1) * slot, LANES + 2 * slot
        _unzip(flat[x * row : (x + 1) * row], sides[here:], sides[other:])
        inner = (1 << ny - 2) - 1 << 1 if 0 < x < nx - 1 else 0
        for z in range(nz):
            column, start = at(x * nz + z), here + z * ny
            whole = equal_items(sides, start, other + z * ny)
            masks.split[column] = ~whole & all_bits
            masks.cube[column] = whole & ~equal_items(sides, start, 0) & inner
            masks.same[X_AXIS, column] = equal_items(sides, start, behind + z * ny)
            masks.same[Y_AXIS, column] = equal_items(sides, start, start - 1)
            masks.same[Z_AXIS, column] = equal_items(sides, start, start - ny)
        for z in range(nz):
            column = at(x * nz + z)
            hides_a = _hiding(sides, here + z * ny, ~masks.same[Y_AXIS, column] & all_bits | 1, hides)
            split = masks.split[column]
            hides_b = hides_a & ~split | split & _hiding(sides, other + z * ny, split, hides)
            masks.hides_whole[column], masks.hides_part[column] = hides_a & hides_b, hides_a | hides_b
            masks.covers[column] = hides_a | split
        masks.cube[x * nz] = masks.cube[x * nz + nz - 1] = 0
    return masks
