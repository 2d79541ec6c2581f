"""A terrain file's text: its recipe, and where in it a mistake is."""

import codecs
import functools
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.terrain.custom.recipe import (
    MAX_TEXT_BYTES,
    HeightmapBase,
    Layer,
    LightSettings,
    Mistake,
    Place,
    Recipe,
    Structure,
    suggest,
)
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.palette import Material
from chunkserve.voxels.shapes import Shape
from chunkserve.world.config.toml_text import SHOWN_CHARACTERS, decode_text, parse_toml, point_at

TABLES: dict[str | int, type[BaseModel]] = {
    "layers": Layer,
    "structures": Structure,
    "palette": Material,
    "landscape": LandscapeSettings,
    "heightmap": HeightmapBase,
    "shapes": Shape,
    "light": LightSettings,
}
# TOML's strings and comments, and then an equals sign that is in neither.
_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^\\"])*"|'[^']*'|#[^\n]*|(=)''', re.DOTALL
)
_OPENS_ON_NEXT_LINE = re.compile(r"""=[ \t]*("{3}|'{3})\n""")
_MARK = "at offset "


class TerrainText:
    """A terrain file as it was typed, with the table and the recipe that it gives."""

    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        if len(content) > MAX_TEXT_BYTES:
            raise Problem(f"{name} has more than the limit of {MAX_TEXT_BYTES // 1024} kB of text")
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self._text = decode_text(name, content, "utf-16" if is_wide else "utf-8-sig")
        self.table = parse_toml(name, self._text)
        with self.placing_mistakes():
            try:
                self.recipe = Recipe.model_validate(self.table)
            except ValidationError as error:
                # A misspelt key is also a missing one.
                raise _as_mistake(
                    max(error.errors(), key=lambda each: each["type"] == "extra_forbidden")
                ) from None

    @contextmanager
    def placing_mistakes(self) -> Iterator[None]:
        """Turns a `Mistake` into a `Problem` that says where it is."""
        try:
            yield
        except Mistake as mistake:
            raise Problem(self.describe(mistake)) from None

    def describe(self, mistake: Mistake) -> str:
        """A message with the file, the line, and the place in the formula."""
        offset, value = self._find(mistake.place)
        line = self._text.count("\n", 0, offset) + 1
        label, picture = _label(mistake.place), ""
        if mistake.offset is not None and isinstance(value, str):
            start = value.rfind("\n", 0, mistake.offset) + 1
            line += value.count("\n", 0, start) + bool(_OPENS_ON_NEXT_LINE.match(self._text, offset))
            label += f", column {mistake.offset - start + 1}"
            picture = point_at(value[start:].partition("\n")[0], mistake.offset - start)
        return f"{self._name}, line {line}: {label}: {mistake}{picture}"

    def is_below_header(self, place: Place) -> bool:
        """Whether a key starts its line, so that only a header above it says which table it is in."""
        offset, _ = self._find(place)
        return self._text[self._text.rfind("\n", 0, offset) + 1 : offset].strip(" \t\"'") == place[-1]

    @functools.cached_property
    def _marked(self) -> Any:
        """tomllib gives no positions, so each `key = value` is read again as `key."at offset N" = value`."""
        return tomllib.loads(
            _TOKEN.sub(lambda token: f'."{_MARK}{token.start()}" =' if token[1] else token[0], self._text)
        )

    def _find(self, place: Place) -> tuple[int, Any]:
        """The offset of a value's equals sign, or else of the nearest that there is, and the value."""
        offset, node = 0, self._marked
        for key in place:
            if key not in (
                node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
            ):
                break
            offset, node = _unmarked(node[key], offset)
        value = node
        while node and isinstance(node, dict | list):  # a table starts about where its first key is
            offset, node = _unmarked(next(iter(node.values() if isinstance(node, dict) else node)), offset)
        return offset, value


def _unmarked(node: Any, offset: int) -> tuple[int, Any]:
    if isinstance(node, dict) and (mark := re.fullmatch(rf"{_MARK}(\d+)", next(iter(node), ""))):
        return int(mark[1]), node[mark[0]]
    return offset, node


def _as_mistake(complaint: Mapping[str, Any]) -> Mistake:
    place = complaint["loc"]
    if complaint["type"] == "extra_forbidden":
        keys = (TABLES[place[0]] if len(place) > 1 else Recipe).model_fields
        ending = suggest(place[-1], keys)
        if place[-1] == "least_sky":
            ending = "; it belongs below [light]"
        elif len(place) > 1 and place[-1] in Recipe.model_fields.keys() - {"shapes", "light"}:
            ending = "; it belongs above the first table"
        return Mistake(f"this key is unknown{ending or '; there are ' + ', '.join(keys)}", place)
    if place[0] == "values" and place[-1] in Recipe.model_fields.keys() - {"values"}:
        return Mistake("this belongs above the first table", place)
    if complaint["type"] == "missing":
        return Mistake("this key is missing", place)
    if complaint["type"] == "list_type" and len(place) == 1:
        return Mistake(f"each of these starts with [[{place[0]}]], in double brackets", place)
    return Mistake(describe_invalid([{**complaint, "loc": ()}]).removeprefix(": "), place)


def _label(place: Place) -> str:
    """Such as "where of layer 2", counting from 1."""
    match place:
        case ("layers" | "structures" | "shapes" | "palette" as table, int(number), *keys):
            entry = f"{'palette entry' if table == 'palette' else table.removesuffix('s')} {number + 1}"
            return f"{keys[0]} of {entry}" if keys else entry
    return ".".join(map(str, place))[:SHOWN_CHARACTERS]
