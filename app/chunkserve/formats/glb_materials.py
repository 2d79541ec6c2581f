"""The materials that one `.glb` lists, with their textures."""

from typing import Any

from chunkserve.formats.glb_looks import GltfMaterial
from chunkserve.voxels.textures import Texture

Json = dict[str, Any]

# Sharp pixels up close, and mipmaps far away. Blender keeps pixels sharp only if both filters are nearest.
_SAMPLER = {"magFilter": 9728, "minFilter": 9986}
# From /v1/meshes/level/x/y/z.glb, under any prefix.
_TEXTURES_URL = "../../../../textures"


class UsedMaterials:
    """The materials that one file uses, in the order that they came into use."""

    def __init__(self, materials: list[GltfMaterial]) -> None:
        self._materials = materials
        self._numbers: dict[int, int] = {}

    def use(self, number: int) -> int:
        """Notes that a material is used, and returns its number in this file."""
        return self._numbers.setdefault(number, len(self._numbers))

    def members(self, *, first_view: int, offset_bytes: int, linked: bool) -> tuple[Json, list[Json], bytes]:
        """The document's members for materials, the buffer views of embedded images, and their bytes."""
        used = [self._materials[number] for number in self._numbers]
        textures = list(dict.fromkeys(each.texture for each in used if each.texture))
        members: Json = {"materials": [_with_texture(each, textures) for each in used]}
        if extensions := {name for material, _ in used for name in material.get("extensions", ())}:
            members["extensionsUsed"] = sorted(extensions)
        images, views, content = [], list[Json](), bytearray()
        for texture in textures:
            image: Json = {"name": texture.name.rpartition(".")[0], "mimeType": "image/png"}
            if linked:
                images.append(image | {"uri": f"{_TEXTURES_URL}/{texture.digest}.png"})
                continue
            images.append(image | {"bufferView": first_view + len(views)})
            views.append(
                {"buffer": 0, "byteOffset": offset_bytes + len(content), "byteLength": len(texture.png)}
            )
            content += texture.png + bytes(-len(texture.png) % 4)
        if textures:
            sources = [{"sampler": 0, "source": number} for number in range(len(textures))]
            members |= {"samplers": [_SAMPLER], "textures": sources, "images": images}
        return members, views, bytes(content)


def _with_texture(material: GltfMaterial, textures: list[Texture]) -> Json:
    members, texture = material
    if texture is None:
        return members
    surface = members["pbrMetallicRoughness"] | {"baseColorTexture": {"index": textures.index(texture)}}
    return members | {"pbrMetallicRoughness": surface}
