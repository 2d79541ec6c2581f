"""Packed faces as the corners of triangles, for `.glb` and `.json`.

A face gives its corners in order: four that make the triangles 0, 1, 2 and 0, 2, 3, or three. Each is a key,
one word with all that sets a vertex apart:

    bit    0   8   16   24         32           40             44       52   58
           x   y   z    material   sky, lamp    quarter steps  normal   u    v

Coordinates count half samples, and `normal` is a row of SHADING_NORMALS. With UV_FROM_FACE, u and v count
whole samples, and all their bits are set at a face's centre. With UV_FROM_REGION, u is the face's direction.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper
from chunkserve.compiler.lanes import LANES, bytes_of, greater, lesser, load, store
from chunkserve.formats.mesh import FACES_PER_PIECE
from chunkserve.meshing.records import position_of, position_steps
from chunkserve.voxels.faces import (
    AO,
    CORNERS,
    EDGE_U,
    EDGE_V,
    FIRST_HALF,
    FIRST_QUARTER,
    FULL_LIGHT,
    HEIGHT,
    KIND,
    LAMP,
    LIGHT_BITS,
    MATERIAL,
    OFFSET,
    OUTLINES,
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

Keys = NDArray[np.int64]
MATERIAL_SHIFT, LIGHT_SHIFT, OCCLUSION_SHIFT, NORMAL_SHIFT, UV_SHIFT = 24, 32, 40, 44, 52
UV_BITS = 6
UV_MASK = (1 << UV_BITS) - 1

# Where UVs count from. Either gives the same picture with a texture that repeats.
NO_UV, UV_FROM_FACE, UV_FROM_REGION = range(3)

_CENTRE = 4
# For each outline, its points: corners, or the centre. The last is a rectangle from its second corner.
_TURNED_WHOLE = OUTLINES
_POINTS = np.zeros((OUTLINES + 1, 4), np.int64)
_POINTS[WHOLE], _POINTS[_TURNED_WHOLE] = (0, 1, 2, 3), (1, 2, 3, 0)
for _corner in range(4):
    _POINTS[FIRST_HALF + _corner] = (_corner + np.array([0, 1, 2, 2])) % 4
    _POINTS[FIRST_QUARTER + _corner] = _corner, (_corner + 1) % 4, _CENTRE, _CENTRE
# How many halves of the width and of the height each is from the first corner.
_HALVES = np.array([*2 * CORNERS, (1, 1)], np.int64)[_POINTS]

EDGES = np.stack([EDGE_U, EDGE_V], 1)
# [direction, turn, texture axis, face axis]: 1, −1 or 0. A texture's second axis points down.
_RIGHTS = np.stack([TEXTURE_RIGHT, TEXTURE_UP, -TEXTURE_RIGHT, -TEXTURE_UP], axis=1)
TEXTURE_AXES = np.sign(
    np.einsum("dtac,dfc->dtaf", np.stack([_RIGHTS, np.roll(_RIGHTS, 1, axis=1)], 2), EDGES)
)

_OFFSET, _EDGES = position_steps(OFFSET), position_steps(EDGES)
# [direction, turn, face axis]: what a sample adds to u and v, and what each sample adds at the start,
# where they run against the face's axis. A sum of such steps is right if each field ends up in its range.
_UV_UNITS = 1 << UV_BITS * np.arange(2)
_UV_STEPS, _UV_STARTS = _UV_UNITS @ TEXTURE_AXES, _UV_UNITS @ (TEXTURE_AXES < 0)

_DIGITS = np.arange(256)[:, None] >> 2 * np.arange(4) & 3
# [ao, point]
_QUARTER_STEPS = np.column_stack([4 * _DIGITS, _DIGITS.sum(axis=1)]).astype(np.uint8)
# Splitting along the lighter diagonal keeps a dark corner from smearing across the face.
_IS_TURNED = (_DIGITS @ (1, -1, 1, -1) > 0).astype(np.uint8)


@helper
def _level(faces: Faces, face: int, first_plane: int, point: int) -> int:
    corners = word(faces[at(first_plane), at(face)]) | word(faces[at(first_plane + 1), at(face)]) << 8
    if point == _CENTRE:
        pairs = (corners & 0x0F0F) + (corners >> LIGHT_BITS & 0x0F0F)
        return (pairs & 255) + (pairs >> 8) + 2 >> 2
    return corners >> LIGHT_BITS * point & FULL_LIGHT


@helper
def _uv_at(fields: NDArray[np.uint8], point: int) -> int:
    if point == _CENTRE:
        return -1
    direction, turn = at(fields[KIND] // OUTLINES), at(fields[WIDTH] >> TURN_SHIFT)
    starts, steps = _UV_STARTS[direction, turn], _UV_STEPS[direction, turn]
    along_u, along_v = starts[0] + CORNERS[point, 0] * steps[0], starts[1] + CORNERS[point, 1] * steps[1]
    return word(along_u * (fields[WIDTH] & WIDTH_MASK) + along_v * fields[HEIGHT])


@helper
def write_keys(faces: Faces, start: int, stop: int, uv: int, keys: Keys) -> int:
    """Writes the keys of the faces' corners, and counts them. `keys` needs room for four a face."""
    count = 0
    for face in range(start, stop):
        fields = faces[:, at(face)]
        direction, outline, ao = at(fields[KIND] // OUTLINES), word(fields[KIND] % OUTLINES), fields[AO]
        width, height = word(fields[WIDTH] & WIDTH_MASK), word(fields[HEIGHT])
        first = 2 * (position_of(word(fields[X]), word(fields[Y]), word(fields[Z])) + _OFFSET[direction])
        normal = word(fields[SLOPE]) if fields[SLOPE] else word(direction)
        first |= word(fields[MATERIAL]) << MATERIAL_SHIFT | normal << NORMAL_SHIFT
        first |= word(direction) * (uv == UV_FROM_REGION) << UV_SHIFT
        u, v = _EDGES[direction, 0], _EDGES[direction, 1]
        points = at(outline + _TURNED_WHOLE * (_IS_TURNED[ao] & (outline == WHOLE)))
        for vertex in range(4):
            keys[at(count + vertex)] = (
                first + _HALVES[points, vertex, 0] * (width * u) + _HALVES[points, vertex, 1] * (height * v)
            )
        for vertex in range(4 if uv == UV_FROM_FACE else 0):
            keys[at(count + vertex)] |= _uv_at(fields, _POINTS[points, vertex]) << UV_SHIFT
        if ao or len(faces) > SKY:
            for vertex in range(4):
                point = _POINTS[points, vertex]
                shading = word(_QUARTER_STEPS[ao, at(point)]) << OCCLUSION_SHIFT
                if len(faces) > SKY:
                    levels = (
                        _level(faces, face, word(SKY), point)
                        | _level(faces, face, word(LAMP), point) << LIGHT_BITS
                    )
                    shading |= levels << LIGHT_SHIFT
                keys[at(count + vertex)] |= shading
        count += 3 + (outline == WHOLE)
    return count


@helper
def write_indices(
    faces: Faces, start: int, stop: int, numbers: NDArray[np.int64], indices: NDArray[np.uint32]
) -> int:
    """Writes the triangles' indices, and counts them.

    `numbers` has the number of each key of these faces, and `indices` needs room for six a face.
    """
    count = vertex = 0
    for face in range(start, stop):
        whole = word(faces[KIND, at(face)] % OUTLINES == WHOLE)
        for slot, corner in enumerate((0, 1, 2, 0, 2, 2 + whole)):
            indices[at(count + slot)] = numbers[at(vertex + corner)]
        count += 3 + 3 * whole
        vertex += 3 + whole
    return count


@helper
def widen_bounds(keys: Keys, count: int, bounds: NDArray[np.int64]) -> None:
    """Widens `bounds`, the least x, y and z and the greatest, to hold the keys.

    `keys` need one to spare, and are overwritten.
    """
    keys[count], key_bytes = keys[0], bytes_of(keys)
    least = greatest = load(key_bytes, word(0))
    for pair in range(0, 8 * count, LANES):
        least, greatest = lesser(least, load(key_bytes, pair)), greater(greatest, load(key_bytes, pair))
    store(key_bytes, word(0), least)
    store(key_bytes, word(LANES), greatest)
    for axis in range(3):
        for first in range(0, LANES, 8):
            bounds[axis] = min(bounds[axis], word(key_bytes[first + axis]))
            bounds[3 + axis] = max(bounds[3 + axis], word(key_bytes[LANES + first + axis]))


def pieces_of(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of faces that is turned into vertices at once."""
    for first in range(start, stop, FACES_PER_PIECE):
        yield first, min(first + FACES_PER_PIECE, stop)
