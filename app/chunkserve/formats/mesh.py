"""A region's faces as they are cached, and as every format takes them."""

from typing import NamedTuple

import lz4.block
import numpy as np

from chunkserve.lod.regions import Region
from chunkserve.voxels.faces import FACE_BYTES, Faces

# Part of every ETag. Raise it when the same world and request would give other bytes.
ENCODER_VERSION = 2
# Encoders yield their output in pieces of at most this many faces, so a slow reader holds little.
FACES_PER_PIECE = 1024


class Mesh(NamedTuple):
    etag: bytes
    face_count: int
    triangles: int
    block: bytes  # the planes of `voxels.faces`, as one LZ4 block
    collider_etag: bytes = b""  # at level 0

    @classmethod
    def pack(cls, etag: bytes, faces: Faces, triangles: int) -> "Mesh":
        block = lz4.block.compress(faces, store_size=False) if triangles else b""
        return cls(etag, faces.shape[1], triangles, block)

    def faces(self) -> Faces:
        size = FACE_BYTES * self.face_count
        planes = lz4.block.decompress(self.block, uncompressed_size=size) if size else b""
        return np.frombuffer(planes, np.uint8).reshape(FACE_BYTES, self.face_count)


class PlacedMesh(NamedTuple):
    region: Region
    mesh: Mesh
