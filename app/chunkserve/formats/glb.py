"""Binary glTF 2.0: plain, with no required extension, or compact.

The JSON comes first, and must know every size. So a plain file's vertices are welded twice: to count them,
and again as the reader takes them. A compact file's are small enough to keep.
"""

import functools
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence

import orjson

from chunkserve.formats import meshopt
from chunkserve.formats.encoded import Encoded, Piece
from chunkserve.formats.glb_looks import UNSIGNED_INT, UNSIGNED_SHORT, Look, look_of
from chunkserve.formats.glb_materials import Json, UsedMaterials
from chunkserve.formats.glb_primitives import MESHOPT, templates_of
from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.formats.primitives import MAX_QUICK_FACES, part_faces
from chunkserve.formats.triangles import NO_UV, UV_FROM_FACE, UV_FROM_REGION, pieces_of
from chunkserve.formats.vertex_rows import make_vertices
from chunkserve.formats.welding import make_welded, measure_welded
from chunkserve.voxels.faces import Faces, MeshOptions
from chunkserve.voxels.palette import Palette

_MAX_SHORT_VERTICES = 65535  # index 65535 itself is reserved
_COMPACT_EXTENSIONS = ["KHR_mesh_quantization", MESHOPT]

# A row of `part_faces`.
_Primitive = list[int]


def encode_glb(
    meshes: Sequence[PlacedMesh],
    palette: Palette,
    options: MeshOptions,
    *,
    translated: bool = True,
    linked: bool = False,
) -> Encoded:
    """Encodes meshes as a `.glb` with one node for each region.

    Each node is at its region's origin if `translated`. Textures are embedded, unless `linked`.
    """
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

    held_bytes = len(head) + len(images) + sum(map(len, kept))
    is_quick = all(mesh.face_count <= MAX_QUICK_FACES for _, mesh in meshes)
    return Encoded(len(head) + file.binary_bytes, pieces, held_bytes, is_quick)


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
        self._templates = templates_of(options)
        self._nodes: list[Json] = []
        # As JSON. All of a primitive's accessors are one item.
        self._meshes: list[bytes] = []
        self._accessors: list[bytes] = []
        self._views: list[bytes] = []

    def add_region(self, placed: PlacedMesh, translated: bool) -> None:
        region, mesh = placed
        node: Json = {"name": region.id, "translation": region.origin_cell} if translated else {}
        if mesh.face_count:
            step, node["mesh"] = region.step, len(self._meshes)
            faces, primitives, parts = part_faces(mesh.faces(), self._look.material_numbers(step))
            if self._compact:
                added = [self._add_compact(faces, each, step, parts) for each in primitives.tolist()]
                if step != parts:
                    node["scale"] = [step / parts] * 3
            else:
                measures = measure_welded(faces, primitives, self._uv).tolist()
                added = [
                    self._add_plain(*each, step) for each in zip(primitives.tolist(), measures, strict=True)
                ]
                self.makers.append(functools.partial(_plain_pieces, mesh, self._look, self._uv, step))
            self._meshes.append(b'{"primitives":[%b]}' % b",".join(added))
        self._nodes.append(node or {"name": "empty"})

    def add_materials(self, linked: bool) -> bytes:
        """Adds the materials after the last region, and returns the images that end the buffer."""
        self._material_members, views, images = self._used.members(
            first_view=len(self._views), offset_bytes=self.binary_bytes, linked=linked
        )
        self._views += map(orjson.dumps, views)
        self.binary_bytes += len(images)
        return images

    def head(self) -> bytes:
        """All that comes before the buffer's bytes."""
        nodes = self._nodes or [{"name": "empty"}]
        lists = {"meshes": self._meshes, "accessors": self._accessors, "bufferViews": self._views}
        gltf: Json = {
            "asset": {"version": "2.0", "generator": "chunkserve"},
            "scene": 0,
            "scenes": [{"nodes": list(range(len(nodes)))}],
            "nodes": nodes,
            **{name: orjson.Fragment(b"[%b]" % b",".join(items)) for name, items in lists.items() if items},
        }
        buffer_head = b""
        if self.binary_bytes:
            gltf["buffers"] = [{"byteLength": self.binary_bytes}]
            gltf |= self._material_members
            if self._compact:
                gltf["buffers"].append(
                    {"byteLength": self._view_bytes, "extensions": {MESHOPT: {"fallback": True}}}
                )
                gltf["extensionsUsed"] = [*gltf.get("extensionsUsed", ()), *_COMPACT_EXTENSIONS]
                gltf["extensionsRequired"] = _COMPACT_EXTENSIONS
            buffer_head = struct.pack("<I4s", self.binary_bytes, b"BIN\0")
        text = orjson.dumps(gltf)
        text += b" " * (-len(text) % 4)
        length = 20 + len(text) + len(buffer_head) + self.binary_bytes
        return struct.pack("<4sIII4s", b"glTF", 2, length, len(text), b"JSON") + text + buffer_head

    def _add_plain(self, primitive: _Primitive, measures: list[int], step: int) -> bytes:
        count, *halves = measures
        self._add_view(self._templates.vertex_view, count * self._templates.vertex_bytes)
        self._add_view(self._templates.index_view, _index_count(primitive) * _index_bytes(count))
        self.binary_bytes = self._view_bytes
        return self._add_accessors(primitive, count, [bound * step / 2 for bound in halves])

    def _add_compact(self, faces: Faces, primitive: _Primitive, step: int, parts: int) -> bytes:
        """Adds a compressed primitive.

        It is not welded, as vertices and indices compress better in the order of their faces.
        """
        _, start, first_triangle, stop = primitive
        vertices, halves = make_vertices(faces, start, stop, self._look.paints, self._uv, step, parts)
        count, stream = len(vertices), meshopt.encode_attributes(vertices).tobytes()
        self._add_stream(self._templates.vertex_view, stream, self._templates.vertex_bytes, count)
        stream = meshopt.encode_triangles(first_triangle - start, stop - first_triangle)
        self._add_stream(self._templates.index_view, stream, _index_bytes(count), _index_count(primitive))
        return self._add_accessors(primitive, count, [bound * parts // 2 for bound in halves.tolist()])

    def _add_stream(self, template: bytes, stream: bytes, stride: int, count: int) -> None:
        self._add_view(template, stride * count, self.binary_bytes, len(stream), stride, count)
        self.compressed.append(stream + bytes(-len(stream) % 4))
        self.binary_bytes += len(self.compressed[-1])

    def _add_view(self, template: bytes, length: int, *source: int) -> None:
        self._views.append(template % (self._view_bytes, length, *source))
        self._view_bytes += length + -length % 4

    def _add_accessors(self, primitive: _Primitive, count: int, bounds: Sequence[float]) -> bytes:
        """Adds the accessors of the last two buffer views, and returns the primitive's JSON."""
        attributes, index_view = self._templates.attribute_count, len(self._views) - 1
        first = (attributes + 1) * len(self._accessors)
        indices = (
            index_view,
            _index_count(primitive),
            UNSIGNED_SHORT if _index_bytes(count) == 2 else UNSIGNED_INT,
        )
        self._accessors.append(
            self._templates.accessors % (*bounds, *(index_view - 1, count) * attributes, *indices)
        )
        return self._templates.primitive % (
            *range(first, first + attributes + 1),
            self._used.use(primitive[0]),
        )


def _index_count(primitive: _Primitive) -> int:
    _, start, first_triangle, stop = primitive
    return 6 * (first_triangle - start) + 3 * (stop - first_triangle)


def _index_bytes(vertex_count: int) -> int:
    return 2 if vertex_count <= _MAX_SHORT_VERTICES else 4


def _plain_pieces(mesh: Mesh, look: Look, uv: int, step: int) -> Iterator[Piece]:
    faces, primitives, _ = part_faces(mesh.faces(), look.material_numbers(step))
    for primitive in primitives.tolist():
        (_, start, _, stop), count, indices = primitive, 0, []
        for piece in pieces_of(start, stop):
            vertices, numbers = make_welded(faces, *piece, look.paints, uv, step, count)
            yield vertices.data.cast("B")
            count += len(vertices)
            indices.append(numbers)
        for numbers in indices:
            yield numbers.astype(f"<u{_index_bytes(count)}").tobytes()
        yield bytes(-_index_count(primitive) * _index_bytes(count) % 4)
