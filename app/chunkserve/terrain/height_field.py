"""Generators that survey a footprint once, as runs in each column, and paint any part of its height."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.terrain.columns import (
    FIELDS,
    GROUND_Y,
    SOIL_LOW_Y,
    TOP_SIDE_A,
    TOP_SIDE_B,
    Columns,
    Strata,
    measure_relief,
    paint_columns,
)
from chunkserve.terrain.generator import Generator
from chunkserve.terrain.noise import PERIOD_CELLS, Footprint
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.volume import Profile


class Relief(NamedTuple):
    """Below the first height all cells are whole cubes that hide and block; from the second up, air."""

    solid_below_y: int
    air_from_y: int


def footprint_of(grid: Grid, size: WorldSize) -> Footprint:
    """Its first column is wrapped."""
    (x, _, z), (nx, _, nz), step = grid
    return x % size.cells, z % size.cells, nx, nz, step


class HeightField(Generator):
    size = WorldSize(PERIOD_CELLS)
    strata: Strata
    # Holds for the whole world. Below it there is nothing but `strata.rock`.
    bounds: Relief

    def __init__(self, *, slopes: bool = True) -> None:
        self._slopes = slopes
        self._surveys: Section[Columns] = budget.SURVEYS.section()

    @abstractmethod
    def survey(self, footprint: Footprint) -> Columns:
        """With a step above 1 a generator may leave its slopes as whole cubes; all else is exact."""

    def classify(self, grid: Grid) -> Profile:
        relief = (
            measure_relief(self.columns(grid), self.strata) if self._crosses_surface(grid) else self.bounds
        )
        return Profile.of_surface(grid.box, *relief)

    def classify_box(self, box: Box) -> Profile:
        return Profile.of_surface(box, *self.bounds)

    def fill(self, grid: Grid, out: WritableCells) -> None:
        (_, y, _), (nx, ny, nz), _ = grid
        columns = self.columns(grid) if self._crosses_surface(grid) else self._bare_columns(nx, nz)
        # Far from the surface all heights look alike, and the kernel counts in 32 bits.
        low, high = self.bounds
        paint_columns(columns, self.strata, min(max(y, low - ny - 1), high + 1), out)

    def columns(self, grid: Grid) -> Columns:
        """The survey of the grid's columns, which is kept for the next caller."""
        footprint = footprint_of(grid, self.size)
        columns = self._surveys.get(footprint)
        if columns is None:
            columns = self.survey(footprint)
            if not self._slopes:
                columns[..., TOP_SIDE_B] = columns[..., TOP_SIDE_A]
            self._surveys.put(footprint, columns, columns.nbytes)
        return columns

    def _crosses_surface(self, grid: Grid) -> bool:
        y = grid.origin_cell[1]
        return y < self.bounds.air_from_y and y + grid.shape[1] > self.bounds.solid_below_y

    def _bare_columns(self, nx: int, nz: int) -> Columns:
        columns = np.zeros((nx, nz, FIELDS), np.int16)
        columns[..., GROUND_Y] = columns[..., SOIL_LOW_Y] = self.bounds.solid_below_y + 1
        return columns
