"""The default generator: oceans, rivers, biomes, mountains, trees and caves."""

import numpy as np

from chunkserve.terrain.columns import Columns, Strata
from chunkserve.terrain.generator import seeded_bytes, seeded_word
from chunkserve.terrain.height_field import HeightField, Relief
from chunkserve.terrain.landscape.biomes import GROUND
from chunkserve.terrain.landscape.caves import CAVE_FREQUENCIES
from chunkserve.terrain.landscape.fields import Fields
from chunkserve.terrain.landscape.land import LAND_FREQUENCIES
from chunkserve.terrain.landscape.recipe import (
    HIGHEST_GROUND_Y,
    LOWEST_GROUND_Y,
    SEA_Y,
    LandscapeRecipe,
    LandscapeSettings,
)
from chunkserve.terrain.landscape.survey import survey_landscape
from chunkserve.terrain.landscape.trees import TALLEST_TREE
from chunkserve.terrain.noise import OCTAVE_FIELDS, Footprint, Gradients
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.stock import FOLIAGE, Stock

_GRADIENT_SIDE = 256


class Landscape(HeightField):
    """The default generator."""

    # The deepest soil and the deepest cave both end above the first bound.
    bounds = Relief(LOWEST_GROUND_Y - 4, HIGHEST_GROUND_Y + TALLEST_TREE)
    strata = Strata(rock=Stock.STONE.value, sea=Stock.SEA.value, sea_y=SEA_Y)
    ground_materials = frozenset(GROUND[:, :2].flatten().tolist())
    other_materials = FOLIAGE | {Stock.SEA, Stock.WOOD}

    def __init__(self, seed: int, settings: LandscapeSettings, fields: Fields) -> None:
        super().__init__(slopes=settings.slopes)
        self._recipe = LandscapeRecipe(
            fields=fields,
            gradients=_gradients(seed),
            land_octaves=_octaves(seed, "shape", LAND_FREQUENCIES),
            cave_octaves=_octaves(seed, "caves", CAVE_FREQUENCIES),
            salt=seeded_word(seed, "columns"),
            **settings.model_dump(exclude={"slopes"}),
        )

    def survey(self, footprint: Footprint) -> Columns:
        return survey_landscape(footprint, *self._recipe[:4], self._recipe[4:])


def _gradients(seed: int) -> Gradients:
    """Makes the noise's unit vectors, with IEEE operations alone, so that they are the same everywhere."""
    vectors = seeded_bytes(seed, "gradients", 2 * _GRADIENT_SIDE**2).reshape(_GRADIENT_SIDE, -1, 2) - 127.5
    return np.asarray(vectors / np.sqrt((vectors * vectors).sum(axis=2, keepdims=True)), np.float32)


def _octaves(seed: int, purpose: str, frequencies: tuple[int, ...]) -> IntegerRows:
    shifts = seeded_bytes(seed, purpose, 2 * OCTAVE_FIELDS * len(frequencies)).view("<u2")
    octaves = shifts.reshape(-1, OCTAVE_FIELDS).astype(np.int64)
    octaves[:, 0] = frequencies
    return octaves
