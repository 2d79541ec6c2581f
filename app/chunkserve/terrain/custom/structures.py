"""Finds where a file's structures stand. A site depends on its own columns, never on who asks."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.terrain.columns import GROUND_Y, Columns, measure_relief, paint_columns
from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.brushes import material_named
from chunkserve.terrain.custom.dry_ground import DryGround
from chunkserve.terrain.custom.formulas import Formulas
from chunkserve.terrain.custom.inputs import lanes_of_list
from chunkserve.terrain.custom.layers import NO_BASE, Layers, Survey, tile_list
from chunkserve.terrain.custom.program import GROUND, Program, Y
from chunkserve.terrain.custom.recipe import Mistake, Structure
from chunkserve.terrain.custom.scattering import (
    CORNER_Y,
    HEIGHT,
    KEEP,
    SITE_FIELDS,
    STRUCTURE,
    Scatter,
    columns_of_sites,
    list_sites,
    own_conditions,
    span_sites,
    stamp_sites,
)
from chunkserve.terrain.custom.surveying import run_survey
from chunkserve.terrain.generator import seeded_bytes
from chunkserve.terrain.height_field import HeightField, footprint_of
from chunkserve.terrain.noise import PERIOD_CELLS, Footprint
from chunkserve.voxels.arrays import Cells, IntegerRows, Integers, WritableCells
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, is_air
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Box, Grid
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.tops import STOP, STOP_Y, look_down
from chunkserve.voxels.turning import TURNS, turn_cells

# Bounds the sites that reach a column, and so a grid's memory.
_MAX_OVERLAP = 64
# A search costs much the same for few sites as for many, so small grids share that of their sector.
_SECTOR, _SECTOR_OVERLAP = 256, 64
_MAX_SECTOR_SITES = 8192
_SITES_AT_ONCE = 4096
# A base surveys so many columns together in the time that it takes for a single one.
_COLUMNS_FOR_THE_COST_OF_ONE = 120
_ANY_UNEVENNESS = -1
_NO_SITES = np.empty((0, SITE_FIELDS), np.int64)


class _Tops(NamedTuple):
    """By column: the first y above the highest solid cell, that cell's material or air, and `ground`."""

    ys: Integers
    materials: Integers
    ground_ys: NDArray[np.int16]
    # All true unless it was asked for.
    is_dry_ground: NDArray[np.bool_]


class Structures:
    """The structures of one terrain file."""

    def __init__(
        self,
        structures: Sequence[Structure],
        assembler: Assembler,
        formulas: Formulas,
        layers: Layers,
        *,
        seed: int,
        size: WorldSize,
        palette: Palette,
        models: Mapping[str, Cells],
        base: HeightField | None,
        on_dry_ground: bool,
    ) -> None:
        self._layers, self._size, self._base, self._solid = layers, size, base, palette.solid
        self.scatter = _scatter(structures, models, seed, size)
        self._sites: Section[IntegerRows] = budget.SURVEYS.section()
        sites_per_column = sum(structure.chance / structure.spacing**2 for structure in structures)
        self._is_sparse = sites_per_column * (_SECTOR + _SECTOR_OVERLAP) ** 2 <= _MAX_SECTOR_SITES
        self._sinks = np.array([structure.sink for structure in structures])
        self._unevenness = np.array(
            [_ANY_UNEVENNESS if each.level_within is None else each.level_within for each in structures]
        )
        self._dry_ground = DryGround(palette)
        self._needs_dry_ground = np.array([on_dry_ground and not each.on for each in structures])
        self._stands_on = np.zeros((len(structures), MATERIAL_COUNT), bool)
        wheres = []
        for number, structure in enumerate(structures):
            place = "structures", number, "on"
            on = [material_named(palette, name, place) for name in structure.on or ()]
            if loose := [material for material in on if not palette.solid[material]]:
                raise Mistake(f"{palette.name_of(loose[0])!r} is not solid, so nothing stands on it", place)
            self._stands_on[number, on or np.flatnonzero(palette.solid)] = True
            wheres.append(formulas.read_condition(structure.where, ("structures", number, "where")))
        self._where = assembler.computing(wheres)
        self._might = assembler.computing([_without_heights(assembler, where) for where in wheres])
        last = size.cells - 1
        self._top_ys = layers.classify_box(
            Box((0, MIN_CELL_Y, 0), (last, MAX_CELL_Y, last))
        ).seen_from_above()
        # All structures lie from the first of these up to the second.
        self.heights = (
            self._top_ys[0] + 1 - int(self._sinks.max()),
            self._top_ys[1] - int(self._sinks.min()) + int(self.scatter.models[:, HEIGHT].max()),
        )

    def heights_in(self, grid: Grid) -> tuple[int, int]:
        """The heights, first included, of the structures that reach the grid's columns."""
        if not self._may_reach(grid):
            return 0, 0
        return span_sites(self.scatter.models, *self._sites_around(grid))

    def stamp(self, grid: Grid, out: WritableCells) -> None:
        if self._may_reach(grid):
            _, _, models, cells = self.scatter
            stamp_sites(models, cells, *self._sites_around(grid), grid.origin_cell[1], out)

    def _may_reach(self, grid: Grid) -> bool:
        return self.heights[0] - grid.shape[1] < grid.origin_cell[1] < self.heights[1]

    def _sites_around(self, grid: Grid) -> tuple[IntegerRows, Footprint]:
        """Some sites, which include all that reach the grid, and its footprint as they count cells."""
        x, z, nx, nz, step = searched = footprint_of(grid, self._size)
        if self._is_sparse and step == 1 and max(nx, nz) <= _SECTOR_OVERLAP:
            side = _SECTOR + _SECTOR_OVERLAP
            searched = x - x % _SECTOR, z - z % _SECTOR, side, side, 1
        sites = self._sites.get(searched)
        if sites is None:
            sites = self._search(searched)
            self._sites.put(searched, sites, sites.nbytes)
        return sites, (x - searched[0], z - searched[1], nx, nz, step)

    def _search(self, footprint: Footprint) -> IntegerRows:
        sites = np.empty((1024, SITE_FIELDS), np.int64)
        while (count := list_sites(self.scatter, footprint, sites)) > len(sites):
            sites = np.empty((count, SITE_FIELDS), np.int64)
        if count <= _SITES_AT_ONCE:
            return self._settle(sites[:count], footprint[:2]) if count else _NO_SITES
        parts = (sites[:count][first : first + _SITES_AT_ONCE] for first in range(0, count, _SITES_AT_ONCE))
        return np.concatenate([self._settle(part, footprint[:2]) for part in parts])

    def _settle(self, sites: IntegerRows, origin: tuple[int, int]) -> IntegerRows:
        """Keeps the sites where a structure may stand, and gives them heights.

        The cheapest tests come first.
        """
        models = self.scatter.models
        sites = sites[self._holds(self._might, sites, columns_of_sites(models, sites, origin, False), None)]
        if not len(sites):
            return sites
        numbers, middles = sites[:, STRUCTURE], columns_of_sites(models, sites, origin, False)
        needs_dry_ground = self._needs_dry_ground[numbers]
        tops = self._tops(middles, finds_dry_ground=bool(needs_dry_ground.any()))
        sites[:, CORNER_Y] = tops.ys - self._sinks[numbers]
        kept = self._stands_on[numbers, tops.materials] & self._holds(self._where, sites, middles, tops)
        kept &= tops.is_dry_ground | ~needs_dry_ground
        if (tested := kept & (self._unevenness[numbers] != _ANY_UNEVENNESS)).any():
            around = self._tops(columns_of_sites(models, sites[tested], origin, True))
            rises = np.abs(around.ys.reshape(-1, 4) - tops.ys[tested, None]).max(axis=1)
            kept[tested] = rises <= self._unevenness[numbers[tested]]
        return sites[kept]

    def _holds(
        self, program: Program, sites: IntegerRows, middles: IntegerRows, tops: _Tops | None
    ) -> NDArray[np.bool_]:
        """Whether the condition of its own structure holds at each site."""
        tiles = tile_list(len(sites))
        inputs = lanes_of_list(middles, tiles, self._size.cells)
        if tops is not None:
            inputs[Y], inputs[GROUND] = tops.ys[tiles], tops.ground_ys[tiles]
        return own_conditions(run_survey(program, inputs)[0], sites)

    def _tops(self, columns: IntegerRows, *, finds_dry_ground: bool = False) -> _Tops:
        layers, base, tiles = self._layers, self._base, tile_list(len(columns))
        inputs, runs, relief = lanes_of_list(columns, tiles, self._size.cells), None, NO_BASE
        ground_ys = np.zeros(len(columns), np.int16)
        if base:
            runs = _survey_each(base, columns)
            ground_ys, relief = runs[GROUND_Y, :, 0], measure_relief(runs, base.strata.sea_y)
            inputs[GROUND] = ground_ys[tiles]
        survey = Survey(layers.program, tiles, *run_survey(layers.program, inputs), relief)

        def sample(grid: Grid) -> Cells:
            low_y, height = grid.origin_cell[1], grid.shape[1]
            margin = min(layers.program.reach_up, MAX_CELL_Y + 1 - low_y - height) if base else 0
            cells = np.empty((len(columns), 1, height + margin), np.uint32)
            if base and runs is not None:
                paint_columns(runs, *base.strata, low_y, cells)
            layers.paint(survey, low_y, cells[:, 0])
            return np.ascontiguousarray(cells[..., :height])

        in_a_row = Grid((0, 0, 0), (len(columns), 0, 1))
        tops = look_down(in_a_row, layers.classify(survey, *self._top_ys), sample, self._solid)[:, 0]
        # Over no ground a column is far from level with any that has some.
        ys = np.where(tops[:, STOP] == AIR, 4 * MIN_CELL_Y, tops[:, STOP_Y] + 1).astype(np.int64)
        is_dry_ground = np.ones(len(columns), bool)
        if finds_dry_ground:
            is_dry_ground = self._dry_ground.find(tops, sample, runs)
        return _Tops(ys, tops[:, STOP].astype(np.int64), ground_ys, is_dry_ground)


def _survey_each(base: HeightField, columns: IntegerRows) -> Columns:
    """Surveys scattered columns of the base. The result is indexed [field, column, 0]."""
    first = columns.min(axis=0)
    (x, z), (nx, nz) = (first % PERIOD_CELLS).tolist(), (columns.max(axis=0) + 1 - first).tolist()
    if nx * nz < _COLUMNS_FOR_THE_COST_OF_ONE * len(columns):
        return np.ascontiguousarray(base.survey((x, z, nx, nz, 1))[:, *(columns - first).T, None])
    return np.concatenate(
        [base.survey((x, z, 1, 1, 1)) for x, z in (columns % PERIOD_CELLS).tolist()], axis=1
    )


def _without_heights(assembler: Assembler, where: int) -> int:
    """The parts of a condition that can be tested before the ground is found."""
    heights = {assembler.input(Y), assembler.input(GROUND)}
    parts = [part for part in assembler.conditions_of(where) if heights.isdisjoint(assembler.used_by([part]))]
    return functools.reduce(assembler.both, parts, assembler.constant(1))


def _scatter(
    structures: Sequence[Structure], models: Mapping[str, Cells], seed: int, size: WorldSize
) -> Scatter:
    rows: list[tuple[int, ...]] = []
    model_rows: list[tuple[int, ...]] = []
    starts: dict[tuple[str, int], tuple[int, ...]] = {}
    cells, overlap = [np.empty(0, np.uint32)], 0.0
    for number, structure in enumerate(structures):
        widest = max(side for name in structure.model for side in models[name].shape[:2])
        overlap += (widest / structure.spacing) ** 2
        if overlap > _MAX_OVERLAP:
            raise Mistake(
                f"with a model {widest} cells wide, {math.ceil(overlap):,} structures could overlap in a "
                f"column, and the limit is {_MAX_OVERLAP}: raise it",
                ("structures", number, "spacing"),
            )
        variants = [
            (name, turn) for name in structure.model for turn in range(TURNS if structure.turn else 1)
        ]
        for name, turn in variants:
            if (name, turn) not in starts:
                turned = turn_cells(models[name], turn)
                starts[name, turn] = sum(map(len, cells)), *turned.shape
                cells.append(_with_outside_kept(turned).ravel())
        shift_x, shift_z, salt = seeded_bytes(seed, f"structure {number}", 12).view("<u4").tolist()
        squares, chance = max(round(size.cells / structure.spacing), 1), int(structure.chance * 2**32)
        rows.append(
            (
                squares,
                shift_x % size.cells,
                shift_z % size.cells,
                salt,
                chance,
                len(model_rows),
                len(variants),
                widest,
            )
        )
        model_rows += [starts[variant] for variant in variants]
    return Scatter(
        size.cells, np.array(rows, np.int64), np.array(model_rows, np.int64), np.concatenate(cells)
    )


def _with_outside_kept(model: Cells) -> Cells:
    """Sets the air outside a model to KEEP.

    Air between the floor and the roof of a column is a room, and is cleared.
    """
    is_filled = ~is_air(model)
    has_under = np.logical_or.accumulate(is_filled, axis=2)
    has_over = np.logical_or.accumulate(is_filled[..., ::-1], axis=2)[..., ::-1]
    return np.where(has_under & has_over, model, np.uint32(KEEP))
