"""`.quads`, the smallest format. docs/formats.md describes it."""

import struct
from collections.abc import Iterable, Iterator, Sequence

from chunkserve.formats.encoded import Encoded, Piece
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.voxels.faces import MeshOptions

_HEADER = struct.Struct("<4sHHI")
_REGION = struct.Struct("<3qII8sI")


def encode_quads(
    meshes: Sequence[PlacedMesh], options: MeshOptions, patched: Iterable[PlacedMesh] = ()
) -> Encoded:
    """`patched` are the meshes that the patches after the file give, which count for its version."""
    has_shapes = any(mesh.shape_count for _, mesh in (*meshes, *patched))
    version = 4 if options.normals else 3 if has_shapes else 2 if options.light or options.textures else 1

    def pieces() -> Iterator[Piece]:
        yield _HEADER.pack(b"CSQD", version, options.flags, len(meshes))
        for (level, x, y, z), mesh in meshes:
            yield _REGION.pack(x, y, z, level, mesh.face_count, mesh.etag, len(mesh.block))
            yield mesh.block

    return Encoded(
        _HEADER.size + sum(_REGION.size + len(mesh.block) for _, mesh in meshes), pieces, is_quick=True
    )
