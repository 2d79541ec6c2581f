"""Formulas and layers as a list of steps. Step i reads earlier registers and writes register i."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.cell import MATERIAL_COUNT

# A register holds one float32 for each of up to this many columns, its lanes. Those columns are a tile.
LANES = 128
# Where a result might pass ± this, the next steps hold it there, so that none is ever not a number.
LARGEST = np.float32(2.0**60)
MAX_DEPTH = 15
# The kinds of cell that a block may hold. A cube's kind is its material, and that of a layer's shape or wedge
# is SPLIT plus its material. WEDGES stands for a base's wedges, which are solid.
SPLIT = WEDGES = MATERIAL_COUNT
KIND_COUNT = 2 * MATERIAL_COUNT
ANY_MATERIAL = -1

# A step's fields: what it does, three operands, what its result varies with, and two numbers of its own.
CODE, A, B, C, VARIES, FIRST, SECOND = range(7)
STEP_FIELDS = 7
# In painting, the lanes of a step that varies with the height alone are a block's heights.
BY_COLUMN, BY_HEIGHT = 1, 2

X, Y, Z, GROUND = range(4)  # the inputs
CONSTANT = 4  # FIRST has its bits
ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, LESS, AT_MOST, EQUAL, MIN, MAX = range(5, 15)
ABS, FLOOR, ROUND, SQRT, SMOOTH, EXP, LOG = range(15, 22)
POWER = 22  # a is not negative
SINE = 23  # of a plus FIRST quarter turns
SELECT = 24  # b if a else c
RANDOM = 25  # FIRST is its salt
IMAGE = 26  # FIRST is its row of `images`
# Their octaves go from FIRST up to SECOND. In UPRIGHT_NOISE only b, the y, varies with the height.
FLAT_NOISE, UPRIGHT_NOISE, WARPED_NOISE = range(27, 30)
DEPTH = 30  # FIRST numbers its counter
PAINT = 31  # the packed cell FIRST over material SECOND, where a
SPREAD = 32  # gives all lanes what a has for the height that is being painted

# An image's fields: where its pixels start, its sides, and its darkest and brightest level.
START, WIDTH, HEIGHT, DARKEST, BRIGHTEST = range(5)


class Program(NamedTuple):
    """A list of steps with the tables that they read, as the kernels take it."""

    steps: Annotated[NDArray[np.int32], 2]
    # A survey runs the steps before the first of these. Those between the two vary with the height alone.
    first_by_height: int
    first_by_cell: int
    # The registers that a survey keeps.
    kept: Annotated[NDArray[np.int32], 1]
    octaves: Annotated[NDArray[np.float64], 2]
    images: Annotated[NDArray[np.int64], 2]
    pixels: Annotated[NDArray[np.uint16], 1]
    depth_counters: int
    # How many heights above a cell can change it through `depth`.
    reach_up: int


class Materials(NamedTuple):
    """Tables by the kind of a cell."""

    solid: Annotated[NDArray[np.bool_], 1]
    # Those that are solid and hide, and that the palette must keep so.
    ground: Annotated[NDArray[np.bool_], 1]
    # Those that are always the same packed cell: cubes that no layer turns.
    uniform: Annotated[NDArray[np.bool_], 1]
    # Those that stay around a shape. None does if the layers paint only cubes.
    fills: Annotated[NDArray[np.bool_], 1]
    # Not a table: the ids that the base places, air and WEDGES included.
    of_base: Annotated[NDArray[np.int64], 1]
