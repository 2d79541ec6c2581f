"""Puts one cell in the place of some materials, and keeps the form of the cells that hold others too."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import Cells, MaterialTable, WritableCells
from chunkserve.voxels.cell import AIR, CUBES, is_cube, is_shaped, side_a_of, side_b_of
from chunkserve.voxels.cell_bytes import sides_in


def replaced(
    cells: Cells, is_listed: MaterialTable, new: int, hides: MaterialTable
) -> tuple[WritableCells, NDArray[np.bool_]]:
    """Returns new cells, and which of them replace the old ones.

    A cube's material takes the place of each listed side, so a ramp of grass becomes a ramp of snow. Any
    other cell replaces only whole cells, and shapes whose material is listed.
    """
    is_side_listed, has_shape = is_listed.view(bool)[sides_in(cells)], is_shaped(cells)
    on_a, on_b = is_side_listed[..., 0], is_side_listed[..., 1]
    if not is_cube(new):
        return np.full_like(cells, new), on_a & (on_b | has_shape)
    result, material = cells.copy(), side_a_of(new)
    sides_in(result)[is_side_listed] = material
    result[on_a & on_b] = new
    if has_shape.any():
        # A shape of air, or of what fills it, is gone. A fill may neither hide the shape nor be its material.
        is_gone = has_shape & on_a & ~on_b & ((material == AIR) | is_cube(result))
        result[is_gone] = CUBES[side_b_of(cells[is_gone])]
        on_b = on_b & ~(has_shape & (bool(hides[material]) | is_cube(result)))
    return result, on_a | on_b
