"""Turns heights into columns of ground, with a wedge on each step."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper
from chunkserve.terrain.columns import (
    GROUND_Y,
    SOIL,
    SOIL_LOW_Y,
    TOP_ROTATION,
    TOP_SIDE_A,
    TOP_SIDE_B,
    Columns,
)
from chunkserve.terrain.landscape.recipe import SEA_Y
from chunkserve.voxels.cell import AIR, NORMALS, ROTATIONS
from chunkserve.voxels.stock import Stock

NO_SLOPE = -1

_SEA = Stock.SEA.value
# The rotations whose prism A is a ramp that falls towards +x, −x, +z and −z.
RAMPS = tuple(NORMALS.tolist().index([-x, -1, -z]) for x, z in ((1, 0), (-1, 0), (0, 1), (0, -1)))


@helper
def slope_of(
    height: np.float32, east: np.float32, west: np.float32, south: np.float32, north: np.float32
) -> int:
    """The rotation of the wedge that tops a column, or NO_SLOPE, from the heights of the four around it."""
    top_y = np.ceil(height) - np.float32(1)
    # A ramp leads down to a lower column on one side and leans on the other.
    along_x = abs(east - west) if (east <= top_y) != (west <= top_y) else np.float32(0)
    along_z = abs(south - north) if (south <= top_y) != (north <= top_y) else np.float32(0)
    ramp_x = RAMPS[0] if east < west else RAMPS[1]
    ramp_z = RAMPS[2] if south < north else RAMPS[3]
    steepest = ramp_x if along_x >= along_z else ramp_z
    return steepest if along_x + along_z > 0 else NO_SLOPE


@helper
def lay_ground(
    height: float, ground: NDArray[np.int16], slope: int, dice: np.uint32, columns: Columns, i: int, k: int
) -> None:
    """Writes one column's ground.

    `ground` is a row of `biomes.GROUND`, and `dice` a 32-bit hash of the column.
    """
    ground_y = int(np.ceil(height))
    open_side = _SEA if ground_y <= SEA_Y else AIR
    columns[GROUND_Y, i, k] = ground_y
    columns[TOP_ROTATION, i, k] = np.int64(dice) * ROTATIONS >> 32 if slope == NO_SLOPE else slope
    columns[TOP_SIDE_A, i, k] = ground[0]
    columns[TOP_SIDE_B, i, k] = ground[0] if slope == NO_SLOPE else open_side
    columns[SOIL, i, k] = ground[1]
    columns[SOIL_LOW_Y, i, k] = ground_y - ground[2]
