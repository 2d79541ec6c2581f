"""Standing layers: those with `on`, such as plants. They are painted last, on cells that are finished.

Their conditions run only for the few cells that have the right cube beneath.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.brushes import Brush, fills_of
from chunkserve.terrain.custom.footholds import (
    ON,
    OVER,
    LayerBits,
    base_may_bear,
    copy_heights,
    depths_of,
    list_footholds,
    paint_footholds,
)
from chunkserve.terrain.custom.formulas import Formulas
from chunkserve.terrain.custom.inputs import GroundYs, lanes_of_cells
from chunkserve.terrain.custom.program import DEPTH, Program
from chunkserve.terrain.custom.surveying import run_survey
from chunkserve.terrain.height_field import HeightField
from chunkserve.voxels.arrays import Integers, WritableCells
from chunkserve.voxels.cell import MATERIAL_COUNT, is_cube, is_shaped, shape_of, turn_of
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Grid
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.shape_tables import SIXTEENTHS
from chunkserve.voxels.volume import Profile

_FLOOR = 1 << 3


class _Round(NamedTuple):
    """Layers that are painted together, as none changes what a later one reads above or beneath a cell."""

    program: Program
    bits: LayerBits
    cells: Integers


class StandingLayers:
    """The layers of one file that have `on`."""

    def __init__(
        self, brushes: Sequence[Brush], assembler: Assembler, formulas: Formulas, palette: Palette
    ) -> None:
        self._size_cells, self._solid, self._fills = assembler.size_cells, palette.solid, fills_of(palette)
        rounds: list[list[tuple[Brush, int]]] = []
        for brush in brushes:
            where = formulas.read_condition(brush.where, ("layers", brush.number, "where"), depth_counter=0)
            has_depth = any(assembler.steps[each].code == DEPTH for each in assembler.used_by([where]))
            if not rounds or has_depth or any(_may_change(each, brush.on) for each, _ in rounds[-1]):
                rounds.append([])
            rounds[-1].append((brush, where))
        self._rounds = [_round_of(layers, assembler) for layers in rounds]
        self._bits = np.bitwise_or.reduce([each.bits for each in self._rounds])
        self._reach_up = sum(each.program.reach_up for each in self._rounds)
        self._shows_from_afar = any(_shows_from_afar(brush.cell, palette) for brush in brushes)

    def show_in(self, grid: Grid) -> bool:
        """Whether the grid gets them. Columns that stand apart are drawn without plants anyway."""
        return grid.step == 1 or self._shows_from_afar

    def may_stand_on(self, base: HeightField, grid: Grid) -> bool:
        """Whether they may paint any cell of the grid, where there is nothing but the base."""
        (rock, sea, _), low_y = base.strata, grid.origin_cell[1]
        past_y = low_y + grid.shape[1]
        return base_may_bear(base.surveyed(grid)[0], rock, sea, self._bits, low_y - len(self._rounds), past_y)

    def widened(self, grid: Grid) -> Grid:
        """The grid with the heights that its cells depend on. Each round reads one more cell beneath."""
        (x, y, z), (nx, ny, nz), step = grid
        beneath = len(self._rounds)
        return Grid((x, y - beneath, z), (nx, beneath + ny + self._reach_up, nz), step)

    def raised(self, profile: Profile) -> Profile:
        """What is left of a widened grid's profile, as the air just over anything may now be painted."""
        air = profile.air
        for _ in self._rounds:
            air &= air << 1
        air |= profile.air & -1 << min(max(MAX_CELL_Y + 1 - profile.low_y, 0), profile.height)
        low_y, past_y = profile.low_y + len(self._rounds), profile.low_y + profile.height - self._reach_up
        return profile._replace(air=air).between(low_y, past_y)

    def paint(self, grid: Grid, ground_ys: GroundYs, cells: WritableCells, out: WritableCells) -> None:
        """Paints the cells of a widened grid, and copies them to `out` without the added heights."""
        low_y = grid.origin_cell[1]
        low_j, past_j = max(MIN_CELL_Y - low_y, 1), min(MAX_CELL_Y + 1 - low_y, cells.shape[2])
        for program, bits, new_cells in self._rounds if low_j < past_j else ():
            if (footholds := list_footholds(cells, bits, low_j, past_j)).size:
                inputs = lanes_of_cells(footholds, grid.origin_cell, grid.step, self._size_cells, ground_ys)
                if program.depth_counters:
                    inputs = np.concatenate([inputs, depths_of(footholds, cells, self._solid)])
                paint_footholds(
                    footholds, run_survey(program, inputs)[0], bits, new_cells, self._fills, cells
                )
        copy_heights(cells, len(self._rounds), out)


def _may_change(brush: Brush, materials: Sequence[int]) -> bool:
    """Whether the brush may make or replace a cube of one of these materials."""
    return (is_cube(brush.cell) and brush.material in materials) or not set(brush.over).isdisjoint(materials)


def _round_of(layers: Sequence[tuple[Brush, int]], assembler: Assembler) -> _Round:
    bits = np.zeros((2, MATERIAL_COUNT), np.int64)
    for number, (brush, _) in enumerate(layers):
        bits[ON, brush.on] |= np.int64(1) << number
        bits[OVER, brush.over] |= np.int64(1) << number
    program = assembler.computing([where for _, where in layers])
    return _Round(program, bits, np.array([brush.cell for brush, _ in layers], np.int64))


def _shows_from_afar(cell: int, palette: Palette) -> bool:
    """Whether coarse meshes may draw the cell. They leave out a shape that is small and covers no floor."""
    if not is_shaped(cell):
        return True
    tables, shape = palette.shapes.tables, shape_of(cell)
    return bool(2 * tables.volumes[shape] >= SIXTEENTHS**3 or tables.covers[shape, turn_of(cell)] & _FLOOR)
