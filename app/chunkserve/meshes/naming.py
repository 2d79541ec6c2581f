"""Builds meshes with their etags. An etag changes when, and only when, what a client would draw changes."""

import functools
import hashlib
from collections.abc import Sequence

from chunkserve.formats.mesh import ENCODER_VERSION, Mesh, pack_faces
from chunkserve.lod.regions import Region
from chunkserve.meshes.region_faces import COLLIDER, NO_FACES, MeshReader, faces_and_colliders, region_faces
from chunkserve.meshing.mesher import Meshed
from chunkserve.service.resource import ETAG_BYTES
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.faces import FACE_BYTES, MATERIAL, SHAPE, MeshOptions
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.volume import Profile

# The members of a palette entry that show in a mesh.
_LOOK = {"id", "color", "group"}
_ALL_IDS = bytes(range(MATERIAL_COUNT))
_COLLIDER_FLAGS = COLLIDER.flags
_TEXTURES_FLAG = MeshOptions(textures=True).flags
# hashlib releases the GIL for more, and getting it back takes longer than hashing a mesh.
_MAX_BYTES_WITH_GIL = 2047


def build_mesh(reader: MeshReader, region: Region, profile: Profile | None = None) -> Mesh:
    """`profile`, if known, covers at least the region's padded grid."""
    if region.level == 0:
        return build_chunk_meshes(reader, [region]).get(region) or empty_mesh(0, reader.options)
    return _named(reader, region_faces(reader, region, profile), None)


def build_chunk_meshes(reader: MeshReader, regions: Sequence[Region]) -> dict[Region, Mesh]:
    """Returns the meshes of level-0 regions within a cube of three chunks, but for empty ones.

    An etag covers the collider too, as clients replace the two together.
    """
    return {
        region: _named(reader, meshed, collider)
        for region, (meshed, collider) in faces_and_colliders(reader, regions).items()
        if meshed.faces.size or collider.faces.size
    }


def _named(reader: MeshReader, meshed: Meshed, collider: Meshed | None) -> Mesh:
    (faces, triangles, shape_count), palette = meshed, reader.snapshot.palette
    block, slopes = pack_faces(faces, reader.planes)
    if reader.flags == _COLLIDER_FLAGS:
        etag, collider_etag = _collider_etag(meshed, palette), b""
    else:
        collider_etag = _collider_etag(collider, palette) if collider else b""
        etag = _etag(meshed, block, slopes, palette, reader.flags, collider_etag)
    return Mesh(
        etag, faces.shape[1], triangles, block, reader.planes, slopes, collider_etag or etag, shape_count
    )


@functools.lru_cache(maxsize=64)
def empty_mesh(level: int, options: MeshOptions) -> Mesh:
    has_collider = level == 0 and options.flags != _COLLIDER_FLAGS
    collider_etag = empty_mesh(level, COLLIDER).etag if has_collider else b""
    etag = _etag(NO_FACES, b"", b"", Palette(), options.flags, collider_etag)
    return Mesh(etag, 0, 0, b"", options.planes, b"", collider_etag or etag)


def _collider_etag(collider: Meshed, palette: Palette) -> bytes:
    """It is of the unpacked faces, as most colliders are named but never sent."""
    return _etag(collider, collider.faces[:FACE_BYTES].tobytes(), b"", palette, _COLLIDER_FLAGS, b"")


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
