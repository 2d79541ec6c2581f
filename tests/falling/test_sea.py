"""Sources: what the sea fills, what it leaves alone, and what falls into it."""

import os
from collections import deque
from contextlib import closing

import numpy as np
import pytest

from chunkserve.simulation import awake
from chunkserve.simulation import simulator as simulator_module
from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.accepting import Proposal
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from chunkserve_storage.documents import CHECKPOINT_DOCUMENT
from tests.support.prisms import DIAGONALS
from tests.support.scenes import RAMP, cubes, fill, materials, places, put, read, rubble, settle, tank

SEEDS = range(12 if os.environ.get("LONG_TESTS") else 1)
AIR, STONE, SEA, SAND, WATER = 0, Stock.STONE, Stock.SEA, Stock.SAND, Stock.WATER
# On seed 0 the sea stands in the east end of this.
CHANNEL = (120, -2, -60), (126, -2, -60)
COAST = (90, -40, -90), (170, 20, -30)


@pytest.fixture
def coast(new_world):
    return new_world(seed=0)


def holds_sea(packed):
    return (packed >> 16 & 255 == SEA) | (packed >> 24 == SEA)


def generated(world, low, high):
    return world.snapshot().generator.sample(Grid.of_box(Box(low, high))).transpose(0, 2, 1)


def test_a_channel_dug_to_the_sea_fills_and_nothing_else_changes(coast):
    fill(coast, *CHANNEL, AIR)
    assert settle(Simulator(coast)) < 12
    assert (materials(coast, *CHANNEL) == SEA).all()
    assert np.count_nonzero(read(coast, *COAST) != generated(coast, *COAST)) == 7


def test_sand_dropped_on_the_sea_sinks_to_the_bed_and_leaves_the_sea_as_it_was(coast):
    fill(coast, (134, 6, -61), (134, 6, -61), SAND)
    settle(Simulator(coast))
    [(x, y, z)] = places(coast, COAST, SAND)
    assert generated(coast, (x, y, z), (x, y, z)) == cubes(SEA)
    assert read(coast, (x, y - 1, z), (x, y - 1, z)) != cubes(SEA)
    assert np.count_nonzero(read(coast, *COAST) != generated(coast, *COAST)) == 1


def test_a_lump_of_sand_and_water_leaves_only_its_sand_in_the_sea(coast):
    lump = np.random.default_rng(0).choice([SAND, WATER], (4, 4, 4))
    put(coast, (140, 6, -62), cubes(lump))
    settle(Simulator(coast))
    changed = read(coast, *COAST) != generated(coast, *COAST)
    assert materials(coast, *COAST)[changed].tolist() == [SAND] * np.count_nonzero(lump == SAND)


def test_a_hole_of_any_width_in_the_sea_closes(coast):
    hole = (135, -3, -90), (190, -1, -30)
    was_sea = generated(coast, *hole) == cubes(SEA)
    assert was_sea.mean() > 0.5
    put(coast, hole[0], np.where(was_sea, cubes(AIR), generated(coast, *hole)))
    settle(Simulator(coast))
    assert (read(coast, *hole) == generated(coast, *hole)).all()


def test_a_tunnel_fills_for_16_cells_however_often_it_drops_or_the_server_restarts(coast):
    x = 126
    for y in (-2, -30, -31):
        fill(coast, (x - 9, y, -60), (x, y, -60), AIR)
        fill(coast, (x - 9, -31, -60), (x - 9, y, -60), AIR)
        x -= 9
    for _ in range(20):
        simulator = Simulator(coast)
        for _ in range(3):
            simulator.tick()
    settle(Simulator(coast))
    dug = (90, -31, -60), (126, -2, -60)
    assert places(coast, dug, SEA)[:, 0].min() == 126 - 16
    assert (materials(coast, (117, -31, -60), (117, -2, -60)) == SEA).all()


def test_a_sea_whose_motion_is_none_stays_still_until_it_is_turned_on(coast):
    def rewrite(old, new):
        config = coast.store.document("world.toml").replace(old, new)
        coast.replace_config(Proposal(config))

    rewrite(b'"source"', b'"none" # still')
    fill(coast, *CHANNEL, AIR)
    fill(coast, (134, 6, -61), (134, 6, -61), SAND)
    simulator = Simulator(coast)
    settle(simulator)
    assert (materials(coast, *CHANNEL) == AIR).all()
    assert places(coast, COAST, SAND).tolist() == [[134, -1, -61]]
    rewrite(b'"none" # still', b'"source"')
    settle(simulator)
    assert (materials(coast, *CHANNEL) == SEA).all()
    assert places(coast, COAST, SAND)[0, 1] < -1


@pytest.mark.slow
def test_a_flood_goes_on_from_a_checkpoint_on_either_store(store_location, monkeypatch):
    monkeypatch.setattr(simulator_module, "CHECKPOINT_CHUNKS", 1)
    monkeypatch.setattr(simulator_module, "RECENT_REVISIONS", 0)
    shaft = (0, 20, 0), (0, 60, 0)
    with closing(open_world(store_location, WorldOptions(generator="classic"))) as world:
        tank(world, *shaft)
        fill(world, shaft[1], shaft[1], SEA)
        for _ in range(41):
            Simulator(world).tick()
        assert world.store.document(CHECKPOINT_DOCUMENT)
        assert (materials(world, *shaft) == SEA).all()


def test_a_wedge_s_open_half_fills_and_passes_the_sea_on_but_its_closed_faces_hold(world):
    tank(world, (0, 30, 0), (0, 30, 40))
    tank(world, (0, 40, 0), (5, 40, 0))
    tagged = RAMP._replace(type=77)
    fill(world, (0, 30, 1), (0, 30, 40), tagged)
    fill(world, (2, 40, 0), (2, 40, 0), tagged)
    for y in (30, 40):
        fill(world, (0, y, 0), (0, y, 0), SEA)
    settle(Simulator(world))
    wet = tagged._replace(side_a=SEA).pack()
    assert read(world, (0, 30, 1), (0, 30, 40)).ravel().tolist() == [wet] * 16 + [tagged.pack()] * 24
    assert holds_sea(read(world, (0, 40, 0), (5, 40, 0))).ravel().tolist() == [1, 1, 0, 0, 0, 0]


def test_powder_does_not_drain_a_shaft_one_cell_wide(world):
    tank(world, (0, 20, 0), (0, 60, 0))
    put(world, (0, 20, 0), cubes([[[SEA]] * 20 + [[AIR]] * 3 + [[SAND]] * 6 + [[WATER]] * 4]))
    settle(Simulator(world))
    assert materials(world, (0, 20, 0), (0, 60, 0)).ravel().tolist() == [SAND] * 6 + [SEA] * 14 + [AIR] * 21


def test_an_edit_between_plan_and_commit_that_takes_a_source_away_leaves_none(world, monkeypatch):
    box = (0, 30, 0), (5, 30, 0)
    tank(world, *box)
    fill(world, box[0], box[0], SEA)
    simulator, transact = Simulator(world), world.transact

    def edit_first(change, **options):
        monkeypatch.undo()
        fill(world, *box, AIR)
        return transact(change, **options)

    monkeypatch.setattr(world, "transact", edit_first)
    settle(simulator)
    assert not len(places(world, box, SEA))


def flooded_by_the_rules(packed):
    """Which cells end wet. Two prisms meet if one of four points of their shared face is in both."""
    rotations, sides = packed >> 8 & 255, np.stack([packed >> 16 & 255, packed >> 24], axis=-1)

    def lets_in(cell, offset):
        return sides[cell][int(offset @ DIAGONALS[rotations[cell]] < 0)] in (AIR, SEA)

    steps = {tuple(cell): 0 for cell in np.argwhere((sides == SEA).all(axis=-1))}
    queue = deque(steps)
    while queue:
        cell = queue.popleft()
        for way in np.array([(0, -1, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1), (0, 0, -1)]):
            after, further = tuple(cell + way), steps[cell] + (way[1] == 0)
            if min(after) < 0 or (after >= np.array(packed.shape)).any() or further >= steps.get(after, 17):
                continue
            points = [sign * 0.4 * axis for axis in np.eye(3)[way == 0] for sign in (1, -1)]
            if any(lets_in(cell, way / 2 + point) and lets_in(after, point - way / 2) for point in points):
                steps[after] = further
                queue.append(after)
    wet = np.zeros(packed.shape, bool)
    wet[tuple(np.transpose(list(steps)))] = True
    return wet


@pytest.mark.parametrize("seed", SEEDS)
def test_in_rubble_across_the_wrap_the_sea_rests_where_the_rules_say(world, seed, monkeypatch):
    """Holes that are opened later give shorter ways, and a small budget changes the order."""
    monkeypatch.setattr(awake, "MAX_FLOODING_CHUNKS", 128 if seed % 2 else 3)
    rng, box = np.random.default_rng(seed), ((-20, 26, 4076), (19, 37, 4115))
    tank(world, *box)
    cells = rubble(rng, (40, 12, 40), 0.75, palette=(0, 2, 2, 3))
    cells[20, 11, 20] = cells[9, 8, 30] = cubes(SEA)
    simulator = Simulator(world)
    put(world, box[0], cells)
    for _ in range(3):
        settle(simulator)
        now = read(world, *box)
        assert (holds_sea(now) == flooded_by_the_rules(cells)).all()
        holes = (rng.random(cells.shape) < 0.2) & ~holds_sea(now)
        cells[holes] = now[holes] = cubes(AIR)
        put(world, box[0], now)
    assert holds_sea(now).sum() > 500
