import os
from unittest.mock import Mock

import pytest

from chunkserve.resources.spawn import find_spawn
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.tops import look_down
from chunkserve.world.summaries.bricks import Bricks
from chunkserve.world.terrain_files.reading import find_terrain, read_terrain
from tests.support.building import fill
from tests.support.terrains import layer, read_table

LONG = bool(os.environ.get("LONG_TESTS"))


def assert_on_dry_open_ground(snapshot):
    x, y, z = find_spawn(snapshot)
    sides = snapshot.sample(Grid((x - 2, y - 1, z - 2), (5, 260, 5))) >> 16
    assert sides[2, 2, 0] >> 8 == sides[2, 2, 0] & 255
    assert snapshot.palette.solid[sides[2, 2, 0] & 255]
    assert not sides[2, 2, 1:].any()
    assert not sides[..., 3:].any()
    assert not (sides == 257 * Stock.SEA).any()
    return x, y, z


def test_the_spawn_is_dry_open_and_near_the_origin_whatever_the_seed(new_world):
    for seed in range(100 if LONG else 8):
        x, _, z = assert_on_dry_open_ground(new_world(seed=seed).snapshot())
        assert max(abs(x), abs(z)) < 240


@pytest.mark.parametrize("options", [{"generator": "classic"}, {"settings": {"ocean": 0.9}}])
def test_other_worlds_have_a_spawn_too(new_world, options):
    assert_on_dry_open_ground(new_world(**options).snapshot())


def test_the_spawn_moves_when_it_is_flooded(new_world):
    world = new_world()
    first = find_spawn(world.snapshot())
    fill(world, first, (1, 1, 1), Stock.SEA)
    assert assert_on_dry_open_ground(world.snapshot()) != first


@pytest.mark.parametrize("preset", ["flat", "islands", "canyons", "villages"])
def test_the_presets_have_a_spawn_near_the_origin(new_world, preset):
    file = read_terrain(find_terrain(preset))
    for seed in range(1 if preset in ("flat", "villages") else 8 if LONG else 3):
        x, _, z = assert_on_dry_open_ground(new_world(seed=seed, file=file).snapshot())
        assert max(abs(x), abs(z)) < 100


@pytest.mark.parametrize(
    ("layers", "spawn"),
    [
        ([], (0, 0, 0)),
        ([layer("stone", "y == 700 and 900 <= x < 920 and abs(z) < 9")], (903, 701, 0)),
        ([layer("stone", "y == -1500 and x == 40 and z == -3")], (40, -1499, -3)),
        ([layer("stone", "y < 9 * ((x + z) % 2)")], (0, 0, 0)),
        ([layer("glass", "y < 5")], (0, 5, 0)),
        ([layer("sea", "y < 30")], (0, 30, 0)),
        ([layer("stone")], (0, 2048, 0)),
    ],
    ids=["void", "far island", "one cell", "rough", "glass", "sea", "solid"],
)
def test_odd_worlds_have_the_best_spawn_that_there_is(new_world, tmp_path, layers, spawn):
    file = read_table(tmp_path, {"size": 2048 if "900" in str(layers) else 256, "layers": layers})
    assert find_spawn(new_world(file=file).snapshot()) == spawn


def test_the_spawn_may_be_among_plants(new_world, tmp_path):
    palette = [{"id": 40, "name": "reed", "color": "#00ff00", "group": "cutout", "solid": False}]
    layers = [layer("grass", "y < 5"), layer("reed", "y == 5") | {"shape": "cross"}]
    file = read_table(tmp_path, {"size": 256, "layers": layers, "palette": palette})
    assert find_spawn(new_world(file=file).snapshot()) == (0, 5, 0)


def test_a_platform_that_is_built_in_a_void_becomes_the_spawn(new_world):
    world = new_world(file=read_terrain(find_terrain("void")))
    fill(world, (10, 99, 10), (7, 1, 7), Stock.BRICK)
    assert find_spawn(world.snapshot()) == (13, 100, 13)


def test_a_void_is_searched_closely_only_near_what_is_built(new_world, monkeypatch):
    world = new_world(file=read_terrain(find_terrain("void")))
    looking = Mock(wraps=look_down)
    monkeypatch.setattr("chunkserve.resources.spawn.look_down", looking)
    fill(world, (-1504, 99, 992), (4, 1, 4), Stock.BRICK)
    assert find_spawn(world.snapshot()) == (-1501, 100, 992)
    assert looking.call_count < 400


def test_the_search_reads_no_stored_ground_that_is_far_from_the_spawn(new_world, monkeypatch):
    world = new_world(file=read_terrain(find_terrain("flat")))
    fill(world, (1500, 5, 1500), (1, 1, 1), Stock.BRICK)
    monkeypatch.setattr(Bricks, "get", lambda _, __, place, *___: pytest.fail(f"it read the brick {place}"))
    assert_on_dry_open_ground(world.snapshot())
