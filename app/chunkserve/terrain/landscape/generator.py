"""The default generator: oceans, rivers, biomes, mountains, trees and caves."""

import numpy as np

from chunkserve.jit import kernel
from chunkserve.terrain.columns import FIELDS, Columns, Strata
from chunkserve.terrain.generator import seeded_bytes, seeded_word
from chunkserve.terrain.height_field import HeightField, Relief
from chunkserve.terrain.landscape.biomes import GROUND, biome_at
from chunkserve.terrain.landscape.caves import CAVE_FREQUENCIES, dig_caves
from chunkserve.terrain.landscape.fields import Fields
from chunkserve.terrain.landscape.land import HEIGHT, SHAPE_FREQUENCIES, shape_land
from chunkserve.terrain.landscape.recipe import (
    HIGHEST_GROUND_Y,
    LOWEST_GROUND_Y,
    SEA_Y,
    LandscapeSettings,
    Recipe,
)
from chunkserve.terrain.landscape.trees import TALLEST_TREE, plant_trees
from chunkserve.terrain.noise import OCTAVE_FIELDS, Footprint, Gradients, hash_column
from chunkserve.terrain.surface import NO_SLOPE, lay_ground, slope_at
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.stock import Stock

_GRADIENT_SIDE = 256


class Landscape(HeightField):
    # The deepest soil and the deepest cave both end above the first bound.
    bounds = Relief(LOWEST_GROUND_Y - 4, HIGHEST_GROUND_Y + TALLEST_TREE)
    strata = Strata(rock=Stock.STONE.value, sea=Stock.SEA.value, sea_y=SEA_Y)
    ground_materials = frozenset(GROUND[:, :2].flatten().tolist())
    other_materials = frozenset(
        {Stock.SEA, Stock.WOOD, Stock.LEAVES, Stock.NEEDLES, Stock.ACACIA, Stock.CACTUS}
    )

    def __init__(self, seed: int, settings: LandscapeSettings, fields: Fields) -> None:
        super().__init__(slopes=settings.slopes)
        self._recipe = Recipe(
            fields=fields,
            gradients=_gradients(seed),
            shape_octaves=_octaves(seed, "shape", SHAPE_FREQUENCIES),
            cave_octaves=_octaves(seed, "caves", CAVE_FREQUENCIES),
            salt=seeded_word(seed, "columns"),
            **settings.model_dump(exclude={"slopes"}),
        )

    def survey(self, footprint: Footprint) -> Columns:
        return _survey(self._recipe, footprint)


def _gradients(seed: int) -> Gradients:
    """Unit vectors. Only IEEE operations make them, so they are the same everywhere."""
    vectors = seeded_bytes(seed, "gradients", 2 * _GRADIENT_SIDE**2).reshape(_GRADIENT_SIDE, -1, 2) - 127.5
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=2, keepdims=True)), np.float32)


def _octaves(seed: int, purpose: str, frequencies: tuple[int, ...]) -> IntegerRows:
    shifts = seeded_bytes(seed, purpose, 2 * OCTAVE_FIELDS * len(frequencies)).view("<u2")
    octaves = shifts.reshape(-1, OCTAVE_FIELDS).astype(np.int64)
    octaves[:, 0] = frequencies
    return octaves


@kernel
def _survey(recipe: Recipe, footprint: Footprint) -> Columns:
    x0, z0, nx, nz, step = footprint
    margin = 1 if step == 1 else 0  # slopes need the true neighbours
    land = shape_land(recipe, (x0 - margin, z0 - margin, nx + 2 * margin, nz + 2 * margin, step))
    columns = np.zeros((nx, nz, FIELDS), np.int16)
    heights = land[HEIGHT]
    for i in range(margin, nx + margin):
        for k in range(margin, nz + margin):
            dice = hash_column(recipe.salt, x0 + (i - margin) * step, z0 + (k - margin) * step)
            biome = biome_at(recipe, land, i, k, dice)
            slope = slope_at(heights, i, k) if margin else NO_SLOPE
            lay_ground(heights[i, k], GROUND[biome], slope, dice, columns[i - margin, k - margin])
    if recipe.cave_depth:
        dig_caves(recipe, footprint, land, margin, columns)
    if recipe.trees:
        plant_trees(recipe, footprint, columns)
    return columns
