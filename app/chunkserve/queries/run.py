"""Turns a batch of queries into the kernels' arrays, and their hits into results."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.physics.ground import Ground, MaterialTables
from chunkserve.physics.hits import HIT, Hits
from chunkserve.physics.paths import Paths, Progress, trace_paths
from chunkserve.physics.sweeps import Sweeps, plan_search, search_sweeps
from chunkserve.physics.vectors import ZERO, Point, Points
from chunkserve.queries.held_ground import HeldGround
from chunkserve.queries.models import (
    MAX_SWEPT_CHUNKS,
    Arc,
    Curve,
    Hit,
    Overlap,
    PathQuery,
    Query,
    Ray,
    ShapeQuery,
    Sweep,
    Targets,
)
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.palette import Palette
from chunkserve.world.snapshot import Snapshot

# By the number of control points: the weights of their offsets from the first in the terms t, t² and t³.
_BEZIER_TERMS = {
    3: np.array([[2.0, 0], [-2, 1], [0, 0]]),
    4: np.array([[3.0, 0, 0], [-6, 3, 0], [3, -3, 1]]),
}
# A slope faces two neighbours equally; `adjacent` is the one along y, or else along x.
_ADJACENT_PREFERENCE = np.array([1e-9, 2e-9, 0])


class QueryRun:
    """One batch against one snapshot. Making it refuses a bad batch, and reads no cell."""

    def __init__(self, snapshot: Snapshot, queries: Sequence[Query]) -> None:
        _check_directions(queries)
        self.snapshot = snapshot
        tables, table_rows = _target_tables(snapshot.palette, queries)
        paths: dict[int, PathQuery] = {}
        shapes: dict[int, ShapeQuery] = {}
        for number, query in enumerate(queries):
            if type(query) is Overlap or type(query) is Sweep:
                shapes[number] = query
            else:
                paths[number] = query  # type: ignore[assignment]
        self._parts: list[tuple[list[int], _Traces | _Searches]] = []
        if shapes:
            self._parts.append(
                (list(shapes), _Searches(list(shapes.values()), tables, table_rows[list(shapes)]))
            )
        if paths:
            self._parts.append((list(paths), _Traces(list(paths.values()), tables, table_rows[list(paths)])))
        self._results: list[Hit | None] = [None] * len(queries)

    def take_turn(self, ground: HeldGround) -> list[Hit | None] | None:
        """Works for some milliseconds. Returns the results once they are all there."""
        while self._parts:
            numbers, part = self._parts[-1]
            if not ground.take_turn(self.snapshot, part.advance, part.hits):
                return None
            for number, result in zip(numbers, part.results(), strict=True):
                self._results[number] = result
            self._parts.pop()
        return self._results


class _Traces:
    def __init__(self, queries: list[PathQuery], tables: MaterialTables, table_rows: Integers) -> None:
        self.hits = Hits.empty(len(queries))
        self._queries, self._tables = queries, tables
        self._paths, self._progress = _paths_of(queries, table_rows), Progress.at_start(len(queries))

    def advance(self, ground: Ground) -> None:
        trace_paths(ground, self._paths, self._tables, self._progress, self.hits)

    def results(self) -> list[Hit | None]:
        results = _results_of(self.hits)
        for query, result, time in zip(self._queries, results, self.hits.time.tolist(), strict=True):
            if result is None:
                continue
            if type(query) is Ray:
                result["distance"] = time
            else:
                result["time"] = time
            if type(query) is Arc:
                result["velocity"] = [
                    v + g * time for v, g in zip(query.velocity, query.gravity, strict=True)
                ]
        return results


class _Searches:
    def __init__(self, queries: list[ShapeQuery], tables: MaterialTables, table_rows: Integers) -> None:
        self.hits = Hits.empty(len(queries))
        self._queries, self._tables = queries, tables
        self._sweeps = _sweeps_of(queries, table_rows)
        search = plan_search(self._sweeps, MAX_SWEPT_CHUNKS)
        if search is None:
            raise Problem(
                f"the boxes and spheres of this batch pass through more than {MAX_SWEPT_CHUNKS:,} chunks "
                "in all; make them smaller or split the batch",
                limit=MAX_SWEPT_CHUNKS,
            )
        self._search = search

    def advance(self, ground: Ground) -> None:
        search_sweeps(ground, self._sweeps, self._tables, self._search, self.hits)

    def results(self) -> list[Hit | None]:
        sweeps, hits = self._sweeps, self.hits
        position = sweeps.origin + sweeps.direction * hits.distance[:, None]
        motion_left = sweeps.direction * (sweeps.max_distance - hits.distance)[:, None]
        inward = hits.normal * np.minimum((motion_left * hits.normal).sum(axis=1, keepdims=True), 0)
        restitution = np.array(
            [[query.restitution if type(query) is Sweep else 0.0] for query in self._queries]
        )
        slide = motion_left - inward
        results = _results_of(hits)
        columns = map(_listed, (hits.depth, position, slide, slide - restitution * inward))
        for query, result, depth, *vectors in zip(self._queries, results, *columns, strict=True):
            if result is None:
                continue
            result["depth"] = depth
            if type(query) is Sweep:
                result["time"] = result["distance"] and result["distance"] / query.max_distance
                result["position"], result["slide"], result["bounce"] = vectors
        return results


def _paths_of(queries: list[PathQuery], table_rows: Integers) -> Paths:
    terms = np.zeros((len(queries), 3, 3))
    terms[:, 0] = _unit_vectors([query.direction if type(query) is Ray else ZERO for query in queries])
    origins, end_times = [], []
    for row, query in enumerate(queries):
        match query:
            case Ray():
                origins.append(query.origin)
                end_times.append(query.max_distance)
            case Arc():
                origins.append(query.origin)
                end_times.append(query.seconds_in_reach() if query.max_time is None else query.max_time)
                terms[row, :2] = query.velocity, [pull / 2 for pull in query.gravity]
            case Curve():
                origins.append(query.points[0])
                end_times.append(1.0)
                terms[row] = _BEZIER_TERMS[len(query.points)] @ np.subtract(query.points[1:], query.points[0])
    return Paths(_array_of(origins), terms, np.array(end_times, np.float64), table_rows)


def _sweeps_of(queries: list[ShapeQuery], table_rows: Integers) -> Sweeps:
    origins, directions, distances = zip(
        *(
            (query.center, ZERO, 0.0)
            if isinstance(query, Overlap)
            else (query.origin, query.direction, query.max_distance)
            for query in queries
        ),
        strict=True,
    )
    return Sweeps(
        origin=_array_of(origins),
        direction=_unit_vectors(directions),
        max_distance=np.array(distances, np.float64),
        half_extents=np.array([query.half_extents or [query.radius] * 3 for query in queries], np.float64),
        is_sphere=np.array([query.radius is not None for query in queries]),
        targets_row=table_rows,
    )


def _results_of(hits: Hits) -> list[Hit | None]:
    """The members that every kind of query answers with."""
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
    )
    return [
        {
            "distance": distance,
            "point": point,
            "normal": normal,
            "cell": cell,
            "side": "b" if side else "a",
            "material": material,
            "adjacent": None if neighbour == cell else neighbour,
        }
        if status == HIT
        else None
        for status, distance, point, normal, cell, side, material, neighbour in zip(
            *map(_listed, columns), strict=True
        )
    ]


def _check_directions(queries: Sequence[Query]) -> None:
    """Here and not in the models, where a validator would double the cost of parsing a ray."""
    for number, query in enumerate(queries):
        if (type(query) is Ray or type(query) is Sweep) and query.direction == ZERO:
            raise Problem(f"queries.{number}.direction: a direction cannot be zero")


def _target_tables(palette: Palette, queries: Sequence[Query]) -> tuple[MaterialTables, Integers]:
    """A table for each distinct `materials`, and each query's row."""
    row_of: dict[Targets, int] = {}
    rows = [row_of.setdefault(query.materials, len(row_of)) for query in queries]
    tables = np.zeros((len(row_of), 256), np.uint8)
    for targets, row in row_of.items():
        if isinstance(targets, str):
            tables[row, 1:] = palette.solid[1:] if targets == "solid" else 1
            continue
        try:
            tables[row, [_target_id(palette, name) for name in targets]] = 1
        except Problem as problem:
            raise Problem(f"queries.{rows.index(row)}.materials: {problem.detail}") from None
    return tables, np.array(rows, np.int64)


def _target_id(palette: Palette, name: str | int) -> int:
    material = palette.id_of(name) if isinstance(name, str) else name
    if material == AIR:
        raise Problem("a query cannot hit air")
    return material


def _unit_vectors(directions: Sequence[Point]) -> Points:
    """Zero stays zero. Scaled first, as the square of a very long or short vector is no float."""
    vectors = _array_of(directions)
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    vectors /= np.where(largest, largest, 1)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    return vectors


def _array_of(points: Sequence[Point]) -> Points:
    return np.fromiter(itertools.chain.from_iterable(points), np.float64, 3 * len(points)).reshape(-1, 3)


def _listed(column: NDArray[Any]) -> Any:
    """Adding 0 turns −0.0 into 0.0."""
    return (column + 0).tolist()
