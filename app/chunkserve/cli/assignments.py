"""The flag `--set NAME=VALUE`, which gives a setting of a generator."""

import tomllib
from typing import Annotated, Any

import typer

from chunkserve.errors import Problem
from chunkserve.world.config.schema import SETTINGS

_SETTING_NAMES = " ".join(f"For {name}: {', '.join(model.model_fields)}." for name, model in SETTINGS.items())

SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help=f"A setting of the generator. {_SETTING_NAMES}"),
]


def parse_assignments(texts: list[str] | None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in map(_parse_assignment, texts or []):
        if name in values:
            raise Problem(f"--set gives {name} more than once")
        values[name] = value
    return values


def _parse_assignment(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), tomllib.loads(f"value = {value.lower()}")["value"]
    except ValueError:
        raise Problem(f"--set takes NAME=VALUE, with a number, true or false, not {text!r}") from None
