"""A mesh as JSON: flat arrays, for clients that want no decoder."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.shape_rows import list_rectangles, make_shape_rows, rectangle_indices
from chunkserve.formats.triangles import NO_UV, UV_FROM_FACE, pieces_of
from chunkserve.formats.vertex_rows import (
    AS_FLOATS,
    BRIGHTNESS,
    BYTE_PER_LEVEL,
    FLOAT_NORMAL,
    FLOAT_POSITION,
    FLOAT_SHIFT,
    PAINT,
    UV,
    Vertices,
    make_indices,
    make_vertices,
)
from chunkserve.meshing.poses import poses_of
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.faces import FULL_LIGHT, SHADING_NORMALS, MeshOptions
from chunkserve.voxels.shapes import Shapes

# In place of a colour, each vertex is painted with two floats: its material and its brightness.
_PAINTS = np.stack(np.meshgrid(np.arange(MATERIAL_COUNT), BRIGHTNESS, indexing="ij"), axis=2).astype(
    np.float32
)
_PAINT_WORDS = _PAINTS.view(np.uint32)[:, None].repeat(FULL_LIGHT + 1, axis=1)


_ONE_MATERIAL = np.zeros((MATERIAL_COUNT, len(SHADING_NORMALS)), np.uint16)


def mesh_json_pieces(placed: PlacedMesh, shapes: Shapes, options: MeshOptions) -> Iterator[bytes]:
    step = placed.region.step
    faces, records = placed.mesh.shaded_faces(step, options), placed.mesh.records()
    pieces, items = list(pieces_of(0, faces.shape[1])), np.empty(0, np.int64)
    if records.size:
        items, _ = list_rectangles(records, poses := poses_of(shapes, options.collision), _ONE_MATERIAL)
    uv = UV_FROM_FACE if options.uv or options.textures else NO_UV

    def vertices() -> Iterator[Vertices]:
        for piece in pieces:
            yield make_vertices(faces, *piece, _PAINT_WORDS, uv, step, AS_FLOATS)[0]
        for start, stop in pieces_of(0, len(items)):
            yield make_shape_rows(records, items[start:stop], poses, _PAINT_WORDS, uv, 1)

    def words(first: int, count: int, dtype: type[np.generic] = np.float32) -> Iterator[NDArray[Any]]:
        return (rows.view(np.float32)[:, first : first + count].astype(dtype).ravel() for rows in vertices())

    def levels(byte: int) -> Iterator[NDArray[Any]]:
        return ((rows[:, -1] >> 8 * byte & 255) // BYTE_PER_LEVEL for rows in vertices())

    def indices() -> Iterator[NDArray[Any]]:
        first = 0
        for start, stop in pieces:
            yield (piece := make_indices(faces, start, stop, first))
            first = int(piece[-1]) + 1
        for start, stop in pieces_of(0, len(items)):
            yield rectangle_indices(start, stop, first)

    yield from _array(b'{"positions":[', words(FLOAT_POSITION, 3))
    yield from _array(b',"normals":[', words(FLOAT_NORMAL, 3))
    yield from _array(b',"materials":[', words(FLOAT_SHIFT + PAINT, 1, np.uint8))
    yield from _array(b',"indices":[', indices())
    if options.ao:
        yield from _array(b',"ao":[', words(FLOAT_SHIFT + PAINT + 1, 1))
    if options.light:
        yield from _array(b',"sky":[', levels(0))
        yield from _array(b',"lamp":[', levels(1))
    if uv:
        yield from _array(b',"uvs":[', words(FLOAT_SHIFT + UV, 2))
    yield b"}"


def _array(opening: bytes, parts: Iterable[NDArray[Any]]) -> Iterator[bytes]:
    yield opening
    for index, part in enumerate(parts):
        yield (b"," if index else b"") + orjson.dumps(part, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    yield b"]"
