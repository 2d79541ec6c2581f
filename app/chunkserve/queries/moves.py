"""A batch's moves."""

import numpy as np

from chunkserve.physics.ground import Ground, MaterialTables
from chunkserve.physics.hits import Hits
from chunkserve.physics.walking import Strides, Walks, walk_boxes
from chunkserve.queries.columns import array_of, listed
from chunkserve.queries.models import Move, Moved
from chunkserve.voxels.arrays import Integers


class Moves:
    def __init__(self, queries: list[Move], tables: MaterialTables, table_rows: Integers) -> None:
        self.hits = Hits.empty(len(queries))
        self._tables, self._strides = tables, Strides.at_start(len(queries))
        self._walks = Walks(
            origin=array_of([query.origin for query in queries]),
            motion=array_of([query.motion for query in queries]),
            half_extents=array_of([query.half_extents for query in queries]),
            step_height=np.array([query.step_height for query in queries], np.float64),
            targets_row=table_rows,
        )

    def advance(self, ground: Ground) -> None:
        walk_boxes(ground, self._walks, self._tables, self._strides, self.hits)

    def results(self) -> list[Moved]:
        positions = listed(self._walks.origin + self._strides.offset)
        return [
            {"position": position, "grounded": grounded, "normal": normal}
            for position, grounded, normal in zip(
                positions, self._strides.grounded.tolist(), listed(self.hits.normal), strict=True
            )
        ]
