"""Whether a change lets something that moves out of a box."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from chunkserve.falling.flooding import DRY, REACH_CELLS
from chunkserve.falling.occupancy import FIXED, LIQUID, POWDER, SOURCE
from chunkserve.falling.spills import Spill, spread_spill
from chunkserve.falling.wetting import FlowTables, flow_tables_of
from chunkserve.voxels.arrays import IntegerRows, MaterialTable
from chunkserve.voxels.cell import side_a_of, side_b_of
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.materials import materials_in
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.wrapping import outside_along_axes
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.editor import RetryNeeded
from chunkserve.world.edits.skipping import marker_of, skip_cells

# How far from the changed cells a spill is followed. A source cannot get to the sides of that.
AROUND_CELLS = REACH_CELLS + 1
DOWN_CELLS = 48
# Following one takes milliseconds, so a batch with more is followed in a trial, outside the write lock.
MAX_LOCKED_OPENINGS = 16
_SPILLING = (SOURCE, LIQUID, POWDER)


class Spills:
    """Finds what one batch lets out of a box. The batch may be run several times."""

    def __init__(self, box: Box) -> None:
        # How often a material that moves was found near an opening and followed, in all runs.
        self.followed_count = 0
        self._box = box
        # Those of the last run, with the fingerprint of its palette, and what follows from the two.
        self._changes: tuple[bytes, ChangedCells] | None = None
        self._openings: list[Box] = []
        self._surroundings: list[Box] = []
        # What trials of those changes found to spill through an opening, by the stamp of the ground round it.
        self._found: dict[tuple[Box, bytes], list[int]] = {}

    def materials(self, draft: Draft, *, is_trial: bool = False) -> Iterator[int]:
        """Powders, liquids and sources that the draft gives a way out of the box. One may come twice.

        Raises `RetryNeeded` if it needs a trial, or another one.
        """
        flow, changes = flow_tables_of(draft.palette), (draft.snapshot.fingerprint, draft.changes())
        if changes != self._changes:
            self._changes, self._found = changes, {}
            self._openings = list(_openings(draft.changes(), flow.weights))
            self._surroundings = [_followed(opening).box for opening in self._openings]
        if len(self._openings) <= MAX_LOCKED_OPENINGS:
            for opening in self._openings:
                yield from (material for material, _ in self._spilled_through(opening, draft, flow))
            return
        keys = list(zip(self._openings, draft.stamps_before(self._surroundings), strict=True))
        if not is_trial and sum(key not in self._found for key in keys) > MAX_LOCKED_OPENINGS:
            raise RetryNeeded
        for opening, stamp in keys:
            if (found := self._found.get((opening, stamp))) is None:
                found = [material for material, _ in self._spilled_through(opening, draft, flow)]
            if is_trial:
                self._found[opening, stamp] = found
            yield from found

    def seal(self, draft: Draft, may_spill: Callable[[int], bool]) -> None:
        """Skips the changed cells that touch what they would let out, unless there are too many openings."""
        flow = flow_tables_of(draft.palette)
        openings = list(_openings(draft.changes(), flow.weights))
        for opening in openings if len(openings) <= MAX_LOCKED_OPENINGS else ():
            for material, reached_before in self._spilled_through(opening, draft, flow):
                if not may_spill(material):
                    around = Grid.of_box(Grid.of_box(opening).padded_box(1))
                    around = around.between(opening.min[1] - 1, opening.max[1] + 2)
                    positions = _touching(reached_before, _followed(opening), around)
                    skip_cells(draft, marker_of(positions, draft.snapshot.size))

    def _spilled_through(
        self, opening: Box, draft: Draft, flow: FlowTables
    ) -> Iterator[tuple[int, NDArray[np.bool_]]]:
        """Yields each material, with the cells of `_followed` that it could get to before."""
        grid = _followed(opening)
        if not (is_out := _out_of(self._box, grid, draft.snapshot.size)).any():
            return
        near = materials_in(draft.sample(_followed(opening, down_cells=0)))
        materials = [material for material in sorted(near) if flow.weights[material] in _SPILLING]
        if not materials:
            return
        self.followed_count += len(materials)
        after, generated = draft.sample(grid), draft.snapshot.generator.sample(grid)
        for material in materials:
            reached = _reached(Spill(after, generated, flow, material)) & is_out
            if reached.any():
                reached_before = _reached(Spill(draft.sample(grid, before=True), generated, flow, material))
                if (reached & ~reached_before).any():
                    yield material, reached_before


def _openings(changes: ChangedCells, weights: MaterialTable) -> Iterator[Box]:
    """In each chunk, the box round the changed cells that something could move through."""
    for change in changes.chunks:
        lightest = np.minimum(weights[side_a_of(change.after)], weights[side_b_of(change.after)])
        if len((opened := change.part(lightest < FIXED)).indices):
            yield opened.box()


def _followed(opening: Box, *, down_cells: int = DOWN_CELLS) -> Grid:
    around = Grid.of_box(Grid.of_box(opening).padded_box(AROUND_CELLS))
    return around.between(opening.min[1] - down_cells, opening.max[1] + AROUND_CELLS + 1)


def _reached(spill: Spill) -> NDArray[np.bool_]:
    steps = np.empty(spill.cells.shape, np.uint8)
    spread_spill(spill, steps)
    return np.asarray(steps != DRY)


def _touching(is_marked: NDArray[np.bool_], grid: Grid, part: Grid) -> IntegerRows:
    """The positions of the grid's marked cells within a part of it, and of the 26 around each."""
    (x, y, z), (nx, ny, nz) = np.subtract(part.origin_cell, grid.origin_cell), part.shape
    padded = np.pad(is_marked[x : x + nx, z : z + nz, y : y + ny], 1)
    for axis in range(3):
        padded = padded | np.roll(padded, 1, axis) | np.roll(padded, -1, axis)
    return np.argwhere(padded)[:, [0, 2, 1]] + part.origin_cell - 1


def _out_of(box: Box, grid: Grid, size: WorldSize) -> NDArray[np.bool_]:
    """What gets to the grid's sides or bottom may go on to the box's sides, if the box has any."""
    out_x, out_y, out_z = outside_along_axes(box, grid, size)
    if min(Grid.of_box(box).shape[::2]) < size.cells:
        out_x[[0, -1]] = out_z[[0, -1]] = out_y[0] = True
    return np.asarray(out_x[:, None, None] | out_z[:, None] | out_y)
