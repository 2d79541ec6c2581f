"""A padded grid as bit masks: one 64-bit word for each column, and in it bit y for the cell at height y.

Columns are numbered x·(columns along z) + z, so the word beside another is a fixed distance away.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, routine
from chunkserve.meshing.bits import LANES, at, equal_items, trailing_zeros, word
from chunkserve.voxels.arrays import Cells, MaterialTable

Words = NDArray[np.int64]
FlatCells = Annotated[NDArray[np.uint32], 1]
_Bytes = NDArray[np.uint8]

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
def _unzip(cells: FlatCells, pairs: NDArray[np.uint16], sides_a: _Bytes, sides_b: _Bytes) -> None:
    """By halves, for which CPUs have an instruction. Taking bytes straight from words is twice as slow."""
    for index in range(len(cells)):
        pairs[index] = cells[index] >> 16
    for index in range(len(cells)):
        sides_a[index], sides_b[index] = pairs[index], pairs[index] >> 8


@helper
def _hiding(sides: _Bytes, start: int, run_starts: int, hides: MaterialTable) -> int:
    """Looks at the first cell of each run. Where the answer changes, all bits from there up are flipped.

    cells, from y = 0    rock rock soil air air leaf
    run_starts           1    0    1    1   0   1
    flipped from         ^              ^       ^
    hiding               1    1    1    0   0   1
    """
    hiding = below = 0
    while run_starts:
        y = trailing_zeros(run_starts)
        run_starts &= run_starts - 1
        here = word(hides[at(sides[at(start + y)])])
        hiding ^= -(here ^ below) << y
        below = here
    return hiding


@routine
def build_masks(cells: Cells, hides: MaterialTable) -> Masks:
    """Bits above the grid's height mean nothing."""
    nx, nz, ny = cells.shape
    words = np.empty((8, nx * nz), np.int64)
    masks = Masks(words[0], words[1], words[2], words[3], words[4], words[5:])
    flat, row, all_bits = cells.reshape(cells.size), nz * ny, ~(-2 << ny - 1)
    # Short columns are compared several at a time, as they lie end to end.
    together = LANES // ny
    # Air, then side A of this row and the last in turns, then side B; a load may run past a row's end.
    slot = row + LANES
    sides, pairs = np.zeros(LANES + 3 * slot, np.uint8), np.empty(row, np.uint16)
    hides_behind = np.zeros(nz, np.int64)  # behind the first row is air
    for x in range(nx):
        here, behind, other = LANES + (x & 1) * slot, LANES + (~x & 1) * slot, LANES + 2 * slot
        _unzip(flat[x * row : (x + 1) * row], pairs, sides[here:], sides[other:])
        inner = (1 << ny - 2) - 1 << 1 if 0 < x < nx - 1 else 0
        for z in range(0, nz, together):
            column, start = at(x * nz + z), here + z * ny
            whole, air = equal_items(sides, start, other + z * ny), equal_items(sides, start, 0)
            same_x = equal_items(sides, start, behind + z * ny)
            same_y, same_z = equal_items(sides, start, start - 1), equal_items(sides, start, start - ny)
            masks.split[column], masks.cube[column] = ~whole, whole & ~air
            masks.same[X_AXIS, column], masks.same[Y_AXIS, column] = same_x, same_y
            masks.same[Z_AXIS, column] = same_z
        for z in range(0, nz, together):
            first, count = at(x * nz + z), min(together, nz - z)
            used = ~(-2 << count * ny - 1)
            split, cube = masks.split[first] & used, masks.cube[first]
            same_x, same_y = masks.same[X_AXIS, first], masks.same[Y_AXIS, first]
            same_z = masks.same[Z_AXIS, first]
            # Most cells are like those in the row behind, and need no second look.
            new_runs = ~same_x & (~same_y | same_x << 1 | 1) & used
            hides_a = hides_behind[z] & same_x | _hiding(sides, here + z * ny, new_runs, hides) & ~same_x
            hides_behind[z] = hides_a
            hides_b = hides_a & ~split | split & _hiding(sides, other + z * ny, split, hides)
            column, shift = first, 0
            while shift < count * ny:
                masks.split[column], masks.cube[column] = split >> shift & all_bits, cube >> shift & inner
                masks.same[X_AXIS, column], masks.same[Y_AXIS, column] = same_x >> shift, same_y >> shift
                masks.same[Z_AXIS, column] = same_z >> shift
                masks.hides_whole[column] = (hides_a & hides_b) >> shift
                masks.hides_part[column] = (hides_a | hides_b) >> shift
                masks.covers[column] = (hides_a | split) >> shift
                column, shift = column + at(1), shift + ny
        masks.cube[x * nz] = masks.cube[x * nz + nz - 1] = 0
    return masks
