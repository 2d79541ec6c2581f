"""Spreads sky and lamp light, one level at a step, for the 64 heights of a word at once.

A step visits only the words that the step before reached, so open ground and black caves cost nothing.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at, trailing_zeros, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.compiler.lanes import LANES, load, store
from chunkserve.light.darkness import DARK, FIRST_LAMP_DIGIT, LAMP_DIGITS, SHADE, Slabs, bits_below
from chunkserve.light.walls import (
    BOTTOM,
    BY_EITHER,
    BY_NEIGHBOUR,
    MINUS_X,
    MINUS_Z,
    PLUS_X,
    PLUS_Z,
    TOP,
    WALL_SLAB,
    WALL_X,
    WALL_Z,
    Closed,
    Walls,
    index_walls,
    rows_needed,
)
from chunkserve.voxels.boxes import CellBox
from chunkserve.voxels.faces import FULL_LIGHT, LIGHT_BITS, SIDES

# Light from farther than this does not reach a grid.
REACH = FULL_LIGHT - 1
# Columns have one more all round, which stays empty and stops the flood.
MARGIN = REACH + 1

# Indexed [x, z, y]: sky | lamp << LIGHT_BITS.
Levels = Annotated[NDArray[np.uint8], 3]
# Indexed [x, z], with bit y for the cell at that height.
Columns = Annotated[NDArray[np.int64], 2]
# Indexed [x, z, axis]: the cells whose side towards +x, +y or +z is a wall.
GridWalls = Annotated[NDArray[np.int64], 3]
# Of a grid: its levels, its dark cells, the graded ones, and its walls, which are empty if it has none. Cells
# that are not graded have no lamp, and full sky or the least.
Light = tuple[Levels, Columns, Columns, GridWalls]
# A grid's `kept` box holds the cells that are the world's, counted from the grid's first. Daylight surrounds
# them. This value, which is no box, keeps all cells.
ALL_KEPT = 0, 0, 0, -1, -1, -1

_Words = NDArray[np.int64]
# A word beside another, and the side of the other that it lies on.
_Neighbour = tuple[int, int]

# From item WORD_BITS − y on, it is a column whose sky starts at y.
_SKY_FROM = np.repeat(np.array([0, FULL_LIGHT], np.uint8), [WORD_BITS, WORD_BITS + LANES])


class _Front(NamedTuple):
    """The cells that have just been reached, and a list of the words that hold any."""

    cells: _Words
    listed: _Words


@helper
def _in_grid(bits: int, slab: int) -> int:
    """Moves a slab's bits to the grid's heights, which start at bit REACH of the first."""
    return bits << WORD_BITS - REACH if slab else word(at(bits) >> at(REACH))


@helper
def _reach(front: _Front, count: int, unlit: _Words, index: int, cells: int) -> int:
    """Adds cells to the front, and returns the length of its list."""
    before = front.cells[at(index)]
    front.listed[at(count)], front.cells[at(index)] = index, before | cells
    unlit[at(index)] &= ~cells
    return count + word((before == 0) & (cells != 0))


@helper
def _beside(index: int, row: int) -> tuple[_Neighbour, _Neighbour, _Neighbour, _Neighbour]:
    return (
        (index - 1, word(MINUS_Z)),
        (index + 1, word(PLUS_Z)),
        (index - row, word(MINUS_X)),
        (index + row, word(PLUS_X)),
    )


@helper
def _pass_on(
    index: int, cells: int, sides: _Words, ahead: _Front, count: int, unlit: _Words, row: int, layer: int
) -> int:
    """Adds the unlit neighbours of a word's cells to `ahead`, but for those behind closed `sides`."""
    up, down = cells & ~sides[TOP], cells & ~sides[BOTTOM]
    count = _reach(ahead, count, unlit, index, (up << 1 | word(at(down) >> at(1))) & unlit[at(index)])
    for beside, side in _beside(index, row):
        count = _reach(ahead, count, unlit, beside, cells & ~sides[at(side)] & unlit[at(beside)])
    # There are at most two slabs.
    beside, bits = (index + layer, word(up < 0)) if index < layer else (index - layer, down << WORD_BITS - 1)
    if bits and beside < len(unlit):
        count = _reach(ahead, count, unlit, beside, bits & unlit[at(beside)])
    return count


@helper
def _step(
    front: _Front, count: int, ahead: _Front, unlit: _Words, closed: Closed, row: int, layer: int
) -> int:
    """Empties `front`, puts its unlit neighbours in `ahead`, and returns the length of that list."""
    reached = word(0)
    for number in range(count):
        index = front.listed[at(number)]
        cells, front.cells[at(index)] = front.cells[at(index)], 0
        sides = closed.sides[at(closed.rows[at(index)]), BY_EITHER]
        reached = _pass_on(index, cells, sides, ahead, reached, unlit, row, layer)
    return reached


@helper
def _record(front: _Front, count: int, value: int, levels: Levels, graded: Columns) -> None:
    nx, nz, ny = levels.shape
    row = nz + 2 * MARGIN
    layer, per_row = row * (nx + 2 * MARGIN), (1 << 32) // row + 1
    for number in range(count):
        index = front.listed[at(number)]
        column = index - layer * (index >= layer)
        wide_x = column * per_row >> 32
        x, z = at(wide_x - MARGIN), at(column - wide_x * row - MARGIN)
        if (x < at(nx)) & (z < at(nz)):
            cells = _in_grid(front.cells[at(index)], word(index >= layer)) & bits_below(ny)
            graded[x, z] |= cells
            while cells:
                levels[x, z, at(trailing_zeros(cells))] |= value
                cells &= cells - 1


@helper
def _start_grid(slabs: Slabs, ny: int, levels: NDArray[np.uint8], dark: Columns, graded: Columns) -> None:
    """Fills the grid's arrays, with full light under the open sky and none elsewhere.

    A vector may be stored past a column's end. The next column writes over that.
    """
    nx, nz = dark.shape
    for x in range(nx):
        for z in range(nz):
            wide_x, wide_z = at(x + MARGIN), at(z + MARGIN)
            darks, shade = (
                _in_grid(slabs[DARK, 0, wide_x, wide_z], word(0)),
                _in_grid(slabs[SHADE, 0, wide_x, wide_z], word(0)),
            )
            if slabs.shape[1] > 1:
                darks |= _in_grid(slabs[DARK, 1, wide_x, wide_z], word(1))
                shade |= _in_grid(slabs[SHADE, 1, wide_x, wide_z], word(1))
            dark[x, z], graded[x, z], sky_y = darks, 0, trailing_zeros(~(darks | shade))
            for y in range(0, ny, LANES):
                store(levels, (x * nz + z) * ny + y, load(_SKY_FROM, WORD_BITS - sky_y + y))


@helper
def _enter_shade(planes: _Words, closed: Closed, row: int, shaded: _Words, front: _Front) -> int:
    """Makes the shade beside the open sky the front, and takes it out of its plane."""
    dark, shade, found, count = planes[DARK], planes[SHADE], 0, 0
    for index in range(len(shade)):
        shaded[at(found)] = index
        found += shade[index] != 0
    for index in shaded[:found]:
        sunless, sides = -1, closed.sides[at(closed.rows[at(index)]), BY_EITHER]
        for beside, side in _beside(index, row):
            sunless &= dark[at(beside)] | shade[at(beside)] | sides[at(side)]
        front.listed[at(count)], front.cells[at(index)] = index, shade[at(index)] & ~sunless
        count += shade[at(index)] & ~sunless != 0
    for index in front.listed[:count]:
        shade[at(index)] &= ~front.cells[at(index)]
    return count


@helper
def _open_to_lamps(planes: _Words, row: int, rows: int, unlit: _Words, lamps: _Words) -> int:
    """Makes all cells that light passes unlit, and lists the words that have a lamp."""
    count = 0
    for wide_x in range(len(unlit) // row):
        for index in range(wide_x * row + 1, (wide_x + 1) * row - 1 if 0 < wide_x % rows < rows - 1 else 0):
            shining = 0
            for digit in range(LAMP_DIGITS):
                shining |= planes[FIRST_LAMP_DIGIT + digit, at(index)]
            lamps[at(count)], unlit[at(index)] = index, ~planes[DARK, at(index)]
            count += shining != 0
    return count


@helper
def _lamps_of(planes: _Words, index: int, level: int) -> int:
    cells = -1
    for digit in range(LAMP_DIGITS):
        cells &= planes[FIRST_LAMP_DIGIT + digit, at(index)] ^ (level >> digit & 1) - 1
    return cells


@helper
def _switch_on(planes: _Words, lamps: _Words, level: int, front: _Front, count: int, unlit: _Words) -> int:
    """Adds the lamps of this level to the front, but for those that brighter light has passed."""
    for index in lamps:
        cells = (unlit[at(index)] | planes[DARK, at(index)]) & _lamps_of(planes, index, level)
        count = _reach(front, count, unlit, index, cells)
    return count


@helper
def _shine_out(
    planes: _Words, lamps: _Words, level: int, ahead: _Front, count: int, closed: Closed, row: int, layer: int
) -> int:
    """Lets the lamps of this level shine through their own closed sides, which `_step` does not."""
    for index in lamps:
        if closed.rows[at(index)]:
            cells, sides = (
                _lamps_of(planes, index, level),
                closed.sides[at(closed.rows[at(index)]), BY_NEIGHBOUR],
            )
            count = _pass_on(index, cells, sides, ahead, count, planes[SHADE], row, layer)
    return count


@helper
def _spread(
    planes: _Words,
    closed: Closed,
    front: _Front,
    ahead: _Front,
    listed: _Words,
    levels: Levels,
    graded: Columns,
) -> None:
    """Spreads sky light and then lamp light. The plane SHADE holds the cells that it has yet to reach."""
    rows, row, unlit = graded.shape[0] + 2 * MARGIN, graded.shape[1] + 2 * MARGIN, planes[SHADE]
    for channel in range(2 if len(planes) > FIRST_LAMP_DIGIT else 1):
        count = 0 if channel else _enter_shade(planes, closed, row, listed, front)
        lamps = listed[: _open_to_lamps(planes, row, rows, unlit, listed) if channel else 0]
        for level in range(FULL_LIGHT - 1 + channel, 0, -1):
            count = _switch_on(planes, lamps, level, front, count, unlit)
            _record(front, count, level << channel * LIGHT_BITS, levels, graded)
            count = _step(front, count, ahead, unlit, closed, row, rows * row)
            count = _shine_out(planes, lamps, level, ahead, count, closed, row, rows * row)
            front, ahead = ahead, front
        for index in front.listed[:count]:
            front.cells[at(index)] = 0


@helper
def _kept_cells(kept: CellBox, x: int, z: int) -> int:
    x0, y0, z0, x1, y1, z1 = kept
    if z1 < 0:
        return -1
    return bits_below(y1 + 1) & ~bits_below(y0) if x0 <= x <= x1 and z0 <= z <= z1 else 0


@helper
def _place_walls(walls: Walls, kept: CellBox, placed: GridWalls) -> None:
    nx, nz, _ = placed.shape
    for number in range(len(walls)):
        wall = walls[number]
        x, z = wall[WALL_X] - MARGIN, wall[WALL_Z] - MARGIN
        for side in range(SIDES if (at(x) < at(nx)) & (at(z) < at(nz)) else 0):
            cells = _in_grid(wall[side], wall[WALL_SLAB]) & _kept_cells(kept, x, z)
            low_x, low_z = x - (side == MINUS_X), z - (side == MINUS_Z)
            if low_x | low_z >= 0:
                placed[at(low_x), at(low_z), side >> 1] |= word(at(cells) >> at(side == BOTTOM))


@helper
def _surround_with_daylight(kept: CellBox, levels: Levels, dark: Columns, graded: Columns) -> None:
    for x in range(levels.shape[0]):
        for z in range(levels.shape[1]):
            outside = ~_kept_cells(kept, x, z)
            dark[x, z], graded[x, z] = dark[x, z] & ~outside, graded[x, z] | outside
            for y in range(levels.shape[2]):
                if outside >> y & 1:
                    levels[x, z, y] = FULL_LIGHT


@routine
def flood(slabs: Slabs, walls: Walls, ny: int, kept: CellBox, least_sky: int) -> Light:
    """Returns the light of a grid of `ny` heights, which is at most 64. It overwrites `slabs`.

    They have at least the plane SHADE. They start REACH cells below the grid and MARGIN cells beside it, and
    what they hold over REACH cells above it does not matter.
    """
    plane_count, slab_count, rows, row = slabs.shape
    nx, nz, size = rows - 2 * MARGIN, row - 2 * MARGIN, slab_count * rows * row
    flat, columns = np.empty(nx * nz * ny + LANES, np.uint8), np.empty((2, nx, nz), np.int64)
    levels, dark, graded = flat[: nx * nz * ny].reshape(nx, nz, ny), columns[0], columns[1]
    _start_grid(slabs, ny, flat, dark, graded)

    planes, words = slabs.reshape(plane_count, size), np.empty((5, size + 1), np.int64)
    for index in range(size):
        words[0, index] = words[1, index] = 0
    front, ahead = _Front(words[0], words[2]), _Front(words[1], words[3])
    closed = Closed(np.zeros(size, np.int32), np.empty((rows_needed(walls), 2, SIDES), np.int64))
    index_walls(walls, row, rows * row, closed)
    _spread(planes, closed, front, ahead, words[4], levels, graded)
    for index in range(levels.size if least_sky else 0):
        flat[index] += max(least_sky - (flat[index] & FULL_LIGHT), 0)
    grid_walls = np.zeros((nx if len(walls) else 0, nz, 3), np.int64)
    _place_walls(walls, kept, grid_walls)
    if kept[-1] >= 0:
        _surround_with_daylight(kept, levels, dark, graded)
    return levels, dark, graded, grid_walls
