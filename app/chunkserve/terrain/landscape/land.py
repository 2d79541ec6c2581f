"""The shape and climate of the land: oceans, rivers, plains, hills and mountains."""

import numpy as np

from chunkserve.jit import helper, routine
from chunkserve.terrain.landscape.fields import (
    CONTINENT,
    MOISTURE,
    ROUGHNESS,
    TEMPERATURE,
    interpolate_fields,
)
from chunkserve.terrain.landscape.recipe import HIGHEST_GROUND_Y, LOWEST_GROUND_Y, SEA_Y, Recipe
from chunkserve.terrain.noise import Footprint, Layers, gradient_noise

# Lattice squares around the world; a wavelength is 4096 over that.
SHAPE_FREQUENCIES = (7, 11, 23, 29, 53, 67, 149, 331)
_RIVER, _RANGE, _SPUR, _HILL, _CRAG, _KNOLL, _BUMP, _GRAIN = range(len(SHAPE_FREQUENCIES))

# The layers that `shape_land` gives.
HEIGHT, WARMTH, WETNESS, PATCHES = range(4)


@helper
def smoothstep(low: float, high: float, value: float) -> float:
    t = min(max((value - low) * (1 / (high - low)), 0.0), 1.0)
    return t * t * (3 - 2 * t)


@helper
def _ridge(noise: float) -> float:
    return max(1 - 1.9 * abs(noise), 0.0)


@helper
def _height(recipe: Recipe, continent: float, roughness: float, noise: Layers, i: int, k: int) -> float:
    hill, knoll, bump = noise[_HILL, i, k], noise[_KNOLL, i, k], noise[_BUMP, i, k]
    inland = continent + 1 - 2 * recipe.ocean + 0.11 * hill + 0.045 * knoll + 0.012 * bump
    shelf = 26 * max(inland, 0.0) + 22 * min(inland, 0.0) - 24 * smoothstep(0.04, 0.45, -inland)

    hilliness = smoothstep(0.02, 0.22, abs(inland)) * (0.22 + 0.78 * smoothstep(-0.6, 0.2, roughness))
    hills = hilliness * (5 + 19 * hill + 8 * knoll + 2.4 * bump)

    upland = smoothstep(-0.15, 0.95, roughness) * smoothstep(0.0, 0.85, inland)
    crest, spur = _ridge(noise[_RANGE, i, k] + 0.1 * hill), _ridge(noise[_SPUR, i, k])
    peaks = 0.1 + crest * (0.5 * crest + 0.27 * spur * spur + 0.11 * _ridge(noise[_CRAG, i, k]))
    mountains = upland * (recipe.mountain_height * peaks + 7 * bump + 2.4 * noise[_GRAIN, i, k])

    height = shelf + hills + mountains
    from_river = abs(noise[_RIVER, i, k] + 0.09 * hill + 0.025 * knoll) + 1.2 * upland
    bank = 0.1 * smoothstep(0.0, 0.03, from_river) + 0.9 * smoothstep(0.0, 0.17, from_river)
    bed = min(height, -3.5)
    height = bed + (height - bed) * (bank if recipe.rivers else 1.0)
    return min(max(SEA_Y + height, LOWEST_GROUND_Y), HIGHEST_GROUND_Y)


@routine
def shape_land(recipe: Recipe, footprint: Footprint) -> Layers:
    """HEIGHT in cells; WARMTH and WETNESS in about −1…1, frayed so that biomes interlock; PATCHES."""
    fields = interpolate_fields(recipe.fields, footprint)
    noise = gradient_noise(recipe.gradients, recipe.shape_octaves, footprint)
    _, nx, nz = fields.shape
    land = np.empty((4, nx, nz), np.float32)
    climate = 1.0 if recipe.biomes else 0.0
    for i in range(nx):
        for k in range(nz):
            land[HEIGHT, i, k] = _height(
                recipe, fields[CONTINENT, i, k], fields[ROUGHNESS, i, k], noise, i, k
            )
        for k in range(nz):
            patches = noise[_BUMP, i, k] + 0.7 * noise[_GRAIN, i, k]
            warmth = fields[TEMPERATURE, i, k] + 0.09 * noise[_CRAG, i, k] + 0.06 * patches
            wetness = fields[MOISTURE, i, k] + 0.2 * noise[_KNOLL, i, k] - 0.1 * patches
            land[WARMTH, i, k] = climate * warmth
            land[WETNESS, i, k] = climate * wetness
            land[PATCHES, i, k] = patches
    return land
