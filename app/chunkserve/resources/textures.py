"""The palette as clients get it, and its textures: each alone, and all as one strip."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from chunkserve.errors import NotFound
from chunkserve.formats.encoded import Encoded
from chunkserve.formats.texture_images import encode_strip
from chunkserve.service.resource import Rendered, Resource
from chunkserve.service.service import Service
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.textures import Texture
from chunkserve.world.snapshot import Snapshot


@functools.lru_cache(maxsize=16)
def palette_members(palette: Palette, prefix: str) -> Mapping[str, Any]:
    """Returns the members that describe the palette in `/v1/world` and in the stream's updates."""
    strip = None
    if palette.textures:
        size = max(texture.size_pixels for texture in palette.textures)
        url = f"{prefix}/v1/textures.png?v={palette.strip_digest}"
        strip = {"url": url, "size": size, "layers": len(palette.textures)}
    return {"palette": palette.describe(), "shapes": palette.shapes.describe(), "textures": strip}


@dataclass(frozen=True)
class StripResource(Resource):
    """All of the palette's textures in one picture."""

    format: str = "png"

    def stamp(self, snapshot: Snapshot) -> bytes:
        if not snapshot.palette.textures:
            raise NotFound("this world has no textures; `chunkserve textures --stock` gives it the stock set")
        return bytes.fromhex(snapshot.palette.strip_digest)

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        return Rendered(Encoded.of(await service.builds.run(lambda: encode_strip(snapshot.palette.textures))))


@dataclass(frozen=True)
class TextureResource(Resource):
    """One texture, named by its digest."""

    digest: str
    format: str = "png"

    def stamp(self, snapshot: Snapshot) -> bytes:
        return bytes.fromhex(self._texture(snapshot).digest)

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        return Rendered(Encoded.of(self._texture(snapshot).png))

    def _texture(self, snapshot: Snapshot) -> Texture:
        for texture in snapshot.palette.textures:
            if texture.digest == self.digest:
                return texture
        raise NotFound("the palette has no such texture; if it was replaced, fetch the mesh again")
