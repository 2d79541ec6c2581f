import pytest

from chunkserve.queries.spawn import find_spawn
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from tests.support.building import fill


def assert_on_dry_open_ground(snapshot):
    x, y, z = find_spawn(snapshot)
    sides = snapshot.sample(Grid((x - 2, y - 1, z - 2), (5, 260, 5))) >> 16
    assert sides[2, 2, 0] >> 8 == sides[2, 2, 0] & 255
    assert snapshot.palette.solid[sides[2, 2, 0] & 255]
    assert not sides[2, 2, 1:].any()
    assert not sides[..., 3:].any()
    assert not (sides == 257 * Stock.SEA).any()
    return x, y, z


def test_the_spawn_is_dry_open_and_near_the_origin_for_100_seeds(new_world):
    for seed in range(100):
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
