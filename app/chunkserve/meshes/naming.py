"""Packs meshes with their etags. An etag changes when, and only when, what a client would draw changes."""

import functools
import hashlib

from chunkserve.formats.mesh import ENCODER_VERSION, Mesh, pack_faces
from chunkserve.meshes.region_faces import COLLIDER, MeshReader
from chunkserve.meshing.mesher import Meshed
from chunkserve.service.resource import ETAG_BYTES
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.faces import FACE_BYTES, MATERIAL, SHAPE, MeshOptions
from chunkserve.voxels.palette import Palette

# The members of a palette entry that show in a mesh.
_LOOK = {"id", "color", "group"}
_ALL_IDS = bytes(range(MATERIAL_COUNT))
_COLLIDER_FLAGS = COLLIDER.flags
_TEXTURES_FLAG = MeshOptions(textures=True).flags
# hashlib releases the GIL for more, and getting it back takes longer than hashing a mesh.
_MAX_BYTES_WITH_GIL = 2047


def named(reader: MeshReader, meshed: Meshed, collider: Meshed | None = None) -> Mesh:
    """At level 0 an etag covers the collider too, as clients replace the two together.

    A collider's own is of the unpacked faces, as most colliders are named but never sent.
    """
    (faces, triangles, shape_count), palette, flags = meshed, reader.snapshot.palette, reader.flags
    block, slopes = pack_faces(faces, reader.planes)
    looks, collider_etag = _looks(meshed, palette, flags), b""
    if flags == _COLLIDER_FLAGS:
        collider = meshed
    if collider:
        its_looks = looks if collider is meshed else _looks(collider, palette, _COLLIDER_FLAGS)
        collider_etag = _etag(_COLLIDER_FLAGS, b"", its_looks, collider.faces[:FACE_BYTES].tobytes(), b"")
    etag = collider_etag if flags == _COLLIDER_FLAGS else _etag(flags, collider_etag, looks, block, slopes)
    return Mesh(
        etag, faces.shape[1], triangles, block, reader.planes, slopes, collider_etag or etag, shape_count
    )


@functools.lru_cache(maxsize=64)
def empty_mesh(level: int, options: MeshOptions) -> Mesh:
    has_collider = level == 0 and options.flags != _COLLIDER_FLAGS
    collider_etag = empty_mesh(level, COLLIDER).etag if has_collider else b""
    etag = _etag(options.flags, collider_etag, b"", b"", b"")
    return Mesh(etag, 0, 0, b"", options.planes, b"", collider_etag or etag)


def _etag(flags: int, collider_etag: bytes, looks: bytes, block: bytes, slopes: bytes) -> bytes:
    whole = b"%d %d %b%b%d %b%b" % (ENCODER_VERSION, flags, collider_etag, looks, len(block), block, slopes)
    if len(whole) <= _MAX_BYTES_WITH_GIL:
        return hashlib.sha256(whole).digest()[:ETAG_BYTES]
    digest = hashlib.sha256()
    for start in range(0, len(whole), _MAX_BYTES_WITH_GIL):
        digest.update(whole[start : start + _MAX_BYTES_WITH_GIL])
    return digest.digest()[:ETAG_BYTES]


def _looks(meshed: Meshed, palette: Palette, flags: int) -> bytes:
    """Returns all that the palette adds to these faces."""
    faces, _, shape_count = meshed
    if not (materials := faces[MATERIAL].tobytes()):
        return b""
    looks = _material_looks(palette, _ALL_IDS.translate(None, materials), flags & _TEXTURES_FLAG != 0)
    if shape_count and palette.shapes.own:
        used_ids = faces[SHAPE, -shape_count:].tobytes()
        used = (shape for shape in palette.shapes.own if shape.id in used_ids)
        looks += "".join(f"{shape.boxes}{shape.arms}" for shape in used).encode()
    return looks


@functools.lru_cache(maxsize=128)  # an entry keeps its palette in memory, even after the world is removed
def _material_looks(palette: Palette, unused_ids: bytes, textures: bool) -> bytes:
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
