"""The `path` query, against `move`, a slow search made of moves, and shortest ways from geometry."""

import itertools
import os

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from chunkserve.queries.held_ground import HeldGround
from chunkserve.voxels.stock import Stock
from tests.support.scenes import ask, ask_one, cubes, fill, put, rubble, shaped
from tests.support.towns import GROUND_LAYERS, town

SEEDS = range(12 if os.environ.get("LONG_TESTS") else 1)
BODY = {"half_extents": [0.3, 0.9, 0.3]}
CHARACTERS = {
    "person": BODY | {"step_height": 1},
    "short steps": BODY | {"step_height": 0.5},
    "wide": {"half_extents": [0.7, 0.45, 0.7], "step_height": 1},
}
# Astride the wrap in x and z, and chunk borders on every axis.
ORIGIN = np.array([-9, 59, 4087])
SIZE = 18


def path(world, origin, goal, **members):
    return ask_one(world, "path", origin=origin, goal=goal, **BODY | members)


def length_of(points):
    return np.linalg.norm(np.diff(points, axis=0)[:, ::2], axis=1).sum()


def moved(world, ground, character, origins, motions):
    queries = [
        {"kind": "move", "origin": origin, "motion": motion, **character}
        for origin, motion in zip(origins.tolist(), motions.tolist(), strict=True)
    ]
    batches = (ask(world, queries[start : start + 256], ground) for start in range(0, len(queries), 256))
    results = list(itertools.chain(*batches))
    return np.array([each["position"] for each in results]), np.array([each["grounded"] for each in results])


def check_followed(world, character, ways, speed, gravity):
    """In each tick every character heads for its next point, until it stands there."""
    ground, at = HeldGround(), np.array([way[0] for way in ways])
    aims, ticks = np.zeros(len(ways), int), max(length_of(way) / speed + 20 * len(way) for way in ways)
    for _ in range(int(ticks)):
        if not (active := [number for number, way in enumerate(ways) if aims[number] < len(way)]):
            return
        points = np.array([ways[number][aims[number]] for number in active])
        motions = (points - at[active]) * (1, 0, 1)
        motions *= speed / np.linalg.norm(motions, axis=1, keepdims=True).clip(speed)
        at[active], _ = moved(world, ground, character, at[active], motions - (0, gravity, 0))
        aims[active] += np.abs(at[active] - points).max(axis=1) < 0.01
    pytest.fail(f"stuck: {[(at[number], aims[number], ways[number]) for number in active]}")


def slow_search(world, character, start):
    """Every place that moves of half a cell lead to, and the length of the shortest such way to it."""
    steps = np.array([(x, 0, z) for x in (-0.5, 0, 0.5) for z in (-0.5, 0, 0.5) if x or z])
    ground, numbers, front, edges = HeldGround(), {tuple(start): 0}, [tuple(start)], []
    while front:
        origins, motions = np.repeat(front, len(steps), axis=0), np.tile(steps, (len(front), 1))
        ends, grounded = moved(world, ground, character, origins, motions - (0, 6, 0))
        is_step = grounded & (np.abs(ends - origins - motions)[:, ::2].max(axis=1) < 1e-9)
        is_step &= ends[:, 1] > origins[:, 1] - 3.001
        front = []
        for origin, end in zip(origins[is_step].tolist(), ends[is_step].round(5).tolist(), strict=True):
            if tuple(end) not in numbers:
                numbers[tuple(end)] = len(numbers)
                front.append(tuple(end))
            edges.append(
                (numbers[tuple(origin)], numbers[tuple(end)], np.hypot(*np.subtract(end, origin)[::2]))
            )
    sources, targets, lengths = zip(*edges, strict=True)
    graph = coo_array((lengths, (sources, targets)), (len(numbers),) * 2)
    return np.array(list(numbers)), dijkstra(graph, indices=0)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "name", ["person", *(pytest.param(each, marks=pytest.mark.slow) for each in list(CHARACTERS)[1:])]
)
def test_in_a_town_paths_reach_all_that_a_slow_search_does_and_moves_follow_them(world, name, seed):
    rng, character = np.random.default_rng(seed), CHARACTERS[name]
    cells = town(rng, SIZE, buildings=6)
    cells[:3, GROUND_LAYERS:, :3] = cubes(0)
    put(world, ORIGIN.tolist(), cells)
    start = np.add(ORIGIN, (1.5, GROUND_LAYERS + character["half_extents"][1], 1.5)).round(5)
    places, lengths = slow_search(world, character, start.tolist())
    assert len(places) > 30
    chosen = rng.choice(len(places), 60)
    found = ask(
        world, [{"kind": "path", "origin": start, "goal": goal, **character} for goal in places[chosen]]
    )
    for result, goal, length in zip(found, places[chosen], lengths[chosen], strict=True):
        assert result["complete"], goal
        assert result["points"][-1] == pytest.approx(goal, abs=1e-4)
        assert length_of(result["points"]) <= 1.1 * length + 1e-9, goal
    for speed, gravity in ((0.25, 0.5), (1.0, 0.4)):
        check_followed(world, character, [result["points"] for result in found], speed, gravity)


@pytest.mark.parametrize("seed", SEEDS)
def test_moves_follow_paths_over_rubble_whether_they_are_complete_or_not(world, seed):
    rng, character = np.random.default_rng(seed), CHARACTERS["person"]
    cells = rubble(rng, (SIZE, 6, SIZE), np.array([1, 0.9, 0.4, 0.1, 0.05, 0.05])[:, None], (0, 0, 2, 3))
    cells[:, 0] = cubes(Stock.STONE)
    put(world, ORIGIN.tolist(), cells)
    ends = ORIGIN + rng.uniform((1, 2, 1), (SIZE - 1, 5, SIZE - 1), (60, 2, 3))
    queries = [{"kind": "path", "origin": origin, "goal": goal, **character} for origin, goal in ends]
    found = ask(world, queries)
    assert 10 < sum(result["complete"] for result in found) < 60
    check_followed(world, character, [result["points"] for result in found], 0.3, 0.6)
    assert [ask(world, [query])[0] for query in queries[:6]] == found[:6]


def shortest_around(walls, start, goal, reach):
    """Over the corners of rectangles [x0, z0, x1, z1] that have grown by the box's reach."""
    lows, highs = walls[:, :2] - reach, walls[:, 2:] + reach
    corners = [np.where(pick, highs, lows) for pick in itertools.product((0, 1), repeat=2)]
    points = np.concatenate([[start, goal], *corners])
    starts, lines = points[:, None, None], (points - points[:, None])[:, :, None] + 1e-12
    times = np.sort([(lows + 1e-6 - starts) / lines, (highs - 1e-6 - starts) / lines], axis=0)
    is_blocked = (times[0].max(axis=3).clip(0) < times[1].min(axis=3).clip(max=1)).any(axis=2)
    return dijkstra(np.linalg.norm(lines[:, :, 0], axis=2) * ~is_blocked, indices=0)[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_paths_between_walls_are_within_a_tenth_of_the_shortest(floor, seed):
    rng = np.random.default_rng(seed)
    lows = rng.integers(-12, 8, (22, 2))
    walls = np.concatenate([lows, lows + rng.permuted([(1, 6)] * len(lows), axis=1)], axis=1)
    for x0, z0, x1, z1 in walls.tolist():
        fill(floor, (x0, 32, z0), (x1 - 1, 34, z1 - 1), Stock.BRICK)
    spots = rng.uniform(-13, 13, (90, 2))
    spots = spots[
        ~((walls[:, :2] - 0.3 < spots[:, None]) & (spots[:, None] < walls[:, 2:] + 0.3)).all(2).any(1)
    ]
    for start, goal in itertools.pairwise(spots):
        found = path(floor, np.insert(start, 1, 32.9), np.insert(goal, 1, 32.9))
        shortest = shortest_around(walls, start, goal, 0.3)
        assert found["complete"] == np.isfinite(shortest)
        assert not found["complete"] or 0.9999 <= length_of(found["points"]) / shortest <= 1.1


def test_a_path_leads_through_an_open_door_and_up_to_a_closed_one(floor):
    fill(floor, (-3, 32, 2), (3, 35, 8), Stock.BRICK)
    fill(floor, (-2, 32, 3), (2, 34, 7), 0)
    fill(floor, (0, 32, 2), (0, 33, 2), shaped("door", 1))
    origin, goal = [0.5, 32.9, -4.5], [0.5, 32.9, 3.5]
    assert path(floor, origin, goal) == {"points": [origin, goal], "complete": True}
    fill(floor, (0, 32, 2), (0, 33, 2), shaped("door", 0))
    assert path(floor, origin, goal) == {"points": [origin, [0.5, 32.9, 1.5]], "complete": False}
    assert path(floor, origin, goal, materials=["stone", "brick"])["complete"]


@pytest.mark.parametrize(("max_drop", "complete"), [(3.9, False), (4, True)])
def test_a_path_falls_no_deeper_than_it_may(floor, max_drop, complete):
    fill(floor, (0, 32, 0), (2, 35, 2), Stock.BRICK)
    assert path(floor, [1.5, 36.9, 1.5], [9, 32.9, 9], max_drop=max_drop)["complete"] == complete


def test_a_low_box_finds_its_way_under_a_roof_that_it_can_also_stand_on(floor):
    fill(floor, (0, 32, -1), (9, 32, 1), Stock.BRICK)
    fill(floor, (0, 32, 0), (8, 32, 0), shaped("panel", 8))
    assert path(floor, [8.5, 33.2, 0.5], [8.5, 32.2, 0.5], half_extents=[0.2] * 3)["complete"]


def test_both_ends_are_put_on_the_ground(floor):
    on_the_ground = np.array([[0.25, 32.9, 0], [5, 32.9, 1]])
    for origin_y, goal_y in ((50, 34), (31.5, 32)):
        assert path(floor, [0.25, origin_y, 0], [5, goal_y, 1])["points"] == pytest.approx(on_the_ground)
    under_it = path(floor, [0.25, 32.9, 0], [5, 40, 1])
    assert not under_it["complete"] and under_it["points"] == pytest.approx(on_the_ground)
    assert path(floor, [0, 900, 0], [5, 32.9, 1]) == {"points": [], "complete": False}


def test_a_path_reaches_256_cells_on_any_lap_and_heads_for_a_goal_that_is_farther(world):
    fill(world, (-5, 31, -2), (400, 31, 2), Stock.STONE)
    for lap in (0, 2**31 - 8192):
        found = path(world, [lap + 0.5, 32.9, 0.5], [4096 + 256.5, 32.9, 0.5])
        assert found["complete"]
        assert found["points"][-1] == pytest.approx([lap + 256.5, 32.9, 0.5], abs=1e-6, rel=0)
    found = path(world, [0.5, 32.9, 0.5], [390, 32.9, 0.5])
    assert not found["complete"]
    assert found["points"][-1][0] > 256


@pytest.mark.slow
def test_a_search_with_no_way_ends_within_its_budget_at_the_nearest_place(world):
    fill(world, (18, 5, -2), (22, 40, 2), Stock.STONE)
    found = path(world, [0.5, 9, 0.5], [20.5, 41.9, 0.5])
    assert not found["complete"]
    assert np.hypot(found["points"][-1][0] - 20.5, found["points"][-1][2] - 0.5) < 6
