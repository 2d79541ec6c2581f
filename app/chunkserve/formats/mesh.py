"""A region's faces as they are cached, and as every format takes them."""

from typing import NamedTuple

import lz4.block
import numpy as np

from chunkserve.lod.regions import Region
from chunkserve.meshing.land_shading import shade_land
from chunkserve.voxels.faces import FACE_BYTES, SLOPE, Faces, MeshOptions

# Part of every ETag. Raise it when the same world and request would give other bytes.
ENCODER_VERSION = 4
# Encoders yield their output in pieces of at most this many faces, so a slow reader holds little.
FACES_PER_PIECE = 1024


def pack_faces(faces: Faces, planes: int) -> tuple[bytes, bytes]:
    """Compresses faces into a mesh's `block` and `slopes`."""
    block = lz4.block.compress(faces[:planes], store_size=False) if faces.size else b""
    return block, faces[SLOPE:].tobytes().rstrip(b"\0") if planes == SLOPE else b""


class Mesh(NamedTuple):
    """The compressed faces of one region, with the ETag that names them."""

    etag: bytes
    face_count: int
    triangles: int
    block: bytes  # the planes of `voxels.faces` that `.quads` sends, as one LZ4 block
    planes: int = FACE_BYTES  # how many those are
    slopes: bytes = b""  # the next plane without its trailing zeros, if it is not among them
    collider_etag: bytes = b""  # at level 0

    shape_count: int = 0  # how many of the faces, the last ones, are records of shapes

    @classmethod
    def pack(cls, etag: bytes, faces: Faces, triangles: int, shape_count: int = 0, *, planes: int) -> "Mesh":
        block, slopes = pack_faces(faces, planes)
        return cls(etag, faces.shape[1], triangles, block, planes, slopes, shape_count=shape_count)

    @property
    def drawn_faces(self) -> int:
        """What the mesh counts as in limits. One record of a shape may stand for many rectangles."""
        return max(self.face_count, self.triangles // 2) if self.shape_count else self.face_count

    def shaded_faces(self, step: int, options: MeshOptions) -> Faces:
        """Unpacks the ordinary faces, with the normals of land. It was built with these `options`."""
        faces = np.ascontiguousarray(self.faces()[:, : self.face_count - self.shape_count])
        return faces if options.normals else shade_land(faces, step)

    def records(self) -> Faces:
        """Unpacks the records of shapes."""
        return np.ascontiguousarray(self.faces()[:, self.face_count - self.shape_count :])

    def faces(self) -> Faces:
        """Unpacks the faces. They always have their slopes, whatever the options."""
        size = self.planes * self.face_count
        planes = lz4.block.decompress(self.block, uncompressed_size=size) if size else b""
        if self.planes == SLOPE:
            planes += self.slopes.ljust(self.face_count, b"\0")
        return np.frombuffer(planes, np.uint8).reshape(max(self.planes, SLOPE + 1), self.face_count)


class PlacedMesh(NamedTuple):
    """A mesh with the region that it belongs to."""

    region: Region
    mesh: Mesh
