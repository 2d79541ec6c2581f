"""Answers the moves of a batch."""

import numpy as np

from chunkserve.collision.ground import Ground, MaterialTables
from chunkserve.collision.hits import Hits
from chunkserve.collision.obstacles import MAX_OBSTACLES
from chunkserve.collision.vectors import Points
from chunkserve.collision.walking import Strides, Walks, walk_boxes
from chunkserve.errors import Problem
from chunkserve.queries.arrays import array_of, listed
from chunkserve.queries.models import MAX_MOVED_THROUGH_CELLS, Move, Moved
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import MIN_CELL_Y


class Moves:
    """A batch's moves, with the arrays that their kernel works on."""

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
        self._check_size()

    @property
    def size_cells(self) -> int:
        """About how many cells the moves may look at. It supposes that all under y = 0 is solid."""
        return self._cells_with((-self._walks.origin[:, 1]).clip(0, -MIN_CELL_Y).astype(np.int64))

    def advance(self, ground: Ground) -> None:
        walk_boxes(ground, self._walks, self._tables, self._strides, self.hits)
        self._check_size()

    def _cells_with(self, way_out_cells: Integers) -> int:
        return int((self._walks.stride_count + way_out_cells) @ self._walks.stride_cells)

    def _check_size(self) -> None:
        """Refuses a batch that looks at too many cells. Ways out of the ground count too."""
        if self._strides.obstacles.left_out[0]:
            raise Problem(
                f"a box of this batch is near more than {MAX_OBSTACLES:,} pieces of shapes at once; "
                "make it smaller",
                limit=MAX_OBSTACLES,
            )
        if self._cells_with(self._strides.way_out_cells) > MAX_MOVED_THROUGH_CELLS:
            is_buried = self._strides.way_out_cells.any()
            remedy = (
                "their ways out of the ground count too, so start them above it"
                if is_buried
                else "make them shorter"
            )
            raise Problem(
                f"the moves of this batch would look at more than {MAX_MOVED_THROUGH_CELLS:,} cells in all; "
                f"{remedy} or split the batch",
                limit=MAX_MOVED_THROUGH_CELLS,
            )

    def positions(self) -> Points:
        # Rounded, or the strides of a motion of 3 would add up to 2.999999999999984.
        return self._walks.origin + self._strides.offset.round(10)

    def results(self) -> list[Moved]:
        positions = listed(self.positions())
        return [
            {"position": position, "grounded": grounded, "normal": normal}
            for position, grounded, normal in zip(
                positions, self._strides.grounded.tolist(), listed(self.hits.normal), strict=True
            )
        ]
