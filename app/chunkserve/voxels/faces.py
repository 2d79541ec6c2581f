"""A packed face, as the mesher makes it and every format reads it. docs/formats.md has the geometry.

Faces travel as planes of bytes, indexed [field, face]:

    field   0   1   2   3                  4        5                       6          7
            x   y   z   width | turn << 6  height   9·direction + outline   material   ao

    field   8                                 9, 10   11, 12
            slope: a normal to shade by       sky     lamp      with `light`; four bits a corner

The mesher gives land a direction as its slope. `shade_land` replaces that by one of the normals of land.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

X, Y, Z, WIDTH, HEIGHT, KIND, MATERIAL, AO = range(8)
SLOPE, SKY, LAMP = 8, 9, 11
FACE_BYTES, LIT_FACE_BYTES = 8, 13
LIGHT_BITS = 4
FULL_LIGHT = (1 << LIGHT_BITS) - 1
TURN_SHIFT = 6
WIDTH_MASK = (1 << TURN_SHIFT) - 1

Faces = Annotated[NDArray[np.uint8], 2]

# Outlines say which part of a rectangle is drawn: all of it, one of four halves, or one of four quarters.
WHOLE, FIRST_HALF, FIRST_QUARTER = 0, 1, 5
OUTLINES = 9

# A record whose kind is this plus a pose stands for a shaped cell. It has the shape's id in place of a width,
# and in place of a height a bit for each part to draw: six sides, the inside, and whether it is the fill.
FIRST_POSE = 162
SHAPE, PARTS = WIDTH, HEIGHT
INSIDE, FILL = 6, 7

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

# A normal of land is (x, LAND_RISE, z), where x and z are two of these. They are closest where land is level.
LAND_RUNS = np.array([-72, -36, -22, -14, -9, -5, -2, 0, 2, 5, 9, 14, 22, 36, 72])
LAND_RISE, FIRST_LAND_NORMAL = 24, len(FACING)
# Every normal, by its number: the directions', and then those of land. They are not of unit length.
SHADING_NORMALS = np.array([*FACING, *((x, LAND_RISE, z) for x in LAND_RUNS for z in LAND_RUNS)])
# For each normal, which of a material's textures it takes: 0 the top, 1 the side, 2 the bottom.
TEXTURE_SIDE = 1 - np.sign(SHADING_NORMALS[:, 1])


class MeshOptions(NamedTuple):
    """How a mesh is built and encoded. Each option is also a parameter of the routes."""

    ao: Annotated[bool, Field(description="Bake ambient occlusion.")] = False
    uv: Annotated[bool, Field(description="Add tiling UVs and material ids, in place of colours.")] = False
    greedy: Annotated[bool, Field(description="Merge faces; if not, UVs turn with their cells.")] = True
    collision: Annotated[bool, Field(description="Only the boundary of solid cells.")] = False
    light: Annotated[bool, Field(description="Bake sky and lamp light.")] = False
    textures: Annotated[bool, Field(description="Draw with the palette's textures.")] = False
    compact: Annotated[bool, Field(description="Quantise and compress a .glb.")] = False
    normals: Annotated[bool, Field(description="Shade land by its slope in .quads, as other formats do.")] = (
        False
    )
    skirts: Annotated[bool, Field(description="Close a region towards coarser ones, as 3D Tiles need.")] = (
        False
    )

    @property
    def flags(self) -> int:
        """A bit for each option that is not at its default. `compact` has none, as it changes no face."""
        ao, uv, greedy, collision, light, textures, _, normals, skirts = self
        drawing = ao | uv << 1 | (not greedy) << 2 | collision << 3 | light << 4 | textures << 5
        return drawing | normals << 6 | skirts << 7

    @property
    def planes(self) -> int:
        """How many of a face's fields `.quads` sends."""
        return LIT_FACE_BYTES if self.light else SLOPE + 1 if self.textures or self.normals else FACE_BYTES
