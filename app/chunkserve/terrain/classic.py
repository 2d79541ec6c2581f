"""The terrain of CubeWalkGame: two octaves of Gustavson's periodic classic noise."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import kernel
from chunkserve.terrain.columns import FIELDS, GROUND_Y, SOIL_LOW_Y, TOP_SIDE_A, TOP_SIDE_B, Columns, Strata
from chunkserve.terrain.generator import seeded_word
from chunkserve.terrain.height_field import HeightField, Relief
from chunkserve.terrain.noise import Footprint, Gradients, hash_column, mix, sample_noise
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.cell import AIR, ROTATIONS, with_rotation
from chunkserve.voxels.coordinates import Grid, Vector
from chunkserve.voxels.stock import Stock

_OCTAVES = np.array([[256, 0, 0, 0], [512, 0, 0, 0]], np.int64)
_AMPLITUDE = np.float32(2 * 2.3)
# Where the height is exactly whole, rounding must not add a cell.
_ROUNDING = 2.0**-19


class Classic(HeightField):
    """The generator of CubeWalkGame's low hills of grass."""

    bounds = Relief(-4, 4)
    strata = Strata(rock=Stock.GRASS.value, sea=AIR, sea_y=bounds.buried_below_y)
    ground_materials = frozenset({Stock.GRASS.value})

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._salt = seeded_word(seed, "rotations")
        self._gradients = _gradients(int(_OCTAVES[:, 0].max()))

    def heights(self, footprint: Footprint) -> NDArray[np.float32]:
        wide, fine = sample_noise(self._gradients, _OCTAVES, footprint)
        return np.asarray((wide + fine) * _AMPLITUDE)

    def survey(self, footprint: Footprint) -> Columns:
        ground_y = np.ceil(self.heights(footprint) - _ROUNDING)
        columns = np.zeros((FIELDS, *ground_y.shape), np.int16)
        columns[GROUND_Y] = columns[SOIL_LOW_Y] = ground_y
        columns[TOP_SIDE_A] = columns[TOP_SIDE_B] = self.strata.rock
        return columns

    def fill_at_once(self, grid: Grid, out: WritableCells) -> None:
        super().fill_at_once(grid, out)
        _scatter_rotations(self._salt, grid.origin_cell, grid.step, out)


def _gradients(period: int) -> Gradients:
    def permute(k: NDArray[np.int32]) -> NDArray[np.int32]:
        return (34 * k + 1) * k % 289

    t = 2 * (np.arange(289) % 41 / 41) - 1
    x, z = t - np.floor(t + 0.5), np.abs(t) - 0.5
    by_hash = np.stack([x, z], axis=1) * (1.79284291400159 - 0.85373472095314 * (x * x + z * z))[:, None]
    lines = np.arange(period, dtype=np.int32) % 289
    return by_hash.astype(np.float32)[permute(permute(lines)[:, None] + lines)]


@kernel
def _scatter_rotations(salt: int, origin_cell: Vector, step: int, cells: WritableCells) -> None:
    x0, y0, z0 = origin_cell
    for i in range(cells.shape[0]):
        for k in range(cells.shape[1]):
            column_hash = hash_column(salt, x0 + i * step, z0 + k * step)
            for y in range(cells.shape[2]):
                cells[i, k, y] = with_rotation(cells[i, k, y], mix(column_hash + y0 + y) * ROTATIONS >> 32)
