"""Sends a region that the client holds as the faces that went and came."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.formats.patch import encode_patch
from chunkserve.service.service import Service
from chunkserve.voxels.faces import MeshOptions

# What a region in `put` takes beyond its block, more than a patch beyond its bytes.
_ENTRY_BYTES = 150


class Patch(NamedTuple):
    """The difference between a region's mesh and the one that the client holds."""

    placed: PlacedMesh
    base: Mesh
    content: bytes

    def entry(self, listed: dict[str, Any]) -> dict[str, Any]:
        """`listed` is the new mesh's entry in a listing."""
        entry = {"id": listed["id"], "base": self.base.etag.hex()}
        entry |= {"etag": listed["etag"], "triangles": listed["triangles"]}
        if "collider_url" in listed and self.base.collider_etag != self.placed.mesh.collider_etag:
            entry["collider_url"] = listed["collider_url"]
        return entry


class Patcher:
    """Makes patches. Old meshes and patches are kept in the world's cache, where streams share them."""

    def __init__(self, service: Service, options: MeshOptions) -> None:
        self._service = service
        self._options = options

    def remember(self, meshes: Iterable[PlacedMesh]) -> None:
        """Those that the client holds or is about to."""
        for _, mesh in meshes:
            self._service.cache.put(self._key(mesh.etag), tuple(mesh), len(mesh.block) + len(mesh.slopes))

    async def split(
        self, changed: Sequence[PlacedMesh], held_etags: Sequence[bytes]
    ) -> tuple[list[PlacedMesh], list[Patch]]:
        """The regions to send whole, and patches for the others."""
        cache = self._service.cache
        pairs = [
            (placed, Mesh._make(fields))
            for placed, etag in zip(changed, held_etags, strict=True)
            if (fields := cache.get(self._key(etag)))
        ]
        contents = [cache.get(self._key(base.etag + placed.mesh.etag)) for placed, base in pairs]
        if None in contents:
            contents = await self._service.builds.map(
                lambda pair: self._make(pair[1], pair[0].mesh), pairs, cost=2
            )
        patches = [Patch(*pair, content) for pair, content in zip(pairs, contents, strict=True) if content]
        patched = {patch.placed.region for patch in patches}
        return [placed for placed in changed if placed.region not in patched], patches

    def _make(self, base: Mesh, mesh: Mesh) -> bytes:
        """Empty if the whole mesh is smaller."""
        key, planes = self._key(base.etag + mesh.etag), self._options.planes
        content: bytes | None = self._service.cache.get(key)
        if content is None:
            content = encode_patch(base.faces()[:planes], mesh.faces()[:planes]).tobytes()
            if len(content) >= len(mesh.block) + _ENTRY_BYTES:
                content = b""
            self._service.cache.put(key, content, len(content))
        return content

    def _key(self, etags: bytes) -> tuple[object, ...]:
        """A client may resume with etags from other options, whose faces have other planes."""
        return "patching", self._options.flags, etags
