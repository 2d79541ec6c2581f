"""Boxes of cells, between the world and a caller's arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chunkserve.errors import Problem
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.cell_bytes import CellBytes, pack_cells, unpack_cells
from chunkserve.voxels.coordinates import Box, Grid, Vector
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize
from chunkserve.world.edits.importing import check_replaceable
from chunkserve.world.snapshot import Snapshot

# A GiB.
MAX_READ_CELLS = 2**28


def read_box(snapshot: Snapshot, box: Box) -> CellBytes:
    grid = Grid.of_box(box)
    if (count := math.prod(grid.shape)) > MAX_READ_CELLS:
        raise Problem(
            f"min and max span {count:,} cells, and the limit is {MAX_READ_CELLS:,}", limit=MAX_READ_CELLS
        )
    return unpack_cells(snapshot.sample(grid))


def cells_to_write(
    origin_cell: Vector, cells: ArrayLike, size: WorldSize, palette: Palette
) -> tuple[WritableCells, NDArray[np.bool_] | None]:
    """Returns the cells packed in a new array, and, if any are masked, which of them to write."""
    try:
        array = np.asarray(cells)
    except ValueError as error:
        raise Problem(f"cells is not an array: {error}") from None
    if array.ndim < 3 or array.shape[3:] not in ((), (4,)):
        raise Problem(f"cells must have the shape (x, y, z, 4), or (x, y, z) for ids, not {array.shape}")
    if array.dtype.kind not in "iu":
        raise Problem(f"cells must hold whole numbers, not {array.dtype}")
    check_replaceable(Grid(origin_cell, array.shape[:3]).box, size, "the box of origin and cells")
    if (mask := _mask_of(cells)) is None:
        return _packed(array, palette), None
    is_masked = mask if mask.ndim == 3 else _masked_cells(mask)
    return _packed(np.where(mask, 0, array), palette), ~is_masked.swapaxes(1, 2)


def _mask_of(cells: Any) -> NDArray[np.bool_] | None:
    """Returns None if nothing is masked. NumPy itself drops the masks of arrays that lie in nested lists."""
    if isinstance(cells, list | tuple):
        masks = {at: mask for at, part in enumerate(cells) if (mask := _mask_of(part)) is not None}
        if not masks:
            return None
        unmasked = np.zeros_like(masks[min(masks)])
        return np.array([masks.get(at, unmasked) for at in range(len(cells))])
    return np.ma.getmaskarray(cells) if isinstance(cells, np.ma.MaskedArray) and cells.mask.any() else None


def _masked_cells(masked_bytes: NDArray[np.bool_]) -> NDArray[np.bool_]:
    is_masked = np.asarray(masked_bytes.all(axis=3))
    if (is_in_part := masked_bytes.any(axis=3) & ~is_masked).any():
        x, y, z = np.unravel_index(np.argmax(is_in_part), is_in_part.shape)
        raise Problem(f"cells: cell {x},{y},{z} is masked in part; mask all four of its bytes, or none")
    return is_masked


def _packed(array: NDArray[Any], palette: Palette) -> WritableCells:
    for extreme in (array.min(initial=0), array.max(initial=0)):
        if not 0 <= extreme <= 255:
            raise Problem(f"cells must hold numbers from 0 to 255, not {extreme}")
    if array.ndim == 3:
        cells = np.array([palette.cell_of(material) for material in range(MATERIAL_COUNT)], np.uint32)
        return np.ascontiguousarray(cells[array.swapaxes(1, 2)])
    try:
        return pack_cells(array.astype(np.uint8, copy=False), palette)
    except Problem as problem:
        raise Problem(f"cells: {problem}") from None
