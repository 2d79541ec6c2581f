"""What a survey starts from: the x, y, z and `ground` of each lane."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel_with_gil
from chunkserve.terrain.custom.lattice import whole
from chunkserve.terrain.custom.program import GROUND, LANES, X, Y, Z
from chunkserve.terrain.noise import Footprint
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.coordinates import Vector

# Indexed [X, Y, Z or GROUND, tile, lane]. A program that reads `depth` needs that as one more input.
Inputs = Annotated[NDArray[np.float32], 3]
# Each lane's column, indexed [tile, lane].
Tiles = Annotated[NDArray[np.uint32], 2]
# A base's first y above the ground, indexed [x, z].
GroundYs = Annotated[NDArray[np.int16], 2]
NO_GROUND = np.empty((0, 0), np.int16)


@helper
def _wrapped(cell: int, size_cells: int) -> int:
    return (cell + size_cells // 2 & size_cells - 1) - size_cells // 2


@kernel_with_gil
def lanes_of_columns(tiles: Tiles, footprint: Footprint, size_cells: int, ground_ys: GroundYs) -> Inputs:
    x0, z0, _, nz, step = footprint
    inputs = np.zeros((4, tiles.shape[0], tiles.shape[1]), np.float32)
    for tile in range(tiles.shape[0]):
        for lane in range(tiles.shape[1]):
            i = whole(tiles[tile, lane] // np.uint32(nz))
            k = tiles[tile, lane] - i * nz
            inputs[X, tile, lane] = _wrapped(x0 + i * step, size_cells)
            inputs[Z, tile, lane] = _wrapped(z0 + k * step, size_cells)
            if len(ground_ys):
                inputs[GROUND, tile, lane] = ground_ys[i, k]
    return inputs


@kernel_with_gil
def lanes_of_cells(
    positions: IntegerRows, origin_cell: Vector, step: int, size_cells: int, ground_ys: GroundYs
) -> Inputs:
    """The inputs of some cells. `positions` are indexed [i, k or j, cell], and fill whole tiles."""
    x0, y0, z0 = origin_cell
    inputs = np.zeros((4, positions.shape[1] // LANES, LANES), np.float32)
    for index in range(positions.shape[1]):
        i, k, tile, lane = positions[0, index], positions[1, index], index // LANES, index % LANES
        inputs[X, tile, lane] = _wrapped(x0 + i * step, size_cells)
        inputs[Z, tile, lane] = _wrapped(z0 + k * step, size_cells)
        inputs[Y, tile, lane] = y0 + positions[2, index]
        if len(ground_ys):
            inputs[GROUND, tile, lane] = ground_ys[i, k]
    return inputs


@kernel_with_gil
def lanes_of_list(columns: IntegerRows, tiles: Tiles, size_cells: int) -> Inputs:
    """The inputs of some columns, which are rows of x and z. Their y and `ground` are left at 0."""
    inputs = np.zeros((4, tiles.shape[0], tiles.shape[1]), np.float32)
    for tile in range(tiles.shape[0]):
        for lane in range(tiles.shape[1]):
            inputs[X, tile, lane] = _wrapped(columns[tiles[tile, lane], 0], size_cells)
            inputs[Z, tile, lane] = _wrapped(columns[tiles[tile, lane], 1], size_cells)
    return inputs
