"""Answers the paths of a batch."""

import numpy as np

from chunkserve.collision.ground import Ground, MaterialTables
from chunkserve.collision.hits import HIT, WAITING, Hits
from chunkserve.collision.path_search import MAX_PATH_CELLS, MAX_PLACES
from chunkserve.collision.paths import Trips, Workspace, find_paths
from chunkserve.collision.vectors import ZERO
from chunkserve.queries.arrays import array_of, listed
from chunkserve.queries.models import FoundPath, Move, Path
from chunkserve.queries.moves import Moves
from chunkserve.voxels.arrays import Integers


class Paths:
    """A batch's paths, with the arrays that their kernel works on."""

    def __init__(self, queries: list[Path], tables: MaterialTables, table_rows: Integers) -> None:
        self.hits = Hits.empty(len(queries))
        self._tables, self._workspace = tables, Workspace.empty()
        self._trips = Trips(
            origin=array_of([query.origin for query in queries]),
            goal=array_of([query.goal for query in queries]),
            half_extents=array_of([query.half_extents for query in queries]),
            step_height=np.array([query.step_height for query in queries], np.float64),
            max_drop=np.array([query.max_drop for query in queries], np.float64),
            targets_row=table_rows,
        )
        # A character that starts in the ground is first taken out, just as its first move will do.
        still = [
            Move(kind="move", origin=each.origin, motion=ZERO, half_extents=each.half_extents)
            for each in queries
        ]
        self._ways_out: Moves | None = Moves(still, tables, table_rows)
        self._buffer, self._point_counts = np.empty((MAX_PLACES, 3)), np.zeros(len(queries), np.int64)
        self._points: list[list[float]] = []

    @property
    def size_cells(self) -> int:
        """About how many cells the paths may look at. Few come near their budget."""
        return len(self._point_counts) * MAX_PATH_CELLS // 256

    def advance(self, ground: Ground) -> None:
        if self._ways_out:
            self._ways_out.advance(ground)
            if WAITING in self._ways_out.hits.status:
                self.hits.awaited_chunk[:] = self._ways_out.hits.awaited_chunk[-1]
                return
            self._trips.origin[:], self._ways_out = self._ways_out.positions(), None
        find_paths(
            ground, self._trips, self._tables, self._workspace, self.hits, self._buffer, self._point_counts
        )
        self._points += listed(self._buffer[: self._point_counts.sum() - len(self._points)])

    def results(self) -> list[FoundPath]:
        ends = self._point_counts.cumsum().tolist()
        return [
            {"points": self._points[start:end], "complete": status == HIT}
            for start, end, status in zip([0, *ends], ends, self.hits.status.tolist(), strict=False)
        ]
