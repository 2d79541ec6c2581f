"""Queries and moving cells in the smallest and the largest world, and the sea on made-up terrain."""

import numpy as np
import pytest

from chunkserve.queries.held_ground import HeldGround
from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.stock import Stock
from chunkserve.world.terrain_files.reading import read_terrain
from tests.support.scenes import ask, fill, materials, places, settle

SIZES = [256, 1 << 20]
FLOOR = '[[layers]]\nmaterial = "stone"\nwhere = "y < 0"\n'
# The sea stands as a wall along x = 0, all round the world, and lies on the open roof of a cave.
STANDING_SEA = (
    FLOOR
    + '[[layers]]\nmaterial = "sea"\nwhere = "x < 0 and y >= 0 and y < 8"\n'
    + '[[layers]]\nmaterial = "air"\nwhere = "x < -20 and x > -40 and y < 0 and y > -9"\n'
)


@pytest.fixture
def custom_world(new_world, tmp_path_factory):
    def create(size, layers):
        path = tmp_path_factory.mktemp("terrain") / "terrain.toml"
        path.write_text(f"size = {size}\n{layers}")
        return new_world(file=read_terrain(path))

    return create


def down_from(x, z):
    return {"kind": "ray", "origin": [x + 0.5, 99, z + 0.5], "direction": [0, -1, 0]}


@pytest.mark.parametrize("size", SIZES)
def test_queries_see_an_edit_once_in_each_lap_and_nowhere_else(custom_world, size):
    world = custom_world(size, FLOOR)
    fill(world, (size - 1, 0, -9), (size, 2, 9), Stock.BRICK)
    xs = [0, -1, -size, 5 * size, 128, 4096, 65536, size // 2]
    heights = [hit["point"][1] for hit in ask(world, [down_from(x, -size) for x in xs])]
    assert heights == [3 if x % size in (0, size - 1) else 0 for x in xs]
    ray = {"kind": "ray", "origin": [2, 1, 0], "direction": [1, 0, 0]}
    sweep = {**ray, "kind": "sweep", "max_distance": 512, "radius": 0.5}
    distances = [hit and hit["distance"] for hit in ask(world, [ray, sweep])]
    assert distances == ([253, 252.5] if size == 256 else [None, None])
    move = {"kind": "move", "origin": [size - 9, 5, 0], "motion": [20, -90, 0], "half_extents": [0.5, 1, 0.5]}
    assert ask(world, [move])[0]["position"] == pytest.approx([size - 1.5, 1, 0], abs=1e-6, rel=0)


def test_ground_at_equal_spacings_of_a_large_world_is_read_once(custom_world, reads):
    world, ground = custom_world(1 << 20, FLOOR), HeldGround()
    rays = [down_from(4096 * n, 0) for n in range(64)]
    assert ask(world, rays, ground) == ask(world, rays, ground)
    assert len(reads) == 64


@pytest.mark.parametrize("size", SIZES)
def test_sand_and_the_sea_cross_the_wrap(custom_world, size):
    world = custom_world(size, FLOOR)
    fill(world, (size - 1, 5, size - 1), (size - 1, 44, size - 1), Stock.SAND)
    fill(world, (size - 30, -20, 0), (size + 30, -20, 0), 0)
    fill(world, (2, -20, 0), (2, -20, 0), Stock.SEA)
    settle(Simulator(world))
    heap = places(world, ((-9, 0, -9), (9, 50, 9)), Stock.SAND)
    assert len(heap) == 40
    assert heap[:, 1].max() < 5
    assert places(world, ((-30, -20, 0), (30, -20, 0)), Stock.SEA)[:, 0].tolist() == list(range(-14, 19))


def test_a_sea_that_was_generated_against_air_stays_whatever_is_built_beside_it(custom_world):
    world, box = custom_world(256, STANDING_SEA), ((-60, -12, -40), (40, 12, 40))
    before = materials(world, *box)
    edited = [(3, 3, 0), (-3, 3, 0), (-30, -3, 0), (0, 0, 5), (-30, 0, 5)]
    for cell in edited:
        fill(world, cell, cell, Stock.BRICK)
    simulator = Simulator(world)
    settle(simulator)
    assert np.count_nonzero(materials(world, *box) != before) == len(edited)
    for cell in edited:
        fill(world, cell, cell, 0)
    settle(simulator)
    assert (materials(world, *box) == before).all()
    assert len(world.snapshot().edits) == 0


def test_a_flood_let_into_a_generated_cave_ends_16_steps_from_the_hole(custom_world):
    world = custom_world(256, STANDING_SEA)
    fill(world, (-20, -1, 0), (-20, -1, 0), 0)
    settle(Simulator(world))
    flooded = places(world, ((-128, -20, -128), (127, -1, 127)), Stock.SEA)
    assert (np.abs(flooded[:, 0] + 20) + np.abs(flooded[:, 2])).max() == 16
    assert flooded[:, 1].min() == -8


def test_a_sea_in_an_unedited_chunk_flows_into_a_hole_on_each_side_of_it_but_the_top(custom_world):
    in_chunk = "x >= 0 and x < 16 and y >= -32 and y < -16 and z >= 0 and z < 16"
    world = custom_world(256, f'{FLOOR}[[layers]]\nmaterial = "sea"\nwhere = "{in_chunk}"\n')
    for cell in [(-1, -20, 5), (16, -20, 5), (5, -20, -1), (5, -20, 16), (5, -33, 5), (5, -16, 5)]:
        fill(world, cell, cell, 0)
        settle(Simulator(world))
        assert materials(world, cell, cell) == (0 if cell[1] == -16 else Stock.SEA)
        fill(world, cell, cell, Stock.STONE)
    assert len(world.snapshot().edits) == 0
