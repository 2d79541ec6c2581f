"""Checks a caller's arguments with the models that check requests."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.locations import check_location

Model = TypeVar("Model", bound=BaseModel)

Coordinates = Sequence[int] | NDArray[np.integer[Any]]
_DEEPEST = 8


def checked(model: type[Model], /, **arguments: object) -> Model:
    try:
        return model.model_validate(_plain(arguments))
    except ValidationError as error:
        raise Problem(describe_invalid(error.errors())) from None


def location_of(location: object) -> str:
    """It is never quoted, as a URL may hold a password."""
    text = os.fspath(location) if isinstance(location, os.PathLike) else location
    if not isinstance(text, str) or not text or "\0" in text:
        raise Problem("location must be a folder's path or a store's URL")
    check_location("location", text)
    return text


def _plain(value: Any, depth: int = 0) -> Any:
    """With NumPy's arrays and numbers as Python's."""
    if isinstance(value, str | int) or depth > _DEEPEST:
        return value
    if isinstance(value, np.ndarray | np.generic):
        if np.ma.is_masked(value):  # it would become None, which may mean "any"
            raise Problem("only the cells of `write` may be masked")
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {name: _plain(item, depth + 1) for name, item in value.items()}
    return value
