"""Cells as users hold them: uint8, indexed [x, y, z, byte of the cell]."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.cell import MATERIAL_COUNT, ROTATIONS

CellBytes = Annotated[NDArray[np.uint8], 4]


def unpack_cells(cells: Cells) -> CellBytes:
    """Packed cells as bytes. The result is a view of the same memory, as reordering it would be slow."""
    return cells[..., None].view(np.uint8).swapaxes(1, 2)


def check_rotations(cell_bytes: CellBytes) -> None:
    """Raises a `Problem` that names the first cell whose rotation is out of range."""
    rotations = cell_bytes[..., 1]
    if rotations.max(initial=0) >= ROTATIONS:
        x, y, z = np.unravel_index(np.argmax(rotations >= ROTATIONS), rotations.shape)
        raise Problem(
            f"cell {x},{y},{z} has a rotation of {rotations[x, y, z]}; the highest is {ROTATIONS - 1}"
        )


def pack_cells(cell_bytes: CellBytes) -> WritableCells:
    """Checks the cells, and packs them into a new array."""
    check_rotations(cell_bytes)
    return np.ascontiguousarray(cell_bytes).view(np.uint32)[..., 0].swapaxes(1, 2).copy()


def sides_in(cells: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """The cells' materials, as a view of the same memory with one more axis for side A and side B."""
    return cells[..., None].view(np.uint8)[..., 2:]


def cells_of_planes(planes: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Packed cells, from one row for each of their four bytes."""
    return np.stack(list(planes), axis=1).view("<u4").ravel()


def renumber_materials(cells: Cells, new_ids: dict[int, int]) -> WritableCells:
    """A copy of the cells with new material ids. Ids that are not listed stay."""
    table = np.arange(MATERIAL_COUNT, dtype=np.uint8)
    table[list(new_ids)] = list(new_ids.values())
    renumbered = cells.copy()
    for layer in renumbered:
        sides = sides_in(layer)
        sides[:] = table[sides]
    return renumbered
