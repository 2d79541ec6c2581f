"""Which biome a column is in, and what its ground is made of."""

import numpy as np

from chunkserve.compiler.jit import helper
from chunkserve.terrain.landscape.recipe import SEA_Y, LandscapeRecipe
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
_SCATTERS = np.arange(-255, 256) / 255


@helper
def scatter_of(dice: int) -> float:
    """Turns a column's hash into a number in −1…1, which scatters a biome into its neighbours."""
    scatter: float = _SCATTERS[np.uint64(255 + (dice & 255) - (dice >> 8 & 255))]
    return scatter


@helper
def biome_of(
    recipe: LandscapeRecipe, height: float, warmth: float, wetness: float, patches: float, scatter: float
) -> int:
    patches, warmth, wetness = patches + 0.35 * scatter, warmth + 0.03 * scatter, wetness + 0.05 * scatter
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
