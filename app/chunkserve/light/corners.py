"""Smooth light: a corner gets the mean of its eight cells, without those cut off from the face.

The eight are numbered 4·x + 2·z + y, as bits of a byte or as bytes of a word.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper
from chunkserve.voxels.faces import FULL_LIGHT, LIGHT_BITS

# Sky and lamp are this far apart in a level, so that four corners' levels interleave into one number.
LAMP_SHIFT = 4 * LIGHT_BITS

_ONES = 0x0101010101010101
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_AS_BYTES = (255 * _BITS).astype(np.uint8).view(np.int64).ravel()
_COUNTS = _BITS.sum(axis=1).astype(np.uint8)
# [count, sum], rounded.
_MEANS = (np.arange(8 * FULL_LIGHT + 1) / np.maximum(np.arange(9), 1)[:, None] + 0.5).astype(np.uint8)


class LitGrid(NamedTuple):
    """A `Light`, flattened."""

    nz: int
    ny: int
    levels: NDArray[np.uint8]
    dark: NDArray[np.int64]
    walls: NDArray[np.int64]
    # By the first of a corner's eight cells: one of them is graded or has a wall, and one of them has a wall.
    # Other corners have one level, which is full sky or the least.
    graded: NDArray[np.int64]
    walled: NDArray[np.int64]


def _connected_cells() -> NDArray[np.uint8]:
    """Returns a table [dark cells, start] of the cells that light reaches. None passes an edge."""
    start = 1 << np.arange(8)
    reached, passing = np.tile(start, (256, 1)), ~np.arange(256)[:, None]
    for _ in range(7):
        for shift, lower in ((1, 0x55), (2, 0x33), (4, 0x0F)):
            reached |= ((reached & lower) << shift | reached >> shift & lower) & passing
    return reached.astype(np.uint8)


_CONNECTED = _connected_cells()


@helper
def _sum_of(eight: int) -> int:
    """Returns the sum of a word's bytes, which is the top byte of its product with 0x0101…01.

    Unsigned, as LLVM takes it for granted that signed numbers never overflow.
    """
    return word(at(eight) * at(_ONES) >> at(56))


@helper
def cell_level(levels: NDArray[np.uint8], index: int) -> int:
    both = word(levels[at(index)])
    return both & FULL_LIGHT | both >> LIGHT_BITS << LAMP_SHIFT


@helper
def _connected_past_walls(
    walls: NDArray[np.int64], nz: int, column: int, y: int, darks: int, faced: int
) -> int:
    """Returns the cells that light reaches. Each mask has the cells that are open towards the next one."""
    along_x, along_y, along_z = 0x0F, 0x55, 0x33
    for pair in range(4):
        beside = 3 * (column + (pair >> 1) * nz + (pair & 1))
        along_x &= ~((walls[at(beside)] >> y & 3) << 2 * pair)
        along_y &= ~((walls[at(beside + 1)] >> y & 1) << 2 * pair)
        along_z &= ~((walls[at(beside + 2)] >> y & 3) << 2 * pair)
    cells, before = 1 << faced, 0
    while cells != before:
        before = cells
        for shift, is_open in ((1, along_y), (2, along_z), (4, along_x)):
            cells |= ((cells & is_open) << shift | cells >> shift & is_open) & ~darks
    return cells


@helper
def corner_level(grid: LitGrid, column: int, y: int, faced: int) -> int:
    """Returns a corner's light. `column` and `y` locate the first of its eight cells."""
    nz, ny, levels, dark = grid.nz, grid.ny, grid.levels, grid.dark
    darks = eight = 0
    for pair in range(4):
        beside = column + (pair >> 1) * nz + (pair & 1)
        darks |= (dark[at(beside)] >> y & 3) << 2 * pair
        eight |= (word(levels[at(beside * ny + y)]) | word(levels[at(beside * ny + y + 1)]) << 8) << 16 * pair
    if darks >> faced & 1:
        cells = 1 << faced
    elif grid.walled[at(column)] >> y & 1:
        cells = _connected_past_walls(grid.walls, nz, column, y, darks, faced)
    else:
        cells = word(_CONNECTED[at(darks), at(faced)])
    eight, means = eight & _AS_BYTES[at(cells)], _MEANS[_COUNTS[at(cells)]]
    sky, lamp = _sum_of(eight & FULL_LIGHT * _ONES), _sum_of(eight >> LIGHT_BITS & FULL_LIGHT * _ONES)
    return word(means[at(sky)]) | word(means[at(lamp)]) << LAMP_SHIFT
