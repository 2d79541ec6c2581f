"""The closed sides of cells that light can enter, such as the floor of a ramp or a slab.

Few columns have any, so they are kept as lists, and the flood finds a word's walls through an index.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at, word
from chunkserve.compiler.jit import WRITABLE, helper, kernel_with_gil
from chunkserve.voxels.faces import SIDES

# A row for a column of a slab: a word for each side, in the order of `faces`, and then where the column is.
Walls = Annotated[NDArray[np.int64], 2]
WritableWalls = Annotated[NDArray[np.int64], 2, WRITABLE]
PLUS_X, MINUS_X, TOP, BOTTOM, PLUS_Z, MINUS_Z = range(SIDES)
WALL_X, WALL_Z, WALL_SLAB, WALL_FIELDS = range(SIDES, SIDES + 4)
NO_WALLS = np.empty((0, WALL_FIELDS), np.int64)

# Which columns to copy: the first x and z in the source, those in the target, and how many along each axis.
ColumnCopy = tuple[int, int, int, int, int, int]

# Either of the two cells closes the side, or the neighbour does. Only the second stops a lamp's own light.
BY_EITHER, BY_NEIGHBOUR = 0, 1
# A column's walls reach its own word, four beside it, and one in the other slab.
_WORDS_REACHED = 6


class Closed(NamedTuple):
    """The sides that light cannot cross, for each word of some slabs."""

    # By word: its row of `sides`. Row 0 has no closed side.
    rows: NDArray[np.int32]
    # Indexed [row, BY_EITHER or BY_NEIGHBOUR, side].
    sides: NDArray[np.int64]


@helper
def _copy(
    source: Walls, down: int, up: int, part: ColumnCopy, slab: int, target: WritableWalls, count: int
) -> int:
    source_x, source_z, target_x, target_z, nx, nz = part
    for row in range(len(source)):
        x, z, any_bits = source[row, WALL_X] - source_x, source[row, WALL_Z] - source_z, 0
        if (at(x) < at(nx)) & (at(z) < at(nz)):
            copy = target[at(count)]
            for side in range(SIDES):
                copy[side] = word(at(source[row, side]) >> at(down)) << up
                any_bits |= copy[side]
            copy[WALL_X], copy[WALL_Z], copy[WALL_SLAB] = target_x + x, target_z + z, slab
            count += any_bits != 0
    return count


@kernel_with_gil
def copy_walls(
    low: Walls, high: Walls, first_bit: int, part: ColumnCopy, slab: int, target: WritableWalls, count: int
) -> int:
    """Appends the walls that go with `copy_heights` to the `count` in `target`, and returns the new count."""
    count = _copy(low, first_bit, word(0), part, slab, target, count)
    return _copy(high, word(0), WORD_BITS - first_bit, part, slab, target, count) if first_bit else count


@helper
def _close(closed: Closed, count: int, index: int, side: int, bits: int, by_neighbour: int) -> int:
    """Closes one side of some cells of a word, and returns how many rows are then in use."""
    if bits and at(index) < at(len(closed.rows)):
        if not closed.rows[at(index)]:
            closed.rows[at(index)] = count
            for each in range(SIDES):
                closed.sides[at(count), BY_EITHER, each] = closed.sides[at(count), BY_NEIGHBOUR, each] = 0
            count += 1
        row = at(closed.rows[at(index)])
        closed.sides[row, BY_EITHER, at(side)] |= bits
        closed.sides[row, BY_NEIGHBOUR, at(side)] |= bits * by_neighbour
    return count


@helper
def rows_needed(walls: Walls) -> int:
    return _WORDS_REACHED * len(walls) + 1


@helper
def index_walls(walls: Walls, row: int, layer: int, closed: Closed) -> None:
    """Fills `closed`, whose `rows` start as zeros. A slab has `layer` words, and `row` of them along z."""
    count = word(1)
    for side in range(SIDES):
        closed.sides[0, BY_EITHER, side] = closed.sides[0, BY_NEIGHBOUR, side] = 0
    for number in range(len(walls)):
        wall = walls[number]
        index = wall[WALL_SLAB] * layer + wall[WALL_X] * row + wall[WALL_Z]
        for side in range(SIDES):
            bits = wall[side]
            if not bits:
                continue
            count = _close(closed, count, index, side, bits, word(0))
            if side == TOP:
                count = _close(closed, count, index + layer, side ^ 1, word(bits < 0), word(1))
                beside, bits = index, bits << 1
            elif side == BOTTOM:
                count = _close(closed, count, index - layer, side ^ 1, bits << WORD_BITS - 1, word(1))
                beside, bits = index, word(at(bits) >> at(1))
            else:
                beside = index + (row if side < TOP else 1) * (1 - 2 * (side & 1))
            count = _close(closed, count, beside, side ^ 1, bits, word(1))
