"""How a `.glb` looks: its materials, its colours, and the attributes of its vertices."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats import vertex_rows
from chunkserve.formats.primitives import MaterialNumbers
from chunkserve.formats.vertex_rows import Paints
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.faces import FULL_LIGHT, TEXTURE_SIDE, MeshOptions
from chunkserve.voxels.palette import GROUPS, Palette
from chunkserve.voxels.textures import TEXTURE_SIDES, Texture

TRANSLUCENT_ALPHA = 0.7
# The share of linear colour that is left with each level of light less.
KEPT_PER_LEVEL = 0.8
BYTE, UNSIGNED_BYTE, UNSIGNED_SHORT, UNSIGNED_INT, FLOAT = 5120, 5121, 5123, 5125, 5126

# How far a compact file's colour may be from a plain one's, in 255ths of sRGB.
_COMPACT_COLOUR_ERROR = 1.5
_MATTE = {"metallicFactor": 0, "roughnessFactor": 1}
# In the order of the render groups.
_MATERIALS: list[dict[str, Any]] = [
    {"name": "opaque", "pbrMetallicRoughness": _MATTE},
    # Vertex colours cannot drive emission, so it is unlit instead.
    {"name": "emissive", "pbrMetallicRoughness": _MATTE, "extensions": {"KHR_materials_unlit": {}}},
    {"name": "cutout", "pbrMetallicRoughness": _MATTE, "alphaMode": "MASK"},
    {
        "name": "translucent",
        "pbrMetallicRoughness": {**_MATTE, "baseColorFactor": [1, 1, 1, TRANSLUCENT_ALPHA]},
        "alphaMode": "BLEND",
        "doubleSided": True,
    },
]


class Attribute(NamedTuple):
    """One attribute of a vertex, with its glTF accessor."""

    name: str
    word: int  # of a vertex in `vertex_rows`
    accessor: dict[str, Any]


class GltfMaterial(NamedTuple):
    """The JSON of a glTF material, and its texture if it has one."""

    members: dict[str, Any]
    texture: Texture | None


class Look(NamedTuple):
    """The materials and vertex colours for one palette and one set of mesh options."""

    materials: list[GltfMaterial]  # the render groups', and then one for each texture in each group
    near_numbers: MaterialNumbers
    # A sample of several cells stands for the ground's top, so its sides take that texture too.
    far_numbers: MaterialNumbers
    paints: Paints

    def material_numbers(self, step: int) -> MaterialNumbers:
        return self.near_numbers if step == 1 else self.far_numbers


@functools.lru_cache(maxsize=16)
def look_of(palette: Palette, options: MeshOptions) -> Look:
    materials, by_side = _materials(palette, options)
    is_textured = by_side[:, 0] >= len(_MATERIALS)
    is_white = is_textured if options.textures else np.full(MATERIAL_COUNT, options.uv)
    near, far = (by_side.take(sides, axis=1) for sides in (TEXTURE_SIDE, 0 * TEXTURE_SIDE))
    return Look(materials, near, far, _paints(palette, options, is_white))


def _materials(palette: Palette, options: MeshOptions) -> tuple[list[GltfMaterial], NDArray[np.uint16]]:
    """The glTF materials, and their numbers by [palette id, texture's side]."""
    materials = [GltfMaterial(members, None) for members in _MATERIALS]
    groups = np.zeros(MATERIAL_COUNT) if options.collision else palette.group
    by_side = np.repeat(groups.astype(np.uint16)[:, None], len(TEXTURE_SIDES), axis=1)
    numbers: dict[tuple[Texture, int], int] = {}
    for entry in palette.materials if options.textures and not options.collision else ():
        group = int(groups[entry.id])
        for side, texture in enumerate(palette.textures_of(entry.id)):
            by_side[entry.id, side] = number = numbers.setdefault((texture, group), len(materials))
            if number == len(materials):
                name = texture.name.rpartition(".")[0] + (f" ({entry.group})" if group else "")
                materials.append(GltfMaterial(_MATERIALS[group] | {"name": name}, texture))
    return materials, by_side


def attributes_of(options: MeshOptions) -> list[Attribute]:
    """The attributes after the position and the normal, in plain and compact files alike."""
    colour = {"type": "VEC4", "componentType": UNSIGNED_SHORT, "normalized": True}
    attributes, has_uv = [Attribute("COLOR_0", vertex_rows.PAINT, colour)], options.uv or options.textures
    if has_uv:
        pair = {"type": "VEC2", "componentType": FLOAT}
        attributes += (
            Attribute("TEXCOORD_0", vertex_rows.UV, pair),
            Attribute("TEXCOORD_1", vertex_rows.MATERIAL_ID, pair),
        )
    if options.light:
        # Engines drop an attribute with a name of its own, and glTF allows no gap in the numbers.
        levels = {"type": "VEC2", "componentType": UNSIGNED_BYTE, "normalized": True}
        word = vertex_rows.TEXTURED_WORDS if has_uv else vertex_rows.PLAIN_WORDS
        attributes.append(Attribute(f"TEXCOORD_{len(attributes) - 1}", word, levels))
    return attributes


def _paints(palette: Palette, options: MeshOptions, is_white: NDArray[np.bool_]) -> Paints:
    """The vertex colours, as linear RGBA in 16 bits a channel. With 8, dark colours would show bands."""
    srgb = np.where(is_white[:, None], 1, palette.srgb / 255)
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    kept = np.where(palette.group == GROUPS.index("emissive"), 1, KEPT_PER_LEVEL)
    daylight = kept[:, None] ** np.arange(FULL_LIGHT + 1 if options.light else 1)
    rgba = np.ones((*daylight.shape, len(vertex_rows.BRIGHTNESS), 4))
    rgba[..., :3] = linear[:, None, None] * (daylight[..., None] * vertex_rows.BRIGHTNESS)[..., None]
    channels = np.rint(rgba * 65535)
    if options.compact:
        # A byte that all vertices share takes no room, so the low one is filled where that will not show.
        coarse = np.maximum(np.rint((channels + 1) / 256), 1) * 256 - 1
        channels = np.where(
            abs(_as_srgb(coarse) - _as_srgb(channels)) <= _COMPACT_COLOUR_ERROR, coarse, channels
        )
    return channels.astype("<u2").view(np.uint32)


def _as_srgb(channels: NDArray[np.float64]) -> NDArray[np.float64]:
    linear = channels / 65535
    return 255 * np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
