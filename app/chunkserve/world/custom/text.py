"""A terrain file's text: its recipe, and where in it a mistake is."""

import codecs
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
    Mistake,
    Place,
    Recipe,
    Structure,
    suggest,
)
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.palette import Material

_TABLES: dict[str | int, type[BaseModel]] = {
    "layers": Layer,
    "structures": Structure,
    "palette": Material,
    "landscape": LandscapeSettings,
    "heightmap": HeightmapBase,
}
# TOML's strings and comments, and then an equals sign that is in neither.
_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|"(?:\\.|[^\\"])*"|'[^']*'|#[^\n]*|(=)''', re.DOTALL
)
_OPENS_ON_NEXT_LINE = re.compile(r"""=[ \t]*("{3}|'{3})\n""")
_MARK = "at offset "
_SHOWN_BEFORE, _SHOWN_CHARACTERS = 60, 100


class TerrainText:
    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        if len(content) > MAX_TEXT_BYTES:
            raise Problem(f"{name} has more than the limit of {MAX_TEXT_BYTES // 1024} kB of text")
        self._text = self._decode(content)
        try:
            self.table = tomllib.loads(self._text)
        except (ValueError, RecursionError) as error:
            raise self._describe_syntax(error) from None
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
        """Turns a `Mistake` into a message with the file, the line, and the place in the formula."""
        try:
            yield
        except Mistake as mistake:
            offset, value = self._find(mistake.place)
            line = self._text.count("\n", 0, offset) + 1
            label, picture = _label(mistake.place), ""
            if mistake.offset is not None and isinstance(value, str):
                start = value.rfind("\n", 0, mistake.offset) + 1
                line += value.count("\n", 0, start) + bool(_OPENS_ON_NEXT_LINE.match(self._text, offset))
                label += f", column {mistake.offset - start + 1}"
                picture = _point_at(value[start:].partition("\n")[0], mistake.offset - start)
            raise Problem(f"{self._name}, line {line}: {label}: {mistake}{picture}") from None

    def _decode(self, content: bytes) -> str:
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            return re.sub("\r\n?", "\n", content.decode("utf-16" if is_wide else "utf-8-sig"))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise Problem(f"{self._name}, line {line}: it is not UTF-8, so save it as that") from None

    def _describe_syntax(self, error: Exception) -> Problem:
        found = re.fullmatch(r"(.*) \(at line (\d+), column (\d+)\)", str(error), re.DOTALL)
        if not found:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            return Problem(f"{self._name}, line {len(self._text.splitlines())}: this is no TOML: {cause}")
        line = self._text.split("\n")[int(found[2]) - 1]
        hint = (
            " (a formula or a name goes in straight quotes)"
            if re.match(r"""[^=]*=\s*[^\s"'\[{]""", line)
            else ""
        )
        picture = _point_at(line, int(found[3]) - 1)
        return Problem(f"{self._name}, line {found[2]}: this is no TOML: {found[1]}{hint}{picture}")

    def _find(self, place: Place) -> tuple[int, Any]:
        """The offset of a value's equals sign, or else of the nearest that there is, and the value.

        tomllib gives no positions, so each `key = value` is parsed again as `key."at offset N" = value`.
        """
        marked = _TOKEN.sub(
            lambda token: f'."{_MARK}{token.start()}" =' if token[1] else token[0], self._text
        )
        offset, node = 0, tomllib.loads(marked)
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
        keys = (_TABLES[place[0]] if len(place) > 1 else Recipe).model_fields
        is_misplaced = len(place) > 1 and place[-1] in Recipe.model_fields
        ending = "; it belongs above the first table" if is_misplaced else suggest(place[-1], keys)
        return Mistake(f"this key is unknown{ending or '; there are ' + ', '.join(keys)}", place)
    if complaint["type"] == "missing":
        return Mistake("this key is missing", place)
    if complaint["type"] == "list_type" and len(place) == 1:
        return Mistake(f"each of these starts with [[{place[0]}]], in double brackets", place)
    if complaint["type"] == "string_pattern_mismatch":
        complaint = {**complaint, "msg": 'a colour is written "#rrggbb"'}
    return Mistake(describe_invalid([{**complaint, "loc": ()}]).removeprefix(": "), place)


def _label(place: Place) -> str:
    """Such as "where of layer 2", counting from 1."""
    match place:
        case ("layers" | "structures" | "palette" as table, int(number), *keys):
            entry = f"{'palette entry' if table == 'palette' else table.removesuffix('s')} {number + 1}"
            return f"{keys[0]} of {entry}" if keys else entry
    return ".".join(map(str, place))[:_SHOWN_CHARACTERS]


def _point_at(line: str, column: int) -> str:
    """Two more lines. Characters that do not show are spelt out."""
    first = max(column - _SHOWN_BEFORE, 0)
    before, rest = (
        "".join(each if each.isprintable() else " " if each == "\t" else ascii(each)[1:-1] for each in part)
        for part in (line[first:column], line[column : first + _SHOWN_CHARACTERS])
    )
    return f"\n    {before}{rest}\n    {' ' * len(before)}^"
