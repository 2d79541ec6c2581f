"""Arithmetic on vectors. A vector is a tuple of three floats, which kernels keep in registers."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper

Point = tuple[float, float, float]
Floats = Annotated[NDArray[np.float64], 1]
Points = Annotated[NDArray[np.float64], 2]
WritableFloats = Annotated[NDArray[np.float64], 1, WRITABLE]
WritablePoints = Annotated[NDArray[np.float64], 2, WRITABLE]
WritableIntegers = Annotated[NDArray[np.int64], 1, WRITABLE]
WritableIntegerRows = Annotated[NDArray[np.int64], 2, WRITABLE]

ZERO = (0.0, 0.0, 0.0)


@helper
def load(rows: NDArray[Any], row: int) -> tuple[Any, Any, Any]:
    """Returns one row as a tuple: a point, a cell or a chunk."""
    return rows[row, 0], rows[row, 1], rows[row, 2]


@helper
def store(rows: NDArray[Any], row: int, vector: Point) -> None:
    rows[row, 0] = vector[0]
    rows[row, 1] = vector[1]
    rows[row, 2] = vector[2]


@helper
def along_axis(axis: int, length: float) -> Point:
    return length if axis == 0 else 0.0, length if axis == 1 else 0.0, length if axis == 2 else 0.0


@helper
def moved(point: Point, direction: Point, distance: float) -> Point:
    return (
        point[0] + direction[0] * distance,
        point[1] + direction[1] * distance,
        point[2] + direction[2] * distance,
    )


@helper
def minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def plus_each(point: Point, amount: float) -> Point:
    return point[0] + amount, point[1] + amount, point[2] + amount


@helper
def dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def length_of(vector: Point) -> float:
    return float(np.sqrt(dot(vector, vector)))


@helper
def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@helper
def clamped(point: Point, low: Point, high: Point) -> Point:
    return (
        clamp(point[0], low[0], high[0]),
        clamp(point[1], low[1], high[1]),
        clamp(point[2], low[2], high[2]),
    )


@helper
def sign_of(value: float) -> float:
    return 1.0 if value > 0 else -1.0 if value < 0 else 0.0
