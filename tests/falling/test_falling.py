import os
from contextlib import closing

import numpy as np
import pytest

from chunkserve.simulation import awake, held_planes
from chunkserve.simulation.simulator import Simulator, Tick
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from tests.support.scenes import cubes, fill, materials, places, put, read, settle, tank

LONG = bool(os.environ.get("LONG_TESTS"))
SEEDS = range(16 if LONG else 1)
AIR, STONE, SAND, WATER, SMOKE = 0, Stock.STONE, Stock.SAND, Stock.WATER, Stock.SMOKE
SIDES = ((1, 0), (-1, 0), (0, 1), (0, -1))
# Astride the wrap in x and z, and chunk borders on every axis.
TANK = ((-20, 26, 4076), (19, 52, 4115)) if LONG else ((-18, 28, 4090), (5, 38, 4101))


def one(world, cell, material):
    fill(world, cell, cell, material)


def stirred_tank(world, rng):
    tank(world, *TANK)
    shape = np.subtract(TANK[1], TANK[0]) + 1
    cells = cubes(rng.choice([AIR, STONE, SAND, WATER, SMOKE], shape, p=[0.78, 0.04, 0.05, 0.1, 0.03]))
    cells[rng.random(shape) < 0.01] = Cell(1, 5, 0, SAND).pack()
    put(world, TANK[0], cells)


def stir(world, rng):
    low = rng.integers(TANK[0], np.subtract(TANK[1], 4))
    fill(world, low.tolist(), low + 4, rng.choice([AIR, STONE, SAND, WATER]))


def can_move(packed):
    """The rules, cell by cell, for cells [x, y, z] with a wall all round."""
    side_a, side_b = packed >> 16 & 255, packed >> 24
    kinds = np.pad(np.where(side_a == side_b, side_a, STONE), 1, constant_values=STONE)
    for x, y, z in np.argwhere(kinds == SAND):
        for dx, dz in ((0, 0), *SIDES):
            beside_is_free = (dx, dz) == (0, 0) or kinds[x + dx, y, z + dz] in (AIR, WATER)
            if beside_is_free and kinds[x + dx, y - 1, z + dz] in (AIR, WATER):
                return True
    for y in range(1, kinds.shape[1] - 1):
        front = seen = set(map(tuple, np.argwhere(kinds[:, y] == WATER)))
        for _ in range(17):
            if any(kinds[x, y - 1, z] == AIR for x, z in front):
                return True
            steps = {(x + dx, z + dz) for x, z in front for dx, dz in SIDES}
            front = {(x, z) for x, z in steps - seen if kinds[x, y, z] == AIR}
            seen = seen | front
    return bool((kinds == SMOKE).any())


def test_a_column_falls_one_cell_a_tick_in_one_commit_and_keeps_its_bytes(world):
    grain = Cell(77, 13, SAND, SAND)
    fill(world, (0, 62, 0), (0, 66, 0), grain)
    simulator = Simulator(world)
    for fallen in range(1, 20):
        revision = world.store.revision()
        assert simulator.tick().moved_cells == 5
        assert world.store.revision() == revision + 1
        column = read(world, (0, 30, 0), (0, 70, 0)).ravel()
        assert (30 + np.flatnonzero(column == grain.pack())).tolist() == list(range(62 - fallen, 67 - fallen))


def test_powder_slides_off_a_post_but_not_between_cubes_that_share_an_edge(world):
    tank(world, (-3, 30, -3), (3, 40, 3))
    one(world, (0, 30, 0), STONE)
    one(world, (0, 31, 0), SAND)
    for dx, dz in SIDES:
        one(world, (dx, 31, dz), STONE)
    simulator = Simulator(world)
    assert simulator.tick() == Tick()
    one(world, (-1, 31, 0), AIR)
    settle(simulator)
    assert places(world, ((-3, 30, -3), (3, 40, 3)), SAND).tolist() == [[-1, 30, 0]]


def test_powder_sinks_through_liquid(world):
    tank(world, (0, 28, 0), (0, 40, 0))
    put(world, (0, 28, 0), cubes([[[WATER]] * 6 + [[SAND]] * 3]))
    settle(Simulator(world))
    assert materials(world, (0, 28, 0), (0, 37, 0)).ravel().tolist() == [SAND] * 3 + [WATER] * 6 + [AIR]


def test_gas_rises_round_what_is_in_its_way_and_fades(world):
    box = (-20, 30, -20), (20, 400, 20)
    fill(world, (-4, 30, -4), (4, 33, 4), SMOKE)
    fill(world, (0, 36, -9), (0, 36, 9), STONE)
    simulator = Simulator(world)
    for _ in range(20):
        simulator.tick()
    smoke = places(world, box, SMOKE)
    assert len(smoke) == pytest.approx(324 * (31 / 32) ** 20, rel=0.2)
    assert smoke[:, 1].min() > 36
    settle(simulator)
    assert not len(places(world, box, SMOKE))


def test_nothing_leaves_the_top_or_the_bottom_of_the_world(world):
    fill(world, (0, -2048, 0), (0, -2046, 0), SAND)
    fill(world, (-1, 2047, -1), (1, 2047, 1), SMOKE)
    fill(world, (8, -2048, 8), (8, -2048, 8), AIR)
    fill(world, (8, 2047, 8), (8, 2047, 8), SMOKE)
    simulator = Simulator(world)
    while not simulator.is_idle:
        simulator.tick()
        assert materials(world, (8, -2048, 8), (8, -2048, 8)) == AIR
    assert materials(world, (0, -2048, 0), (0, -2046, 0)).ravel().tolist() == [SAND] * 3


@pytest.mark.parametrize("seed", SEEDS)
def test_matter_is_conserved_in_every_tick_and_sleeps_only_when_it_cannot_move(world, seed):
    rng = np.random.default_rng(seed)
    stirred_tank(world, rng)
    simulator = Simulator(world)

    def amounts():
        return np.bincount(materials(world, *TANK).ravel(), minlength=10)[[STONE, SAND, WATER]].tolist()

    for round_number in range(5):
        before = amounts()
        assert round_number or can_move(read(world, *TANK))
        for _ in range(1000):
            simulator.tick()
            assert amounts() == before
            if simulator.is_idle:
                break
        assert simulator.is_idle
        assert not can_move(read(world, *TANK))
        stir(world, rng)


def test_a_small_budget_only_slows_the_fall(world, monkeypatch):
    monkeypatch.setattr(awake, "MAX_MOVING_CHUNKS", 5)
    monkeypatch.setattr(awake, "MAX_READ_CHUNKS", 3)
    monkeypatch.setattr(held_planes, "KEPT_CHUNKS", 40)
    stirred_tank(world, np.random.default_rng(0))
    before = len(places(world, TANK, WATER))
    simulator = Simulator(world)
    assert simulator.tick().changed_chunks <= 8
    settle(simulator, 5000)
    assert len(places(world, TANK, WATER)) == before
    assert not can_move(read(world, *TANK))


def test_a_pool_levels_out_and_drains_when_a_distant_plug_is_pulled(world):
    box = (12, 30, 12), (19, 45, 19)
    tank(world, *box)
    fill(world, (12, 30, 12), (15, 41, 15), WATER)
    simulator = Simulator(world)
    settle(simulator)
    assert (materials(world, (12, 30, 12), (19, 32, 19)) == WATER).all()
    fill(world, (19, 29, 19), (19, 29, 19), AIR)
    settle(simulator)
    assert not len(places(world, box, WATER))


@pytest.mark.parametrize(
    ("material", "spout"),
    [
        pytest.param(SAND, (0, 0), id="sand on chunk borders"),
        pytest.param(WATER, (0, 0), id="water on chunk borders", marks=pytest.mark.slow),
        pytest.param(SAND, (7, 24), id="sand inside a chunk", marks=pytest.mark.slow),
        pytest.param(WATER, (7, 24), id="water inside a chunk"),
    ],
)
@pytest.mark.slow
def test_a_pile_has_no_sideways_bias(world, material, spout):
    """Poured a cell at a time, as a pile that slumps at once is even whichever side its cells prefer."""
    x, z = spout
    box = (x - 24, 30, z - 24), (x + 24, 60, z + 24)
    fill(world, (x - 50, 29, z - 50), (x + 50, 29, z + 50), STONE)
    fill(world, (x, 31, z), (x, 330, z), material)
    simulator, drifts = Simulator(world), []
    while not simulator.is_idle:
        simulator.tick()
        pile = places(world, box, material) - (x, 0, z)
        drifts.append(pile[:, ::2].mean(axis=0))
    assert len(pile) == 300
    # If cells always tried +x or +z first, this would be over 0.15.
    assert np.abs(np.mean(drifts, axis=0)).max() < 0.08
    assert pile[:, 0].std() == pytest.approx(pile[:, 2].std(), rel=0.05)


def test_a_grain_on_a_post_goes_each_way_equally_often(world):
    fill(world, (-61, 30, -61), (60, 30, 60), STONE)
    posts = np.zeros((120, 2, 120), int)
    posts[1::3, 0, 1::3], posts[1::3, 1, 1::3] = STONE, SAND
    put(world, (-60, 31, -60), cubes(posts))
    settle(Simulator(world))
    landed = materials(world, (-60, 31, -60), (59, 31, 59))[:, 0] == SAND
    counts = [landed[1 + dx :: 3, 1 + dz :: 3].sum() for dx, dz in SIDES]
    assert sum(counts) == 1600
    assert counts == pytest.approx([400] * 4, abs=70)


def test_the_same_edits_at_the_same_ticks_give_the_same_world(tmp_path):
    def run(name, idle_ticks):
        with closing(open_world(str(tmp_path / name), WorldOptions(generator="classic"))) as world:
            rng, simulator, states = np.random.default_rng(5), Simulator(world), []
            for _ in range(idle_ticks):
                simulator.tick()
            stirred_tank(world, rng)
            for tick in range(40):
                if tick % 7 == 0:
                    stir(world, rng)
                simulator.tick()
                states.append(read(world, *TANK).tobytes())
            return states

    states = run("first", idle_ticks=0)
    assert len(set(states)) == 40
    assert states == run("second", idle_ticks=9)
