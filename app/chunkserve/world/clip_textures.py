"""The textures that a clip's new materials bring with them."""

import hashlib
from collections.abc import Iterable, Mapping

from chunkserve.formats.texture_images import read_texture
from chunkserve.voxels.palette import Material
from chunkserve.world.config import ReadDocument


def adopt_textures(
    materials: Iterable[Material], pngs: Mapping[str, bytes], read: ReadDocument
) -> tuple[list[Material], dict[str, bytes]]:
    """The materials, and the files to add. A texture is renamed if the world has another of its name."""
    files: dict[str, bytes] = {}

    def adopt(name: str) -> str:
        if name not in pngs:
            return name
        own = read(name)
        if own is not None and read_texture(name, own).png == read_texture(name, pngs[name]).png:
            return name
        free_name = (
            name if own is None else f"{name[:-4][:80]}-{hashlib.sha256(pngs[name]).hexdigest()[:12]}.png"
        )
        files[free_name] = pngs[name]
        return free_name

    def with_own_textures(material: Material) -> Material:
        names = material.texture
        if isinstance(names, dict):
            return material.model_copy(
                update={"texture": {side: adopt(name) for side, name in names.items()}}
            )
        return material.model_copy(update={"texture": names and adopt(names)})

    return list(map(with_own_textures, materials)), files
