"""How a `.glb` looks: its materials, its colours, and the attributes of its vertices."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats import triangles
from chunkserve.formats.primitives import MaterialNumbers
from chunkserve.formats.triangles import Paints
from chunkserve.voxels.faces import FACING, MeshOptions
from chunkserve.voxels.palette import Palette

TRANSLUCENT_ALPHA = 0.7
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
    name: str
    word: int  # of a vertex in `triangles`
    accessor: dict[str, Any]


class Look(NamedTuple):
    materials: list[dict[str, Any]]
    material_numbers: MaterialNumbers
    paints: Paints
    attributes: list[Attribute]  # those after the position and the normal, in plain and compact files alike


@functools.lru_cache(maxsize=16)
def look_of(palette: Palette, options: MeshOptions) -> Look:
    groups = np.zeros(256) if options.collision else palette.group
    numbers = np.repeat(groups.astype(np.uint16)[:, None], len(FACING), axis=1)
    colour = {"type": "VEC4", "componentType": UNSIGNED_SHORT, "normalized": True}
    attributes = [Attribute("COLOR_0", triangles.PAINT, colour)]
    if options.uv:
        pair = {"type": "VEC2", "componentType": FLOAT}
        attributes += (
            Attribute("TEXCOORD_0", triangles.UV, pair),
            Attribute("TEXCOORD_1", triangles.MATERIAL_ID, pair),
        )
    return Look(_MATERIALS, numbers, _paints(palette, options), attributes)


def _paints(palette: Palette, options: MeshOptions) -> Paints:
    """Linear RGBA in 16 bits a channel; 8 would band the dark colours."""
    srgb = np.ones((256, 3)) if options.uv else palette.srgb / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    rgba = np.ones((256, len(triangles.BRIGHTNESS), 4))
    rgba[..., :3] = linear[:, None] * triangles.BRIGHTNESS[:, None]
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
