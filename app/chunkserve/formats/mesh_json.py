"""A mesh as JSON: flat arrays, for clients that want no decoder."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from chunkserve.formats import triangles
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.triangles import BYTE_PER_LEVEL, NO_UV, PAINT, UV, UV_FROM_FACE, VertexStyle
from chunkserve.formats.vertex_rows import FLOAT_NORMAL, FLOAT_POSITION, FLOAT_SHIFT, as_floats
from chunkserve.voxels.faces import FULL_LIGHT, MeshOptions

# In place of a colour, each vertex is painted with two floats: its material and its brightness.
_PAINTS = np.stack(np.meshgrid(np.arange(256), triangles.BRIGHTNESS, indexing="ij"), axis=2).astype(
    np.float32
)
_PAINT_WORDS = _PAINTS.view(np.uint32)[:, None].repeat(FULL_LIGHT + 1, axis=1)


def mesh_json_pieces(placed: PlacedMesh, options: MeshOptions) -> Iterator[bytes]:
    faces, span = placed.mesh.faces(), range(placed.mesh.face_count)
    uv = UV_FROM_FACE if options.uv or options.textures else NO_UV
    style = VertexStyle.of(faces, paints=_PAINT_WORDS, uv=uv, step=placed.region.step)

    def words(first: int, count: int, dtype: type[np.generic] = np.float32) -> Iterator[NDArray[Any]]:
        for start, stop in triangles.pieces_of(span):
            vertices = as_floats(triangles.make_vertices(faces, start, stop, style), style.cells_per_part)
            yield vertices[:, first : first + count].astype(dtype).ravel()

    def levels(byte: int) -> Iterator[NDArray[Any]]:
        for start, stop in triangles.pieces_of(span):
            yield (
                triangles.make_vertices(faces, start, stop, style)[:, -1] >> 8 * byte & 255
            ) // BYTE_PER_LEVEL

    def indices() -> Iterator[NDArray[Any]]:
        first = 0
        for start, stop in triangles.pieces_of(span):
            numbers = np.arange(first, first + 4 * (stop - start), dtype=np.uint32)
            yield (piece := triangles.make_indices(faces, start, stop, numbers))
            first = int(piece[-1]) + 1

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
