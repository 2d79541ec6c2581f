"""Changes `world.toml` and leaves the rest of it as its owner wrote it."""

import codecs
from collections.abc import Iterable, Mapping
from typing import Any

import tomlkit
from tomlkit.items import Array

from chunkserve.voxels.palette import Material
from chunkserve.voxels.shapes import Shape
from chunkserve.voxels.textures import TextureNames
from chunkserve.world.config.toml_text import decode_text
from chunkserve_storage.formats import CONFIG


def palette_tables(materials: Iterable[Material]) -> list[dict[str, Any]]:
    return [
        material.model_dump(exclude_none=True) | ({"texture": _on_one_line(texture)} if texture else {})
        for material in materials
        for texture in [material.texture]
    ]


def with_materials(document: bytes, materials: Iterable[Material]) -> bytes:
    """Each takes the place of the entry with its id, or else comes last."""
    text, by_id = (
        decode_text(CONFIG, document),
        {entry["id"]: entry for entry in palette_tables(materials)},
    )
    parsed: Any = tomlkit.parse(text)
    if replaced := [entry for entry in parsed["palette"] if entry["id"] in by_id]:
        for entry in replaced:
            keys = by_id.pop(entry["id"])
            for key in entry.keys() - keys.keys():
                del entry[key]
            entry.update(keys)
        text = tomlkit.dumps(parsed)
    return _with_entries(document, text, "palette", list(by_id.values()))


def _with_entries(document: bytes, text: str, name: str, entries: list[dict[str, Any]]) -> bytes:
    if not entries:
        return _saved_like(document, text)
    if isinstance(inline := (parsed := tomlkit.parse(text)).get(name), Array):
        inline.extend(entries)
        return _saved_like(document, tomlkit.dumps(parsed))
    # Tables may follow anywhere. At the end they cannot part a comment from the line that it is about.
    return _saved_like(document, text.removesuffix("\n") + "\n\n" + tomlkit.dumps({name: entries}))


def with_settings(document: bytes, settings: Mapping[str, Any]) -> bytes:
    """Sets top-level keys. None removes one, and a dictionary changes those keys of a table."""
    parsed: Any = tomlkit.parse(decode_text(CONFIG, document))
    for name, value in settings.items():
        if value is None:
            parsed.pop(name, None)
        elif isinstance(value, dict) and name in parsed:
            parsed[name].update(value)
        else:
            parsed[name] = value
    return _saved_like(document, tomlkit.dumps(parsed))


def with_textures(document: bytes, textures: Mapping[int, TextureNames]) -> bytes:
    """`textures` are by material id."""
    parsed: Any = tomlkit.parse(decode_text(CONFIG, document))
    for entry in parsed["palette"]:
        if entry["id"] in textures:
            entry["texture"] = _on_one_line(textures[entry["id"]])
    return _saved_like(document, tomlkit.dumps(parsed))


def _on_one_line(texture: TextureNames) -> Any:
    """A table of its own would swallow the keys that someone adds under it."""
    if isinstance(texture, str):
        return texture
    table = tomlkit.inline_table()
    table.update(texture)
    return table


def _saved_like(document: bytes, text: str) -> bytes:
    """With the document's line endings and byte order mark."""
    mark = codecs.BOM_UTF8 if document.startswith(codecs.BOM_UTF8) else b""
    return mark + text.replace("\n", "\r\n" if b"\r\n" in document else "\n").encode()


def with_shapes(document: bytes, shapes: Iterable[Shape]) -> bytes:
    """Adds the shapes after all others."""
    if not (entries := [shape.model_dump(exclude_defaults=True) for shape in shapes]):
        return document
    return _with_entries(document, decode_text(CONFIG, document), "shapes", entries)
