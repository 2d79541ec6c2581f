"""The generator of a terrain file: its base, then its layers, their wedges, its structures and its plants."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.terrain.columns import GROUND_Y
from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.brushes import Brush, ground_of, material_named, read_brushes
from chunkserve.terrain.custom.exposure import MAX_HEIGHTS
from chunkserve.terrain.custom.formulas import Formulas
from chunkserve.terrain.custom.inputs import NO_GROUND, GroundYs, lanes_of_columns
from chunkserve.terrain.custom.layers import BEDROCK, NO_BASE, Layers, Survey, tile_columns
from chunkserve.terrain.custom.program import MAX_DEPTH
from chunkserve.terrain.custom.recipe import Mistake, Recipe
from chunkserve.terrain.custom.standing import StandingLayers
from chunkserve.terrain.custom.structures import Structures
from chunkserve.terrain.custom.surveying import run_survey
from chunkserve.terrain.custom.wedges import lay_wedges
from chunkserve.terrain.generator import Generator, halves
from chunkserve.terrain.height_field import HeightField, footprint_of
from chunkserve.terrain.heightmap import Levels
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.cell import AIR, AIR_CUBE, cube_of, is_shaped, shape_of
from chunkserve.voxels.cell_bytes import shapes_in
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Box, Grid
from chunkserve.voxels.materials import materials_in
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.volume import Detail, Profile, empty_cells


class Assets(NamedTuple):
    """What a terrain file names, decoded. The palette is that of the world's creation."""

    palette: Palette
    models: Mapping[str, Cells]
    image: Callable[[str], Levels]
    # Whether structures with no `on` keep to dry ground. In worlds of release 0.2.0 they stand on anything.
    on_dry_ground: bool = False


class Custom(Generator):
    """The generator of a terrain file."""

    max_columns = 1 << 14

    def __init__(self, seed: int, recipe: Recipe, assets: Assets, base: HeightField | None = None) -> None:
        """Builds the recipe's programs, and raises a `Mistake` for the first one that it finds."""
        self.size = WorldSize(recipe.size)
        assembler, palette = Assembler(seed, recipe.size), assets.palette
        self.formulas = formulas = Formulas(assembler, recipe.values, assets.image, has_base=base is not None)
        brushes = read_brushes(recipe.layers, palette)
        plain, standing = ([each for each in brushes if bool(each.on) == has_on] for has_on in (False, True))
        self._base, self._slopes = base, bool(recipe.slopes and plain)
        # A base that no layer paints over answers for itself, which is much quicker.
        self._bare_base = None if plain else base
        self._layers = Layers(plain, assembler, formulas, palette, self.size, base)
        self._standing = StandingLayers(standing, assembler, formulas, palette) if standing else None
        # Only for bounds, if standing layers can replace ground.
        self._all_layers = None
        if any(self._layers.ground.intersection(each.over) for each in standing):
            self._all_layers = Layers(plain + standing, assembler, formulas, palette, self.size, base)
        # Whether a base's cell gets a wedge depends on whether any layer has painted it.
        self._veins = None if (base and self._slopes) or self._all_layers else self._layers.veins
        self._structures = None
        if recipe.structures:
            self._structures = Structures(
                recipe.structures,
                assembler,
                formulas,
                self._layers,
                seed=seed,
                size=self.size,
                palette=palette,
                models=assets.models,
                base=base,
                on_dry_ground=assets.on_dry_ground,
            )
        formulas.check_unused_values()
        self.ground_materials = frozenset(self._layers.ground | ground_of(standing, palette))
        placed = {each.material for each in plain}.union(
            self._layers.ground,
            *map(materials_in, assets.models.values()),
            base.other_materials if base else (),
        )
        late = {each.material for each in standing} - placed - {AIR}
        _check_not_named(late, recipe, plain, palette)
        self.other_materials = frozenset((placed | late) - self.ground_materials - {AIR})
        self.shape_ids = frozenset(shape_of(each.cell) for each in brushes if is_shaped(each.cell)).union(
            *map(shapes_in, assets.models.values())
        )
        self._surveys: Section[Survey] = budget.SURVEYS.section()

    def classify(self, grid: Grid) -> Profile:
        if grid.shape[0] * grid.shape[2] > self.max_columns:
            first, second = map(self.classify, halves(grid))
            return first._replace(air=first.air & second.air, buried=first.buried & second.buried)
        if not (self._standing and self._standing.show_in(grid)):
            return self._classify_ground(grid)
        return self._with_standing(self._standing, self._classify_ground(self._standing.widened(grid)), grid)

    def classify_box(self, box: Box) -> Profile:
        if not self._standing:
            return self._classify_ground_box(box)
        grid = Grid.of_box(box)
        return self._with_standing(
            self._standing, self._classify_ground_box(self._standing.widened(grid).box), grid
        )

    def fill_at_once(self, grid: Grid, out: WritableCells) -> None:
        standing, base = self._standing, None if self._structures else self._bare_base
        if standing and standing.show_in(grid) and (not base or standing.may_stand_on(base, grid)):
            self._fill_with_standing(standing, grid, Detail.EXACT, out)
        else:
            self._fill(grid, Detail.EXACT, out)

    def sample(self, grid: Grid, detail: Detail = Detail.EXACT) -> WritableCells:
        """With `Detail.VISIBLE`, veins are worked out only where the ground has a face."""
        if Detail.OUTLINE in detail and not self._standing:
            # A structure may dig through the ground that proves a cover.
            self._fill(grid, Detail.OUTLINE if self._structures else detail, cells := empty_cells(grid))
            return cells
        if self._veins is None or Detail.VISIBLE not in detail:
            return super().sample(grid)
        if self._standing:
            self._fill_with_standing(self._standing, grid, detail, cells := empty_cells(grid))
            return cells
        return self._sample_ground(grid, detail)

    def _classify_ground(self, grid: Grid) -> Profile:
        """The profile before the standing layers."""
        if self._bare_base:
            profile = self._bare_base.classify(grid)
        else:
            low_y, high_y = _heights(grid)
            survey = self._survey(_padded(grid) if self._has_wedges(grid) else grid, Detail.OUTLINE)
            profile = self._with_wedges(self._layers.classify(survey, low_y, high_y + 1))
        return _unknown_between(profile, *self._structures.heights_in(grid)) if self._structures else profile

    def _classify_ground_box(self, box: Box) -> Profile:
        x, y, z = box.max
        if self._bare_base:
            profile = self._bare_base.classify_box(box)
        else:
            profile = self._with_wedges(self._layers.classify_box(Box(box.min, (x, y + 1, z))))
        return _unknown_between(profile, *self._structures.heights) if self._structures else profile

    def _with_standing(self, standing: StandingLayers, widened: Profile, grid: Grid) -> Profile:
        profile = standing.raised(widened)
        if not self._all_layers:
            return profile
        if self._structures:  # they change the depths under them
            low_y, high_y = self._structures.heights
            profile = _unknown_between(profile, low_y - MAX_DEPTH, high_y)
        return profile._replace(buried=profile.buried & self._all_layers.classify_box(grid.box).buried)

    def _fill_with_standing(
        self, standing: StandingLayers, grid: Grid, detail: Detail, out: WritableCells
    ) -> None:
        widened = standing.widened(grid)
        standing.paint(widened, self._ground_ys(grid), self._sample_ground(widened, detail), out)

    def _sample_ground(self, grid: Grid, detail: Detail) -> WritableCells:
        """The cells before the standing layers."""
        cells = empty_cells(grid)
        if self._veins is None or Detail.VISIBLE not in detail or grid.shape[1] > MAX_HEIGHTS:
            self._fill(grid, Detail.EXACT, cells)
            return cells
        self._fill(grid, Detail.OUTLINE, cells)
        if (
            self._veins.paint(grid.origin_cell, self._ground_ys(grid), cells, keeps_wedges=self._slopes)
            and self._structures
        ):
            self._structures.stamp(grid, cells)  # again, as veins do not run through them
        return cells

    def _ground_ys(self, grid: Grid) -> GroundYs:
        return self._base.surveyed(grid)[0][GROUND_Y] if self._base else NO_GROUND

    def _fill(self, grid: Grid, detail: Detail, out: WritableCells) -> None:
        low_y, high_y = _heights(grid)
        if self._bare_base:
            self._bare_base.fill(grid, out)
        elif self._has_wedges(grid) and low_y <= MAX_CELL_Y and high_y > MIN_CELL_Y:
            self._fill_with_wedges(grid, detail, out)
        else:
            self._fill_with_cubes(grid, detail, out)
        if self._structures:
            self._structures.stamp(grid, out)

    def _has_wedges(self, grid: Grid) -> bool:
        """Whether the grid gets wedges. Columns that stand apart are drawn as whole cubes anyway."""
        return self._slopes and grid.step == 1

    def _with_wedges(self, profile: Profile) -> Profile:
        """Drops the top height, which only says whether the one under it may have wedges."""
        if self._slopes:
            under_world = Profile.of_surface(profile.low_y, profile.height + 1, MIN_CELL_Y, 0)
            profile = profile._replace(buried=profile.buried & (profile.buried >> 1 | under_world.buried))
        return profile.between(profile.low_y, profile.low_y + profile.height - 1)

    def _fill_with_wedges(self, grid: Grid, detail: Detail, out: WritableCells) -> None:
        padded = _padded(grid)
        cubes = empty_cells(padded)
        self._fill_with_cubes(padded, detail, cubes)
        lay_wedges(cubes, self._layers.materials, out)
        if self._base:  # its own cells keep their shapes
            inner = cubes[1:-1, 1:-1, 1:-1]
            np.copyto(out, inner, where=inner == self._base.sample(padded)[1:-1, 1:-1, 1:-1])

    def _fill_with_cubes(self, grid: Grid, detail: Detail, out: WritableCells) -> None:
        low_y, high_y = _heights(grid)
        # Depths need the base's cells over those that are asked for.
        margin = self._layers.program.reach_up if self._base else 0
        first_y, past_y = max(low_y, MIN_CELL_Y), min(high_y + margin, MAX_CELL_Y + 1)
        if (first_y, past_y) == (low_y, high_y):
            self._paint(grid, detail, out)
            return
        out[..., : max(MIN_CELL_Y - low_y, 0)] = cube_of(BEDROCK)
        out[..., max(past_y - low_y, 0) :] = AIR_CUBE
        if (height := min(past_y, high_y) - first_y) > 0:
            inside = grid.between(first_y, past_y)
            self._paint(inside, detail, cells := empty_cells(inside))
            out[..., first_y - low_y : first_y - low_y + height] = cells[..., :height]

    def _paint(self, grid: Grid, detail: Detail, out: WritableCells) -> None:
        if self._base:
            self._base.fill(grid, out)
        survey, canvas = self._survey(grid, detail), out.reshape(-1, out.shape[2])
        self._layers.paint(survey, grid.origin_cell[1], canvas, only_cover=Detail.COVER in detail)

    def _survey(self, grid: Grid, detail: Detail) -> Survey:
        """An outline needs no veins. Columns that stand apart keep them, to share their mesh's survey."""
        skips_veins = self._veins and Detail.OUTLINE in detail and grid.step == 1
        program = self._layers.without_veins if skips_veins else self._layers.program
        footprint = footprint_of(grid, self.size)
        key = footprint, program is self._layers.program
        survey = self._surveys.get(key)
        if survey is None:
            tiles, ground_ys, relief = tile_columns(*footprint[2:4]), NO_GROUND, NO_BASE
            if self._base:
                columns, relief = self._base.surveyed(grid)
                ground_ys = columns[GROUND_Y]
            values, ranges = run_survey(
                program, lanes_of_columns(tiles, footprint, self.size.cells, ground_ys)
            )
            survey = Survey(program, tiles, values, ranges, relief)
            self._surveys.put(key, survey, values.nbytes + ranges.nbytes)
        return survey


def _check_not_named(late: set[int], recipe: Recipe, plain: Sequence[Brush], palette: Palette) -> None:
    """Refuses a layer or a structure that waits for a material which only standing layers place."""
    named = {("layers", each.number, "over"): each.over for each in plain}
    for number, structure in enumerate(recipe.structures):
        place = "structures", number, "on"
        named[place] = [material_named(palette, name, place) for name in structure.on or ()]
    for place, materials in named.items():
        if missing := late.intersection(materials):
            raise Mistake(
                f"{palette.name_of(min(missing))!r} is not there yet, as layers with `on` are painted last",
                place,
            )


def _heights(grid: Grid) -> tuple[int, int]:
    return grid.origin_cell[1], grid.origin_cell[1] + grid.shape[1]


def _padded(grid: Grid) -> Grid:
    (x, y, z), (nx, ny, nz), _ = grid
    return Grid((x - 1, y - 1, z - 1), (nx + 2, ny + 2, nz + 2))


def _unknown_between(profile: Profile, low_y: int, high_y: int) -> Profile:
    """The profile with these heights unknown, as far as they are inside the world."""
    first, past = (
        min(max(y - profile.low_y, 0), profile.height)
        for y in (max(low_y, MIN_CELL_Y), min(high_y, MAX_CELL_Y + 1))
    )
    known = ~((1 << max(past - first, 0)) - 1 << first)
    return profile._replace(air=profile.air & known, buried=profile.buried & known)
