"""Finds the faces between the two prisms of a cell, and merges them along rows of cells that are alike."""

import numpy as np

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper
from chunkserve.meshing.lines import FlatCells, Layout, Words, as_face, cell_index, is_inner, spot_step
from chunkserve.meshing.occlusion import Occlusion, is_level
from chunkserve.meshing.records import record
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import AIR, ALL_NORMALS, rotation_of, side_a_of, side_b_of, sides_of
from chunkserve.voxels.faces import EDGE_U, FACING, OUTLINES

# For each rotation, the direction that prism B's diagonal faces. Prism A's is its opposite.
_DIAGONAL_B = np.array([FACING.tolist().index(normal) for normal in ALL_NORMALS.tolist()], np.uint8)
# And the axis that it runs along.
_AXIS = EDGE_U[_DIAGONAL_B].argmax(axis=1).astype(np.uint8)


@helper
def shows(material: int, against: int, hides: MaterialTable) -> bool:
    """Returns whether a material has a face where it meets another."""
    return bool((material != AIR) & (material != against) & (hides[at(against)] == 0))


@helper
def _are_alike(cells: FlatCells, layout: Layout, cell: int, spot: int) -> bool:
    """Whether the cell at `spot` is an inner one that looks like `cell`."""
    other = cells[at(cell_index(layout, spot))]
    same_diagonal = _DIAGONAL_B[at(rotation_of(other))] == _DIAGONAL_B[at(rotation_of(cell))]
    return bool(same_diagonal & (sides_of(other) == sides_of(cell)) & is_inner(layout, spot))


@helper
def write_diagonals(
    cells: FlatCells,
    layout: Layout,
    splits: Words,
    occlusion: Occlusion,
    hides: MaterialTable,
    greedy: bool,
    scratch: Words,
    found: Words,
) -> int:
    """Writes the faces of the cells in `splits`, and returns how many. `found` needs a spare word."""
    steps, firsts = scratch[:3], scratch[3:]
    for axis in range(3):
        steps[axis] = spot_step(layout, axis)
    count = total = 0
    for spot in splits:
        if is_inner(layout, spot):
            cell, firsts[at(count)] = cells[at(cell_index(layout, spot))], spot
            before = spot - steps[_AXIS[at(rotation_of(cell))]]
            count += 1 - (greedy & _are_alike(cells, layout, cell, before))
    for first in firsts[:count]:
        cell = cells[at(cell_index(layout, first))]
        a, b, direction = side_a_of(cell), side_b_of(cell), word(_DIAGONAL_B[at(rotation_of(cell))])
        axis = word(_AXIS[at(rotation_of(cell))])
        spot, width, goes_on = first, 0, True
        while goes_on:
            last, spot, width = spot, spot + steps[at(axis)], width + 1
            goes_on = greedy & _are_alike(cells, layout, cell, spot)
            stretches = goes_on
            for each in (last, spot):
                stretches = stretches and is_level(occlusion, layout, each, direction, axis)
            if stretches:
                continue
            start = spot - width * steps[at(axis)]
            for material, against, facing in ((a, b, direction ^ 1), (b, a, direction)):
                found[at(total)] = as_face(record(start, width, 1, OUTLINES * facing, 0), material)
                total += shows(material, against, hides)
            width = 0
    return total
