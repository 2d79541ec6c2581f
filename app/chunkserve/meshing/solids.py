"""Cells as a collider sees them."""

import numpy as np

from chunkserve.compiler.bits import at
from chunkserve.compiler.jit import kernel
from chunkserve.voxels.arrays import Cells, MaterialTable, WritableCells
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, side_a_of, side_b_of, with_sides
from chunkserve.voxels.materials import note_materials


@kernel
def is_all_opaque_solid(cells: Cells, hides: MaterialTable, solid: MaterialTable) -> bool:
    """Returns whether every material but air hides and is solid. Such cells look as they collide."""
    flat, seen = cells.reshape(cells.size), np.zeros(MATERIAL_COUNT, np.uint8)
    note_materials(flat, seen)
    others = 0
    for material in range(AIR + 1, MATERIAL_COUNT):
        others += seen[material] > hides[material] & solid[material]
    return others == 0


@kernel
def keep_solid(cells: WritableCells, solid: MaterialTable) -> None:
    """Turns every material that is not solid into air."""
    flat = cells.reshape(cells.size)
    for index in range(len(flat)):
        a, b = side_a_of(flat[index]), side_b_of(flat[index])
        flat[index] = with_sides(flat[index], a * solid[at(a)], b * solid[at(b)])
