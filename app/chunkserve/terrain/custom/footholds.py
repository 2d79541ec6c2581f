"""Lists the cells that layers with `on` may paint, and paints those that their conditions pick."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel, kernel_with_gil
from chunkserve.terrain.custom.brushes import painted
from chunkserve.terrain.custom.exposure import Positions
from chunkserve.terrain.custom.lattice import whole
from chunkserve.terrain.custom.program import LANES, MAX_DEPTH
from chunkserve.voxels.arrays import Cells, Integers, WritableCells
from chunkserve.voxels.cell import is_cube, side_a_of

# Indexed [ON or OVER, material], with a bit for each layer that lists the material.
LayerBits = Annotated[NDArray[np.int64], 2]
ON, OVER = range(2)
# A foothold has its i, k and j, and then the bits of the layers that may stand there.
_LAYERS = 3


@helper
def _layers_on(cell: int, bits: LayerBits) -> int:
    return int(bits[ON, side_a_of(cell)]) if is_cube(cell) else 0


@kernel
def list_footholds(cells: Cells, bits: LayerBits, low_j: int, past_j: int) -> Positions:
    """The cells from `low_j`, which is at least 1, that some layer may paint.

    Footholds of no layer follow, until they fill whole tiles.
    """
    nx, nz, _ = cells.shape
    found, count = np.empty((2 * nx * nz + past_j, 4), np.int32), 0
    # Most cells are the same as the one beneath, and few layers can paint those.
    paints_in_runs = (bits[ON] & bits[OVER]).any()
    for i in range(nx):
        for k in range(nz):
            if count + past_j > len(found):
                found = np.concatenate((found, found))
            column = cells[i, k]
            for j in range(low_j, past_j):
                cell, beneath = column[np.uint64(j)], column[np.uint64(j - 1)]
                if cell != beneath or paints_in_runs:
                    layers = _layers_on(beneath, bits)
                    found[count, 0], found[count, 1], found[count, 2] = i, k, j
                    count += layers & bits[OVER, side_a_of(cell)] != 0
    footholds = np.zeros((4, count + -count % LANES), np.int64)
    for index in range(count):
        i, k, j = found[index, 0], found[index, 1], found[index, 2]
        footholds[0, index], footholds[1, index], footholds[2, index] = i, k, j
        footholds[_LAYERS, index] = _layers_on(cells[i, k, j - 1], bits)
    return footholds


@kernel_with_gil
def depths_of(
    footholds: Positions, cells: Cells, solid: Annotated[NDArray[np.uint8], 1]
) -> Annotated[NDArray[np.float32], 3]:
    """The `depth` of each foothold, as one more input of a survey."""
    depths = np.zeros((1, footholds.shape[1] // LANES, LANES), np.float32)
    for index in range(footholds.shape[1]):
        column, first = cells[footholds[0, index], footholds[1, index]], footholds[2, index] + 1
        for j in range(first, min(first + MAX_DEPTH, len(column))):
            if not solid[side_a_of(column[j])]:
                break
            depths[0, index // LANES, index % LANES] += 1
    return depths


@kernel_with_gil
def paint_footholds(
    footholds: Positions,
    conditions: Annotated[NDArray[np.float32], 3],
    bits: LayerBits,
    new_cells: Integers,
    fills: Annotated[NDArray[np.bool_], 1],
    cells: WritableCells,
) -> None:
    """Paints each layer's new cell, in order. `conditions` are indexed [tile, layer, lane]."""
    for layer in range(len(new_cells)):
        for index in range(footholds.shape[1]):
            if (footholds[_LAYERS, index] >> layer) & (conditions[index // LANES, layer, index % LANES] != 0):
                i, k, j = footholds[0, index], footholds[1, index], footholds[2, index]
                old = whole(cells[i, k, j])
                if bits[OVER, side_a_of(old)] >> layer & 1:
                    cells[i, k, j] = painted(old, new_cells[layer], fills)
