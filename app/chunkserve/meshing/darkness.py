"""What light needs to know of cells, as a word for each column: which are dark, and which shine."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, helper, kernel, kernel_with_gil
from chunkserve.meshing.bits import LANES, at, equal_items, leading_zeros, trailing_zeros, word
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import side_a_of, side_b_of

# Indexed [plane, x, z], with a bit for each height. After the dark cells come the four binary digits
# of each cell's lamp level, which are left out where nothing shines.
Slab = Annotated[NDArray[np.int64], 3]
DARK, FIRST_LAMP_DIGIT, LAMP_DIGITS = 0, 1, 4

# Indexed [x, z]: the lowest y that has no dark cell at or above it.
SkyHeights = Annotated[NDArray[np.int16], 2, WRITABLE]
UNKNOWN_HEIGHT = -(2**15)

# Slabs on top of each other, indexed [plane, slab, x, z].
Slabs = Annotated[NDArray[np.int64], 4, WRITABLE]
# Some columns: the first x and z in a source and in a target, and how many there are along each.
Part = tuple[int, int, int, int, int, int]


@helper
def _copy_part(source: NDArray[Any], part: Part, target: NDArray[Any]) -> None:
    source_x, source_z, target_x, target_z, nx, nz = part
    for x in range(nx):
        for z in range(nz):
            target[at(target_x + x), at(target_z + z)] = source[at(source_x + x), at(source_z + z)]


@helper
def bits_from(y: int) -> int:
    return -1 << max(y, 0) if y < LANES else 0


@kernel
def read_slab(cells: Cells, first_bit: int, buried: int, hides: MaterialTable, light: MaterialTable) -> Slab:
    """`cells` are the heights from `first_bit` up, and must fit a word. The bits of `buried` are dark too."""
    nx, nz, ny = cells.shape
    flat, heights = cells.reshape(cells.size), ~(-2 << ny - 1)
    slab, planes = np.empty((FIRST_LAMP_DIGIT + LAMP_DIGITS, nx, nz), np.int64), FIRST_LAMP_DIGIT
    for x in range(nx):
        for z in range(nz):
            start, dark = (x * nz + z) * ny, 0
            # Only the last cell of each run is looked at. Near the array's end every cell counts as one.
            repeats = equal_items(flat, start, start + 1) if start + LANES < len(flat) else 0
            run_ends, done = ~repeats & heights | 1 << ny - 1, 0
            while run_ends:
                cell = flat[at(start + trailing_zeros(run_ends))]
                run = (run_ends ^ run_ends - 1) & ~done
                done |= run
                run_ends &= run_ends - 1
                a, b = at(side_a_of(cell)), at(side_b_of(cell))
                dark |= run & -word(hides[a] & hides[b])
                level = word(max(light[a], light[b]))
                if level:
                    if planes == FIRST_LAMP_DIGIT:
                        slab[planes:], planes = 0, len(slab)
                    for digit in range(LAMP_DIGITS):
                        slab[FIRST_LAMP_DIGIT + digit, x, z] |= run << first_bit & -(level >> digit & 1)
            slab[DARK, x, z] = dark << first_bit | buried
    return slab[:planes].copy()


@kernel_with_gil
def lower_sky(heights: SkyHeights, slab: Slab, slab_y: int) -> int:
    """Sets the heights that are unknown and that this slab settles. Returns how many are left."""
    left = 0
    for x in range(heights.shape[0]):
        for z in range(heights.shape[1]):
            if heights[x, z] == UNKNOWN_HEIGHT:
                if slab[DARK, x, z]:
                    heights[x, z] = slab_y + LANES - leading_zeros(slab[DARK, x, z])
                else:
                    left += 1
    return left


@kernel_with_gil
def shaded_heights(heights: SkyHeights, slab: Slab, slab_y: int) -> int:
    """The bits at which some cell that light passes has no open sky."""
    found = 0
    for x in range(heights.shape[0]):
        for z in range(heights.shape[1]):
            found |= ~(slab[DARK, x, z] | bits_from(heights[x, z] - slab_y))
    return found


@kernel_with_gil
def copy_slab(slab: Slab, part: Part, slabs: Slabs, place: int) -> None:
    """NumPy would give up the GIL for each of these short copies."""
    for plane in range(len(slab)):
        _copy_part(slab[plane], part, slabs[plane, place])


@kernel_with_gil
def copy_sky(heights: SkyHeights, part: Part, target: SkyHeights) -> None:
    _copy_part(heights, part, target)
