"""Boxes of cells, between the world and a caller's arrays."""

import math

import numpy as np
from numpy.typing import ArrayLike

from chunkserve.errors import Problem
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.cell_bytes import CellBytes, pack_cells, unpack_cells
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Box, Grid, Vector
from chunkserve.world.importing import MAX_IMPORT_CHUNKS
from chunkserve.world.snapshot import Snapshot

# A GiB.
MAX_READ_CELLS = 2**28

_BULK_CHUNKS = 64
_CUBES = np.array([Cell.cube(material).pack() for material in range(256)], np.uint32)


def read_box(snapshot: Snapshot, box: Box) -> CellBytes:
    grid = Grid.of_box(box)
    if (count := math.prod(grid.shape)) > MAX_READ_CELLS:
        raise Problem(
            f"min and max span {count:,} cells, and the limit is {MAX_READ_CELLS:,}", limit=MAX_READ_CELLS
        )
    return unpack_cells(
        snapshot.sample_in_bulk(grid) if box.chunk_count >= _BULK_CHUNKS else snapshot.sample(grid)
    )


def cells_to_write(origin_cell: Vector, cells: ArrayLike, size_cells: int) -> WritableCells:
    """Packed, in a new array."""
    try:
        array = np.asarray(cells)
    except ValueError as error:
        raise Problem(f"cells is not an array: {error}") from None
    if array.ndim < 3 or array.shape[3:] not in ((), (4,)):
        raise Problem(f"cells must have the shape (x, y, z, 4), or (x, y, z) for ids, not {array.shape}")
    if array.dtype.kind not in "iu":
        raise Problem(f"cells must hold whole numbers, not {array.dtype}")
    _check_place(Grid(origin_cell, array.shape[:3]), size_cells)
    for extreme in (array.min(initial=0), array.max(initial=0)):
        if not 0 <= extreme <= 255:
            raise Problem(f"cells must hold numbers from 0 to 255, not {extreme}")
    if array.ndim == 3:
        return np.ascontiguousarray(_CUBES[array.swapaxes(1, 2)])
    try:
        return pack_cells(array.astype(np.uint8, copy=False))
    except Problem as problem:
        raise Problem(f"cells: {problem}") from None


def _check_place(grid: Grid, size_cells: int) -> None:
    box, (nx, _, nz) = grid.box, grid.shape
    if box.min[1] < MIN_CELL_Y or box.max[1] > MAX_CELL_Y:
        raise Problem(
            f"origin and cells span y = {box.min[1]} to {box.max[1]}, "
            f"and the world's height is {MIN_CELL_Y} to {MAX_CELL_Y}"
        )
    if max(nx, nz) > size_cells:
        raise Problem(f"cells is {max(nx, nz):,} across, and the world wraps after {size_cells:,}")
    if box.chunk_count > MAX_IMPORT_CHUNKS:
        raise Problem(
            f"cells touches {box.chunk_count:,} chunks, and the limit is {MAX_IMPORT_CHUNKS:,}",
            limit=MAX_IMPORT_CHUNKS,
        )
