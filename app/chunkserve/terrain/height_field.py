"""Generators that survey a footprint once, as runs in each column, and paint any part of its height."""

from abc import abstractmethod
from typing import NamedTuple

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.terrain.columns import TOP_SIDE_A, TOP_SIDE_B, Columns, Strata, measure_relief, paint_columns
from chunkserve.terrain.generator import Generator
from chunkserve.terrain.noise import PERIOD_CELLS, Footprint
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.cell import AIR, cube_of
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.volume import Profile


class Relief(NamedTuple):
    """Two heights: below the first all cells are cubes that hide and block, and from the second up, air."""

    buried_below_y: int
    air_from_y: int


def footprint_of(grid: Grid, size: WorldSize) -> Footprint:
    """The grid's columns, with the first one wrapped."""
    (x, _, z), (nx, _, nz), step = grid
    return x % size.cells, z % size.cells, nx, nz, step


class HeightField(Generator):
    """A generator whose ground has one surface, with caves under it and trees on it."""

    size = WorldSize(PERIOD_CELLS)
    max_columns = 1 << 17
    strata: Strata
    # Holds for the whole world. Below it there is nothing but `strata.rock`.
    bounds: Relief

    def __init__(self, *, slopes: bool = True) -> None:
        self._slopes = slopes
        self._surveys: Section[tuple[Columns, tuple[int, int]]] = budget.SURVEYS.section()

    @abstractmethod
    def survey(self, footprint: Footprint) -> Columns:
        """Works out each column's runs. With a step above 1, slopes may be left as whole cubes."""

    def classify(self, grid: Grid) -> Profile:
        (_, y, _), (_, ny, _), _ = grid
        low, high = self.bounds
        if low - ny < y < high:
            low, high = self.surveyed(grid)[1]
        return Profile.of_surface(y, ny, low, high)

    def classify_box(self, box: Box) -> Profile:
        (_, low_y, _), (_, top_y, _) = box
        return Profile.of_surface(low_y, top_y + 1 - low_y, *self.bounds)

    def fill_at_once(self, grid: Grid, out: WritableCells) -> None:
        (_, y, _), (_, ny, _), _ = grid
        low, high = self.bounds
        if low - ny < y < high:
            paint_columns(self.surveyed(grid)[0], *self.strata, y, out)
        else:
            out[...] = cube_of(AIR if y >= high else self.strata.rock)

    def surveyed(self, grid: Grid) -> tuple[Columns, tuple[int, int]]:
        """The survey of the grid's columns and their relief, which are kept for the next caller."""
        footprint = footprint_of(grid, self.size)
        surveyed = self._surveys.get(footprint)
        if surveyed is None:
            columns = self.survey(footprint)
            if not self._slopes:
                columns[TOP_SIDE_B] = columns[TOP_SIDE_A]
            surveyed = columns, measure_relief(columns, self.strata.sea_y)
            self._surveys.put(footprint, surveyed, columns.nbytes)
        return surveyed
