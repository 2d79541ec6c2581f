"""Cells as users hold them: uint8, indexed [x, y, z, byte of the cell]."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.cell import ROTATIONS

CellBytes = Annotated[NDArray[np.uint8], 4]


def unpack_cells(cells: Cells) -> CellBytes:
    """A view of the same memory, as reordering it would take longer than reading it did."""
    return cells[..., None].view(np.uint8).swapaxes(1, 2)


def check_rotations(cell_bytes: CellBytes) -> None:
    rotations = cell_bytes[..., 1]
    if rotations.max(initial=0) >= ROTATIONS:
        x, y, z = np.unravel_index(np.argmax(rotations >= ROTATIONS), rotations.shape)
        raise Problem(
            f"cell {x},{y},{z} has a rotation of {rotations[x, y, z]}; the highest is {ROTATIONS - 1}"
        )


def pack_cells(cell_bytes: CellBytes) -> WritableCells:
    """In a new array."""
    check_rotations(cell_bytes)
    return np.ascontiguousarray(cell_bytes).view(np.uint32)[..., 0].swapaxes(1, 2).copy()


def materials_in(cells: NDArray[np.uint32]) -> set[int]:
    """The ids on either side of packed cells, without air."""
    is_used = np.zeros(256, bool)
    flat = cells.reshape(-1)
    for start in range(0, flat.size, 1 << 16):  # indexing makes eight bytes of each id
        is_used[flat[start : start + (1 << 16), None].view(np.uint8)[:, 2:]] = True
    return set(np.flatnonzero(is_used).tolist()) - {0}


def renumber_materials(cells: Cells, new_ids: dict[int, int]) -> WritableCells:
    """In a new array. Ids that are not listed stay."""
    table = np.arange(256, dtype=np.uint8)
    table[list(new_ids)] = list(new_ids.values())
    renumbered = cells.copy()
    for layer in renumbered:
        sides = layer[..., None].view(np.uint8)[..., 2:]
        sides[:] = table[sides]
    return renumbered
