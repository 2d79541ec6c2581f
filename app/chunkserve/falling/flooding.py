"""Lets a source, such as the sea, flow for one tick in one chunk.

A source's cell has a number of steps: how far sideways it is from where the source stood. That is 0 where the
generator put one. Any other cube keeps the number as its rotation, so that it lasts as long as the cell does;
a wedge or a shape has no byte to spare, and its number is worked out from the cells that feed it.

Every flood ends, as cells only fill and their numbers only fall.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel
from chunkserve.falling.wetting import (
    BOTH_PRISMS,
    PRISM_A,
    PRISM_B,
    CellPart,
    FlowTables,
    may_fill,
    open_prisms,
    packed_at,
    wet_prisms,
    would_wet,
)
from chunkserve.voxels.arrays import Cells, MaterialTable, WritableCells
from chunkserve.voxels.cell import AIR, is_cube, pack_cell, rotation_of, side_a_of, side_b_of, with_sides
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector

REACH_CELLS = 16
# What `flood_chunk` gives in place of a count.
NEEDS_WIDE_MARGIN = -1

# The number of steps of a cell that no source has reached.
DRY = 255
# From a cell to those that can feed it, as x, y and z.
_FEEDERS = ((0, 1, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1))


class _Window(NamedTuple):
    cells: Cells
    generated: Cells
    flow: FlowTables
    steps: Annotated[NDArray[np.uint8], 3, WRITABLE]


@kernel
def flood_chunk(cells: Cells, generated: Cells, flow: FlowTables, flooded: WritableCells) -> int:
    """Writes the chunk's next cells, and gives how many differ.

    `cells` and `generated` are the chunk with a margin on its four sides and its top: 1 cell, or if that is
    not enough, `REACH_CELLS`.
    """
    margin = cells.shape[2] - CHUNK_SIZE
    window = _Window(cells, generated, flow, np.empty(cells.shape, np.uint8))
    if _read_steps(window):
        if margin < REACH_CELLS:
            return NEEDS_WIDE_MARGIN
        while _carry_through_wedges(window):
            pass
    changed = 0
    for x in range(CHUNK_SIZE):
        for z in range(CHUNK_SIZE):
            for y in range(CHUNK_SIZE):
                flooded[x, z, y] = _next_cell(window, (x + margin, y, z + margin))
                changed += flooded[x, z, y] != cells[x + margin, z + margin, y]
    return changed


@helper
def steps_of(packed: int, generated: int, weights: MaterialTable) -> int:
    """Returns a cell's number of steps. It is DRY with no source, or for a wedge that was generated dry."""
    if not wet_prisms(packed, weights):
        return DRY
    if wet_prisms(generated, weights):
        return 0
    return rotation_of(packed) if is_cube(packed) else DRY


@helper
def _read_steps(window: _Window) -> bool:
    """Fills the window's steps. Returns whether a wedge's number is still to be worked out."""
    has_wedges = False
    for x in range(window.cells.shape[0]):
        for z in range(window.cells.shape[1]):
            for y in range(window.cells.shape[2]):
                packed = int(window.cells[x, z, y])
                steps = window.steps[x, z, y] = steps_of(
                    packed, int(window.generated[x, z, y]), window.flow.weights
                )
                has_wedges |= steps == DRY and wet_prisms(packed, window.flow.weights) != 0
    return has_wedges


@helper
def _carry_through_wedges(window: _Window) -> bool:
    """Gives each wet wedge the best number that a neighbour offers. Returns whether any fell."""
    lowered = False
    for x in range(window.cells.shape[0]):
        for z in range(window.cells.shape[1]):
            for y in range(window.cells.shape[2] - 1, -1, -1):
                packed = int(window.cells[x, z, y])
                prisms = wet_prisms(packed, window.flow.weights)
                if prisms and not is_cube(packed):
                    steps, _ = _best_feed(window, (x, y, z), prisms)
                    if steps < window.steps[x, z, y]:
                        window.steps[x, z, y], lowered = steps, True
    return lowered


@helper
def _next_cell(window: _Window, cell: Vector) -> int:
    x, y, z = cell
    packed = int(window.cells[x, z, y])
    side_a, side_b = side_a_of(packed), side_b_of(packed)
    prisms = open_prisms(packed, window.flow.weights)
    # A shorter way may have been opened to a cube that is already full.
    may_get_nearer = is_cube(packed) and 0 < window.steps[x, z, y] < DRY
    if not prisms and not may_get_nearer:
        return packed
    steps, material = _best_feed(window, cell, prisms or BOTH_PRISMS)
    if steps != DRY and wet_prisms(int(window.generated[x, z, y]), window.flow.weights):
        steps = 0
    if may_get_nearer:
        is_nearer = material == side_a and steps < window.steps[x, z, y]
        return pack_cell(steps, material, material) if is_nearer else packed
    if steps > REACH_CELLS:
        return packed
    side_a, side_b = material if prisms & PRISM_A else side_a, material if prisms & PRISM_B else side_b
    flooded = with_sides(packed, side_a, side_b)
    return pack_cell(steps, side_a, side_b) if is_cube(flooded) else flooded


@helper
def _best_feed(window: _Window, cell: Vector, prisms: int) -> tuple[int, int]:
    """Returns the lowest number of steps that a neighbour offers these prisms, and its material."""
    best, material, weights = DRY, AIR, window.flow.weights
    width, _, height = window.cells.shape
    for toward in _FEEDERS:
        x, y, z = cell[0] + toward[0], cell[1] + toward[1], cell[2] + toward[2]
        if not (0 <= x < width and 0 <= z < width and y < height):
            continue
        steps, feeder = window.steps[x, z, y] + 1 - toward[1], int(window.cells[x, z, y])
        if steps >= best:
            continue
        wet = CellPart((x, y, z), wet_prisms(feeder, weights))
        if would_wet(window.cells, window.generated, window.flow, wet, CellPart(cell, prisms)):
            offered = side_a_of(feeder) if wet.prisms & PRISM_A else side_b_of(feeder)
            if may_fill(packed_at(window.cells, cell), window.flow, offered):
                best, material = steps, offered
    return best, material
