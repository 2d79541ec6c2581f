"""Binary glTF 2.0: plain, with no required extension, or compact.

The JSON comes first, and must know every size. So a plain file's vertices are made twice: to count them,
and again as the reader takes them. A compact file's are small enough to keep.
"""

import functools
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import orjson

from chunkserve.formats import meshopt, triangles
from chunkserve.formats.encoded import Encoded, Piece
from chunkserve.formats.glb_looks import (
    BYTE,
    FLOAT,
    UNSIGNED_BYTE,
    UNSIGNED_INT,
    UNSIGNED_SHORT,
    Look,
    look_of,
)
from chunkserve.formats.glb_materials import Json, UsedMaterials
from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.formats.primitives import Primitive, part_faces
from chunkserve.formats.triangles import NO_UV, UV_FROM_FACE, UV_FROM_REGION, Indices, VertexStyle, Vertices
from chunkserve.formats.vertex_rows import FLOAT_NORMAL, FLOAT_SHIFT, as_floats, bounds_of, weld
from chunkserve.voxels.faces import Faces, MeshOptions
from chunkserve.voxels.palette import Palette

_VERTICES, _INDICES = 34962, 34963
_MOST_SHORT_VERTICES = 65535  # index 65535 itself is reserved
_MESHOPT = "EXT_meshopt_compression"
_COMPACT_EXTENSIONS = ["KHR_mesh_quantization", _MESHOPT]
_THREE_FLOATS = {"type": "VEC3", "componentType": FLOAT}
_THREE_BYTES = {"type": "VEC3", "componentType": UNSIGNED_BYTE}
_BYTE_NORMAL = {"type": "VEC3", "componentType": BYTE, "normalized": True}


def encode_glb(
    meshes: Sequence[PlacedMesh],
    palette: Palette,
    options: MeshOptions,
    *,
    translated: bool = True,
    linked: bool = False,
) -> Encoded:
    """One node for each region, at its origin if `translated`. Textures are embedded, unless `linked`."""
    file = _File(palette, options)
    for placed in meshes:
        file.add_region(placed, translated)
    images = file.add_materials(linked)
    head, makers, kept = file.head(), file.makers, file.compressed

    def pieces() -> Iterator[Piece]:
        yield head
        yield from kept
        for make in makers:
            yield from make()
        yield images

    return Encoded(
        len(head) + file.binary_bytes, pieces, held_bytes=len(head) + len(images) + sum(map(len, kept))
    )


class _File:
    def __init__(self, palette: Palette, options: MeshOptions) -> None:
        self.binary_bytes = 0
        self.compressed: list[bytes] = []
        self.makers: list[Callable[[], Iterable[Piece]]] = []
        self._look = look_of(palette, options)
        self._used = UsedMaterials(self._look.materials)
        self._material_members: Json = {}
        self._compact = options.compact
        # Faces can share vertices only if their UVs agree. Unmerged faces keep 0…1, for atlases.
        shared_uv = UV_FROM_REGION if options.greedy and not options.compact else UV_FROM_FACE
        self._uv = shared_uv if options.uv or options.textures else NO_UV
        self._view_bytes = 0
        self._lists: dict[str, list[Json]] = {"nodes": [], "meshes": [], "accessors": [], "bufferViews": []}

    def add_region(self, placed: PlacedMesh, translated: bool) -> None:
        region, mesh = placed
        node: Json = {"name": region.id, "translation": region.origin_cell} if translated else {}
        faces, primitives = part_faces(mesh.faces(), self._look.material_numbers(region.step))
        if primitives:
            style = VertexStyle.of(faces, paints=self._look.paints, uv=self._uv, step=region.step)
            add = self._add_compact if self._compact else self._add_plain
            node["mesh"] = self._add(
                "meshes", {"primitives": [add(faces, each, style) for each in primitives]}
            )
            if not self._compact:
                self.makers.append(functools.partial(_plain_pieces, mesh, self._look, style))
            elif style.cells_per_part != 1:
                node["scale"] = [style.cells_per_part] * 3
        self._add("nodes", node or {"name": "empty"})

    def add_materials(self, linked: bool) -> bytes:
        """Follows the last region. Returns the images that end the buffer."""
        self._material_members, views, images = self._used.members(
            first_view=len(self._lists["bufferViews"]), offset_bytes=self.binary_bytes, linked=linked
        )
        self._lists["bufferViews"] += views
        self.binary_bytes += len(images)
        return images

    def head(self) -> bytes:
        """All that comes before the buffer's bytes."""
        if not self._lists["nodes"]:
            self._add("nodes", {"name": "empty"})
        gltf: Json = {
            "asset": {"version": "2.0", "generator": "chunkserve"},
            "scene": 0,
            "scenes": [{"nodes": list(range(len(self._lists["nodes"])))}],
            **{name: items for name, items in self._lists.items() if items},
        }
        buffer_head = b""
        if self.binary_bytes:
            gltf["buffers"] = [{"byteLength": self.binary_bytes}]
            gltf |= self._material_members
            if self._compact:
                gltf["buffers"].append(
                    {"byteLength": self._view_bytes, "extensions": {_MESHOPT: {"fallback": True}}}
                )
                gltf["extensionsUsed"] = [*gltf.get("extensionsUsed", ()), *_COMPACT_EXTENSIONS]
                gltf["extensionsRequired"] = _COMPACT_EXTENSIONS
            buffer_head = struct.pack("<I4s", self.binary_bytes, b"BIN\0")
        text = orjson.dumps(gltf)
        text += b" " * (-len(text) % 4)
        length = 20 + len(text) + len(buffer_head) + self.binary_bytes
        return struct.pack("<4sIII4s", b"glTF", 2, length, len(text), b"JSON") + text + buffer_head

    def _add_plain(self, faces: Faces, primitive: Primitive, style: VertexStyle) -> Json:
        vertices = np.concatenate([distinct for _, _, distinct, _ in _welded(faces, primitive, style)])
        bounds = [parts * style.cells_per_part for parts in bounds_of(vertices)]
        count, stride = len(vertices), 4 * (vertices.shape[1] + FLOAT_SHIFT)
        vertex_view = self._add_view(count * stride, {"byteStride": stride, "target": _VERTICES})
        index_view = self._add_view(primitive.index_count * _index_bytes(count), {"target": _INDICES})
        self.binary_bytes = self._view_bytes
        return self._add_accessors(primitive, count, bounds, vertex_view, index_view)

    def _add_compact(self, faces: Faces, primitive: Primitive, style: VertexStyle) -> Json:
        """Not welded: in the order of their faces vertices compress better, and so do the indices."""
        vertices = triangles.make_vertices(faces, primitive.start, primitive.span.stop, style)
        count, stride = len(vertices), 4 * vertices.shape[1]
        stream = meshopt.encode_attributes(vertices).tobytes()
        source = self._add_stream(stream, "ATTRIBUTES", count, stride)
        vertex_view = self._add_view(
            count * stride, {"byteStride": stride, "target": _VERTICES, "extensions": source}
        )
        stream = meshopt.encode_triangles(primitive.rectangles, primitive.triangles)
        source = self._add_stream(stream, "TRIANGLES", primitive.index_count, _index_bytes(count))
        index_view = self._add_view(
            primitive.index_count * _index_bytes(count), {"target": _INDICES, "extensions": source}
        )
        return self._add_accessors(primitive, count, bounds_of(vertices), vertex_view, index_view)

    def _add_stream(self, stream: bytes, mode: str, count: int, stride: int) -> Json:
        place = {"buffer": 0, "byteOffset": self.binary_bytes, "byteLength": len(stream)}
        self.compressed.append(stream + bytes(-len(stream) % 4))
        self.binary_bytes += len(self.compressed[-1])
        return {_MESHOPT: {**place, "byteStride": stride, "count": count, "mode": mode}}

    def _add_view(self, length: int, members: Json) -> int:
        view = {"buffer": int(self._compact), "byteOffset": self._view_bytes, "byteLength": length, **members}
        self._view_bytes += length + -length % 4
        return self._add("bufferViews", view)

    def _add_accessors(
        self, primitive: Primitive, count: int, bounds: Sequence[float], vertex_view: int, index_view: int
    ) -> Json:
        def accessor(word: int, members: Json) -> int:
            return self._add(
                "accessors", {"bufferView": vertex_view, "byteOffset": 4 * word, **members, "count": count}
            )

        position, normal, normal_word, shift = (
            (_THREE_BYTES, _BYTE_NORMAL, triangles.NORMAL, 0)
            if self._compact
            else (_THREE_FLOATS, _THREE_FLOATS, FLOAT_NORMAL, FLOAT_SHIFT)
        )
        attributes = {
            "POSITION": accessor(triangles.POSITION, {**position, "min": bounds[:3], "max": bounds[3:]}),
            "NORMAL": accessor(normal_word, normal),
            **{name: accessor(word + shift, members) for name, word, members in self._look.attributes},
        }
        component = UNSIGNED_SHORT if _index_bytes(count) == 2 else UNSIGNED_INT
        indices = {
            "bufferView": index_view,
            "type": "SCALAR",
            "componentType": component,
            "count": primitive.index_count,
        }
        return {
            "attributes": attributes,
            "indices": self._add("accessors", indices),
            "material": self._used.use(primitive.material),
        }

    def _add(self, name: str, item: Json) -> int:
        self._lists[name].append(item)
        return len(self._lists[name]) - 1


def _index_bytes(vertex_count: int) -> int:
    return 2 if vertex_count <= _MOST_SHORT_VERTICES else 4


def _welded(
    faces: Faces, primitive: Primitive, style: VertexStyle
) -> Iterator[tuple[int, int, Vertices, Indices]]:
    """For each piece: its first face, the face after its last, and what `weld` gives."""
    count = 0
    for start, stop in triangles.pieces_of(primitive.span):
        distinct, numbers = weld(triangles.make_vertices(faces, start, stop, style), count)
        count += len(distinct)
        yield start, stop, distinct, numbers


def _plain_pieces(mesh: Mesh, look: Look, style: VertexStyle) -> Iterator[Piece]:
    faces, primitives = part_faces(mesh.faces(), look.material_numbers(style.step))
    for primitive in primitives:
        count, indices = 0, []
        for start, stop, distinct, vertex_numbers in _welded(faces, primitive, style):
            yield as_floats(distinct, style.cells_per_part).data.cast("B")
            count += len(distinct)
            indices.append(triangles.make_indices(faces, start, stop, vertex_numbers))
        for piece in indices:
            yield piece.astype(f"<u{_index_bytes(count)}").tobytes()
        yield bytes(-primitive.index_count * _index_bytes(count) % 4)
