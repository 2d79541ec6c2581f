"""Layers with `shape`, `rotation` and `on`."""

import os
import random

import numpy as np

from chunkserve.terrain.classic import Classic
from chunkserve.terrain.landscape.generator import Landscape
from chunkserve.terrain.landscape.new_fields import make_fields
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.cell_bytes import check_cells
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Grid
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.volume import Detail
from tests.support.terrain_oracle import Oracle, cube
from tests.support.terrains import PALETTE, assert_profile_holds, custom, layer

SEEDS = range(1500 if os.environ.get("LONG_TESTS") else 120)
SOLIDS = ["stone", "dirt", "grass", "glass"]
WHERES = ["True", "random(x, y, z) < 0.5", "noise(x, y, z, size=9) > 0", "depth == 0", "depth < 3", "y < -3"]
HILLS = [layer("stone", "y < 9 * noise(x, z, size=20)"), layer("sea", "y < -1", ["air"])]
AREA = Grid((-30, -12, -30), (60, 30, 60))


def is_shaped(cells):
    return cells >> 15 & 1 == 1


def random_layer(rng):
    keys = {"rotation": rng.choice([0, 0, rng.randrange(24)])}
    if is_split := rng.random() < 0.5:
        keys["shape"] = rng.choice(["slab", "cross", "block", "fence", "wedge"])
    if rng.random() < 0.5:
        keys["on"] = rng.sample([*SOLIDS, "stone", "sea"], 2)
    over = rng.choice([None, ["air"], rng.sample([*SOLIDS, "air", "sea"], 2)])
    return layer(
        rng.choice(SOLIDS if is_split else [*SOLIDS, "air", "sea"]), rng.choice(WHERES), over, **keys
    )


def random_table(rng):
    unused = [layer(material, "False") for material in SOLIDS]
    return {"layers": HILLS + unused + [random_layer(rng) for _ in range(rng.randint(1, 4))]}


def random_grid(rng):
    y = rng.choice([-14, -14, -3, 0, 2, 5, 30, -60, MIN_CELL_Y - 3, MAX_CELL_Y - 9])
    return Grid(
        (rng.choice([-7, 2040]), y, rng.randrange(4000)), (rng.randint(1, 13), rng.choice([1, 18]), 12)
    )


def test_random_layers_give_the_cells_of_the_slow_oracle_and_profiles_that_hold():
    bases, shaped_count = [None, None, Classic(1)], 0
    for seed in SEEDS:
        rng = random.Random(seed)
        table, base, grid = random_table(rng), rng.choice(bases), random_grid(rng)
        generator = custom(table, seed, base=base)
        cells = generator.sample(grid)
        expected = Oracle(seed, table, PALETTE).cubes(grid, base)
        assert np.array_equal(cells, expected), (seed, table, grid)
        assert_profile_holds(generator.classify(grid), cells)
        assert_profile_holds(generator.classify_box(grid.box), cells)
        assert set(cells[is_shaped(cells)] & 255) <= generator.shape_ids
        shaped_count += is_shaped(cells).any()
    assert shaped_count > len(SEEDS) / 6


def test_on_a_bare_landscape_they_find_every_foothold():
    base = Landscape(1, LandscapeSettings(), make_fields(1))
    found = set()
    for seed in SEEDS:
        rng = random.Random(seed)
        on = rng.choice(sorted(base.ground_materials | base.other_materials))
        layers = [layer("brick", on=[PALETTE.name_of(on)]), layer("glass", shape="slab", on=["brick"])]
        x, z = rng.randrange(4000), rng.randrange(4000)
        ground_y = int(base.survey((x, z, 1, 1, 1))[0, 0, 0])
        grid = Grid((x, ground_y + rng.randint(-4, 6), z), (24, rng.choice([1, 6]), 24))
        cells = custom({"layers": layers}, base=base).sample(grid)
        assert np.array_equal(cells, Oracle(0, {"layers": layers}, PALETTE).cubes(grid, base)), seed
        found |= {on} if (cells != base.sample(grid)).any() else set()
    assert len(found) > 1


def test_with_slopes_and_structures_a_part_of_a_grid_has_the_cells_of_the_whole():
    model = np.full((3, 3, 4), cube(Stock.DIRT))
    for seed in SEEDS:
        rng = random.Random(seed)
        table = random_table(rng) | {"slopes": True, "structures": [{"model": "a", "spacing": 7, "sink": 2}]}
        generator, grid = custom(table, seed, models={"a": model}), random_grid(rng)
        (x, y, z), (nx, ny, nz), _ = grid
        whole = generator.sample(Grid((x - 2, y - 9, z - 2), (nx + 4, ny + 18, nz + 4)))
        cells = generator.sample(grid)
        assert np.array_equal(cells, whole[2:-2, 2:-2, 9:-9]), (seed, table, grid)
        check_cells(cells, PALETTE)
        assert_profile_holds(generator.classify(grid), cells)


def test_plants_stand_on_every_whole_cube_and_change_no_slope_or_structure():
    table = {"slopes": True, "layers": HILLS, "structures": [{"model": "a", "spacing": 9}]}
    plants = layer("leaves", shape="cross", on=["stone"])
    models = {"a": np.full((3, 3, 2), cube(Stock.BRICK))}
    bare = custom(table, models=models).sample(AREA)
    grown = custom(table | {"layers": [plants, *HILLS]}, models=models).sample(AREA)
    is_free = np.isin(bare, [cube(0), cube(Stock.SEA)]) & np.roll(bare == cube(Stock.STONE), 1, axis=2)
    assert np.array_equal(
        grown, np.where(is_free, 10 | 128 << 8 | Stock.LEAVES << 16 | bare >> 24 << 24, bare)
    )
    assert set(grown[is_free] >> 24) == {0, Stock.SEA}


def test_no_shape_becomes_a_ramp_or_stands_on_one():
    shapes = [layer("stone", "random(x, y, z) < 0.3 and y < 3", ["air", "sea"], shape="slab")]
    cubes, sloped = (
        custom({"layers": HILLS + shapes, "slopes": each}).sample(AREA) for each in (False, True)
    )
    assert (cubes != sloped).any()
    assert not ((cubes != sloped) & (is_shaped(cubes) | np.roll(is_shaped(cubes), -1, axis=2))).any()


def test_a_mesh_sees_the_plants_that_stand_on_veins():
    layers = [
        *HILLS,
        layer("dirt", "random(x, y, z) < 0.4", ["stone"]),
        layer("leaves", shape="cross", on="dirt"),
    ]
    generator, grid = custom({"layers": layers}), Grid((0, -10, 0), (18, 18, 18))
    exact, quick = generator.sample(grid), generator.sample(grid, Detail.VISIBLE)
    assert (exact != quick).any()
    assert is_shaped(exact).any()
    assert np.array_equal(exact * is_shaped(exact), quick * is_shaped(quick))


def test_columns_that_stand_apart_keep_the_layers_that_far_meshes_draw():
    generator = custom({"layers": [*HILLS, layer("snow", "random(x, z) < 0.5", shape="layer", on="stone")]})
    apart = generator.sample(Grid(AREA.origin_cell, (20, 30, 20), 3))
    assert is_shaped(apart).any()
    assert np.array_equal(apart, generator.sample(AREA)[::3, ::3])
