"""The questions that generated and stored ground both answer. No caller assumes a height field."""

from abc import ABC, abstractmethod
from enum import Flag
from typing import NamedTuple

import numpy as np

from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.size import WorldSize


class Profile(NamedTuple):
    """Which heights of some columns are all air, and which all buried. The others may hold anything.

    Bit j stands for y = `low_y` + j. A buried cell hides what is behind it and is solid, on both sides.
    """

    low_y: int
    height: int
    air: int
    buried: int

    @classmethod
    def of_surface(cls, low_y: int, height: int, buried_below_y: int, air_from_y: int) -> "Profile":
        """The profile of ground that is buried below one height, and air from another one up."""
        heights = (1 << height) - 1
        air = heights & -1 << min(max(air_from_y - low_y, 0), height)
        return cls(low_y, height, air, heights >> min(max(low_y + height - buried_below_y, 0), height))

    @property
    def is_air(self) -> bool:
        return self.air == _ones(self.height)

    @property
    def is_buried(self) -> bool:
        return self.buried == _ones(self.height)

    @property
    def air_from_y(self) -> int:
        return self.low_y + (_ones(self.height) ^ self.air).bit_length()

    def between(self, low_y: int, high_y: int) -> "Profile":
        """The part from `low_y` up to but not including `high_y`."""
        skipped, kept = low_y - self.low_y, (1 << high_y - low_y) - 1
        return Profile(low_y, high_y - low_y, self.air >> skipped & kept, self.buried >> skipped & kept)

    def seen_from_above(self) -> tuple[int, int]:
        """The heights, first included, that hold the highest hiding cell of every column and all over it."""
        if self.buried:
            return self.low_y + self.buried.bit_length() - 1, self.air_from_y
        return self._span(_ones(self.height) ^ self.air)

    def with_faces(self, step: int) -> tuple[int, int]:
        """The heights, first included, at which cubes of `step` cells can have a face; equal if none can.

        The outer `step` heights at each end count only as neighbours.
        """
        _, height, air, enclosed = self
        for _ in range(step):
            enclosed &= enclosed << 1 & enclosed >> 1
        return self._span((1 << height) - 1 >> 2 * step << step & ~(air | enclosed))

    def _span(self, bits: int) -> tuple[int, int]:
        low_y = self.low_y
        return low_y + (bits & -bits or 1).bit_length() - 1, low_y + bits.bit_length()


def _ones(count: int) -> int:
    return (1 << count) - 1


class Detail(Flag):
    """How much of the cells a reader needs. A volume may give more. Flags can be combined with `|`."""

    # Every byte of every cell.
    EXACT = 0
    # Cells as merged meshes draw them: they may lack their tag, and cubes their rotation.
    DRAWN = 1
    # Only the cells that can be seen: ground that has no face may be of any material. The grid must be
    # no larger than a region's, with a step of 1.
    VISIBLE = 2
    # Only where ground is: all of it may be of any material of the ground.
    OUTLINE = 4
    # With OUTLINE, only which columns stop the sky: one that has ground in the grid or over it may be all
    # ground, and wedges may be cubes.
    COVER = 8


class Volume(ABC):
    """Ground that can be classified and read. Above the world is air, and below it all is buried.

    A profile may be loose but never wrong. What it says of one height does not depend on which others
    were asked for, since far meshes end where it does and must be the same however they are requested.
    """

    __slots__ = ()
    size: WorldSize

    @abstractmethod
    def classify(self, grid: Grid) -> Profile:
        """The profile of the grid's columns. It may take a good share of the work of filling them."""

    @abstractmethod
    def classify_box(self, box: Box) -> Profile:
        """A profile that holds for every cell of the box. It is cheaper and looser than `classify`."""

    @abstractmethod
    def fill(self, grid: Grid, out: WritableCells) -> None: ...

    def sample(self, grid: Grid, detail: Detail = Detail.EXACT) -> WritableCells:
        """The grid's cells, in a new array."""
        cells = empty_cells(grid)
        self.fill(grid, cells)
        return cells


def empty_cells(grid: Grid) -> WritableCells:
    """A new array for the grid's cells, with no values set."""
    nx, ny, nz = grid.shape
    return np.empty((nx, nz, ny), np.uint32)
