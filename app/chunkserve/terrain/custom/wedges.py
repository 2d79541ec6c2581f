"""Puts a wedge on each step of one cell in the ground."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel
from chunkserve.terrain.custom.program import Materials
from chunkserve.terrain.surface import RAMPS
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.cell import is_cube, is_shaped, pack_cell, side_a_of, side_b_of

_FALLS = ((1, 0), (-1, 0), (0, 1), (0, -1))


@helper
def _is(table: NDArray[np.bool_], cell: int) -> bool:
    return bool(table[np.uint64(side_a_of(cell))])


@helper
def _bears(solid: NDArray[np.bool_], cell: int) -> bool:
    return _is(solid, cell) and not is_shaped(cell)


@helper
def _topped(cubes: Cells, solid: NDArray[np.bool_], i: int, k: int, j: int) -> int:
    """The cell as a ramp, if it can lead down to a floor one lower on one side and lean on the other."""
    if not is_cube(cubes[i, k, j]) or is_shaped(cubes[i, k, j + 1]):  # no shape balances on a ramp
        return int(cubes[i, k, j])
    for side in range(len(_FALLS)):
        di, dk = _FALLS[side]
        low, high = cubes[i + di, k + dk], cubes[i - di, k - dk]
        if not _is(solid, low[j]) and _bears(solid, low[j - 1]) and _bears(solid, high[j]):
            beside = side_a_of(low[j]) if is_cube(low[j]) else side_b_of(low[j])
            return pack_cell(RAMPS[side], side_a_of(cubes[i, k, j]), beside)
    return int(cubes[i, k, j])


@kernel
def lay_wedges(cubes: Cells, materials: Materials, out: WritableCells) -> None:
    """Copies the cubes to `out`, with wedges. `cubes` has one more cell than `out` on every side."""
    for i in range(1, out.shape[0] + 1):
        for k in range(1, out.shape[1] + 1):
            column, wedged = cubes[i, k], out[i - 1, k - 1]
            differences = np.uint32(0)
            for j in range(len(wedged)):
                wedged[j] = column[j + 1]
                differences |= np.uint32(column[j + 1] ^ column[j + 2])
            for j in range(len(wedged) if differences else 0):
                if _is(materials.ground, column[j + 1]) > _is(materials.solid, column[j + 2]):
                    wedged[j] = _topped(cubes, materials.solid, i, k, j + 1)
