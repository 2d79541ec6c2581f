"""Whether a box fits the world, and ways to take a large one a part at a time."""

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


def check_width(box: Box, size: WorldSize, what: str) -> None:
    nx, _, nz = Grid.of_box(box).shape
    if max(nx, nz) > size.cells:
        raise Problem(f"{what} is {max(nx, nz):,} cells across; the world is {size.cells:,}")


def check_fits(box: Box, size: WorldSize, what: str) -> None:
    low_y, high_y = box.min[1], box.max[1]
    if low_y < MIN_CELL_Y or high_y > MAX_CELL_Y:
        raise Problem(
            f"{what} would span y = {low_y} to {high_y}; the world spans {MIN_CELL_Y} to {MAX_CELL_Y}"
        )
    check_width(box, size, what)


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
