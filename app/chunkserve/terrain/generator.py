"""What all generators share: surveying a footprint once, and painting any part of its height."""

import hashlib
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.terrain.columns import (
    FIELDS,
    GROUND_Y,
    SOIL_LOW_Y,
    Columns,
    Strata,
    measure_relief,
    paint_columns,
)
from chunkserve.terrain.noise import Footprint
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.coordinates import WRAP_CELLS, Grid


class Relief(NamedTuple):
    """Below the first height all cells are whole cubes that hide and block; from the second up, air."""

    solid_below_y: int
    air_from_y: int


class Generator(ABC):
    strata: Strata
    # Holds for the whole world. Below it there is nothing but `strata.rock`.
    bounds: Relief
    # Materials of the ground itself, which `Relief` takes to hide and block, and the others placed.
    ground_materials: frozenset[int]
    other_materials: frozenset[int] = frozenset()

    def __init__(self) -> None:
        self._surveys: Section[Columns] = budget.SURVEYS.section()
        # Far smaller than their surveys, and enough to rule regions out.
        self._reliefs: Section[tuple[int, int]] = budget.RELIEFS.section()

    @abstractmethod
    def survey(self, footprint: Footprint) -> Columns:
        """With a step above 1 a generator may leave its slopes as whole cubes; all else is exact."""

    def sample(self, grid: Grid) -> WritableCells:
        (_, y, _), (nx, ny, nz), _ = grid
        columns = (
            self._columns(_footprint(grid)) if self._crosses_surface(grid) else self._bare_columns(nx, nz)
        )
        cells = np.empty((nx, nz, ny), np.uint32)
        # Far from the surface all heights look alike, and the kernel counts in 32 bits.
        low, high = self.bounds
        paint_columns(columns, self.strata, min(max(y, low - ny - 1), high + 1), cells)
        return cells

    def relief(self, grid: Grid) -> Relief:
        if not self._crosses_surface(grid):
            return self.bounds
        if known := self.known_relief(grid):
            return known
        footprint = _footprint(grid)
        heights = measure_relief(self._columns(footprint), self.strata)
        self._reliefs.put(footprint, heights, 0)
        return Relief(*heights)

    def known_relief(self, grid: Grid) -> Relief | None:
        """The relief of the grid's columns at any height, if it takes no survey."""
        heights = self._reliefs.get(_footprint(grid))
        return None if heights is None else Relief(*heights)

    def _crosses_surface(self, grid: Grid) -> bool:
        y = grid.origin_cell[1]
        return y < self.bounds.air_from_y and y + grid.shape[1] > self.bounds.solid_below_y

    def _bare_columns(self, nx: int, nz: int) -> Columns:
        columns = np.zeros((nx, nz, FIELDS), np.int16)
        columns[..., GROUND_Y] = columns[..., SOIL_LOW_Y] = self.bounds.solid_below_y + 1
        return columns

    def _columns(self, footprint: Footprint) -> Columns:
        columns = self._surveys.get(footprint)
        if columns is None:
            columns = self.survey(footprint)
            self._surveys.put(footprint, columns, columns.nbytes)
        return columns


def _footprint(grid: Grid) -> Footprint:
    (x, _, z), (nx, _, nz), step = grid
    return x % WRAP_CELLS, z % WRAP_CELLS, nx, nz, step


def seeded_bytes(seed: int, purpose: str, count: int) -> NDArray[np.uint8]:
    """Random bytes that no library upgrade can change."""
    return np.frombuffer(hashlib.shake_128(f"{purpose} {seed}".encode()).digest(count), np.uint8)


def seeded_word(seed: int, purpose: str) -> int:
    return int(seeded_bytes(seed, purpose, 4).view("<u4")[0])
