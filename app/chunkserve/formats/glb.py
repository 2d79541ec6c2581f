"""Binary glTF 2.0 with no required extension."""

import functools
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from chunkserve.formats import triangles
from chunkserve.formats.encoded import Encoded, Piece
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.triangles import HIGHEST, LOWEST, Paints
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.palette import Palette

TRANSLUCENT_ALPHA = 0.7

_FLOAT, _UNSIGNED_SHORT, _UNSIGNED_INT = 5126, 5123, 5125
_VERTICES, _INDICES = 34962, 34963
_MOST_SHORT_VERTICES = 65535  # index 65535 itself is reserved

_MATTE = {"metallicFactor": 0, "roughnessFactor": 1}
# In the order of the render groups.
_MATERIALS = [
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
_ONE_GROUP = np.zeros(256, np.uint8)


def encode_glb(
    meshes: Sequence[PlacedMesh], palette: Palette, options: MeshOptions, *, translated: bool = True
) -> Encoded:
    """One node for each region, at its origin if `translated`."""
    groups = _ONE_GROUP if options.collision else palette.group
    document = _Document(options.uv)
    counts = [document.add_region(placed, groups, translated) for placed in meshes]
    head, paints = document.head(), _paints(palette, options.uv)

    def pieces() -> Iterator[Piece]:
        yield head
        for (region, mesh), primitives in zip(meshes, counts, strict=True):
            faces = triangles.sort_by_group(mesh.faces(), groups) if len(primitives) > 1 else mesh.faces()
            span = range(0)
            for face_count, index_type, padding in primitives:
                span = range(span.stop, span.stop + face_count)
                for vertices in triangles.vertex_pieces(faces, span, region.step, paints, options.uv):
                    yield vertices.data.cast("B")
                for indices in triangles.index_pieces(faces, span):
                    yield indices.astype(index_type).tobytes()
                yield padding

    return Encoded(len(head) + document.buffer_bytes, pieces)


class _Document:
    """The JSON half of the file, which must know every size before the first vertex is sent."""

    def __init__(self, uv: bool) -> None:
        self.buffer_bytes = 0
        self._uv = uv
        self._lists: dict[str, list[Any]] = {"nodes": [], "meshes": [], "accessors": [], "bufferViews": []}

    def add_region(
        self, placed: PlacedMesh, groups: MaterialTable, translated: bool
    ) -> list[tuple[int, str, bytes]]:
        """For each primitive: its faces, the type of its indices, and the padding after them."""
        region, mesh = placed
        node: dict[str, Any] = {"name": region.id, "translation": region.origin_cell} if translated else {}
        primitives, layouts = [], []
        for group, row in enumerate(triangles.measure_groups(mesh.faces(), groups).tolist()):
            face_count, whole_count = row[:LOWEST]
            if face_count:
                bounds = [halves * region.step / 2 for halves in row[LOWEST:]]
                vertex_count, index_count = 3 * face_count + whole_count, 3 * (face_count + whole_count)
                index_bytes = 2 if vertex_count <= _MOST_SHORT_VERTICES else 4
                attributes = self._add_vertices(
                    vertex_count, bounds[: HIGHEST - LOWEST], bounds[HIGHEST - LOWEST :]
                )
                indices = self._add_indices(index_count, index_bytes)
                primitives.append({"attributes": attributes, "indices": indices, "material": group})
                layouts.append((face_count, f"<u{index_bytes}", bytes(-index_count * index_bytes % 4)))
        if primitives:
            node["mesh"] = self._add("meshes", {"primitives": primitives})
        self._add("nodes", node or {"name": "empty"})
        return layouts

    def head(self) -> bytes:
        """All that comes before the buffer's bytes."""
        if not self._lists["nodes"]:
            self._add("nodes", {"name": "empty"})
        gltf: dict[str, Any] = {
            "asset": {"version": "2.0", "generator": "chunkserve"},
            "scene": 0,
            "scenes": [{"nodes": list(range(len(self._lists["nodes"])))}],
            **{name: items for name, items in self._lists.items() if items},
        }
        buffer_head = b""
        if self.buffer_bytes:
            gltf["buffers"] = [{"byteLength": self.buffer_bytes}]
            gltf |= {"materials": _MATERIALS, "extensionsUsed": ["KHR_materials_unlit"]}
            buffer_head = struct.pack("<I4s", self.buffer_bytes, b"BIN\0")
        text = orjson.dumps(gltf)
        text += b" " * (-len(text) % 4)
        length = 20 + len(text) + len(buffer_head) + self.buffer_bytes
        return struct.pack("<4sIII4s", b"glTF", 2, length, len(text), b"JSON") + text + buffer_head

    def _add(self, name: str, item: dict[str, Any]) -> int:
        self._lists[name].append(item)
        return len(self._lists[name]) - 1

    def _add_view(self, length: int, **members: int) -> int:
        view = {"buffer": 0, "byteOffset": self.buffer_bytes, "byteLength": length, **members}
        self.buffer_bytes += length + -length % 4
        return self._add("bufferViews", view)

    def _add_vertices(self, count: int, lowest: list[float], highest: list[float]) -> dict[str, int]:
        stride = 4 * (triangles.TEXTURED_WORDS if self._uv else triangles.PLAIN_WORDS)
        view = self._add_view(count * stride, byteStride=stride, target=_VERTICES)

        def accessor(word: int, kind: str, component: int = _FLOAT, **members: Any) -> int:
            place = {"bufferView": view, "byteOffset": 4 * word, "count": count}
            return self._add("accessors", {**place, "type": kind, "componentType": component, **members})

        attributes = {
            "POSITION": accessor(triangles.POSITION, "VEC3", min=lowest, max=highest),
            "NORMAL": accessor(triangles.NORMAL, "VEC3"),
            "COLOR_0": accessor(triangles.PAINT, "VEC4", _UNSIGNED_SHORT, normalized=True),
        }
        if self._uv:
            attributes["TEXCOORD_0"] = accessor(triangles.UV, "VEC2")
            attributes["TEXCOORD_1"] = accessor(triangles.MATERIAL_ID, "VEC2")
        return attributes

    def _add_indices(self, count: int, index_bytes: int) -> int:
        view = self._add_view(count * index_bytes, target=_INDICES)
        component = _UNSIGNED_SHORT if index_bytes == 2 else _UNSIGNED_INT
        return self._add(
            "accessors", {"bufferView": view, "count": count, "type": "SCALAR", "componentType": component}
        )


@functools.lru_cache(maxsize=4)
def _paints(palette: Palette, shading_only: bool) -> Paints:
    """Linear RGBA in 16 bits a channel; 8 would band the dark colours."""
    srgb = np.ones((256, 3)) if shading_only else palette.srgb / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    rgba = np.ones((256, len(triangles.BRIGHTNESS), 4))
    rgba[..., :3] = linear[:, None] * triangles.BRIGHTNESS[:, None]
    return np.rint(rgba * 65535).astype("<u2").view(np.uint64).reshape(256, -1)
