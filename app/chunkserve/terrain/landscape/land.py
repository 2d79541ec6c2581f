"""The height and climate of the land: oceans, rivers, plains, hills and mountains."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, routine
from chunkserve.terrain.landscape.fields import (
    CONTINENT,
    FIELDS_SHAPE,
    MOISTURE,
    ROUGHNESS,
    TEMPERATURE,
    interpolate_fields,
)
from chunkserve.terrain.landscape.recipe import HIGHEST_GROUND_Y, LOWEST_GROUND_Y, SEA_Y, LandscapeRecipe
from chunkserve.terrain.noise import Footprint, Layers, NoiseLines, gradient_noise

# Lattice squares around the world; a wavelength is 4096 over that.
LAND_FREQUENCIES = (7, 11, 23, 29, 53, 67, 149, 331)

# The layers that `raise_land` gives. Those from SPARE on are free for other uses once it is done.
HEIGHT, WARMTH, WETNESS, PATCHES, SPARE = range(5)
_CONTINENT, _ROUGHNESS = SPARE + CONTINENT, SPARE + ROUGHNESS
_TEMPERATURE, _MOISTURE = SPARE + TEMPERATURE, SPARE + MOISTURE
_NOISE = SPARE + FIELDS_SHAPE[0]
LAYERS = _NOISE + len(LAND_FREQUENCIES)
_RIVER, _RANGE, _SPUR, _HILL, _CRAG, _KNOLL, _BUMP, _GRAIN = range(_NOISE, LAYERS)
# The rows of `sums`, which holds what is worked out on the way to a height, at full precision.
_HEIGHT_SO_FAR, _INLAND, _UPLAND = range(3)
SUMS = 3
_Sums = NDArray[np.float64]
_MIN_ROUGH_UPLAND = -0.15


@helper
def smoothstep(low: float, high: float, value: float) -> float:
    t = min(max((value - low) * (1 / (high - low)), 0.0), 1.0)
    return t * t * (3 - 2 * t)


@helper
def _ridge(noise: float) -> float:
    return max(1 - 1.9 * abs(noise), 0.0)


@helper
def _raise_hills(recipe: LandscapeRecipe, land: Layers, count: int, sums: _Sums) -> bool:
    """Writes the height of the shelf and the hills, and says whether any column is upland."""
    has_upland = False
    for column in range(count):
        hill, knoll, bump = land[_HILL, column], land[_KNOLL, column], land[_BUMP, column]
        continent, roughness = land[_CONTINENT, column], land[_ROUGHNESS, column]
        inland = continent + 1 - 2 * recipe.ocean + 0.11 * hill + 0.045 * knoll + 0.012 * bump
        shelf = 26 * max(inland, 0.0) + 22 * min(inland, 0.0) - 24 * smoothstep(0.04, 0.45, -inland)
        hilliness = smoothstep(0.02, 0.22, abs(inland)) * (0.22 + 0.78 * smoothstep(-0.6, 0.2, roughness))
        sums[_HEIGHT_SO_FAR, column] = shelf + hilliness * (5 + 19 * hill + 8 * knoll + 2.4 * bump)
        sums[_INLAND, column], sums[_UPLAND, column] = inland, 0.0
        has_upland |= (roughness > _MIN_ROUGH_UPLAND) & (inland > 0)
    return has_upland


@helper
def _raise_mountains(recipe: LandscapeRecipe, land: Layers, count: int, sums: _Sums) -> None:
    for column in range(count):
        roughness, inland = land[_ROUGHNESS, column], sums[_INLAND, column]
        upland = smoothstep(_MIN_ROUGH_UPLAND, 0.95, roughness) * smoothstep(0.0, 0.85, inland)
        crest, spur = _ridge(land[_RANGE, column] + 0.1 * land[_HILL, column]), _ridge(land[_SPUR, column])
        peaks = 0.1 + crest * (0.5 * crest + 0.27 * spur * spur + 0.11 * _ridge(land[_CRAG, column]))
        rise = recipe.mountain_height * peaks + 7 * land[_BUMP, column] + 2.4 * land[_GRAIN, column]
        sums[_HEIGHT_SO_FAR, column] += upland * rise
        sums[_UPLAND, column] = upland


@helper
def _cut_rivers(recipe: LandscapeRecipe, land: Layers, count: int, sums: _Sums) -> None:
    for column in range(count):
        course = land[_RIVER, column] + 0.09 * land[_HILL, column] + 0.025 * land[_KNOLL, column]
        from_river, height = abs(course) + 1.2 * sums[_UPLAND, column], sums[_HEIGHT_SO_FAR, column]
        bank = 0.1 * smoothstep(0.0, 0.03, from_river) + 0.9 * smoothstep(0.0, 0.17, from_river)
        bed = min(height, -3.5)
        height = bed + (height - bed) * (bank if recipe.rivers else 1.0)
        land[HEIGHT, column] = min(max(SEA_Y + height, LOWEST_GROUND_Y), HIGHEST_GROUND_Y)


@routine
def raise_land(
    recipe: LandscapeRecipe, footprint: Footprint, lines: NoiseLines, sums: _Sums, land: Layers
) -> None:
    """Writes the layers HEIGHT, WARMTH, WETNESS and PATCHES.

    The height is in cells. Warmth and wetness are in about −1…1, and frayed so that biomes interlock.
    """
    interpolate_fields(recipe.fields, footprint, lines, land[SPARE:])
    gradient_noise(recipe.gradients, recipe.land_octaves, footprint, lines, land[_NOISE:])
    count, climate = footprint[2] * footprint[3], 1.0 if recipe.biomes else 0.0
    if _raise_hills(recipe, land, count, sums):
        _raise_mountains(recipe, land, count, sums)
    _cut_rivers(recipe, land, count, sums)
    for column in range(count):
        patches = land[_BUMP, column] + 0.7 * land[_GRAIN, column]
        warmth = land[_TEMPERATURE, column] + 0.09 * land[_CRAG, column] + 0.06 * patches
        wetness = land[_MOISTURE, column] + 0.2 * land[_KNOLL, column] - 0.1 * patches
        land[WARMTH, column] = climate * warmth
        land[WETNESS, column] = climate * wetness
        land[PATCHES, column] = patches
