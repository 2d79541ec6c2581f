"""Reads the words of a sign, in the forms that the game's versions have used."""

from contextlib import suppress
from typing import Any

import orjson

from chunkserve.formats.minecraft.nbt import Tag, items_of

# It keeps a text within the limit of a cell's data. No sign from the game has as many.
_MAX_LETTERS = 2048


def sign_text(entity: Tag) -> str:
    """Returns the lines of the front and then of the back. It is empty for any other block entity."""
    sides = [items_of(entity[side], "messages") for side in ("front_text", "back_text") if side in entity]
    if not sides:
        sides = [[entity[name] for name in ("Text1", "Text2", "Text3", "Text4") if name in entity]]
    texts = ("\n".join(map(_line_of, lines)).rstrip("\n") for lines in sides)
    return "\n".join(filter(None, texts))[:_MAX_LETTERS]


def _line_of(tag: Tag) -> str:
    """A line is JSON in a string, or since 1.21.5 the same structure as NBT."""
    if not tag.is_string():
        return _words_of(_plain(tag))
    text = _string_of(tag)
    with suppress(orjson.JSONDecodeError, RecursionError):
        if text.startswith(('"', "{", "[")):
            return _words_of(orjson.loads(text))
    return text


def _plain(tag: Tag) -> Any:
    if tag.is_object():
        return {name: _plain(value) for name, value in tag.get_compound().items()}
    if tag.is_array():
        return [_plain(item) for item in tag.get_list()]
    return _string_of(tag) if tag.is_string() else None


def _string_of(tag: Tag) -> str:
    try:
        return str(tag.get_string())
    except UnicodeDecodeError as error:
        # Java writes an emoji as two surrogates of three bytes each.
        with suppress(UnicodeError):
            halves = error.object.decode("utf-8", "surrogatepass")
            return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return error.object.decode("utf-8", "replace")


def _words_of(component: Any) -> str:
    if isinstance(component, dict):
        return _words_of([component.get("text", component.get("")), component.get("extra")])
    if isinstance(component, list):
        return "".join(map(_words_of, component))
    return component if isinstance(component, str) else ""
