"""Turns cells into what light needs: a word for each column that says which are dark, in shade, or shine."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at, leading_zeros, trailing_zeros, word
from chunkserve.compiler.jit import WRITABLE, helper, kernel, kernel_with_gil
from chunkserve.compiler.lanes import bytes_of
from chunkserve.light.walls import (
    BOTTOM,
    MINUS_X,
    MINUS_Z,
    PLUS_X,
    PLUS_Z,
    TOP,
    WALL_FIELDS,
    WALL_X,
    WALL_Z,
    ColumnCopy,
    Walls,
    WritableWalls,
)
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import sides_of
from chunkserve.voxels.faces import FULL_LIGHT, SIDES
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.shape_tables import ALL_SIDES, ShapeTables, covered_sides

# Indexed [plane, x, z], with a bit for each height. A dark cell has six closed sides. Light can enter a cell
# in shade, but a closed side lies above it. The last planes are the binary digits of each cell's lamp level.
# Empty planes at the end are left out.
Slab = Annotated[NDArray[np.int64], 3]
DARK, SHADE, FIRST_LAMP_DIGIT, LAMP_DIGITS = 0, 1, 2, 4
PLANES = FIRST_LAMP_DIGIT + LAMP_DIGITS

# Slabs on top of each other, indexed [plane, slab, x, z].
Slabs = Annotated[NDArray[np.int64], 4, WRITABLE]
# Indexed [x, z]: whether a closed side lies above.
Roofs = Annotated[NDArray[np.uint8], 2, WRITABLE]

_ONE_HIDES_SHIFT, _LAMP_SHIFT = 8, 16
_Glows = Annotated[NDArray[np.uint32], 1]


class Optics(NamedTuple):
    """What a palette's materials do to light."""

    # Indexed by both sides of a cell: 1 if both hide, bit _ONE_HIDES_SHIFT if just one does, and the lamp
    # level from bit _LAMP_SHIFT.
    glows: _Glows
    hides: MaterialTable


def optics_of(palette: Palette) -> Optics:
    hides, light = palette.hides.astype(np.uint32), palette.light.astype(np.uint32)
    lamps = np.maximum(light[:, None], light) << _LAMP_SHIFT
    glows = hides[:, None] & hides | (hides[:, None] ^ hides) << _ONE_HIDES_SHIFT | lamps
    return Optics(np.asarray(glows, np.uint32).ravel(), palette.hides)


@helper
def bits_below(y: int) -> int:
    return ~(-1 << y) if y < WORD_BITS else -1


@helper
def _find_hiding(
    cells: NDArray[np.uint32], glows: _Glows, both: NDArray[np.uint8], one: NDArray[np.uint8]
) -> bool:
    """Sets a bit for each cell of which both materials hide, or just one. Says whether any shines."""
    any_glow = 0
    for byte in range(len(cells) // 8):
        eight = 0
        for bit in range(8):
            eight |= word(glows[at(sides_of(cells[8 * byte + bit]))]) << bit
        both[byte], one[byte], any_glow = eight, eight >> _ONE_HIDES_SHIFT, any_glow | eight
    eight = 0
    for index in range(len(cells) & -8, len(cells)):
        eight |= word(glows[at(sides_of(cells[at(index)]))]) << index % 8
    both[len(cells) // 8], one[len(cells) // 8] = eight, eight >> _ONE_HIDES_SHIFT
    return (any_glow | eight) >> _LAMP_SHIFT != 0


@helper
def _bits_from(words: NDArray[np.int64], start: int) -> int:
    low, high, shift = words[at(start >> 6)], words[at((start >> 6) + 1)], start & WORD_BITS - 1
    return word(at(low) >> at(shift)) | word(high) << 1 << WORD_BITS - 1 - shift


@helper
def _find_walls(
    column: NDArray[np.uint32],
    ys: int,
    first_bit: int,
    hides: MaterialTable,
    shapes: ShapeTables,
    wall: NDArray[np.int64],
) -> int:
    """Writes the closed sides of the cells at `ys` to `wall`, but returns those cells that are dark."""
    dark = 0
    for side in range(SIDES):
        wall[side] = 0
    while ys:
        y = trailing_zeros(ys)
        ys &= ys - 1
        closed = covered_sides(shapes, hides, word(column[at(y)]))
        if closed == ALL_SIDES:
            dark |= 1 << first_bit + y
        else:
            for side in range(SIDES):
                wall[side] |= (closed >> side & 1) << first_bit + y
    return dark


@helper
def _find_shade(
    cells: Cells,
    hiding: NDArray[np.int64],
    first_bit: int,
    buried: int,
    hides: MaterialTable,
    shapes: ShapeTables,
    roofs: Roofs,
    slab: Slab,
    walls: WritableWalls,
) -> tuple[int, bool, int]:
    """Fills the planes DARK and SHADE, and `walls`.

    Returns the bits with shade, whether the sky gets through, and the number of walls.
    """
    start, any_shade, is_roofed, heights, count = word(0), 0, 1, bits_below(cells.shape[2]), 0
    for x in range(roofs.shape[0]):
        for z in range(roofs.shape[1]):
            dark = (_bits_from(hiding[0], start) & heights) << first_bit | buried
            tops = floors = 0
            ys = _bits_from(hiding[1], start) & heights
            if ys:
                wall = walls[at(count)]
                dark |= _find_walls(cells[x, z], ys, first_bit, hides, shapes, wall)
                wall[WALL_X], wall[WALL_Z], tops, floors = x, z, wall[TOP], wall[BOTTOM]
                count += 1
            covered = dark | tops | word(at(floors) >> at(1))
            shade = ~dark & (-word(roofs[x, z]) | bits_below(WORD_BITS - leading_zeros(covered)))
            slab[DARK, x, z], slab[SHADE, x, z], any_shade = dark, shade, any_shade | shade
            roofs[x, z] |= covered | floors != 0
            start += cells.shape[2]
            is_roofed &= roofs[x, z]
    return any_shade, not is_roofed, count


@helper
def _lightless(slab: Slab, x: int, z: int) -> int:
    """Returns the cells of a column from which no light can come. Another tile answers for the outside."""
    if (at(x) >= at(slab.shape[1])) | (at(z) >= at(slab.shape[2])):
        return -1
    cells = word(slab[DARK, at(x), at(z)])
    for plane in range(FIRST_LAMP_DIGIT, len(slab)):
        cells &= ~slab[plane, at(x), at(z)]
    return cells


@helper
def _drop_idle_walls(slab: Slab, walls: WritableWalls) -> int:
    """Keeps only the walls that have light to stop, which few of natural ground do. Returns their number."""
    count = 0
    for number in range(len(walls)):
        wall, kept = walls[number], walls[at(count)]
        x, z = wall[WALL_X], wall[WALL_Z]
        own, any_bits = _lightless(slab, x, z), 0
        kept[TOP], kept[BOTTOM] = wall[TOP] & ~word(at(own) >> at(1)), wall[BOTTOM] & ~(own << 1)
        kept[PLUS_X] = wall[PLUS_X] & ~_lightless(slab, x + 1, z)
        kept[MINUS_X] = wall[MINUS_X] & ~_lightless(slab, x - 1, z)
        kept[PLUS_Z] = wall[PLUS_Z] & ~_lightless(slab, x, z + 1)
        kept[MINUS_Z] = wall[MINUS_Z] & ~_lightless(slab, x, z - 1)
        kept[WALL_X], kept[WALL_Z] = x, z
        for side in range(SIDES):
            any_bits |= kept[side]
        count += any_bits != 0
    return count


@helper
def _find_lamps(cells: Cells, first_bit: int, glows: _Glows, slab: Slab) -> None:
    for x in range(cells.shape[0]):
        for z in range(cells.shape[1]):
            for plane in range(FIRST_LAMP_DIGIT, PLANES):
                slab[plane, x, z] = 0
            for y in range(cells.shape[2]):
                level = word(glows[at(sides_of(cells[x, z, y]))]) >> _LAMP_SHIFT
                for digit in range(LAMP_DIGITS if level else 0):
                    slab[FIRST_LAMP_DIGIT + digit, x, z] |= (level >> digit & 1) << first_bit + y


@helper
def _tiles_near_shade(shade: NDArray[np.int64]) -> int:
    """Returns the tiles whose sky light can come in through shade on the rim of a square slab."""
    last, tiles = len(shade) - 1, 0
    for along in range(len(shade)):
        for x, z in ((word(0), along), (last, along), (along, word(0)), (along, last)):
            along_x = (x <= FULL_LIGHT) | 0b001_000 | (x >= last - FULL_LIGHT) << 6
            along_z = (z <= FULL_LIGHT) | 0b010 | (z >= last - FULL_LIGHT) << 2
            tiles |= along_x * along_z * (shade[at(x), at(z)] != 0)
    return tiles


@kernel
def read_slab(
    cells: Cells, first_bit: int, buried: int, optics: Optics, shapes: ShapeTables, roofs: Roofs
) -> tuple[Slab, Walls, int, int, bool]:
    """Returns the slab, its walls, its bits with shade, the tiles that may light it, and if sky gets through.

    Of the 3 × 3 tiles around and including its own, each has bit 3·x + z. `cells` are the heights from
    `first_bit` up, and must fit a word. The bits of `buried` are dark too. `roofs` are those over the slab,
    and become those over the next one down.
    """
    (nx, nz, _), hiding = cells.shape, np.empty((2, cells.size // WORD_BITS + 2), np.int64)
    flat = cells.reshape(cells.size)
    has_lamps = _find_hiding(flat, optics.glows, bytes_of(hiding[0]), bytes_of(hiding[1]))
    slab = np.empty((PLANES if has_lamps else FIRST_LAMP_DIGIT, nx, nz), np.int64)
    if has_lamps:
        _find_lamps(cells, first_bit, optics.glows, slab)
    walls = np.empty((nx * nz, WALL_FIELDS), np.int64)
    shade, is_open, count = _find_shade(
        cells, hiding, first_bit, buried, optics.hides, shapes, roofs, slab, walls
    )
    walls = walls[: _drop_idle_walls(slab, walls[:count])].copy()
    tiles = _tiles_near_shade(slab[SHADE]) if shade else 0
    return slab if has_lamps or shade else slab[:SHADE].copy(), walls, shade, tiles, is_open


@helper
def _copy_plane(
    source: NDArray[np.int64], down: int, up: int, part: ColumnCopy, target: NDArray[np.int64]
) -> None:
    source_x, source_z, target_x, target_z, nx, nz = part
    for x in range(nx):
        source_row, target_row = source[at(source_x + x), source_z:], target[at(target_x + x), target_z:]
        for z in range(nz):
            target_row[z] |= source_row[z] << up if up else word(at(source_row[z]) >> at(down))


@kernel_with_gil
def copy_heights(low: Slab, high: Slab, first_bit: int, part: ColumnCopy, slabs: Slabs, slab: int) -> None:
    """Fills part of one of `slabs`, which start empty, from `first_bit` of `low` on up into `high`."""
    for plane in range(len(low)):
        _copy_plane(low[plane], first_bit, word(0), part, slabs[plane, slab])
    for plane in range(len(high) if first_bit else 0):
        _copy_plane(high[plane], word(0), WORD_BITS - first_bit, part, slabs[plane, slab])
