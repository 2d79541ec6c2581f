"""Packed faces as vertices and indices, for `.glb` and `.json`."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats.mesh import FACES_PER_PIECE
from chunkserve.jit import helper, kernel
from chunkserve.voxels.arrays import IntegerRows, MaterialTable
from chunkserve.voxels.faces import (
    AO,
    CORNERS,
    EDGE_U,
    EDGE_V,
    FACE_BYTES,
    FACING,
    FIRST_HALF,
    FIRST_QUARTER,
    HEIGHT,
    KIND,
    MATERIAL,
    OFFSET,
    SHAPES,
    TEXTURE_RIGHT,
    TEXTURE_UP,
    TURN_SHIFT,
    WHOLE,
    WIDTH,
    WIDTH_MASK,
    Faces,
    X,
)
from chunkserve.voxels.palette import GROUPS

# A vertex is a row of 32-bit words. The two from PAINT are copied from the caller's table.
POSITION, NORMAL, PAINT, UV, MATERIAL_ID = 0, 3, 6, 8, 10
PLAIN_WORDS, TEXTURED_WORDS = 8, 12
Vertices = Annotated[NDArray[np.float32], 2]
Indices = Annotated[NDArray[np.uint32], 1]

# Linear colour is multiplied by this, by ambient occlusion in quarter steps.
BRIGHTNESS = 1 - 0.05 * np.arange(13)
# Indexed [material, quarter steps of ambient occlusion].
Paints = Annotated[NDArray[np.uint64], 2]

# The columns of `measure_groups`: counts, then bounds in half samples.
FACE_COUNT, WHOLE_COUNT, LOWEST, HIGHEST = 0, 1, 2, 5

_GROUP_COUNT = len(GROUPS)
_CENTRE = 4
# For each shape, its vertices: corners, or the centre.
_POINTS = np.zeros((SHAPES, 4), np.int64)
_POINTS[WHOLE] = range(4)
for _corner in range(4):
    _POINTS[FIRST_HALF + _corner] = (_corner + np.array([0, 1, 2, 2])) % 4
    _POINTS[FIRST_QUARTER + _corner] = _corner, (_corner + 1) % 4, _CENTRE, _CENTRE
_SHARES = np.array([*CORNERS, (0.5, 0.5)], np.float32)
_FRAMES = np.stack([OFFSET, EDGE_U, EDGE_V, FACING / np.linalg.norm(FACING, axis=1)[:, None]], 1).astype(
    np.float32
)

# [direction, turn, texture axis, face axis]: 1, −1 or 0. A texture's second axis points down.
_RIGHTS = np.stack([TEXTURE_RIGHT, TEXTURE_UP, -TEXTURE_RIGHT, -TEXTURE_UP], axis=1)
_TEXTURE_AXES = np.sign(
    np.einsum(
        "dtac,dfc->dtaf", np.stack([_RIGHTS, np.roll(_RIGHTS, 1, axis=1)], 2), np.stack([EDGE_U, EDGE_V], 1)
    )
).astype(np.float32)


@helper
def _extent(faces: Faces, face: int, point: int) -> tuple[np.float32, np.float32]:
    """How far a corner, or the centre, is along the face's two edges."""
    width, height = np.float32(faces[WIDTH, face] & WIDTH_MASK), np.float32(faces[HEIGHT, face])
    return _SHARES[point, 0] * width, _SHARES[point, 1] * height


@helper
def _coordinate(
    faces: Faces, face: int, direction: int, axis: int, u: np.float32, v: np.float32
) -> np.float32:
    start = np.float32(faces[X + axis, face]) + _FRAMES[direction, 0, axis]
    return np.float32(start + u * _FRAMES[direction, 1, axis] + v * _FRAMES[direction, 2, axis])


@helper
def _quarter_steps(ao: int, point: int) -> int:
    return (
        (ao & 3) + (ao >> 2 & 3) + (ao >> 4 & 3) + (ao >> 6)
        if point == _CENTRE
        else 4 * (ao >> 2 * point & 3)
    )


@helper
def _count_whole(faces: Faces, start: int, stop: int) -> int:
    count = 0
    for kind in faces[KIND, start:stop]:
        count += kind % SHAPES == WHOLE
    return count


@helper
def _write_texture(
    faces: Faces, face: int, u: np.float32, v: np.float32, step: int, vertex: NDArray[np.float32]
) -> None:
    width, height = _extent(faces, face, 2)
    for axis in range(2):
        signs = _TEXTURE_AXES[faces[KIND, face] // SHAPES, faces[WIDTH, face] >> TURN_SHIFT, axis]
        reversed_part = min(signs[0], 0) * width + min(signs[1], 0) * height
        vertex[UV + axis] = (signs[0] * u + signs[1] * v - reversed_part) * step
    vertex[MATERIAL_ID], vertex[MATERIAL_ID + 1] = faces[MATERIAL, face], 0


@kernel
def _make_vertices(faces: Faces, start: int, stop: int, step: int, paints: Paints, uv: bool) -> Vertices:
    count = 3 * (stop - start) + _count_whole(faces, start, stop)
    vertices = np.empty((count, TEXTURED_WORDS if uv else PLAIN_WORDS), np.float32)
    pairs = vertices.view(np.uint64)
    row = np.uint64(0)
    for face in range(max(start, 0), stop):
        direction, shape = faces[KIND, face] // SHAPES, faces[KIND, face] % SHAPES
        for vertex in range(4 if shape == WHOLE else 3):
            point = _POINTS[shape, vertex]
            u, v = _extent(faces, face, point)
            for axis in range(3):
                vertices[row, POSITION + axis] = _coordinate(faces, face, direction, axis, u, v) * np.float32(
                    step
                )
                vertices[row, NORMAL + axis] = _FRAMES[direction, 3, axis]
            pairs[row, PAINT // 2] = paints[faces[MATERIAL, face], _quarter_steps(faces[AO, face], point)]
            if uv:
                _write_texture(faces, face, u, v, step, vertices[row])
            row += np.uint64(1)
    return vertices


@kernel
def _make_indices(faces: Faces, start: int, stop: int, vertex: int) -> tuple[Indices, int]:
    """Numbers vertices from `vertex`, and also returns the next number."""
    indices = np.empty(6 * (stop - start), np.uint32)
    count = 0
    for face in range(start, stop):
        whole, ao = faces[KIND, face] % SHAPES == WHOLE, faces[AO, face]
        # Splitting along the lighter diagonal keeps a dark corner from smearing across the face.
        first = int(whole & ((ao & 3) + (ao >> 4 & 3) > (ao >> 2 & 3) + (ao >> 6)))
        for place, corner in enumerate((0, 1, 2, 0, 2, 3)):
            indices[np.uint64(count + place)] = vertex + (first + corner & 3)
        count += 3 + 3 * whole
        vertex += 3 + whole
    return indices[:count], vertex


def vertex_pieces(faces: Faces, span: range, step: int, paints: Paints, uv: bool) -> Iterator[Vertices]:
    for start in span[::FACES_PER_PIECE]:
        yield _make_vertices(faces, start, min(start + FACES_PER_PIECE, span.stop), step, paints, uv)


def index_pieces(faces: Faces, span: range) -> Iterator[Indices]:
    vertex, faces_per_piece = 0, 4 * FACES_PER_PIECE
    for start in span[::faces_per_piece]:
        indices, vertex = _make_indices(faces, start, min(start + faces_per_piece, span.stop), vertex)
        yield indices


@kernel
def measure_groups(faces: Faces, groups: MaterialTable) -> IntegerRows:
    """A row for each render group."""
    rows = np.zeros((_GROUP_COUNT, 8), np.int64)
    for face in range(faces.shape[1]):
        group = groups[faces[MATERIAL, face]]
        direction, shape = faces[KIND, face] // SHAPES, faces[KIND, face] % SHAPES
        # A rectangle's bounds are those of any three corners.
        for vertex in range(3):
            u, v = _extent(faces, face, _POINTS[shape, vertex])
            is_first = rows[group, FACE_COUNT] + vertex == 0
            for axis in range(3):
                halves = int(np.float32(2) * _coordinate(faces, face, direction, axis, u, v))
                rows[group, LOWEST + axis] = halves if is_first else min(rows[group, LOWEST + axis], halves)
                rows[group, HIGHEST + axis] = max(rows[group, HIGHEST + axis], halves)
        rows[group, FACE_COUNT] += 1
        rows[group, WHOLE_COUNT] += shape == WHOLE
    return rows


@kernel
def sort_by_group(faces: Faces, groups: MaterialTable) -> Faces:
    places = np.zeros(_GROUP_COUNT + 1, np.int64)
    for material in faces[MATERIAL]:
        places[groups[material] + 1] += 1
    for group in range(_GROUP_COUNT):
        places[group + 1] += places[group]
    ordered = np.empty(faces.shape, np.uint8)
    for face in range(faces.shape[1]):
        group = groups[faces[MATERIAL, face]]
        for field in range(FACE_BYTES):
            ordered[field, places[group]] = faces[field, face]
        places[group] += 1
    return ordered
