"""What falls, flows or floods names the entry that set it off, and is rolled back with it."""

import os
from contextlib import closing

import numpy as np
import pytest

from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.edits.editor import Editor
from chunkserve.world.history.pages import entry_document
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.rollback import Rollback
from chunkserve.world.world import open_world
from tests.support import editing
from tests.support.scenes import cubes, fill, materials, put, read, settle, tank

IS_LONG = bool(os.environ.get("LONG_TESTS"))
SEEDS = range(25) if IS_LONG else (0, 3)
STONE, SAND, WATER, SEA = Stock.STONE, Stock.SAND, Stock.WATER, Stock.SEA
# A basin astride the wrap, and eight chunks' common corner.
BASIN = (-14, 28, -14), (14, 50, 14)
WHOLE = (-15, 27, -15), (15, 51, 15)


def edit(world, author, *ops):
    return Editor(world).commit(EditBatch(ops=ops).apply, author=author).id


def dig(world, author, at, radius=0):
    return edit(
        world, author, {"op": "sphere", "center": list(map(int, at)), "radius": radius, "cell": "air"}
    )


def roll_back(world, *, meanwhile=lambda: None, **selection):
    with closing(Rollback(world.history, Selection(**selection))) as rollback:
        meanwhile()
        return rollback.run(lambda part: Editor(world).commit(part, author="admin"))


def run(simulator, ticks):
    for _ in range(ticks):
        simulator.tick()


def count(world, material):
    return np.count_nonzero(materials(world, *WHOLE) == material)


def build(world, scene, rng):
    """Returns a function that picks a cell whose loss sets things moving."""
    tank(world, *BASIN)
    if scene == "dune":
        x, y, z = np.indices((13, 7, 13))
        fill(world, (-8, 33, -8), (8, 33, 8), STONE)
        put(world, (-6, 34, -6), cubes(np.where(abs(x - 6) + abs(z - 6) + y <= 6, SAND, 0)))
        return lambda: (rng.integers(-3, 3), rng.integers(33, 35), rng.integers(-2, 2))
    tank(world, (-4, 31, -4), (4, 36, 4))
    fill(world, (-4, 31, -4), (4, 36, 4), SEA if scene == "sea wall" else WATER)
    if scene == "tank with sand":
        fill(world, (-4, 31, -4), (4, 32, 4), SAND)
    return lambda: (rng.choice([-5, 5]), rng.integers(33 if "sand" in scene else 31, 35), rng.integers(-4, 5))


SCENES = ["tank", "tank with sand", "dune", "sea wall"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scene", SCENES)
def test_rolling_back_a_breach_gives_exactly_the_earlier_cells(world, scene, seed):
    """By seed: with or without a simulator that saw the building, at rest or moving, and with restarts."""
    rng = np.random.default_rng([seed, SCENES.index(scene)])
    weak_spot, simulator = build(world, scene, rng), Simulator(world)
    if seed % 2:
        settle(simulator)
    before = read(world, *WHOLE)
    breach = dig(world, "mallory", weak_spot(), radius=int(rng.integers(2)))
    for _ in range(3):
        run(simulator, rng.integers(1, 9))
        simulator = Simulator(world) if rng.random() < 0.5 else simulator
    if seed % 4 == 3:
        settle(simulator)
    assert {entry.cause for entry in world.history.entries(Selection(after=breach))} == {breach}
    undone = roll_back(world, author="mallory", meanwhile=lambda: run(simulator, 2))
    settle(simulator)
    assert undone.kept == 0
    assert (read(world, *WHOLE) == before).all()


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scene", SCENES[:3])
def test_with_two_authors_the_others_cells_stay_and_matter_is_conserved(world, scene, seed):
    rng = np.random.default_rng([seed, SCENES.index(scene), 2])
    weak_spot, simulator = build(world, scene, rng), Simulator(world)
    settle(simulator)

    def dig_stone(author):
        x, y, z = map(int, weak_spot())
        at = (x, 33 if scene == "dune" else y, z)
        edit(world, author, editing.fill(at, at, "air") | {"replace": ["stone"]})

    amounts = count(world, SAND), count(world, WATER)
    for _ in range(3):
        for author in ("mallory", "ada"):
            dig_stone(author)
            run(simulator, rng.integers(1, 8))
        x, y, z = rng.integers((-8, 28, -8), (4, 37, 4)).tolist()
        edit(world, "ada", editing.fill((x, y, z), (x + 4, y, z + 4), "brick") | {"replace": ["air"]})
    bricks = materials(world, *WHOLE) == Stock.BRICK
    roll_back(world, author="mallory")
    assert (count(world, SAND), count(world, WATER)) == amounts
    assert ((materials(world, *WHOLE) == Stock.BRICK) == bricks).all()
    run(simulator, 5)
    roll_back(world, author="ada", box=Box((0, 0, -99), (99, 99, 99)))
    assert (count(world, SAND), count(world, WATER)) == amounts


@pytest.mark.parametrize("material", [WATER, SAND, SEA])
def test_two_spills_in_the_same_chunks_and_ticks_are_rolled_back_apart(world, material):
    halves = [((x, 32, 1), (x + 6, 46, 14)) for x in (1, 9)]
    for (x, _, _), high in halves:
        tank(world, (x, 32, 1), high)
        fill(world, (x, 40, 1), (x + 6, 40, 14), STONE)
        fill(world, (x, 41, 1), (x + 6, 42, 14), material)
    simulator, before = Simulator(world), [read(world, *half) for half in halves]
    first, _ = dig(world, "ada", (7, 40, 2)), dig(world, "bob", (9, 40, 13))
    run(simulator, 25)
    after = [read(world, *half) for half in halves]
    assert all((old != new).sum() > 3 for old, new in zip(before, after, strict=True))
    assert roll_back(world, ids=np.array([first])).kept == 0
    assert (read(world, *halves[0]) == before[0]).all()
    assert (read(world, *halves[1]) == after[1]).all()
    assert roll_back(world, author="bob").kept == 0
    assert (read(world, *halves[1]) == before[1]).all()


def test_smoke_that_has_risen_or_faded_goes_with_the_entry_that_made_it(world):
    simulator, before = Simulator(world), read(world, *WHOLE)
    edit(world, "ada", editing.fill((-3, 30, -3), (3, 33, 3), "smoke"))
    run(simulator, 8)
    assert 0 < count(world, Stock.SMOKE) < 7 * 4 * 7
    assert roll_back(world, author="ada").kept == 0
    assert (read(world, *WHOLE) == before).all()


def test_sand_that_another_has_dug_is_not_made_again(floor):
    fill(floor, (0, 32, 0), (0, 32, 0), STONE)
    fill(floor, (0, 33, 0), (0, 33, 0), SAND)
    fill(floor, (-1, 32, -1), (-1, 33, 1), STONE)
    for at in ((1, 32, 0), (0, 32, 1), (0, 32, -1)):
        fill(floor, at, at, STONE)
    dig(floor, "mallory", (0, 32, 0))
    settle(Simulator(floor))
    dig(floor, "ada", (0, 32, 0))
    assert roll_back(floor, author="mallory").kept == 2
    assert materials(floor, (0, 32, 0), (0, 33, 0)).ravel().tolist() == [STONE, 0]


def test_a_tick_that_was_planned_before_a_rollback_moves_nothing_through_the_mended_wall(world, monkeypatch):
    tank(world, (0, 32, 0), (9, 34, 0))
    fill(world, (0, 32, 0), (2, 32, 0), WATER)
    simulator, before, transact = Simulator(world), read(world, (0, 31, 0), (9, 34, 0)), world.transact
    settle(simulator)
    dig(world, "mallory", (9, 31, 0))

    def roll_back_first(change, **options):
        roll_back(world, author="mallory")
        return transact(change, **options)

    monkeypatch.setattr(world, "transact", roll_back_first)
    settle(simulator)
    assert (read(world, (0, 31, 0), (9, 34, 0)) == before).all()


def test_a_flood_is_undone_after_the_world_is_opened_again_and_its_history_merged(store_location):
    coast = (100, -20, -80), (140, 5, -40)
    with closing(open_world(store_location, WorldOptions(seed=0))) as world:
        before = read(world, *coast)
        cause = edit(world, "mallory", editing.fill((105, -6, -61), (126, -2, -59), "air"))
        run(Simulator(world), 3)
        world.history.upkeep.merge()
    with closing(open_world(store_location)) as world:
        settle(Simulator(world))
        first, *effects = map(entry_document, world.history.entries(Selection()))
        assert "cause" not in first
        assert len(effects) > 6
        assert {effect["cause"] for effect in effects} == {cause}
        undone = roll_back(world, author="mallory")
        assert (read(world, *coast) == before).all()
        assert not len(world.snapshot().edits)
        assert (undone.kept, undone.removed["sea"] > 50) == (0, True)
