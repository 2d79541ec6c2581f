"""Meshes paint veins only where they show. They must look as if every cell had been painted."""

import os
import random

import numpy as np
import pytest

from chunkserve.terrain.classic import Classic
from chunkserve.terrain.landscape.fields import FIELDS_SHAPE
from chunkserve.terrain.landscape.generator import Landscape
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.coordinates import MIN_CELL_Y, Grid
from chunkserve.voxels.volume import Detail
from tests.support.terrains import PALETTE, custom, layer

ROUNDS = 10 if os.environ.get("LONG_TESTS") else 1
GROUND = ["stone", "dirt", "grass", "brick", "beach", "gravel"]
SCATTERED = ["random(x, y, z) < 0.3", "noise(x, y, z, size=5) > 0.1", "noise(x + y, z, size=4) > y / 99"]
SHAPES = ["noise(x, y, z, size=11, seed=1) > 0.4", "depth < 2", "y % 7 == 0", "random(x, y, z) < 0.01"]
# Of stone, around a room that has no walls.
MODEL = np.full((3, 3, 7), 0x03030001, np.uint32)
MODEL[..., 2:4] = 1


def random_terrain(rng):
    layers = [layer("stone", "y < 9 * noise(x, z, size=20)")]
    for _ in range(rng.randint(1, 5)):
        if rng.random() < 0.6:
            layers.append(layer(rng.choice(GROUND), rng.choice(SCATTERED), ["stone", *rng.sample(GROUND, 2)]))
        else:
            material, over = (
                rng.choice([*GROUND, "air", "air", "glass"]),
                rng.choice([None, [rng.choice(GROUND)]]),
            )
            layers.append(layer(material, rng.choice(SHAPES), over))
    structures = [{"model": "a", "spacing": 6, "sink": 5}] * rng.randrange(2)
    return {"layers": layers, "slopes": rng.random() < 0.4, "structures": structures}


def is_ground(cells):
    return (PALETTE.buries[cells >> 16 & 255] & PALETTE.buries[cells >> 24]).astype(bool)


@pytest.mark.parametrize("batch", range(ROUNDS))
def test_every_cell_that_can_have_a_face_is_exact_and_the_others_are_ground(batch):
    fields = np.full(FIELDS_SHAPE, -11_000, np.int16)
    bases = [None, None, Classic(1), Landscape(1, LandscapeSettings(), fields)]
    spared = 0
    for seed in range(150 * batch, 150 * batch + 150):
        rng = random.Random(seed)
        table = random_terrain(rng)
        generator = custom(table, seed, base=rng.choice(bases), models={"a": MODEL})
        origin = (
            rng.choice([-7, 2040, 99_999]),
            rng.choice([-14, -14, -50, MIN_CELL_Y - 5]),
            rng.randrange(4096),
        )
        grid = Grid(origin, (rng.randint(1, 18), rng.choice([1, 18, 50, 64, 65]), rng.randint(1, 18)))
        exact, quick = generator.sample(grid), generator.sample(grid, Detail.VISIBLE)
        ground = np.pad(is_ground(exact), 1, constant_values=True)
        enclosed = np.all([np.roll(ground, way, axis) for axis in range(3) for way in (-1, 0, 1)], axis=0)
        differs = exact != quick
        assert not (differs & ~(enclosed[1:-1, 1:-1, 1:-1] & is_ground(quick))).any(), (seed, table, grid)
        spared += differs.any()
    assert spared > 30


@pytest.mark.parametrize("batch", range(ROUNDS))
def test_an_outline_has_the_true_ground_and_a_cover_adds_some_only_to_covered_columns(batch):
    bases, spared = [None, None, Classic(1)], 0
    for seed in range(200 * batch, 200 * batch + 200):
        rng = random.Random(seed)
        table = random_terrain(rng)
        generator = custom(table, seed, base=rng.choice(bases), models={"a": MODEL})
        y, shape = rng.choice([-50, -14, -6, -3, 0, MIN_CELL_Y]), (24, rng.choice([1, 5, 48]), 24)
        grid = Grid((rng.randrange(4096), y, rng.randrange(4096)), shape, rng.choice([1, 1, 3]))
        taller = generator.sample(grid.between(y, y + shape[1] + 20))
        exact, outline = taller[..., : shape[1]], generator.sample(grid, Detail.OUTLINE)
        for side in (16, 24):
            kinds = [
                np.where(PALETTE.buries[ids], 255, ids)
                for ids in (exact >> side & 255, outline >> side & 255)
            ]
            assert np.array_equal(*kinds), (seed, table, grid)
        cover = generator.sample(grid, Detail.OUTLINE | Detail.COVER)
        true_ground, ground = (PALETTE.buries[cells >> 16 & 255] > 0 for cells in (taller, cover))
        is_true = (ground == true_ground[..., : shape[1]]).all(axis=2)
        assert (is_true | ground.all(axis=2) & true_ground.any(axis=2)).all(), (seed, table, grid)
        spared += not is_true.all()
    assert spared > 10
