"""Terrain from a picture: its columns run along x, its rows along z, and brighter is higher."""

from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from chunkserve.compiler.jit import helper, kernel
from chunkserve.terrain.columns import FIELDS, Columns, Strata
from chunkserve.terrain.generator import seeded_word
from chunkserve.terrain.height_field import HeightField, Relief
from chunkserve.terrain.landscape.biomes import CRAGS, GLACIER, GROUND, PLAINS, SEABED, SHORE
from chunkserve.terrain.landscape.recipe import SEA_Y
from chunkserve.terrain.noise import Footprint, hash_column
from chunkserve.terrain.surface import lay_ground, slope_of
from chunkserve.voxels.stock import Stock

WHITE = 65_535
# Indexed [row, column], from 0 for black to WHITE.
Levels = Annotated[NDArray[np.uint16], 2]
LOWEST_Y = -2000

_Height = Annotated[int, Field(ge=LOWEST_Y, le=2000)]
_BIOMES = [SEABED, SHORE, PLAINS, CRAGS, GLACIER]
_SEABED_Y = -16
_CRAGS_UNDER_SNOW_LINE = 30
# In cells over two cells. Wedges cannot smooth a steeper slope, so it is bare rock.
_CLIFF_RISE = 2.5


class HeightmapSettings(BaseModel):
    """The `[heightmap]` table of a world's config."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    low: Annotated[_Height, Field(description="y of the ground where the image is black")] = -32
    high: Annotated[_Height, Field(description="y of the ground where it is white")] = 223
    # Only these tile the world.
    span: Annotated[
        Literal[16, 32, 64, 128, 256, 512, 1024, 2048, 4096],
        Field(description="cells that the image covers along x and z before it repeats"),
    ] = 4096
    snow_line: Annotated[int, Field(ge=-2000, le=4000, description="y above which the ground is snow")] = 170
    slopes: Annotated[bool, Field(description="wedges on steps; false for whole cubes only")] = True

    @model_validator(mode="after")
    def _white_is_higher(self) -> Self:
        if self.high <= self.low:
            raise ValueError(f"high ({self.high}) must be above low ({self.low})")
        return self

    @property
    def cells_per_level(self) -> float:
        return (self.high - self.low) / WHITE


class _Map(NamedTuple):
    levels: Levels
    salt: int
    low: int
    high: int
    span: int
    snow_line: int


class Heightmap(HeightField):
    """The generator that takes the ground's height from an image."""

    strata = Strata(rock=Stock.STONE.value, sea=Stock.SEA.value, sea_y=SEA_Y)
    ground_materials = frozenset(GROUND[_BIOMES, :2].flatten().tolist())
    other_materials = frozenset({Stock.SEA})

    def __init__(self, seed: int, settings: HeightmapSettings, levels: Levels) -> None:
        super().__init__(slopes=settings.slopes)
        self._map = _Map(
            np.ascontiguousarray(levels),
            seeded_word(seed, "columns"),
            settings.low,
            settings.high,
            settings.span,
            settings.snow_line,
        )
        lowest_y = settings.low + int(levels.min() * settings.cells_per_level)
        highest_y = settings.low + int(levels.max() * settings.cells_per_level) + 1
        deepest_soil = int(GROUND[_BIOMES, 2].max())
        self.bounds = Relief(lowest_y - deepest_soil - 1, max(highest_y, SEA_Y))

    def survey(self, footprint: Footprint) -> Columns:
        return _survey(self._map, footprint)


@helper
def _between_pixels(cell: int, pixels: int, span: int) -> tuple[int, int, float]:
    """The pixels on either side of a cell, and the second one's weight, which is exact."""
    position = (cell & span - 1) * pixels / span
    first = int(position)
    return first, first + 1 if first + 1 < pixels else 0, position - first


@helper
def _height(map: _Map, x: int, z: int) -> float:
    left, right, across = _between_pixels(x, map.levels.shape[1], map.span)
    top, bottom, down = _between_pixels(z, map.levels.shape[0], map.span)
    upper = map.levels[top, left] * (1 - across) + map.levels[top, right] * across
    lower = map.levels[bottom, left] * (1 - across) + map.levels[bottom, right] * across
    level: float = upper * (1 - down) + lower * down
    return map.low + level * (map.high - map.low) / WHITE


@helper
def _biome(around: NDArray[np.float32], snow_line: int, dice: int) -> int:
    height = around[1, 1]
    frayed = height + (dice & 7)  # so that borders are no contour lines
    if height < SEA_Y + 1.5:
        return SEABED if frayed < _SEABED_Y else SHORE
    if frayed > snow_line:
        return GLACIER
    rise = max(abs(around[2, 1] - around[0, 1]), abs(around[1, 2] - around[1, 0]))
    return CRAGS if rise > _CLIFF_RISE or frayed > snow_line - _CRAGS_UNDER_SNOW_LINE else PLAINS


# A column and its four neighbours, as indices of a 3×3 array.
_CROSS = ((1, 1), (0, 1), (2, 1), (1, 0), (1, 2))


@kernel
def _survey(map: _Map, footprint: Footprint) -> Columns:
    x0, z0, nx, nz, step = footprint
    columns = np.zeros((FIELDS, nx, nz), np.int16)
    around = np.empty((3, 3), np.float32)
    for i in range(nx):
        for k in range(nz):
            x, z = x0 + i * step, z0 + k * step
            for a, b in _CROSS:
                around[a, b] = _height(map, x + a - 1, z + b - 1)
            dice = hash_column(map.salt, x, z)
            ground = GROUND[_biome(around, map.snow_line, dice)]
            slope = slope_of(around[1, 1], around[2, 1], around[0, 1], around[1, 2], around[1, 0])
            lay_ground(around[1, 1], ground, slope, np.uint32(dice), columns, i, k)
    return columns
