"""The JSON of a `.glb`'s primitives, as templates: a view has thousands of accessors, nearly alike."""

import functools
from typing import Any, NamedTuple

import orjson

from chunkserve.formats.glb_looks import BYTE, FLOAT, UNSIGNED_BYTE, attributes_of
from chunkserve.formats.vertex_rows import (
    FLOAT_NORMAL,
    FLOAT_SHIFT,
    NORMAL,
    PLAIN_WORDS,
    POSITION,
    TEXTURED_WORDS,
)
from chunkserve.voxels.faces import MeshOptions

MESHOPT = "EXT_meshopt_compression"

_VERTICES, _INDICES = 34962, 34963
_THREE_FLOATS = {"type": "VEC3", "componentType": FLOAT}
_THREE_BYTES = {"type": "VEC3", "componentType": UNSIGNED_BYTE}
_BYTE_NORMAL = {"type": "VEC3", "componentType": BYTE, "normalized": True}


class Templates(NamedTuple):
    """The JSON templates of one primitive. Each takes the numbers that are named beside it."""

    vertex_bytes: int
    attribute_count: int
    # Offset and length. In a compact file then those of the stream, its stride and its count.
    vertex_view: bytes
    index_view: bytes
    # The six bounds; the view and the count for each attribute; the view, count and type of the indices.
    accessors: bytes
    # The accessor of each attribute and of the indices, and the material.
    primitive: bytes


@functools.lru_cache(maxsize=16)
def templates_of(options: MeshOptions, *, as_bytes: bool) -> Templates:
    """`as_bytes` is for positions and normals of one byte each, which only a compact file may have."""
    shift = 0 if as_bytes else FLOAT_SHIFT
    words = (TEXTURED_WORDS if options.uv or options.textures else PLAIN_WORDS) + options.light + shift
    bounds: dict[str, Any] = dict.fromkeys(("min", "max"), ["%d" if as_bytes else "%g"] * 3)
    attributes: list[tuple[str, int, dict[str, Any]]] = [
        ("POSITION", POSITION, (_THREE_BYTES if as_bytes else _THREE_FLOATS) | bounds),
        ("NORMAL", NORMAL, _BYTE_NORMAL) if as_bytes else ("NORMAL", FLOAT_NORMAL, _THREE_FLOATS),
        *((name, word + shift, members) for name, word, members in attributes_of(options)),
    ]
    place: dict[str, Any] = {"bufferView": "%d", "count": "%d"}
    accessors = [members | {"byteOffset": 4 * word} | place for _, word, members in attributes]
    numbers = {"attributes": {name: "%d" for name, _, _ in attributes}, "indices": "%d", "material": "%d"}

    def view(mode: str, members: dict[str, int]) -> bytes:
        span = {"byteOffset": "%d", "byteLength": "%d"}
        stream = {"buffer": 0, **span, "byteStride": "%d", "count": "%d", "mode": mode}
        source = {"extensions": {MESHOPT: stream}} if options.compact else {}
        return _template({"buffer": int(options.compact), **span, **members, **source})

    return Templates(
        4 * words,
        len(attributes),
        view("ATTRIBUTES", {"byteStride": 4 * words, "target": _VERTICES}),
        view("TRIANGLES", {"target": _INDICES}),
        b",".join(map(_template, [*accessors, place | {"componentType": "%d", "type": "SCALAR"}])),
        _template(numbers),
    )


def _template(members: dict[str, Any]) -> bytes:
    return orjson.dumps(members).replace(b'"%d"', b"%d").replace(b'"%g"', b"%g")
