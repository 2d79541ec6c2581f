"""Converts queries into the kernels' arrays, and those arrays into results."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.hits import HIT, Hits
from chunkserve.collision.vectors import Point, Points
from chunkserve.queries.models import Hit
from chunkserve.voxels.cell import describe_cell

# A slope faces two neighbours equally; `adjacent` is the one along y, or else along x.
_ADJACENT_PREFERENCE = np.array([1e-9, 2e-9, 0])


def results_of(hits: Hits) -> list[Hit | None]:
    """Returns each hit with the members that every kind of query has, or None for a miss."""
    facing = np.eye(3, dtype=np.int64)[(np.abs(hits.normal) + _ADJACENT_PREFERENCE).argmax(axis=1)]
    adjacent = hits.cell + facing * np.sign(hits.normal).astype(np.int64)
    columns = (
        hits.status,
        hits.distance,
        hits.point,
        hits.normal,
        hits.cell,
        hits.side,
        hits.material,
        adjacent,
        hits.packed_cell,
    )
    return [
        {
            "distance": distance,
            "point": point,
            "normal": normal,
            "cell": cell,
            "side": "b" if side else "a",
            "material": material,
            "contents": describe_cell(packed),
            "adjacent": None if neighbour == cell else neighbour,
        }
        if status == HIT
        else None
        for status, distance, point, normal, cell, side, material, neighbour, packed in zip(
            *map(listed, columns), strict=True
        )
    ]


def unit_vectors(directions: Sequence[Point]) -> Points:
    """Returns the directions at unit length. Zero stays zero.

    They are scaled first, as the square of a very long or very short vector does not fit a float.
    """
    vectors = array_of(directions)
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    vectors /= np.where(largest, largest, 1)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return vectors


def array_of(points: Sequence[Point]) -> Points:
    return np.fromiter(itertools.chain.from_iterable(points), np.float64, 3 * len(points)).reshape(-1, 3)


def listed(column: NDArray[Any]) -> Any:
    """Returns an array as lists. Adding 0 turns −0.0 into 0.0."""
    return (column + 0).tolist()
