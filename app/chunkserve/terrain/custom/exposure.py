"""Lists the cells of some materials that may have a face, and paints those that a condition picks."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import trailing_zeros
from chunkserve.compiler.jit import helper, kernel, kernel_with_gil
from chunkserve.terrain.custom.program import LANES
from chunkserve.voxels.arrays import Cells, IntegerRows, WritableCells
from chunkserve.voxels.cell import cube_of, is_cube, pack_cell, rotation_of, side_a_of, side_b_of, sides_of

# A column is one word, in which bit j stands for its cell j.
MAX_HEIGHTS = 64

# Indexed by `sides_of` a cell.
BySides = Annotated[NDArray[np.uint8], 1]
IS_OPEN, IS_WANTED = 1, 2
# Indexed [i, k or j, cell].
Positions = Annotated[NDArray[np.int64], 2]


@helper
def _bits_of(column: NDArray[np.uint32], kinds: BySides) -> tuple[np.int64, np.int64]:
    """Which cells are open, and which wanted."""
    first, differences = column[0], np.uint32(0)
    for j in range(len(column)):
        differences = np.uint32(differences | column[j] ^ first)
    if not differences:
        kind = np.int64(kinds[sides_of(first)])
        return -(kind & IS_OPEN), -(kind >> 1)
    opens = wanted = np.int64(0)
    for j in range(len(column) - 1, -1, -1):
        kind = np.int64(kinds[sides_of(column[np.uint64(j)])])
        opens, wanted = opens << 1 | kind & IS_OPEN, wanted << 1 | kind >> 1
    return opens, wanted


@kernel
def list_exposed(cells: Cells, kinds: BySides, lowest_j: int) -> Positions:
    """The wanted cells, from `lowest_j` up, that are open or beside an open one. None is open outside.

    The last is repeated until they fill whole tiles.
    """
    nx, nz, ny = cells.shape
    opens, wanted = np.zeros((nx + 2, nz + 2), np.int64), np.zeros((nx, nz), np.int64)
    for i in range(nx):
        for k in range(nz):
            opens[i + 1, k + 1], wanted[i, k] = _bits_of(cells[i, k], kinds)
    heights, count = ~(-2 << ny - 1) & -1 << lowest_j, 0
    for i in range(nx):
        for k in range(nz):
            own = opens[i + 1, k + 1]
            beside = opens[i, k + 1] | opens[i + 2, k + 1] | opens[i + 1, k] | opens[i + 1, k + 2]
            wanted[i, k] = left = wanted[i, k] & heights & (own | own << 1 | own >> 1 | beside)
            while left:
                left, count = left & left - 1, count + 1
    positions, found = np.zeros((3, count + -count % LANES), np.int64), 0
    for i in range(nx):
        for k in range(nz):
            left = wanted[i, k]
            while left:
                positions[0, found], positions[1, found], positions[2, found] = i, k, trailing_zeros(left)
                left, found = left & left - 1, found + 1
    for spare in range(count, positions.shape[1]):
        for axis in range(3):
            positions[axis, spare] = positions[axis, count - 1]
    return positions


@kernel_with_gil
def paint_exposed(
    positions: Positions,
    conditions: Annotated[NDArray[np.float32], 3],
    paints: IntegerRows,
    keeps_wedges: bool,
    cells: WritableCells,
) -> None:
    """Paints the listed cells.

    Each of `paints` is the number of a condition, a material, and the one that it goes over.
    """
    for index in range(positions.shape[1]):
        i, k, j = positions[0, index], positions[1, index], positions[2, index]
        # A repeat must not be painted twice.
        if index and (i, k, j) == (positions[0, index - 1], positions[1, index - 1], positions[2, index - 1]):
            break
        for paint in range(len(paints)):
            cell, material = cells[i, k, j], paints[paint, 1]
            if (
                conditions[index // LANES, paints[paint, 0], index % LANES]
                and side_a_of(cell) == paints[paint, 2]
            ):
                if keeps_wedges and not is_cube(cell):
                    cells[i, k, j] = pack_cell(rotation_of(cell), material, side_b_of(cell))
                else:
                    cells[i, k, j] = cube_of(material)
