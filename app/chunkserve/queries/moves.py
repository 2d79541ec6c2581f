"""A batch's moves."""

import numpy as np

from chunkserve.errors import Problem
from chunkserve.physics.ground import Ground, MaterialTables
from chunkserve.physics.hits import Hits
from chunkserve.physics.walking import Strides, Walks, walk_boxes
from chunkserve.queries.arrays import array_of, listed
from chunkserve.queries.models import MAX_MOVED_THROUGH_CELLS, Move, Moved
from chunkserve.voxels.arrays import Integers


class Moves:
    def __init__(self, queries: list[Move], tables: MaterialTables, table_rows: Integers) -> None:
        self.hits = Hits.empty(len(queries))
        self._tables, self._strides = tables, Strides.at_start(len(queries))
        self._walks = Walks.of(
            origin=array_of([query.origin for query in queries]),
            motion=array_of([query.motion for query in queries]),
            half_extents=array_of([query.half_extents for query in queries]),
            step_height=np.array([query.step_height for query in queries], np.float64),
            targets_row=table_rows,
        )
        if self._walks.stride_count @ self._walks.stride_cells > MAX_MOVED_THROUGH_CELLS:
            raise Problem(
                f"the moves of this batch would look at more than {MAX_MOVED_THROUGH_CELLS:,} cells in all; "
                "make them shorter or split the batch",
                limit=MAX_MOVED_THROUGH_CELLS,
            )

    def advance(self, ground: Ground) -> None:
        walk_boxes(ground, self._walks, self._tables, self._strides, self.hits)

    def results(self) -> list[Moved]:
        # Rounded, or the strides of a motion of 3 would add up to 2.999999999999984.
        positions = listed(self._walks.origin + self._strides.offset.round(10))
        return [
            {"position": position, "grounded": grounded, "normal": normal}
            for position, grounded, normal in zip(
                positions, self._strides.grounded.tolist(), listed(self.hits.normal), strict=True
            )
        ]
