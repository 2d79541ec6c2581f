"""Answers the overlaps and sweeps of a batch."""

import numpy as np

from chunkserve.collision.ground import Ground, MaterialTables
from chunkserve.collision.hits import Hits
from chunkserve.collision.sweeps import Sweeps, plan_search, search_sweeps
from chunkserve.collision.vectors import ZERO
from chunkserve.errors import Problem
from chunkserve.queries.arrays import array_of, listed, results_of, unit_vectors
from chunkserve.queries.models import MAX_SWEPT_CHUNKS, BodyQuery, Hit, Overlap, Sweep
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import CHUNK_CELLS


class Searches:
    """A batch's overlaps and sweeps, with the arrays that their kernel works on."""

    def __init__(self, queries: list[BodyQuery], tables: MaterialTables, table_rows: Integers) -> None:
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

    @property
    def size_cells(self) -> int:
        return len(self._search.stops.query) * CHUNK_CELLS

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
        results = results_of(hits)
        columns = map(listed, (hits.depth, position, slide, slide - restitution * inward))
        for query, result, depth, *vectors in zip(self._queries, results, *columns, strict=True):
            if result is None:
                continue
            result["depth"] = depth
            if type(query) is Sweep:
                result["time"] = result["distance"] and result["distance"] / query.max_distance
                result["position"], result["slide"], result["bounce"] = vectors
        return results


def _sweeps_of(queries: list[BodyQuery], table_rows: Integers) -> Sweeps:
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
        origin=array_of(origins),
        direction=unit_vectors(directions),
        max_distance=np.array(distances, np.float64),
        half_extents=np.array([query.half_extents or [query.radius] * 3 for query in queries], np.float64),
        is_sphere=np.array([query.radius is not None for query in queries]),
        targets_row=table_rows,
    )
