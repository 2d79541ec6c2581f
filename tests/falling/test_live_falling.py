"""Falling cells in real servers. The test opens the same world, as one more worker would."""

import json
import os
import time
from contextlib import closing

import numpy as np
import pytest
from websockets.sync.client import connect

from chunkserve.simulation.simulator import Simulator
from chunkserve.simulation.ticker import LEASE
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from tests.support.daemons import eventually
from tests.support.scenes import cubes, fill, materials, places, put, settle, tank

KILLS = 15 if os.environ.get("LONG_TESTS") else 1
COLUMN = (0, 5, 0), (0, 2000, 0)


@pytest.fixture
def world(store_location):
    with closing(open_world(store_location, WorldOptions(generator="classic"))) as world:
        yield world


def grain_y(world):
    [(_, y, _)] = places(world, COLUMN, Stock.SAND)
    return y


@pytest.mark.slow
def test_one_simulator_runs_among_many_workers_and_another_takes_over(world, store_location, start_server):
    first = start_server("--tick-rate", 40, location=store_location)
    fill(world, (50, 9, 0), (50, 9, 0), Stock.SAND)
    eventually(lambda: materials(world, (50, 9, 0), (50, 9, 0)) == 0)
    start_server("--tick-rate", 40, "--workers", 2, location=store_location)
    assert not world.store.try_lease(LEASE)
    fill(world, (0, 2000, 0), (0, 2000, 0), Stock.SAND)

    def assert_falls_no_faster_than_the_tick():
        started = time.monotonic()
        world.catch_up()
        y = grain_y(world)
        eventually(lambda: grain_y(world) <= y - 40)
        assert y - grain_y(world) <= 40 * (time.monotonic() - started) + 3

    assert_falls_no_faster_than_the_tick()
    first.kill()
    assert_falls_no_faster_than_the_tick()


@pytest.mark.parametrize(
    "store_location", ["files", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)
def test_matter_is_conserved_through_concurrent_edits_and_kills(world, store_location, start_server):
    rng = np.random.default_rng(0)
    low, high = (-10, 20, 4086), (9, 120 + 40 * KILLS, 4105)
    tank(world, low, high)
    put(
        world,
        (low[0], high[1] - 19, low[2]),
        cubes(rng.choice([0, 0, Stock.SAND, Stock.WATER], (20, 20, 20))),
    )

    def amounts():
        return np.bincount(materials(world, low, high).ravel(), minlength=10)

    def replace_a_block(draft):
        """Returns what it added of each material."""
        grid = Grid(
            tuple(rng.integers((-10, high[1] - 60, 4086), (4, high[1] - 6, 4100)).tolist()), (6, 6, 6)
        )
        old, new = draft.sample(grid) >> 24, rng.choice([0, 0, Stock.SAND, Stock.WATER], grid.shape)
        draft.write(grid.origin_cell, cubes(new))
        return np.bincount(new.ravel(), minlength=10) - np.bincount(old.ravel(), minlength=10)

    expected = amounts()
    for _ in range(KILLS):
        killed_at = world.catch_up().revision
        server = start_server("--tick-rate", 60, location=store_location)
        eventually(lambda: world.store.revision() > killed_at)  # noqa: B023
        for _ in range(15):
            expected += world.transact(replace_a_block).result
            time.sleep(rng.uniform(0, 0.02))
        server.kill()
        assert amounts().tolist() == expected.tolist()
    settle(Simulator(world))
    assert amounts().tolist() == expected.tolist()


@pytest.mark.slow
def test_a_flood_that_is_cut_off_by_kills_ends_as_if_it_had_not_been(world, store_location, start_server):
    depth = 60 * KILLS
    shaft, tunnel = ((0, 20, 0), (0, 20 + depth, 0)), ((0, 20, 0), (30, 20, 0))
    tank(world, (0, 20, 0), (30, 20 + depth, 0))
    fill(world, (1, 21, 0), (30, 20 + depth, 0), Stock.STONE)
    fill(world, shaft[1], shaft[1], Stock.SEA)
    for _ in range(KILLS):
        filled = len(places(world, shaft, Stock.SEA))
        server = start_server("--tick-rate", 30, location=store_location)
        eventually(lambda: len(places(world, shaft, Stock.SEA)) > min(filled + 3, depth))  # noqa: B023
        server.kill()
    settle(Simulator(world))
    assert (materials(world, *shaft) == Stock.SEA).all()
    assert materials(world, *tunnel).ravel().tolist() == [Stock.SEA] * 17 + [0] * 14


def test_tick_rate_zero_turns_motion_off(start_server):
    server = start_server("--tick-rate", 0, "--generator", "classic")
    with closing(open_world(server.location)) as world:
        fill(world, (0, 50, 0), (0, 50, 0), Stock.SAND)
        time.sleep(0.3)
        assert grain_y(world) == 50
        assert world.store.try_lease(LEASE)


def test_a_stream_shows_sand_fall_until_it_lands(start_server):
    server = start_server("--generator", "classic", "--tick-rate", 30)
    address = f"ws://127.0.0.1:{server.port}/v1/stream?format=urls&radius=0"
    with closing(open_world(server.location)) as world, connect(address, proxy=None) as stream:
        stream.send(json.dumps({"type": "move", "position": [8, 56, 8]}))
        fill(world, (0, 48, 0), (15, 48, 15), Stock.STONE)
        fill(world, (8, 62, 8), (8, 62, 8), Stock.SAND)
        tops = []
        while not tops or tops[-1] > 50:
            for entry in json.loads(stream.recv(timeout=30))["put"]:
                mesh = server.get(f"/v1/meshes/0/{'/'.join(map(str, entry['center']))}.json").json()
                if Stock.SAND in mesh["materials"]:
                    tops.append(entry["origin"][1] + max(mesh["positions"][1::3]))
    assert tops == sorted(tops, reverse=True)
    assert tops[0] > tops[-1] == 50
