"""Changes `world.toml` and leaves the rest of it as its owner wrote it."""

import codecs
from collections.abc import Iterable

import tomlkit
from tomlkit.items import Array

from chunkserve.voxels.palette import Material


def with_materials(document: bytes, materials: Iterable[Material]) -> bytes:
    """Keeps comments, layout, line endings and a byte order mark."""
    text = document.decode("utf-8-sig").replace("\r\n", "\n")
    entries = [material.model_dump(exclude_none=True) for material in materials]
    parsed = tomlkit.parse(text)
    if isinstance(inline := parsed["palette"], Array):
        for entry in entries:
            inline.append(entry)
        text = tomlkit.dumps(parsed)
    else:
        # Tables may follow anywhere. At the end they cannot part a comment from the line that it is about.
        text = text.removesuffix("\n") + "\n\n" + tomlkit.dumps({"palette": entries})
    mark = codecs.BOM_UTF8 if document.startswith(codecs.BOM_UTF8) else b""
    return mark + text.replace("\n", "\r\n" if b"\r\n" in document else "\n").encode()
