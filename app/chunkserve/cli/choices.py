"""Gives a verb a flag for each mesh and view option."""

import inspect
import typing
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from chunkserve.meshes.options import ViewChoices


def with_choices(verb: Callable[..., None]) -> Callable[..., None]:
    """They come in its `**choices`, each None unless given. Its own parameters keep their names."""
    signature = inspect.signature(verb)
    own = [parameter for parameter in signature.parameters.values() if parameter.name != "choices"]
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_flag(name, field))
        for name, field in ViewChoices.model_fields.items()
        if name not in signature.parameters
    ]
    verb.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
    verb.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return verb


def flag_names(names: Iterable[str]) -> str:
    return ", ".join(
        f"--no-{name}" if ViewChoices.model_fields[name].default is True else f"--{name}" for name in names
    )


def _flag(name: str, field: FieldInfo) -> Any:
    if field.annotation is bool:
        flag = f"--{name}/--no-{name}" if field.default else f"--{name}"
        option = typer.Option(flag, help=field.description, show_default=False)
    else:
        option = typer.Option(help=field.description, show_default=str(field.default))
    return Annotated[typing.cast(Any, field.annotation) | None, option]
