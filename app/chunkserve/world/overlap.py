"""Where a grid and a chunk meet."""

import functools
from collections.abc import Iterator

from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.coordinates import CHUNK_SIZE, Box, Grid, Vector, chunk_of, first_cell

# Indexes an array of cells, so in the order x, z, y.
Slices = tuple[slice, slice, slice]


def chunks_of(box: Box) -> Iterator[Vector]:
    (x0, y0, z0), (x1, y1, z1) = chunk_of(box.min), chunk_of(box.max)
    return ((x, y, z) for x in range(x0, x1 + 1) for y in range(y0, y1 + 1) for z in range(z0, z1 + 1))


def overlap(grid: Grid, chunk: Vector) -> tuple[Slices, Slices] | None:
    """The cells that both have: their place in the grid's array, and their place in the chunk's."""
    (x0, y0, z0), (nx, ny, nz), step = grid
    first_x, first_y, first_z = first_cell(chunk)
    grid_x, chunk_x = _along_axis(first_x - x0, nx, step)
    grid_y, chunk_y = _along_axis(first_y - y0, ny, 1)
    grid_z, chunk_z = _along_axis(first_z - z0, nz, step)
    if grid_x.start >= grid_x.stop or grid_y.start >= grid_y.stop or grid_z.start >= grid_z.stop:
        return None
    return (grid_x, grid_z, grid_y), (chunk_x, chunk_z, chunk_y)


def lay_over(grid: Grid, cells: WritableCells, chunk: Vector, chunk_cells: Cells) -> None:
    if shared := overlap(grid, chunk):
        cells[shared[0]] = chunk_cells[shared[1]]


@functools.lru_cache(maxsize=4096)
def _along_axis(offset: int, count: int, step: int) -> tuple[slice, slice]:
    """The samples within a chunk that starts `offset` cells in, and their cells in it."""
    first = max(-(-offset // step), 0)
    past = min(-(-(offset + CHUNK_SIZE) // step), count)
    return slice(first, past), slice(first * step - offset, (past - 1) * step - offset + 1, step)
