"""A packed face, as the mesher makes it and every format reads it. docs/formats.md has the geometry.

Faces travel as eight planes of bytes, indexed [field, face]:

    field   0   1   2   3                  4        5                       6          7
            x   y   z   width | turn << 6  height   9·direction + shape     material   ao
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

X, Y, Z, WIDTH, HEIGHT, KIND, MATERIAL, AO = range(8)
FACE_BYTES = 8
TURN_SHIFT = 6
WIDTH_MASK = (1 << TURN_SHIFT) - 1

Faces = Annotated[NDArray[np.uint8], 2]

WHOLE, FIRST_HALF, FIRST_QUARTER = 0, 1, 5
SHAPES = 9

# Directions come in opposite pairs: first the six sides of a cell, then its twelve diagonals.
SIDES = 6
_FRAMES = np.array(
    [
        ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
        ((0, 0, 0), (0, 0, 1), (0, 1, 0)),
        ((0, 1, 0), (0, 0, 1), (1, 0, 0)),
        ((0, 0, 0), (1, 0, 0), (0, 0, 1)),
        ((0, 0, 1), (1, 0, 0), (0, 1, 0)),
        ((0, 0, 0), (0, 1, 0), (1, 0, 0)),
        ((0, 0, 1), (1, 0, 0), (0, 1, -1)),
        ((0, 1, 0), (1, 0, 0), (0, -1, 1)),
        ((0, 1, 1), (1, 0, 0), (0, -1, -1)),
        ((0, 0, 0), (1, 0, 0), (0, 1, 1)),
        ((1, 0, 0), (0, 1, 0), (-1, 0, 1)),
        ((0, 0, 1), (0, 1, 0), (1, 0, -1)),
        ((0, 0, 0), (0, 1, 0), (1, 0, 1)),
        ((1, 0, 1), (0, 1, 0), (-1, 0, -1)),
        ((0, 1, 0), (0, 0, 1), (1, -1, 0)),
        ((1, 0, 0), (0, 0, 1), (-1, 1, 0)),
        ((1, 1, 0), (0, 0, 1), (-1, -1, 0)),
        ((0, 0, 0), (0, 0, 1), (1, 1, 0)),
    ],
    np.int64,
)
# For each direction: its first corner in the cell, its two edges, and the way that it faces.
OFFSET, EDGE_U, EDGE_V = (np.ascontiguousarray(_FRAMES[:, part]) for part in range(3))
FACING = np.cross(EDGE_U, EDGE_V)

# Each corner as its share of the width and of the height, counter-clockwise.
CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.int64)

# Textures stand upright; on a floor or ceiling their top is towards −z.
_UPWARD = np.where(FACING[:, [0, 2]].any(axis=1, keepdims=True), (0, 1, 0), (0, 0, -1))
TEXTURE_RIGHT = np.sign(np.cross(_UPWARD, FACING))
TEXTURE_UP = np.sign(np.cross(FACING, TEXTURE_RIGHT))


class MeshOptions(NamedTuple):
    ao: bool = False
    uv: bool = False
    greedy: bool = True
    collision: bool = False

    @property
    def flags(self) -> int:
        """A bit for each option that is not at its default."""
        return self.ao | self.uv << 1 | (not self.greedy) << 2 | self.collision << 3
