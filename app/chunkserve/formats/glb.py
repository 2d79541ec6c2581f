"""Binary glTF 2.0: plain, with no required extension, or compact.

The JSON comes first, and must know every size. So a plain file's vertices are welded twice: to count them,
and again as the reader takes them. A compact file's are small enough to keep.
"""

import functools
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import orjson

from chunkserve.formats import meshopt
from chunkserve.formats.encoded import Encoded, Piece
from chunkserve.formats.glb_looks import UNSIGNED_INT, UNSIGNED_SHORT, Look, look_of
from chunkserve.formats.glb_materials import Json, UsedMaterials
from chunkserve.formats.glb_primitives import MESHOPT, Templates, templates_of
from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.formats.primitives import MAX_QUICK_FACES, part_faces
from chunkserve.formats.shape_rows import list_rectangles, make_shape_rows, rectangle_indices
from chunkserve.formats.triangles import NO_UV, UV_FROM_FACE, UV_FROM_REGION, pieces_of
from chunkserve.formats.vertex_rows import Vertices, make_vertices
from chunkserve.formats.welding import make_welded, measure_welded
from chunkserve.lod.regions import Region
from chunkserve.meshing.poses import Poses, poses_of
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.faces import Faces, MeshOptions
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.shape_tables import SIXTEENTHS

_MAX_SHORT_VERTICES = 65535  # index 65535 itself is reserved
_COMPACT_EXTENSIONS = ["KHR_mesh_quantization", MESHOPT]

# A row of `part_faces`.
_Primitive = list[int]


class Measured(NamedTuple):
    """A region's ordinary faces as a plain file needs them: shaded, parted into primitives, and counted."""

    # Shading and parting them again would cost more than keeping them packed.
    parted: Mesh
    primitives: IntegerRows
    measures: list[list[int]]


def measure_regions(
    meshes: Sequence[PlacedMesh], palette: Palette, options: MeshOptions
) -> dict[Region, Measured]:
    """Does the slow part of `encode_glb` for a plain file, so that threads can share it."""
    look, uv = look_of(palette, options), _uv_of(options)
    return {placed.region: _measure(placed, look, uv, options) for placed in meshes if placed.mesh.face_count}


def encode_glb(
    meshes: Sequence[PlacedMesh],
    palette: Palette,
    options: MeshOptions,
    *,
    translated: bool = True,
    linked: bool = False,
    measured: Mapping[Region, Measured] | None = None,
) -> Encoded:
    """Encodes meshes as a `.glb` with one node for each region.

    Each node is at its region's origin if `translated`. Textures are embedded, unless `linked`.
    """
    file = _File(palette, options)
    for placed in meshes:
        file.add_region(placed, translated, (measured or {}).get(placed.region))
    images = file.add_materials(linked)
    head, makers, kept = file.head(), file.makers, file.compressed

    def pieces() -> Iterator[Piece]:
        yield head
        yield from kept
        for make in makers:
            yield from make()
        yield images

    held_bytes = len(head) + len(images) + sum(map(len, kept)) + file.packed_bytes
    is_quick = all(mesh.drawn_faces <= MAX_QUICK_FACES for _, mesh in meshes)
    return Encoded(len(head) + file.binary_bytes, pieces, held_bytes, is_quick)


class _File:
    def __init__(self, palette: Palette, options: MeshOptions) -> None:
        self.binary_bytes = self.packed_bytes = 0
        self.compressed: list[bytes] = []
        self.makers: list[Callable[[], Iterable[Piece]]] = []
        self._look = look_of(palette, options)
        self._used = UsedMaterials(self._look.materials)
        self._material_members: Json = {}
        self._compact = options.compact
        self._uv = _uv_of(options)
        self._view_bytes = 0
        self._templates = templates_of(options, as_bytes=options.compact)
        self._shapes, self._options = palette.shapes, options
        self._nodes: list[Json] = []
        # As JSON. All of a primitive's accessors are one item.
        self._meshes: list[bytes] = []
        self._accessors: list[bytes] = []
        self._views: list[bytes] = []

    def add_region(self, placed: PlacedMesh, translated: bool, measured: Measured | None) -> None:
        region, mesh = placed
        node: Json = {"name": region.id, "translation": region.origin_cell} if translated else {}
        if mesh.face_count:
            step, node["mesh"] = region.step, len(self._meshes)
            if self._compact:
                faces, primitives, parts = _parted(placed, self._look, self._options)
                added = [self._add_compact(faces, each, step, parts) for each in primitives.tolist()]
                if step != parts:
                    node["scale"] = [step / parts] * 3
            else:
                parted, primitives, measures = measured or _measure(
                    placed, self._look, self._uv, self._options
                )
                added = [
                    self._add_plain(*each, step) for each in zip(primitives.tolist(), measures, strict=True)
                ]
                self.packed_bytes += len(parted.block)
                self.makers.append(
                    functools.partial(_plain_pieces, parted, primitives, self._look, self._uv, step)
                )
            if mesh.shape_count:
                added += self._add_shapes(mesh, parts if self._compact else 1)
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
        self._add_views(self._templates, primitive, count)
        return self._add_accessors(self._templates, primitive, count, [bound * step / 2 for bound in halves])

    def _add_compact(self, faces: Faces, primitive: _Primitive, step: int, parts: int) -> bytes:
        """Adds a compressed primitive.

        It is not welded, as vertices and indices compress better in the order of their faces.
        """
        _, start, _, stop = primitive
        vertices, halves = make_vertices(faces, start, stop, self._look.paints, self._uv, step, parts)
        self._add_streams(self._templates, primitive, vertices)
        bounds = [bound * parts // 2 for bound in halves.tolist()]
        return self._add_accessors(self._templates, primitive, len(vertices), bounds)

    def _add_shapes(self, mesh: Mesh, units_per_cell: int) -> list[bytes]:
        """Adds primitives of their own for a region's shapes, whose sixteenths do not fit into bytes."""
        poses, templates = (
            poses_of(self._shapes, self._options.collision),
            templates_of(self._options, as_bytes=False),
        )
        records, added = mesh.records(), []
        items, rows = list_rectangles(records, poses, self._look.near_numbers)
        for number, start, stop, *sixteenths in rows.tolist():
            primitive, count = [number, start, stop, stop], 4 * (stop - start)
            if self._compact:
                vertices = make_shape_rows(
                    records, items[start:stop], poses, self._look.paints, self._uv, units_per_cell
                )
                self._add_streams(templates, primitive, vertices)
            else:
                self._add_views(templates, primitive, count)
            bounds = [bound * units_per_cell / SIXTEENTHS for bound in sixteenths]
            added.append(self._add_accessors(templates, primitive, count, bounds))
        if not self._compact:
            self.makers.append(functools.partial(_shape_pieces, mesh, poses, self._look, self._uv))
        return added

    def _add_views(self, templates: Templates, primitive: _Primitive, count: int) -> None:
        self._add_view(templates.vertex_view, count * templates.vertex_bytes)
        self._add_view(templates.index_view, _index_count(primitive) * _index_bytes(count))
        self.binary_bytes = self._view_bytes

    def _add_streams(self, templates: Templates, primitive: _Primitive, vertices: Vertices) -> None:
        (_, start, first_triangle, stop), count = primitive, len(vertices)
        stream = meshopt.encode_attributes(vertices).tobytes()
        self._add_stream(templates.vertex_view, stream, templates.vertex_bytes, count)
        stream = meshopt.encode_triangles(first_triangle - start, stop - first_triangle)
        self._add_stream(templates.index_view, stream, _index_bytes(count), _index_count(primitive))

    def _add_stream(self, template: bytes, stream: bytes, stride: int, count: int) -> None:
        self._add_view(template, stride * count, self.binary_bytes, len(stream), stride, count)
        self.compressed.append(stream + bytes(-len(stream) % 4))
        self.binary_bytes += len(self.compressed[-1])

    def _add_view(self, template: bytes, length: int, *source: int) -> None:
        self._views.append(template % (self._view_bytes, length, *source))
        self._view_bytes += length + -length % 4

    def _add_accessors(
        self, templates: Templates, primitive: _Primitive, count: int, bounds: Sequence[float]
    ) -> bytes:
        """Adds the accessors of the last two buffer views, and returns the primitive's JSON."""
        attributes, index_view = templates.attribute_count, len(self._views) - 1
        first = (attributes + 1) * len(self._accessors)
        indices = (
            index_view,
            _index_count(primitive),
            UNSIGNED_SHORT if _index_bytes(count) == 2 else UNSIGNED_INT,
        )
        self._accessors.append(
            templates.accessors % (*bounds, *(index_view - 1, count) * attributes, *indices)
        )
        return templates.primitive % (
            *range(first, first + attributes + 1),
            self._used.use(primitive[0]),
        )


def _uv_of(options: MeshOptions) -> int:
    # Faces can share vertices only if their UVs agree. Unmerged faces keep 0…1, for atlases.
    shared_uv = UV_FROM_REGION if options.greedy and not options.compact else UV_FROM_FACE
    return shared_uv if options.uv or options.textures else NO_UV


def _parted(placed: PlacedMesh, look: Look, options: MeshOptions) -> tuple[Faces, IntegerRows, int]:
    step = placed.region.step
    return part_faces(placed.mesh.shaded_faces(step, options), look.material_numbers(step))


def _measure(placed: PlacedMesh, look: Look, uv: int, options: MeshOptions) -> Measured:
    faces, primitives, _ = _parted(placed, look, options)
    measures = measure_welded(faces, primitives, uv).tolist()
    return Measured(Mesh.pack(b"", faces, 0, planes=len(faces)), primitives, measures)


def _index_count(primitive: _Primitive) -> int:
    _, start, first_triangle, stop = primitive
    return 6 * (first_triangle - start) + 3 * (stop - first_triangle)


def _index_bytes(vertex_count: int) -> int:
    return 2 if vertex_count <= _MAX_SHORT_VERTICES else 4


def _plain_pieces(parted: Mesh, primitives: IntegerRows, look: Look, uv: int, step: int) -> Iterator[Piece]:
    faces = parted.faces()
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


def _shape_pieces(mesh: Mesh, poses: Poses, look: Look, uv: int) -> Iterator[Piece]:
    records = mesh.records()
    items, rows = list_rectangles(records, poses, look.near_numbers)
    for _, first, past, *_ in rows.tolist():
        for start, stop in pieces_of(first, past):
            yield make_shape_rows(records, items[start:stop], poses, look.paints, uv, 1).data.cast("B")
        for start, stop in pieces_of(0, past - first):
            yield rectangle_indices(start, stop).astype(f"<u{_index_bytes(4 * (past - first))}").tobytes()
