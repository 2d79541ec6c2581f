"""A padded grid as lines of cells along x. A mask has a 64-bit word for each, and in it bit x for a cell.

Lines are numbered z·ny + y, as the cells of one x lie in the grid. Ground is wide and low, so this takes
fewer and fuller words than columns would.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at, trailing_zeros, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.compiler.lanes import LANES, load, mark_nonzero, store, zeros_for
from chunkserve.meshing.records import field_of, position_of
from chunkserve.voxels.faces import MATERIAL, X

Words = NDArray[np.int64]
FlatCells = Annotated[NDArray[np.uint32], 1]

X_AXIS, Y_AXIS, Z_AXIS = range(3)

# A spot is a record for a cell, with the number of its line in place of the last two fields.
LINE_SHIFT = 8 * MATERIAL
_TOP_BITS = 0x808080


class Layout(NamedTuple):
    """The size of a padded grid."""

    nx: int
    nz: int
    ny: int


@helper
def line_step(layout: Layout, axis: int) -> int:
    return layout.ny if axis == Z_AXIS else int(axis == Y_AXIS)


@helper
def spot_step(layout: Layout, axis: int) -> int:
    return 1 << 8 * (X + axis) | line_step(layout, axis) << LINE_SHIFT


@helper
def mask_length(layout: Layout) -> int:
    """Returns the number of words in a mask.

    It leaves room to read past the last line, and keeps masks from crowding the same sets of a CPU's cache.
    """
    return ((layout.nz + 2) * layout.ny + LANES) // 16 * 16 + 24


@helper
def cell_index(layout: Layout, spot: int) -> int:
    return field_of(spot, X) * (layout.nz * layout.ny) + (spot >> LINE_SHIFT)


@helper
def as_face(spot: int, material: int) -> int:
    return spot & (1 << LINE_SHIFT) - 1 | word(material) << 8 * MATERIAL


@helper
def is_inner(layout: Layout, position: int) -> bool:
    """Returns whether a position is inside the grid's outermost layer.

    Each byte's top bit is set by x + 127 if x ≥ 1, and by 128 + (nx − 2) − x if x ≤ nx − 2.
    """
    last = position_of(layout.nx - 2, layout.ny - 2, layout.nz - 2)
    return position + 0x7F7F7F & _TOP_BITS + last - position & _TOP_BITS == _TOP_BITS


@helper
def next_bits(listed: Words, index: int, bits: int) -> tuple[int, int]:
    """Drops the lowest bit, and after the last goes on to the next word of a list. A zero ends the list.

    A loop over each word's bits would be simpler, but a CPU cannot predict where that ends.
    """
    rest, following = bits & bits - 1, listed[at(index + 1)]
    return index + (rest == 0), rest if rest else following


@routine
def list_cells(mask: Words, layout: Layout) -> Words:
    """Returns the spots of a mask's cells, from the lowest up."""
    words = np.empty((3, mask_length(layout) + WORD_BITS), np.int64)
    used, firsts, listed = words[0], words[1], words[2]
    for y in range(0, layout.ny, LANES):
        flags = zeros_for(mask)
        for z in range(layout.nz):
            flags = mark_nonzero(flags, load(mask, z * layout.ny + y), 1 << z)
        store(used, y, flags)
    count = 0
    for y in range(layout.ny):
        remaining = used[y]
        while remaining:
            z = trailing_zeros(remaining)
            remaining &= remaining - 1
            line = z * layout.ny + y
            firsts[at(count)], listed[at(count)] = line << LINE_SHIFT | position_of(0, y, z), mask[at(line)]
            count += 1
    spots, listed[count] = np.empty(count * layout.nx, np.int64), 0
    index, count, bits = 0, 0, word(listed[0])
    while bits:
        spots[at(count)] = firsts[at(index)] | trailing_zeros(bits)
        index, bits = next_bits(listed, index, bits)
        count += 1
    return spots[:count]
