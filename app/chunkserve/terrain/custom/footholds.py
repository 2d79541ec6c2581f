"""Lists the cells that layers with `on` may paint, and paints those that their conditions pick."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import trailing_zeros
from chunkserve.compiler.jit import WRITABLE, helper, kernel, kernel_with_gil, routine
from chunkserve.terrain.columns import CROWN, GROUND_Y, SOIL, SOIL_LOW_Y, TOP_SIDE_A, TRUNK, Columns
from chunkserve.terrain.custom.brushes import painted
from chunkserve.terrain.custom.exposure import Positions
from chunkserve.terrain.custom.lattice import whole
from chunkserve.terrain.custom.program import LANES, MAX_DEPTH
from chunkserve.voxels.arrays import Cells, Integers, WritableCells
from chunkserve.voxels.cell import AIR_CUBE, cube_of, is_cube, side_a_of
from chunkserve.voxels.stock import Stock

# Indexed [ON or OVER, material], with a bit for each layer that lists the material.
LayerBits = Annotated[NDArray[np.int64], 2]
ON, OVER = range(2)
# A foothold has its i, k and j, and then the bits of the layers that may stand there.
_LAYERS = 3
_AIR_CUBE = np.uint32(AIR_CUBE)
_STONE, _DIRT = Stock.STONE.value, Stock.DIRT.value


@helper
def _layers_on(cell: int, bits: LayerBits) -> int:
    return whole(bits[ON, np.uint8(side_a_of(cell))] * is_cube(cell))


@helper
def _unless_on(material: int, bits: LayerBits) -> np.uint32:
    """The material's cube if no layer stands on it, and else air."""
    return np.uint32(AIR_CUBE if bits[ON, material] else cube_of(material))


@kernel_with_gil
def base_may_bear(columns: Columns, rock: int, sea: int, bits: LayerBits, low_y: int, past_y: int) -> bool:
    """Whether a base's columns may have a material that some layer stands on, between these heights."""
    if bits[ON, rock] | bits[ON, sea]:
        return True
    for i in range(columns.shape[1]):
        for k in range(columns.shape[2]):
            run = columns[:, i, k]
            has_soil = (run[GROUND_Y] > low_y) & (min(run[SOIL_LOW_Y], run[GROUND_Y] - 1) < past_y)
            on_soil = bits[ON, np.uint8(run[TOP_SIDE_A])] | bits[ON, np.uint8(run[SOIL])]
            if has_soil * on_soil | bits[ON, np.uint8(run[TRUNK])] | bits[ON, np.uint8(run[CROWN])]:
                return True
    return False


@routine
def _list_matches(cells: Annotated[NDArray[np.uint32], 1], bits: LayerBits) -> NDArray[np.uint32]:
    """The indices of the cells that some layer may paint, if the cell before is the one beneath."""
    # Most cells are the same as the one beneath, and few layers paint those. This loop is vectorised.
    words, paints_in_runs = np.zeros(len(cells) // 8 + 1, np.int64), (bits[ON] & bits[OVER]).any()
    marks = words.view(np.uint8)
    rock, soil = _unless_on(_STONE, bits), _unless_on(_DIRT, bits)
    for index in range(len(cells) - 1):
        cell = cells[index]
        is_of_no_use = (cell == _AIR_CUBE) | (cell == rock) | (cell == soil)
        marks[index] = ((cell != cells[index + 1]) | paints_in_runs) > is_of_no_use
    matches, count = np.empty(len(cells), np.uint32), 0
    for number in range(len(words)):
        word = words[number]
        while word:
            at = np.uint32(8 * number + (trailing_zeros(word) >> 3))
            word &= word - 1
            matches[np.uint64(count)] = above = np.uint32(at + 1)
            count += _layers_on(cells[at], bits) & bits[OVER, np.uint8(side_a_of(cells[above]))] != 0
    return matches[:count]


@kernel
def list_footholds(cells: Cells, bits: LayerBits, low_j: int, past_j: int) -> Positions:
    """The cells from `low_j`, which is at least 1, that some layer may paint.

    Footholds of no layer follow, until they fill whole tiles.
    """
    flat, nz, ny = cells.reshape(cells.size), np.uint32(cells.shape[1]), np.uint32(cells.shape[2])
    matches = _list_matches(flat, bits)
    footholds = np.zeros((4, len(matches) + -len(matches) % LANES), np.int64)
    for index in range(len(matches)):
        column = np.uint32(matches[index] // ny)
        i, j = whole(column // nz), whole(matches[index]) - whole(column) * ny
        if low_j <= j < past_j:
            footholds[0, index], footholds[1, index], footholds[2, index] = i, whole(column) - i * nz, j
            footholds[_LAYERS, index] = _layers_on(flat[matches[index] - 1], bits)
    return footholds


@kernel
def copy_heights(cells: Cells, first_j: int, out: WritableCells) -> None:
    """Copies as many heights as `out` has. NumPy takes several times as long for such short runs."""
    for i in range(out.shape[0]):
        for k in range(out.shape[1]):
            source, target = cells[i, k, first_j:], out[i, k]
            for j in range(len(target)):
                target[j] = source[j]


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
    footholds: Annotated[NDArray[np.int64], 2, WRITABLE],
    conditions: Annotated[NDArray[np.float32], 3],
    bits: LayerBits,
    new_cells: Integers,
    fills: Annotated[NDArray[np.bool_], 1],
    cells: WritableCells,
) -> None:
    """Paints each layer's new cell, in order. `conditions` are indexed [tile, layer, lane]."""
    for tile in range(len(conditions)):
        # Few conditions hold, so they are sorted out for a whole tile, in a vectorised loop.
        chosen = footholds[_LAYERS, tile * LANES : (tile + 1) * LANES]
        for layer in range(len(new_cells)):
            holds, others = conditions[tile, layer], ~(1 << layer)
            for lane in range(LANES):
                chosen[lane] &= -1 if holds[lane] != 0 else others
        for index in range(tile * LANES, (tile + 1) * LANES):
            layers = footholds[_LAYERS, index]
            while layers:
                number = trailing_zeros(layers)
                layers &= layers - 1
                i, k, j = footholds[0, index], footholds[1, index], footholds[2, index]
                old = whole(cells[i, k, j])
                if bits[OVER, side_a_of(old)] >> number & 1:
                    cells[i, k, j] = painted(old, new_cells[number], fills)
