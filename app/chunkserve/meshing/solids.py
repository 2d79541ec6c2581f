"""Cells as a collider sees them."""

import numpy as np

from chunkserve.jit import kernel, kernel_with_gil
from chunkserve.meshing.bits import at
from chunkserve.voxels.arrays import Cells, MaterialTable, WritableCells
from chunkserve.voxels.cell import AIR, pack_cell, rotation_of, side_a_of, side_b_of


@kernel_with_gil
def is_all_opaque_solid(cells: Cells, hides: MaterialTable, solid: MaterialTable) -> bool:
    """Apart from air. Such cells look as they collide."""
    flat, seen = cells.reshape(cells.size), np.zeros(256, np.uint8)
    for index in range(len(flat)):
        seen[at(side_a_of(flat[index]))] = seen[at(side_b_of(flat[index]))] = 1
    others = 0
    for material in range(AIR + 1, 256):
        others += seen[material] > hides[material] & solid[material]
    return others == 0


@kernel
def keep_solid(cells: WritableCells, solid: MaterialTable) -> None:
    """Turns every material that is not solid into air."""
    flat = cells.reshape(cells.size)
    for index in range(len(flat)):
        a, b = side_a_of(flat[index]), side_b_of(flat[index])
        flat[index] = pack_cell(rotation_of(flat[index]), a * solid[at(a)], b * solid[at(b)])
