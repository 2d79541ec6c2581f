"""A region: a cube of chunks that is meshed as one."""

from collections.abc import Sequence
from typing import NamedTuple

from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector

MAX_LEVEL = 3
HIGHEST_EXACT_LEVEL = 1
# By level: chunks along an edge, chunks from the centre to the edge, and cells along a sample.
SPAN_CHUNKS = (1, 3, 9, 27)
REACH_CHUNKS = (0, 1, 4, 13)
STEP = (1, 1, 3, 9)

# Rows of level and centre chunk x, y, z.
Regions = IntegerRows


def region_id(region: Sequence[int]) -> str:
    level, x, y, z = region
    return f"{level}/{x}/{y}/{z}"


class Region(NamedTuple):
    """A region's level and its centre chunk."""

    level: int
    x: int
    y: int
    z: int

    @property
    def id(self) -> str:
        return region_id(self)

    @property
    def center_chunk(self) -> Vector:
        return self.x, self.y, self.z

    @property
    def origin_cell(self) -> Vector:
        reach = REACH_CHUNKS[self.level]
        return (self.x - reach) * CHUNK_SIZE, (self.y - reach) * CHUNK_SIZE, (self.z - reach) * CHUNK_SIZE

    @property
    def size_cells(self) -> int:
        return SPAN_CHUNKS[self.level] * CHUNK_SIZE

    @property
    def step(self) -> int:
        return STEP[self.level]
