"""Finds every cell of a box that an endless supply of a powder, a liquid or a source could get to."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel, routine
from chunkserve.falling.flooding import DRY, REACH_CELLS, steps_of
from chunkserve.falling.occupancy import POWDER, SOURCE, weight_of
from chunkserve.falling.wetting import (
    CellPart,
    FlowTables,
    may_fill,
    open_prisms,
    packed_at,
    wet_prisms,
    would_wet,
)
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.cell import is_cube, is_shaped, side_a_of, side_b_of
from chunkserve.voxels.coordinates import Vector

# Indexed as the cells are. DRY where nothing gets to; else a source's steps, or 0.
Steps = Annotated[NDArray[np.uint8], 3, WRITABLE]

_WAYS = ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))


class Spill(NamedTuple):
    """One material that spreads through a box of cells. `generated` is that box as the generator makes it."""

    cells: Cells
    generated: Cells
    flow: FlowTables
    material: int


@kernel
def spread_spill(spill: Spill, steps: Steps) -> None:
    """Fills `steps` layer by layer from the top, as nothing rises."""
    width, depth, height = spill.cells.shape
    stack, is_stacked = np.empty((width * depth, 2), np.int64), np.zeros((width, depth), np.bool_)
    for y in range(height - 1, -1, -1):
        count = 0
        for x in range(width):
            for z in range(depth):
                steps[x, z, y] = _steps_from_above(spill, steps, (x, y, z))
                if steps[x, z, y] != DRY and spill.flow.weights[spill.material] != POWDER:
                    stack[count, 0], stack[count, 1], is_stacked[x, z] = x, z, True
                    count += 1
        while count:
            count -= 1
            x, z = stack[count, 0], stack[count, 1]
            is_stacked[x, z] = False
            further = steps[x, z, y] + (spill.flow.weights[spill.material] == SOURCE)
            for dx, dz in _WAYS[1:]:
                to_x, to_z = x + dx, z + dz
                if not (0 <= to_x < width and 0 <= to_z < depth) or further >= steps[to_x, to_z, y]:
                    continue
                if further <= REACH_CELLS and _can_enter(spill, (x, y, z), (to_x, y, to_z)):
                    steps[to_x, to_z, y] = further
                    if not is_stacked[to_x, to_z]:
                        stack[count, 0], stack[count, 1], is_stacked[to_x, to_z] = to_x, to_z, True
                        count += 1


@helper
def _steps_from_above(spill: Spill, steps: Steps, cell: Vector) -> int:
    """Returns the steps that a cell gets from the layer above, or from its own material."""
    (x, y, z), (width, depth, height) = cell, spill.cells.shape
    packed, weight = int(spill.cells[x, z, y]), spill.flow.weights[spill.material]
    best = DRY
    if (side_a_of(packed) == spill.material and not is_shaped(packed)) or side_b_of(packed) == spill.material:
        if weight == SOURCE:
            steps_here = steps_of(packed, int(spill.generated[x, z, y]), spill.flow.weights)
            best = 0 if steps_here == DRY else steps_here
        elif is_cube(packed):
            return 0
    for way in range(len(_WAYS) if weight == POWDER else 1):
        from_x, from_z = x + _WAYS[way][0], z + _WAYS[way][1]
        if not (0 <= from_x < width and 0 <= from_z < depth and y + 1 < height):
            continue
        above = from_x, y + 1, from_z
        if steps[from_x, from_z, y + 1] >= best or not _can_enter(spill, above, cell):
            continue
        if way == 0 or _can_enter(spill, above, (x, y + 1, z)):
            best = steps[from_x, from_z, y + 1]
    return best


@routine
def _can_enter(spill: Spill, start: Vector, end: Vector) -> bool:
    cells, generated, flow, material = spill
    weights = flow.weights
    if weights[material] != SOURCE:
        return bool(weight_of(packed_at(cells, end), weights) < weights[material])
    wet = wet_prisms(packed_at(cells, start), weights) | open_prisms(packed_at(cells, start), weights)
    dry = open_prisms(packed_at(cells, end), weights)
    return may_fill(packed_at(cells, end), flow, material) and would_wet(
        cells, generated, flow, CellPart(start, wet), CellPart(end, dry)
    )
