"""Answers the rays, arcs and curves of a batch."""

import numpy as np

from chunkserve.collision.curves import Curves, Progress, trace_curves
from chunkserve.collision.ground import Ground, MaterialTables
from chunkserve.collision.hits import Hits
from chunkserve.collision.vectors import ZERO
from chunkserve.queries.arrays import array_of, results_of, unit_vectors
from chunkserve.queries.models import MAX_REACH_CELLS, Arc, Curve, Hit, Ray, TraceQuery
from chunkserve.voxels.arrays import Integers

# By the number of control points: the weights of their offsets from the first in the terms t, t² and t³.
_BEZIER_TERMS = {
    3: np.array([[2.0, 0], [-2, 1], [0, 0]]),
    4: np.array([[3.0, 0, 0], [-6, 3, 0], [3, -3, 1]]),
}


class Traces:
    """A batch's rays, arcs and curves, with the arrays that their kernel works on."""

    def __init__(self, queries: list[TraceQuery], tables: MaterialTables, table_rows: Integers) -> None:
        self.hits = Hits.empty(len(queries))
        self._queries, self._tables = queries, tables
        self._curves, self._progress = _curves_of(queries, table_rows), Progress.at_start(len(queries))

    @property
    def size_cells(self) -> int:
        return len(self._queries) * MAX_REACH_CELLS

    def advance(self, ground: Ground) -> None:
        trace_curves(ground, self._curves, self._tables, self._progress, self.hits)

    def results(self) -> list[Hit | None]:
        results = results_of(self.hits)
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


def _curves_of(queries: list[TraceQuery], table_rows: Integers) -> Curves:
    terms = np.zeros((len(queries), 3, 3))
    terms[:, 0] = unit_vectors([query.direction if type(query) is Ray else ZERO for query in queries])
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
    return Curves(array_of(origins), terms, np.array(end_times, np.float64), table_rows)
