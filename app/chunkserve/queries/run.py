"""Sorts a batch's queries by the kernel that answers them, and runs those in turns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkserve.collision.ground import MaterialTables
from chunkserve.collision.vectors import ZERO
from chunkserve.errors import Problem
from chunkserve.queries.held_ground import HeldGround
from chunkserve.queries.models import Arc, Curve, Move, Overlap, Path, Query, Ray, Result, Sweep, Targets
from chunkserve.queries.moves import Moves
from chunkserve.queries.paths import Paths
from chunkserve.queries.searches import Searches
from chunkserve.queries.traces import Traces
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT
from chunkserve.voxels.palette import Palette
from chunkserve.world.snapshot import Snapshot

_Part = Traces | Searches | Moves | Paths
_PART_OF_KIND: dict[type, type[_Part]] = {
    Ray: Traces,
    Arc: Traces,
    Curve: Traces,
    Overlap: Searches,
    Sweep: Searches,
    Move: Moves,
    Path: Paths,
}


class QueryRun:
    """One batch, answered from one snapshot. Making it refuses a bad batch, and reads no cell."""

    def __init__(self, snapshot: Snapshot, queries: Sequence[Query]) -> None:
        _check_directions(queries)
        self.snapshot = snapshot
        tables, table_rows = _target_tables(snapshot.palette, queries)
        numbers_of: dict[type[_Part], list[int]] = {}
        for number, query in enumerate(queries):
            numbers_of.setdefault(_PART_OF_KIND[type(query)], []).append(number)
        self._parts: list[tuple[list[int], _Part]] = []
        for part, numbers in numbers_of.items():
            its_queries: list[Any] = [queries[number] for number in numbers]
            self._parts.append((numbers, part(its_queries, tables, table_rows[numbers])))
        self._results: list[Result] = [None] * len(queries)

    @property
    def size_cells(self) -> int:
        """About how many cells the queries that are not yet answered may look at."""
        return sum(part.size_cells for _, part in self._parts)

    def take_turn(self, ground: HeldGround) -> list[Result] | None:
        """Works for some milliseconds. Returns the results once they are all there."""
        while self._parts:
            numbers, part = self._parts[-1]
            if not ground.take_turn(self.snapshot, part.advance, part.hits):
                return None
            for number, result in zip(numbers, part.results(), strict=True):
                self._results[number] = result
            self._parts.pop()
        return self._results


def _check_directions(queries: Sequence[Query]) -> None:
    """Refuses a direction of zero. A validator in the models would double the cost of parsing a ray."""
    for number, query in enumerate(queries):
        if (type(query) is Ray or type(query) is Sweep) and query.direction == ZERO:
            raise Problem(f"queries.{number}.direction: a direction cannot be zero")


def _target_tables(palette: Palette, queries: Sequence[Query]) -> tuple[MaterialTables, Integers]:
    """Returns a table for each distinct `materials`, and each query's row."""
    row_of: dict[Targets, int] = {}
    rows = [row_of.setdefault(query.materials, len(row_of)) for query in queries]
    tables = np.zeros((len(row_of), MATERIAL_COUNT), np.uint8)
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
