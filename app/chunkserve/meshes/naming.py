"""Content names a mesh: its etag changes when, and only when, what a client would draw changes."""

import functools
import hashlib

import numpy as np

from chunkserve.formats.mesh import ENCODER_VERSION, Mesh, pack_faces
from chunkserve.lod.regions import Region
from chunkserve.meshes.region_faces import COLLIDER, faces_and_collider, region_faces
from chunkserve.voxels.faces import FACE_BYTES, MATERIAL, Faces, MeshOptions
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.volume import Profile
from chunkserve.world.resource import ETAG_BYTES
from chunkserve.world.snapshot import Snapshot

# The members of a palette entry that show in a mesh.
_LOOK = {"id", "color", "group"}
_ALL_IDS = bytes(range(256))
_NO_FACES = np.empty((FACE_BYTES, 0), np.uint8)


def build_mesh(
    snapshot: Snapshot, region: Region, options: MeshOptions, profile: Profile | None = None
) -> Mesh:
    if region.level == 0 and options.flags != COLLIDER.flags:
        return _named(*faces_and_collider(snapshot, region, options, profile), snapshot.palette, options)
    return _named(*region_faces(snapshot, region, options, profile), None, snapshot.palette, options)


@functools.lru_cache(maxsize=64)
def empty_mesh(level: int, options: MeshOptions) -> Mesh:
    return _named(
        _NO_FACES,
        0,
        _NO_FACES if level == 0 and options.flags != COLLIDER.flags else None,
        Palette(),
        options,
    )


def _named(
    faces: Faces, triangles: int, collider: Faces | None, palette: Palette, options: MeshOptions
) -> Mesh:
    """Clients swap a collider with its region, so a change to the collider alone must rename that too."""
    collider_etag = b"" if collider is None else _named(collider, 0, None, palette, COLLIDER).etag
    block, slopes = pack_faces(faces, options.planes)
    digest = hashlib.sha256(b"%d %d %b" % (ENCODER_VERSION, options.flags, collider_etag))
    if block:
        looks = _looks(palette, _ALL_IDS.translate(None, faces[MATERIAL].tobytes()), options.textures)
        digest.update(b"%b%d %b%b" % (looks, len(block), block, slopes))
    etag = digest.digest()[:ETAG_BYTES]
    return Mesh(etag, faces.shape[1], triangles, block, options.planes, slopes, collider_etag or etag)


@functools.lru_cache(maxsize=1024)
def _looks(palette: Palette, unused_ids: bytes, textures: bool) -> bytes:
    looks = _look_of_each(palette, textures)
    return hashlib.sha256(b"".join(look for id_, look in looks if id_ not in unused_ids)).digest()


@functools.lru_cache(maxsize=16)
def _look_of_each(palette: Palette, textures: bool) -> list[tuple[int, bytes]]:
    looks = []
    for material in palette.materials:
        shown = palette.textures_of(material.id) if textures else ()
        names = "".join(f"{texture.name} {texture.digest}" for texture in shown)
        looks.append((material.id, (material.model_dump_json(include=_LOOK) + names).encode()))
    return looks
