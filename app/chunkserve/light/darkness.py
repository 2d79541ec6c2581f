"""Turns cells into what light needs: a word for each column that says which are dark, in shade, or shine."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at, leading_zeros, word
from chunkserve.compiler.jit import WRITABLE, helper, kernel, kernel_with_gil
from chunkserve.compiler.lanes import bytes_of
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import sides_of
from chunkserve.voxels.faces import FULL_LIGHT

# Indexed [plane, x, z], with a bit for each height. Light passes a cell in shade, but a dark one lies above
# it. The last planes are the binary digits of each cell's lamp level. Empty planes at the end are left out.
Slab = Annotated[NDArray[np.int64], 3]
DARK, SHADE, FIRST_LAMP_DIGIT, LAMP_DIGITS = 0, 1, 2, 4
PLANES = FIRST_LAMP_DIGIT + LAMP_DIGITS

# Slabs on top of each other, indexed [plane, slab, x, z].
Slabs = Annotated[NDArray[np.int64], 4, WRITABLE]
# Which columns to copy: the first x and z in the source, those in the target, and how many along each axis.
ColumnCopy = tuple[int, int, int, int, int, int]
# Indexed [x, z]: whether a dark cell lies above.
Roofs = Annotated[NDArray[np.uint8], 2, WRITABLE]
# Indexed by both sides of a cell: 1 if it is dark, and its lamp level from bit _LAMP_SHIFT.
Glows = Annotated[NDArray[np.uint16], 1]
_LAMP_SHIFT = 8


def glows_of(hides: MaterialTable, light: MaterialTable) -> Glows:
    lamps = np.maximum(light[:, None], light).astype(np.uint16) << _LAMP_SHIFT
    return np.asarray(hides[:, None] & hides | lamps, np.uint16).ravel()


@helper
def bits_below(y: int) -> int:
    return ~(-1 << y) if y < WORD_BITS else -1


@helper
def _find_dark(cells: NDArray[np.uint32], glows: Glows, darks: NDArray[np.uint8]) -> bool:
    """Sets a bit for each cell, and says whether any shines."""
    any_glow = 0
    for byte in range(len(cells) // 8):
        eight = 0
        for bit in range(8):
            eight |= word(glows[at(sides_of(cells[8 * byte + bit]))]) << bit
        darks[byte], any_glow = eight, any_glow | eight
    eight = 0
    for index in range(len(cells) & -8, len(cells)):
        eight |= word(glows[at(sides_of(cells[at(index)]))]) << index % 8
    darks[len(cells) // 8] = eight
    return (any_glow | eight) >> _LAMP_SHIFT != 0


@helper
def _find_shade(
    darks: NDArray[np.int64], ny: int, first_bit: int, buried: int, roofs: Roofs, slab: Slab
) -> tuple[int, bool]:
    """Fills the planes DARK and SHADE. Returns the bits with shade, and whether the sky gets through."""
    start, any_shade, is_roofed, heights = 0, 0, 1, bits_below(ny)
    for x in range(roofs.shape[0]):
        for z in range(roofs.shape[1]):
            low, high, shift = darks[at(start >> 6)], darks[at((start >> 6) + 1)], start & WORD_BITS - 1
            dark = (
                (word(at(low) >> at(shift)) | high << 1 << WORD_BITS - 1 - shift) & heights
            ) << first_bit | buried
            shade = ~dark & (-word(roofs[x, z]) | bits_below(WORD_BITS - leading_zeros(dark)))
            slab[DARK, x, z], slab[SHADE, x, z], any_shade = dark, shade, any_shade | shade
            roofs[x, z] |= dark != 0
            start, is_roofed = start + ny, is_roofed & roofs[x, z]
    return any_shade, not is_roofed


@helper
def _find_lamps(cells: Cells, first_bit: int, glows: Glows, slab: Slab) -> None:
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
    cells: Cells, first_bit: int, buried: int, glows: Glows, roofs: Roofs
) -> tuple[Slab, int, int, bool]:
    """Returns the slab, its bits with shade, the tiles that may light it, and whether the sky gets through.

    Of the 3 × 3 tiles around and including its own, each has bit 3·x + z. `cells` are the heights from
    `first_bit` up, and must fit a word. The bits of `buried` are dark too. `roofs` are those over the slab,
    and become those over the next one down.
    """
    (nx, nz, ny), darks = cells.shape, np.empty(cells.size // WORD_BITS + 2, np.int64)
    flat = cells.reshape(cells.size)
    has_lamps = _find_dark(flat, glows, bytes_of(darks))
    slab = np.empty((PLANES if has_lamps else FIRST_LAMP_DIGIT, nx, nz), np.int64)
    if has_lamps:
        _find_lamps(cells, first_bit, glows, slab)
    shade, is_open = _find_shade(darks, ny, first_bit, buried, roofs, slab)
    tiles = _tiles_near_shade(slab[SHADE]) if shade else 0
    return slab if has_lamps or shade else slab[:SHADE].copy(), shade, tiles, is_open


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
