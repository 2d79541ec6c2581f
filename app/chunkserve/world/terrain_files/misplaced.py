"""Finds a setting that is typed below the wrong header.

TOML gives a key to the nearest header above it. Most tables refuse a key that they do not know, but
`[values]` and a palette entry's `data` take any, and a base's table has a `slopes` of its own.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from chunkserve.errors import Problem
from chunkserve.terrain.custom.recipe import Mistake, Place, Recipe, nearest
from chunkserve.terrain.custom.syntax import names_in
from chunkserve.world.terrain_files.text import TABLES, TerrainText

_ON_TOP = "above the first table"
_TOP_SETTINGS = ("size", "slopes", "base")
# Where each setting belongs. Of two tables with one key, the earlier is named.
_HOMES = (
    {
        key: f"below [{name}]" if name in ("landscape", "heightmap", "light") else f"below [[{name}]]"
        for name, table in reversed(TABLES.items())
        for key in table.model_fields
    }
    | dict.fromkeys(_TOP_SETTINGS, _ON_TOP)
    | {"seed": "on the command line, as --seed"}
)
_ONE_WORD = re.compile(r"\s*[-+]?[\w.]+\s*")


def find_misplaced_setting(text: TerrainText) -> Mistake | None:
    return next((slip for slip in _suspects(text) if text.is_below_header(slip.place)), None)


def _suspects(text: TerrainText) -> Iterator[Mistake]:
    yield from _among_values(text)
    recipe = text.recipe
    for name in ("landscape", "heightmap"):
        if recipe.layers and recipe.slopes is None and text.table.get(name, {}).get("slopes"):
            yield Mistake(
                f"below [{name}] this changes nothing, as a base has wedges anyway. "
                f"For wedges on the layers too, move it {_ON_TOP}; otherwise delete it",
                (name, "slopes"),
            )
    for number, entry in enumerate(recipe.palette):
        for place, value in _keys_in(entry.data or {}, ("palette", number, "data")):
            if _would_set(text, str(place[-1]), value):
                yield Mistake(
                    f"here {place[-1]} is the game's own data, and sets nothing. Move it {_ON_TOP}, "
                    f"or if it is data, write data = {{ {place[-1]} = … }}",
                    place,
                )


def _among_values(text: TerrainText) -> Iterator[Mistake]:
    """A value may have a setting's name if a formula uses it, and if it could not be that setting."""
    used = None
    for name, value in text.table.get("values", {}).items():
        setting = nearest(name, _HOMES, least_likeness=0.9)
        is_plain = not isinstance(value, str) or _ONE_WORD.fullmatch(value)
        if setting and (is_plain or setting == "where"):
            used = _names_used(text.recipe) if used is None else used
            if name not in used or _would_set(text, name, value):
                yield Mistake(
                    f"below [values] this only names a formula, and sets nothing. The setting {setting} "
                    f"belongs {_HOMES[setting]}; for a value of your own, choose another name",
                    ("values", name),
                )


def _would_set(text: TerrainText, key: str, value: Any) -> bool:
    """Whether the top of the file lacks this setting, and would take it."""
    if key not in _TOP_SETTINGS or key in text.table:
        return False
    try:
        Recipe.model_validate({key: value})
    except ValidationError:
        return False
    except Problem:  # it is valid, and needs another setting
        pass
    return True


def _names_used(recipe: Recipe) -> set[str]:
    formulas: dict[Place, str] = {("values", name): formula for name, formula in recipe.values.items()}
    for name in ("layers", "structures"):
        formulas |= {(name, number, "where"): each.where for number, each in enumerate(getattr(recipe, name))}
    return {name for place, formula in formulas.items() for name in names_in(formula, place)}


def _keys_in(data: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    """Each value at any depth that is no table or list."""
    if isinstance(data, Mapping | list):
        for key, value in data.items() if isinstance(data, Mapping) else enumerate(data):
            yield from _keys_in(value, (*place, key))
    else:
        yield place, data
