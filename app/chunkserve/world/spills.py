"""Whether a change lets something that moves out of a box."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from chunkserve.physics.flooding import DRY, REACH_CELLS
from chunkserve.physics.ground import mark_materials
from chunkserve.physics.occupancy import FIXED, LIQUID, POWDER, SOURCE, weights_of
from chunkserve.physics.spills import Spill, spread_spill
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.size import WorldSize
from chunkserve.world.draft import Draft

# How far from the changed cells a spill is followed. A source cannot get to the sides of that.
AROUND_CELLS = REACH_CELLS + 1
DOWN_CELLS = 48
_SPILLING = (SOURCE, LIQUID, POWDER)


def spilled_materials(draft: Draft, box: Box) -> Iterator[int]:
    """Powders, liquids and sources that the draft gives a way out of the box. One may come twice."""
    weights = weights_of(draft.palette)
    for change in draft.changes().chunks:
        lightest = np.minimum(weights[change.after >> 16 & 255], weights[change.after >> 24])
        if len((opened := change.part(lightest < FIXED)).indices):
            yield from _spilled_through(opened.box(), draft, box, weights)


def _spilled_through(opening: Box, draft: Draft, box: Box, weights: MaterialTable) -> Iterator[int]:
    low_y, high_y = opening.min[1], opening.max[1] + AROUND_CELLS + 1
    around = Grid.of_box(Grid.of_box(opening).padded_box(AROUND_CELLS))
    grid = around.between(low_y - DOWN_CELLS, high_y)
    if not (is_out := _out_of(box, grid, draft.snapshot.size)).any():
        return
    is_near = np.empty(256, np.uint8)
    mark_materials(draft.sample(around.between(low_y, high_y)), is_near)
    materials = [material for material in np.flatnonzero(is_near).tolist() if weights[material] in _SPILLING]
    if not materials:
        return
    after, generated = draft.sample(grid), draft.snapshot.generator.sample(grid)
    for material in materials:
        reached = _reached(Spill(after, generated, weights, material)) & is_out
        if reached.any():
            reached_before = _reached(Spill(draft.sample_before(grid), generated, weights, material))
            if (reached & ~reached_before).any():
                yield material


def _reached(spill: Spill) -> NDArray[np.bool_]:
    steps = np.empty(spill.cells.shape, np.uint8)
    spread_spill(spill, steps)
    return np.asarray(steps != DRY)


def _out_of(box: Box, grid: Grid, size: WorldSize) -> NDArray[np.bool_]:
    """What gets to the grid's sides or bottom may go on to the box's sides, if the box has any."""
    x, y, z = (np.arange(grid.shape[axis]) + grid.origin_cell[axis] - box.min[axis] for axis in range(3))
    width, height, depth = Grid.of_box(box).shape
    out_x, out_y, out_z = x % size.cells >= width, (y < 0) | (y >= height), z % size.cells >= depth
    if min(width, depth) < size.cells:
        out_x[[0, -1]] = out_z[[0, -1]] = out_y[0] = True
    return np.asarray(out_x[:, None, None] | out_z[:, None] | out_y)
