"""Ways to take a large box a part at a time."""

import itertools
from collections.abc import Iterator

from chunkserve.errors import Problem
from chunkserve.voxels.coordinates import (
    MAX_CELL_Y,
    MAX_CHUNK_Y,
    MIN_CELL_Y,
    MIN_CHUNK_Y,
    Box,
    Grid,
    chunk_of,
)
from chunkserve.voxels.size import WorldSize


def distinct_chunks(box: Box, size: WorldSize) -> tuple[range, range, range]:
    """The x, y and z of the chunks that a box touches: within the world's height, and once around at most."""
    (x0, y0, z0), (x1, y1, z1) = chunk_of(box.min), chunk_of(box.max)
    ys = range(max(y0, MIN_CHUNK_Y), min(y1, MAX_CHUNK_Y) + 1)
    if not ys:
        raise Problem(f"the area is outside the world's height, y = {MIN_CELL_Y} to {MAX_CELL_Y}")
    return range(x0, x1 + 1)[: size.chunks], ys, range(z0, z1 + 1)[: size.chunks]


def tiles_of(box: Box, side: int) -> Iterator[Grid]:
    """Cubes from the box's minimum corner, cut short at its far sides. A footprint's come together."""
    (x0, y0, z0), (x1, y1, z1) = box
    starts = (range(first, last + 1, side) for first, last in ((x0, x1), (z0, z1), (y0, y1)))
    for x, z, y in itertools.product(*starts):
        yield Grid((x, y, z), (min(side, x1 + 1 - x), min(side, y1 + 1 - y), min(side, z1 + 1 - z)))
