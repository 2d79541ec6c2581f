"""Surveys a footprint of the landscape: its ground, then its caves, then its trees.

Each step is a loop of its own over a row of columns, so that the compiler can vectorise it.
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel
from chunkserve.terrain.columns import FIELDS, Columns
from chunkserve.terrain.landscape.biomes import GROUND, biome_of, scatter_of
from chunkserve.terrain.landscape.caves import dig_caves
from chunkserve.terrain.landscape.fields import Fields
from chunkserve.terrain.landscape.land import HEIGHT, LAYERS, PATCHES, SUMS, WARMTH, WETNESS, raise_land
from chunkserve.terrain.landscape.recipe import LandscapeRecipe
from chunkserve.terrain.landscape.trees import plant_trees, plot_corners
from chunkserve.terrain.noise import Footprint, Gradients, Layers, hash_column, new_layers, new_lines
from chunkserve.terrain.surface import NO_SLOPE, lay_ground, slope_of
from chunkserve.voxels.arrays import IntegerRows

_DICE, _BIOME, _SLOPE = range(3)


@helper
def _lay_row(
    recipe: LandscapeRecipe,
    footprint: Footprint,
    land: Layers,
    i: int,
    row: NDArray[np.int32],
    scatters: NDArray[np.float64],
    columns: Columns,
) -> None:
    """Writes the ground of one row of columns. `row` and `scatters` are scratch space."""
    x0, z0, _, nz, step = footprint
    margin = int(step == 1)
    width = nz + 2 * margin
    first = (i + margin) * width + margin
    dice, biomes, slopes, heights = row[_DICE], row[_BIOME], row[_SLOPE], land[HEIGHT, first:]
    warmth, wetness, patches = land[WARMTH, first:], land[WETNESS, first:], land[PATCHES, first:]
    for k in range(nz):
        dice[k] = rolled = hash_column(recipe.salt, x0 + i * step, z0 + k * step)
        scatters[k], slopes[k] = scatter_of(rolled), NO_SLOPE
    for k in range(nz):
        biomes[k] = biome_of(recipe, heights[k], warmth[k], wetness[k], patches[k], scatters[k])
    if margin:
        east, west = land[HEIGHT, first + width :], land[HEIGHT, first - width :]
        south, north = land[HEIGHT, first + 1 :], land[HEIGHT, first - 1 :]
        for k in range(nz):
            slopes[k] = slope_of(heights[k], east[k], west[k], south[k], north[k])
    for k in range(nz):
        lay_ground(heights[k], GROUND[np.uint32(biomes[k])], slopes[k], np.uint32(dice[k]), columns, i, k)


@kernel
def survey_landscape(
    footprint: Footprint,
    fields: Fields,
    gradients: Gradients,
    land_octaves: IntegerRows,
    cave_octaves: IntegerRows,
    numbers: tuple[int, float, bool, int, bool, int, float, int],
) -> Columns:
    """Surveys the footprint.

    The recipe comes in pieces, as Numba takes microseconds to recognise a named tuple.
    """
    recipe = LandscapeRecipe(fields, gradients, land_octaves, cave_octaves, *numbers)
    x0, z0, nx, nz, step = footprint
    margin = int(step == 1)  # slopes need the true neighbours
    padded = x0 - margin, z0 - margin, nx + 2 * margin, nz + 2 * margin, step
    corners = plot_corners(footprint)
    land = new_layers(LAYERS, max(padded[2] * padded[3], corners[2] * corners[3]))
    lines, row = new_lines(max(padded[3], corners[3])), np.empty((3, nz), np.int32)
    sums = np.empty((SUMS, land.shape[1]), np.float64)
    columns = np.zeros((FIELDS, nx, nz), np.int16)

    raise_land(recipe, padded, lines, sums, land)
    for i in range(nx):
        _lay_row(recipe, footprint, land, i, row, sums[0], columns)
    if recipe.cave_depth:
        dig_caves(recipe, padded, lines, land, row[0], columns)
    if recipe.trees:
        raise_land(recipe, corners, lines, sums, land)
        plant_trees(recipe, footprint, corners, land, columns)
    return columns
