"""Builds meshes with their etags. An etag changes when, and only when, what a client would draw changes."""

import functools
import hashlib

import numpy as np

from chunkserve.formats.mesh import ENCODER_VERSION, Mesh, pack_faces
from chunkserve.lod.regions import Region
from chunkserve.meshes.region_faces import COLLIDER, MeshReader, faces_and_collider, region_faces
from chunkserve.meshing.mesher import Meshed
from chunkserve.service.resource import ETAG_BYTES
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.faces import FACE_BYTES, MATERIAL, SHAPE, MeshOptions
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.volume import Profile

# The members of a palette entry that show in a mesh.
_LOOK = {"id", "color", "group"}
_ALL_IDS = bytes(range(MATERIAL_COUNT))
_COLLIDER_FLAGS, _TEXTURES_FLAG = COLLIDER.flags, MeshOptions(textures=True).flags
# hashlib releases the GIL for more, and getting it back takes longer than hashing a mesh.
_MAX_BYTES_WITH_GIL = 2047
_NO_FACES = Meshed(np.empty((FACE_BYTES, 0), np.uint8), 0)


def build_mesh(reader: MeshReader, region: Region, profile: Profile | None = None) -> Mesh:
    """Returns a region's mesh. Its etag covers the collider too, as clients replace the two together."""
    palette, flags, planes = reader.snapshot.palette, reader.flags, reader.planes
    has_collider, collider_etag = region.level == 0 and flags != _COLLIDER_FLAGS, b""
    meshed, collider = (
        faces_and_collider(reader, region, profile)
        if has_collider
        else (region_faces(reader, region, profile), None)
    )
    faces, triangles, shape_count = meshed
    block, slopes = pack_faces(faces, planes)
    if has_collider:
        solid = (collider, pack_faces(collider.faces, COLLIDER.planes)[0]) if collider else (meshed, block)
        collider_etag = _etag(*solid, b"", palette, _COLLIDER_FLAGS, b"")
    etag = _etag(meshed, block, slopes, palette, flags, collider_etag)
    return Mesh(etag, faces.shape[1], triangles, block, planes, slopes, collider_etag or etag, shape_count)


@functools.lru_cache(maxsize=64)
def empty_mesh(level: int, options: MeshOptions) -> Mesh:
    has_collider = level == 0 and options.flags != _COLLIDER_FLAGS
    collider_etag = empty_mesh(level, COLLIDER).etag if has_collider else b""
    etag = _etag(_NO_FACES, b"", b"", Palette(), options.flags, collider_etag)
    return Mesh(etag, 0, 0, b"", options.planes, b"", collider_etag or etag)


def _etag(
    meshed: Meshed, block: bytes, slopes: bytes, palette: Palette, flags: int, collider_etag: bytes
) -> bytes:
    named = b"%d %d %b" % (ENCODER_VERSION, flags, collider_etag)
    if block:
        unused_ids = _ALL_IDS.translate(None, meshed.faces[MATERIAL].tobytes())
        looks = _looks(palette, unused_ids, flags & _TEXTURES_FLAG != 0)
        named = b"%b%b%d %b%b" % (named, looks, len(block), block, slopes)
    if meshed.shape_count and palette.shapes.own:
        used_ids = meshed.faces[SHAPE, -meshed.shape_count :].tobytes()
        used = (shape for shape in palette.shapes.own if shape.id in used_ids)
        named += "".join(f"{shape.boxes}{shape.arms}" for shape in used).encode()
    digest = hashlib.sha256(named[:_MAX_BYTES_WITH_GIL])
    for start in range(_MAX_BYTES_WITH_GIL, len(named), _MAX_BYTES_WITH_GIL):
        digest.update(named[start : start + _MAX_BYTES_WITH_GIL])
    return digest.digest()[:ETAG_BYTES]


@functools.lru_cache(maxsize=128)  # an entry keeps its palette in memory, even after the world is removed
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
