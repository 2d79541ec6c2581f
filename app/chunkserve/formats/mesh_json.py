"""A mesh as JSON: flat arrays, for clients that want no decoder."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from chunkserve.formats import triangles
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.triangles import NORMAL, PAINT, POSITION, UV
from chunkserve.voxels.faces import MeshOptions

# In place of a colour, each vertex is painted with two floats: its material and its brightness.
_PAINTS = np.stack(np.meshgrid(np.arange(256), triangles.BRIGHTNESS, indexing="ij"), axis=2).astype(
    np.float32
)
_PAINT_WORDS = _PAINTS.view(np.uint64).reshape(256, -1)


def mesh_json_pieces(placed: PlacedMesh, options: MeshOptions) -> Iterator[bytes]:
    faces, span = placed.mesh.faces(), range(placed.mesh.face_count)

    def words(first: int, count: int, dtype: type[np.generic] = np.float32) -> Iterator[NDArray[Any]]:
        for vertices in triangles.vertex_pieces(faces, span, placed.region.step, _PAINT_WORDS, options.uv):
            yield vertices[:, first : first + count].astype(dtype).ravel()

    yield from _array(b'{"positions":[', words(POSITION, 3))
    yield from _array(b',"normals":[', words(NORMAL, 3))
    yield from _array(b',"materials":[', words(PAINT, 1, np.uint8))
    yield from _array(b',"indices":[', triangles.index_pieces(faces, span))
    if options.ao:
        yield from _array(b',"ao":[', words(PAINT + 1, 1))
    if options.uv:
        yield from _array(b',"uvs":[', words(UV, 2))
    yield b"}"


def _array(opening: bytes, parts: Iterable[NDArray[Any]]) -> Iterator[bytes]:
    yield opening
    for index, part in enumerate(parts):
        yield (b"," if index else b"") + orjson.dumps(part, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
    yield b"]"
