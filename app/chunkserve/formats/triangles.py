"""Packed faces as vertices, for `.glb` and `.json`.

A face gives its corners in order, and shares none: four that make the triangles 0, 1, 2 and 0, 2, 3, or
three.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats.mesh import FACES_PER_PIECE
from chunkserve.jit import helper, kernel
from chunkserve.meshing.bits import at, word
from chunkserve.voxels.faces import (
    AO,
    CORNERS,
    EDGE_U,
    EDGE_V,
    FACING,
    FIRST_HALF,
    FIRST_QUARTER,
    FULL_LIGHT,
    HEIGHT,
    KIND,
    LAMP,
    LIGHT_BITS,
    MATERIAL,
    OFFSET,
    SHAPES,
    SKY,
    SLOPE,
    TEXTURE_RIGHT,
    TEXTURE_UP,
    TURN_SHIFT,
    WHOLE,
    WIDTH,
    WIDTH_MASK,
    Faces,
    X,
    Y,
    Z,
)

# A vertex is a row of 32-bit words:
#   POSITION     x, y, z as bytes, in parts of a sample
#   NORMAL       x, y, z as signed bytes, 127 long
#   PAINT        two words from the caller's table
#   UV           two floats, if the style has UVs
#   MATERIAL_ID  two floats, likewise
#   the last     sky and lamp as bytes, 255 for full light, if the faces have them
POSITION, NORMAL, PAINT, UV, MATERIAL_ID = 0, 1, 2, 4, 6
PLAIN_WORDS, TEXTURED_WORDS = 4, 8
Vertices = Annotated[NDArray[np.uint32], 2]
Indices = Annotated[NDArray[np.uint32], 1]

# Linear colour is multiplied by this, by ambient occlusion in quarter steps.
BRIGHTNESS = 1 - 0.05 * np.arange(13)
# Indexed [material, levels short of full light, quarter steps of ambient occlusion, word].
Paints = Annotated[NDArray[np.uint32], 4]
BYTE_PER_LEVEL = 255 // FULL_LIGHT

# Where UVs count from. Either gives the same picture with a texture that repeats.
NO_UV, UV_FROM_FACE, UV_FROM_REGION = range(3)


class VertexStyle(NamedTuple):
    paints: Paints
    uv: int
    step: int  # cells in a sample
    parts: int  # of a sample: 1, or 2 if a face has a vertex at its centre

    @classmethod
    def of(cls, faces: Faces, *, paints: Paints, uv: int, step: int) -> "VertexStyle":
        return cls(paints, uv, step, 2 if _has_quarters(faces) else 1)

    @property
    def cells_per_part(self) -> float:
        return self.step / self.parts


_CENTRE = 4
# For each shape, its vertices: corners, or the centre. The last is a rectangle from its second corner.
_TURNED_WHOLE = SHAPES
_POINTS = np.zeros((SHAPES + 1, 4), np.int64)
_POINTS[WHOLE], _POINTS[_TURNED_WHOLE] = (0, 1, 2, 3), (1, 2, 3, 0)
for _corner in range(4):
    _POINTS[FIRST_HALF + _corner] = (_corner + np.array([0, 1, 2, 2])) % 4
    _POINTS[FIRST_QUARTER + _corner] = _corner, (_corner + 1) % 4, _CENTRE, _CENTRE
# How many halves of the width and of the height each point is from the first corner.
_HALVES = np.array([*2 * CORNERS, (1, 1)], np.int64)

# A vector as x + 256·y + 65536·z. Sums of these are right as long as each coordinate ends in 0…255.
_BYTE_PLACES = 256 ** np.arange(3)
_OFFSET, _EDGE_U, _EDGE_V = OFFSET @ _BYTE_PLACES, EDGE_U @ _BYTE_PLACES, EDGE_V @ _BYTE_PLACES


def _shading_normals() -> NDArray[np.int64]:
    """[slope, direction]. A tooth keeps a little of its own normal, which must not lie in its plane."""
    own = FACING / np.linalg.norm(FACING, axis=1)[:, None]
    normals = own[:, None] + own / 8
    normals[0] = own
    signed_bytes = np.rint(127 * normals / np.linalg.norm(normals, axis=2, keepdims=True)).astype(np.int64)
    return np.asarray(signed_bytes % 256 @ _BYTE_PLACES)


_NORMALS = _shading_normals()

_EDGES = np.stack([EDGE_U, EDGE_V], 1)
# [direction, face axis]: an axis of the world that only this edge runs along.
_EDGE_AXES = np.argmax(_EDGES != 0, axis=2)
# [direction, turn, texture axis, face axis]: 1, −1 or 0. A texture's second axis points down.
_RIGHTS = np.stack([TEXTURE_RIGHT, TEXTURE_UP, -TEXTURE_RIGHT, -TEXTURE_UP], axis=1)
_TEXTURE_AXES = np.sign(
    np.einsum("dtac,dfc->dtaf", np.stack([_RIGHTS, np.roll(_RIGHTS, 1, axis=1)], 2), _EDGES)
)


@helper
def _quarter_steps(ao: int, point: int) -> int:
    return (
        (ao & 3) + (ao >> 2 & 3) + (ao >> 4 & 3) + (ao >> 6)
        if point == _CENTRE
        else 4 * (ao >> 2 * point & 3)
    )


@helper
def _level(faces: Faces, face: int, first_plane: int, point: int) -> int:
    corners = word(faces[first_plane, face]) | word(faces[first_plane + 1, face]) << 8
    if point == _CENTRE:
        pairs = (corners & 0x0F0F) + (corners >> LIGHT_BITS & 0x0F0F)
        return ((pairs & 255) + (pairs >> 8) + 2) // 4
    return corners >> LIGHT_BITS * point & FULL_LIGHT


@helper
def _texture_halves(faces: Faces, face: int, point: int, position: int, axis: int, uv: int) -> int:
    """One coordinate of the texture. It and `position` are in half samples."""
    direction, total = faces[KIND, face] // SHAPES, 0
    for edge in range(2):
        sign = _TEXTURE_AXES[direction, faces[WIDTH, face] >> TURN_SHIFT, axis, edge]
        if uv == UV_FROM_REGION:
            along = _EDGE_AXES[direction, edge]
            total += sign * _EDGES[direction, edge, along] * (position >> 8 * along & 255)
        else:
            length = word(faces[HEIGHT, face] if edge else faces[WIDTH, face] & WIDTH_MASK)
            total += (sign * _HALVES[point, edge] - 2 * min(sign, 0)) * length
    return total


@kernel
def _has_quarters(faces: Faces) -> bool:
    found = False
    for face in range(faces.shape[1]):
        found |= faces[KIND, face] % SHAPES >= FIRST_QUARTER
    return found


@kernel
def make_vertices(faces: Faces, start: int, stop: int, style: VertexStyle) -> Vertices:
    is_lit, light_word = len(faces) > SKY, TEXTURED_WORDS if style.uv else PLAIN_WORDS
    vertices = np.empty((4 * (stop - start), light_word + is_lit), np.uint32)
    floats = vertices.view(np.float32)
    row = at(0)
    for face in range(max(start, 0), stop):
        direction, shape = at(faces[KIND, face] // SHAPES), word(faces[KIND, face] % SHAPES)
        material, ao = faces[MATERIAL, face], word(faces[AO, face])
        first = faces[X, face] + 256 * faces[Y, face] + 65536 * faces[Z, face] + _OFFSET[direction]
        u, v = (
            (faces[WIDTH, face] & WIDTH_MASK) * _EDGE_U[direction],
            faces[HEIGHT, face] * _EDGE_V[direction],
        )
        # Splitting along the lighter diagonal keeps a dark corner from smearing across the face.
        turned = (shape == WHOLE) & ((ao & 3) + (ao >> 4 & 3) > (ao >> 2 & 3) + (ao >> 6))
        for vertex in range(4 if shape == WHOLE else 3):
            point = _POINTS[at(_TURNED_WHOLE if turned else shape), vertex]
            position = 2 * first + _HALVES[at(point), 0] * u + _HALVES[at(point), 1] * v
            vertices[row, POSITION] = position >> 2 - style.parts
            vertices[row, NORMAL] = _NORMALS[faces[SLOPE, face], direction]
            dimming = 0
            if is_lit:
                sky, lamp = _level(faces, face, SKY, point), _level(faces, face, LAMP, point)
                vertices[row, light_word] = (sky | lamp << 8) * BYTE_PER_LEVEL
                dimming = FULL_LIGHT - max(sky, lamp)
            occlusion = _quarter_steps(ao, point)
            for column in range(2):
                vertices[row, PAINT + column] = style.paints[material, at(dimming), at(occlusion), column]
            if style.uv:
                for axis in range(2):
                    halves = _texture_halves(faces, face, point, position, axis, style.uv)
                    floats[row, UV + axis] = halves * style.step / 2
                floats[row, MATERIAL_ID], floats[row, MATERIAL_ID + 1] = material, 0
            row += at(1)
    return vertices[:row]


@kernel
def make_indices(faces: Faces, start: int, stop: int, numbers: Indices) -> Indices:
    """`numbers` has the number of each vertex that `make_vertices` gives for these faces."""
    indices = np.empty(6 * (stop - start), np.uint32)
    count = vertex = 0
    for face in range(max(start, 0), stop):
        whole = faces[KIND, face] % SHAPES == WHOLE
        for place, corner in enumerate((0, 1, 2, 0, 2, 2 + whole)):
            indices[at(count + place)] = numbers[at(vertex + corner)]
        count += 3 + 3 * whole
        vertex += 3 + whole
    return indices[:count]


def pieces_of(span: range) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of faces that is turned into vertices at once."""
    for start in span[::FACES_PER_PIECE]:
        yield start, min(start + FACES_PER_PIECE, span.stop)
