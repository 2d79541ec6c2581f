"""A cell's data: one JSON object. It is stored as its text, which is compact and has sorted members.

An empty object is the same as none, and its text is empty.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator

from chunkserve.errors import Problem
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.palette import MAX_DATA_DEPTH

MAX_OBJECT_BYTES = 16 * 1024

Data = dict[str, Any]

_TOO_DEEP = f"the data is nested more than {MAX_DATA_DEPTH} deep"
# It never says how large the object is, as that would tell of private members.
_TOO_LARGE = f"a cell's data may have at most {MAX_OBJECT_BYTES:,} bytes as JSON"


def text_of(data: Mapping[str, Any]) -> bytes:
    """Returns the text of an object whose members are known to be JSON."""
    text = orjson.dumps(data, option=orjson.OPT_SORT_KEYS) if data else b""
    if len(text) > MAX_OBJECT_BYTES:
        raise Problem(_TOO_LARGE, limit=MAX_OBJECT_BYTES)
    return text


def checked_text_of(data: Mapping[str, Any]) -> bytes:
    """Returns the text of any object, or raises a `Problem` that says why a cell cannot hold it."""
    level: list[Any] = [data]
    depth = count = 0
    while containers := [value for value in level if _is_container(value)]:
        depth, count = depth + 1, count + sum(map(len, containers))
        if depth > MAX_DATA_DEPTH:
            raise Problem(_TOO_DEEP, limit=MAX_DATA_DEPTH)
        if count > MAX_OBJECT_BYTES:
            raise Problem(_TOO_LARGE, limit=MAX_OBJECT_BYTES)
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    try:
        return text_of(data)
    except orjson.JSONEncodeError as error:
        raise Problem(f"the data is not JSON: {error}") from None


def data_of(text: bytes) -> Data:
    return orjson.loads(text) if text else {}


def is_same_json(value: Any, other: Any) -> bool:
    """Compares as JSON does, where 3 is 3.0 and true is not 1."""
    if isinstance(value, dict) and isinstance(other, dict):
        return value.keys() == other.keys() and all(is_same_json(value[name], other[name]) for name in value)
    if isinstance(value, list) and isinstance(other, list):
        return len(value) == len(other) and all(map(is_same_json, value, other))
    return bool(value == other) and isinstance(value, bool) == isinstance(other, bool)


def turned_position(position: Vector, shape: Vector, turns: int) -> Vector:
    """Returns where `turn_cells` takes a cell, and so its data. `shape` is the box's, along x, y and z."""
    (x, y, z), (nx, _, nz) = position, shape
    for _ in range(turns):
        x, z, nx, nz = z, nx - 1 - x, nz, nx
    return x, y, z


def _is_container(value: Any) -> bool:
    """Raises for a value that JSON cannot carry."""
    if isinstance(value, dict | list | tuple):
        return True
    if isinstance(value, float) and not math.isfinite(value):
        raise Problem(f"JSON has no {value}")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise Problem("a whole number has more than 64 bits, so put it in quotes")
    if value is not None and not isinstance(value, str | int | float):
        raise Problem(f"JSON cannot hold a value of the type {type(value).__name__}")
    return False


def _as_stored(data: Data) -> Data:
    try:
        return data_of(checked_text_of(data))
    except Problem as problem:
        raise ValueError(problem.detail) from None


# For the fields of models.
CheckedData = Annotated[Data, AfterValidator(_as_stored)]
