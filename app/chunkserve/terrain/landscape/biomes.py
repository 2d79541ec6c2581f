"""Which biome a column is in, and what its ground is made of."""

import numpy as np

from chunkserve.jit import helper
from chunkserve.terrain.landscape.land import HEIGHT, PATCHES, WARMTH, WETNESS
from chunkserve.terrain.landscape.recipe import SEA_Y, Recipe
from chunkserve.terrain.noise import Layers
from chunkserve.voxels.stock import Stock

SEABED, SHORE, PLAINS, FOREST, TAIGA, SAVANNA, DESERT, CRAGS, SNOWFIELD, GLACIER = range(10)

# For each biome: the top cell, the soil under it, and the depth of both.
GROUND = np.array(
    [
        (Stock.GRAVEL, Stock.GRAVEL, 3),
        (Stock.BEACH, Stock.BEACH, 4),
        (Stock.GRASS, Stock.DIRT, 4),
        (Stock.MOSS, Stock.DIRT, 4),
        (Stock.TUNDRA, Stock.DIRT, 3),
        (Stock.DRY_GRASS, Stock.DIRT, 3),
        (Stock.DUNE, Stock.SANDSTONE, 7),
        (Stock.STONE, Stock.STONE, 1),
        (Stock.SNOW, Stock.SNOW, 2),
        (Stock.SNOW, Stock.SNOW, 3),
    ],
    np.int16,
)

_CRAGS_UNDER_SNOW_LINE = 36


@helper
def biome_at(recipe: Recipe, land: Layers, i: int, k: int, dice: int) -> int:
    """`dice`, a hash of the column, scatters each biome a few cells into its neighbours."""
    scatter = ((dice & 255) - (dice >> 8 & 255)) / 255
    height, patches = float(land[HEIGHT, i, k]), land[PATCHES, i, k] + 0.35 * scatter
    warmth, wetness = land[WARMTH, i, k] + 0.03 * scatter, land[WETNESS, i, k] + 0.05 * scatter
    if height < SEA_Y + 1.0 + 0.9 * patches:
        return SEABED if height < -16 + 5 * patches else SHORE
    over_snow_line = height - (recipe.snow_line + 28 * warmth + 9 * patches)
    if over_snow_line > -_CRAGS_UNDER_SNOW_LINE:
        return GLACIER if over_snow_line > 0 else CRAGS
    warmth -= 0.003 * height
    if warmth < -0.42:
        return SNOWFIELD if warmth < -0.84 else TAIGA
    if warmth > 0.3 and wetness < 0.4:
        return DESERT if wetness < -0.25 else SAVANNA
    return FOREST if wetness > 0.15 else PLAINS
