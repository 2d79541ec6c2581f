"""Cells as users hold them: uint8, indexed [x, y, z, byte of the cell]."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, ROTATIONS, SHAPED, Cell, is_shaped, shape_of
from chunkserve.voxels.palette import Palette

CellBytes = Annotated[NDArray[np.uint8], 4]


def unpack_cells(cells: Cells) -> CellBytes:
    """Packed cells as bytes. The result is a view of the same memory, as reordering it would be slow."""
    return cells[..., None].view(np.uint8).swapaxes(1, 2)


def pack_cells(cell_bytes: CellBytes, palette: Palette | None = None) -> WritableCells:
    """Packs the cells into a new array, and calls `check_cells`."""
    cells = np.ascontiguousarray(cell_bytes).view(np.uint32)[..., 0].swapaxes(1, 2).copy()
    check_cells(cells, palette)
    return cells


def check_cells(cells: Cells, palette: Palette | None = None, *, first_x: int = 0) -> None:
    """Raises a `Problem` that names a cell which no world, or no world of this palette, may hold."""
    rotations = cells[..., None].view(np.uint8)[..., 1]
    if rotations.max(initial=0) >= ROTATIONS:
        for cell in np.unique(cells[rotations >= ROTATIONS]).tolist():
            if fault := fault_of(Cell.unpack(cell), palette):
                x, z, y = np.unravel_index(np.argmax(cells == cell), cells.shape)
                raise Problem(f"cell {first_x + x},{y},{z} {fault}")


def fault_of(cell: Cell, palette: Palette | None) -> str | None:
    """Returns what is wrong with a cell, as the end of a sentence, or None if nothing is."""
    if cell.rotation < ROTATIONS:
        return None
    if not SHAPED <= cell.rotation < SHAPED + ROTATIONS:
        return f"has a rotation of {cell.rotation}; the highest is 23, and a shape has 128 to 151"
    if cell.side_a == AIR:
        return "is a shape of air; its side_a must be a material"
    if cell.side_a == cell.side_b:
        return "is a shape that is filled with its own material; its side_b must be air or another one"
    if palette and cell.type not in palette.shapes.by_id:
        return f"has the shape {cell.type}, which this world lacks; /v1/world lists the shapes"
    if palette and palette.hides[cell.side_b]:
        return f"is a shape that is filled with {palette.name_of(cell.side_b)!r}, which would hide it"
    return None


def shapes_in(cells: Cells) -> set[int]:
    """Returns the ids of the cells' shapes."""
    return set(np.unique(shape_of(cells[is_shaped(cells)])).tolist())


def sides_in(cells: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """The cells' materials, as a view of the same memory with one more axis for side A and side B."""
    return cells[..., None].view(np.uint8)[..., 2:]


def cells_of_planes(planes: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Packed cells, from one row for each of their four bytes."""
    return np.stack(list(planes), axis=1).view("<u4").ravel()


def renumber_materials(
    cells: Cells, new_ids: Mapping[int, int], new_shape_ids: Mapping[int, int] | None = None
) -> WritableCells:
    """A copy of the cells with new material ids, and perhaps new shape ids. Ids that are not listed stay."""
    table, shape_table = np.tile(np.arange(MATERIAL_COUNT, dtype=np.uint8), (2, 1))
    table[list(new_ids)] = list(new_ids.values())
    renumbered = cells.copy()
    for layer in renumbered:
        sides = sides_in(layer)
        sides[:] = table[sides]
    if new_shape_ids:
        shape_table[list(new_shape_ids)] = list(new_shape_ids.values())
        shape_ids, has_shape = renumbered[..., None].view(np.uint8)[..., 0], is_shaped(renumbered)
        shape_ids[has_shape] = shape_table[shape_ids[has_shape]]
    return renumbered
