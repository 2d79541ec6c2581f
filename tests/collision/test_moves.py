"""The `move` query: the cases that docs/queries.md defines, and walkers on real terrain."""

import itertools
import math
import os

import numpy as np
import pytest
from pydantic import ValidationError

from chunkserve.errors import Problem
from chunkserve.queries.held_ground import HeldGround
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.stock import Stock
from tests.support.prisms import Scene
from tests.support.scenes import RAMP, ask, ask_one, fill, put, read, rubble

LONG = bool(os.environ.get("LONG_TESTS"))
BODY = [0.3, 0.9, 0.3]
STANDING_Y = 32.9


def move_query(origin, motion, **members):
    return {"kind": "move", "origin": origin, "motion": motion, "half_extents": BODY, **members}


def move(world, origin, motion, **members):
    return ask(world, [move_query(origin, motion, **members)])[0]


def near(*position):
    return pytest.approx(position, abs=1e-5, rel=0)


def test_a_box_in_the_open_goes_the_whole_way(floor):
    assert move(floor, [0, 50, 0], [3, -4, 5]) == {
        "position": near(3, 46, 5),
        "grounded": False,
        "normal": [0, 0, 0],
    }


def test_a_long_fall_lands_on_a_thin_floor_and_keeps_its_level_motion(floor):
    fill(floor, (-9, 100, -9), (9, 100, 9), Stock.GLASS)
    landed = move(floor, [0.5, 250, 0.5], [3, -400, 0])
    assert landed == {"position": near(3.5, 101.9, 0.5), "grounded": True, "normal": [0, 1, 0]}


def test_a_box_slides_along_a_wall_and_stops_in_a_corner(floor):
    fill(floor, (2, 32, -20), (2, 33, 20), Stock.BRICK)
    fill(floor, (-20, 32, 9), (2, 33, 9), Stock.BRICK)
    assert move(floor, [0, STANDING_Y, 0], [6, -1, 5])["position"] == near(1.7, STANDING_Y, 5)
    assert move(floor, [0, STANDING_Y, 0], [6, -1, 15])["position"] == near(1.7, STANDING_Y, 8.7)


def test_a_box_in_the_air_is_told_of_the_ceiling_or_wall_that_it_met(floor):
    fill(floor, (-9, 40, -9), (9, 40, 9), Stock.BRICK)
    fill(floor, (5, 32, -9), (5, 40, 9), Stock.BRICK)
    bumped = move(floor, [0, STANDING_Y, 0], [2, 20, 0])
    assert bumped == {"position": near(2, 39.1, 0), "grounded": False, "normal": [0, -1, 0]}
    assert move(floor, [0, 36, 0], [9, 0, 0])["normal"] == [-1, 0, 0]


@pytest.mark.parametrize("gravity", [0, -0.3])
@pytest.mark.parametrize(
    ("height", "step_height", "climbs"),
    [(1, 1, True), (2, 1, False), (2, 2, True), (1, 0.9, False), (1, 0, False)],
)
def test_a_box_climbs_a_step_up_to_its_step_height(floor, gravity, height, step_height, climbs):
    fill(floor, (2, 32, -9), (9, 31 + height, 9), Stock.BRICK)
    moved = move(floor, [0, STANDING_Y, 0], [4, gravity, 0], step_height=step_height)
    assert moved["position"] == (near(4, STANDING_Y + height, 0) if climbs else near(1.7, STANDING_Y, 0))
    assert moved["grounded"]


def test_a_jump_gains_nothing_from_the_step_height(floor):
    fill(floor, (2, 32, -9), (9, 33, 9), Stock.BRICK)
    assert move(floor, [1, STANDING_Y + 1.5, 0], [2, 0, 0])["position"] == near(1.7, STANDING_Y + 1.5, 0)


@pytest.mark.parametrize(("lintel_y", "end"), [(35, (4, 33.9, 0)), (34, (1.7, STANDING_Y, 0))])
def test_a_step_needs_headroom_but_no_more_than_the_box(floor, lintel_y, end):
    fill(floor, (2, 32, -9), (9, 32, 9), Stock.BRICK)
    fill(floor, (-9, lintel_y, -9), (9, lintel_y, 9), Stock.BRICK)
    assert move(floor, [0, STANDING_Y, 0], [4, -1, 0], step_height=3)["position"] == near(*end)


def test_a_box_climbs_a_ramp_at_full_speed_with_no_step_height(ramp):
    assert move(ramp, [2, STANDING_Y, 0], [-6, 0, 1], step_height=0)["position"] == near(-4, 37.2, 1)


def test_a_box_stays_put_on_a_slope(ramp):
    stood = move(ramp, [-3.5, 45, 0.5], [0, -20, 0])
    assert stood["position"] == near(-3.5, 36.7, 0.5)
    assert (stood["grounded"], stood["normal"]) == (True, near(math.sqrt(0.5), math.sqrt(0.5), 0))
    assert move(ramp, stood["position"], [0, -5, 0])["position"] == pytest.approx(
        stood["position"], abs=1e-12
    )


def test_a_box_steps_onto_the_end_face_of_a_wedge(floor):
    fill(floor, (0, 32, 2), (0, 32, 9), RAMP)
    assert move(floor, [0.8, STANDING_Y, 0], [0, -1, 5], step_height=0.6)["position"] == near(0.8, 33.4, 5)


@pytest.mark.parametrize("laps", [0, 2**31 - 4096])
def test_a_box_with_a_layer_filled_round_its_feet_is_lifted_one_cell(floor, laps):
    fill(floor, (-9, 32, -9), (9, 32, 9), Stock.SAND)
    lifted = move(floor, [laps + 0.7, STANDING_Y, 0.5], [0, 0, 0])
    assert lifted == {"position": near(laps + 0.7, 33.9, 0.5), "grounded": True, "normal": [0, 1, 0]}


def test_a_box_leaves_a_corner_by_the_shortest_way(floor):
    fill(floor, (1, 32, -9), (9, 40, 9), Stock.BRICK)
    assert move(floor, [0.8, 32.6, 0], [0, 0, 0])["position"] == near(0.7, STANDING_Y, 0)


@pytest.mark.parametrize("y", [-300, -(2**31)])
def test_a_deeply_buried_box_comes_out_on_top(world, y):
    x, top_y, z = move(world, [0.5, y, 0.5], [0, 0, 0])["position"]
    assert (x, z) == (0.5, 0.5)
    assert top_y == pytest.approx(move(world, [0.5, 20, 0.5], [0, -60, 0])["position"][1])


def test_moves_keep_their_places_among_other_kinds_and_take_materials(floor):
    fill(floor, (-9, 32, -9), (9, 34, 9), Stock.SEA)
    fall = move_query([0, 40, 0], [0, -20, 0])
    ray = {"kind": "ray", "origin": [0, 40, 0], "direction": [0, -1, 0]}
    sunk, hit, afloat = ask(floor, [fall, ray, fall | {"materials": "all"}])
    assert (sunk["position"], hit["distance"], afloat["position"]) == (
        near(0, STANDING_Y, 0),
        8,
        near(0, 35.9, 0),
    )


def test_moves_that_need_more_chunks_than_are_held_give_the_same_answers(world):
    queries = [move_query([64 * n, 8, 0], [30, -20, 9], half_extents=[8, 2, 8]) for n in range(12)]
    assert ask(world, queries, HeldGround(towers=12, chunks=24)) == ask(world, queries)


@pytest.mark.parametrize(
    "members", [{"half_extents": [1, 8.1, 1]}, {"step_height": 8.1}, {"motion": [0, -513, 0]}]
)
def test_a_move_past_a_limit_is_refused(world, members):
    with pytest.raises(ValidationError, match=next(iter(members))):
        ask(world, [move_query([0, 0, 0], [0, 0, 0]) | members])


def test_ways_out_of_the_ground_count_in_a_batchs_limit(world, reads):
    buried = [move_query([40 * number, -2000, 0], [0, 0, 0], half_extents=[8, 8, 8]) for number in range(256)]
    with pytest.raises(Problem, match="ways out of the ground count too") as refusal:
        ask(world, buried)
    assert refusal.value.members == {"limit": 50_000_000}
    assert len(reads) < 3000, "all of them would read over 100,000 chunks"

    under_the_world = buried[0] | {"origin": [0, -(2**30), 0]}
    players = [move_query([0.5, -2000, 0.5], [0, 0, 0])] * 256
    for batch in (buried[:3], [under_the_world], players):
        assert all(result["position"][1] > -100 for result in ask(world, batch))


def test_a_batch_of_moves_that_would_take_too_long_is_refused(world):
    high, far = [0, 1000, 0], [512, 512, 512]
    assert len(ask(world, [move_query(high, far)] * 256)) == 256
    largest = move_query(high, far, half_extents=[8, 8, 8], step_height=8)
    assert ask(world, [largest] * 3)[2]["position"] == [512, 1512, 512]
    with pytest.raises(Problem, match="split the batch"):
        ask(world, [largest] * 4)


@pytest.mark.parametrize("y", [2400, 2**31])
def test_a_move_that_takes_several_turns_may_be_above_the_world(world, y):
    moved = move(world, [0, y, 0], [64, -256, 0], half_extents=[8, 8, 8])
    assert moved["position"] == near(64, y - 256, 0)


def test_the_largest_box_fits_among_solid_cells(world):
    largest = {"half_extents": [8, 8, 8], "step_height": 8}
    fill(world, (-9, -108, -9), (8, -93, 8), 0)
    assert move(world, [0, -100, 0], [5, -5, 5], **largest)["position"] == near(1, -100, 1)


@pytest.mark.parametrize("seed", range(8 if LONG else 1))
def test_in_rubble_a_box_ends_clear_and_no_shorter_way_out_exists(world, seed):
    rng, corner, body = np.random.default_rng(seed), (-5, 43, 4091), {"half_extents": BODY}
    cells = rubble(rng, (10, 10, 10), 0.3)
    put(world, corner, cells)
    scene = Scene(corner, cells, (2, 3, 6))
    origins = corner + rng.uniform(2, 8, (200, 3))
    freed = np.array([r["position"] for r in ask(world, [move_query(o, [0, 0, 0]) for o in origins])])
    ends = np.array(
        [r["position"] for r in ask(world, [move_query(o, rng.normal(0, 2, 3)) for o in origins])]
    )
    assert scene.least_gap(np.concatenate([freed, ends]), body) > -1e-5
    ways = np.linalg.norm(freed - origins, axis=1)
    assert np.median(ways) > 0.2
    for origin, way in zip(origins[ways > 0][:40], ways[ways > 0], strict=False):
        directions = rng.normal(size=(256, 3))
        shorter = (
            directions / np.linalg.norm(directions, axis=1, keepdims=True) * rng.uniform(0.7, 0.99, (256, 1))
        )
        assert all(ask(world, [{"kind": "overlap", "center": at, **body} for at in origin + way * shorter]))


def is_at_a_wall(world, position, heading):
    """Whether, by the cells alone, no rise of up to one cell gives the box room a little further on."""
    low = np.floor(position).astype(int) - 3
    solids = np.flatnonzero(world.snapshot().palette.solid)
    scene = Scene(low, np.ascontiguousarray(read(world, low, low + 6)), solids)

    def is_clear(center):
        return scene.least_gap(np.array([center]), {"half_extents": BODY}) > -1e-5

    rises = itertools.takewhile(is_clear, position + np.outer(np.linspace(0, 1, 6), [0, 1, 0]))
    return not any(is_clear(risen + 0.001 * heading) for risen in rises)


@pytest.mark.parametrize("seed", range(10 if LONG else 2))
def test_walkers_are_stopped_only_by_walls_and_never_end_in_the_ground(new_world, seed):
    """Each goes straight until it is held back, and then turns."""
    world, ground, rng = new_world(seed=seed), HeldGround(), np.random.default_rng(seed)
    count, stride_cells = 16, 0.25
    starts = rng.uniform((0, 250, 0), (4096, 250, 4096), (count, 3))
    positions = np.array([move(world, start, [0, -500, 0])["position"] for start in starts])
    angles, walked_cells, stops = np.arange(count) * math.pi / 8, 0.0, []
    for _ in range(2000 if LONG else 300):
        headings = np.stack([np.cos(angles), np.zeros(count), np.sin(angles)], axis=1)
        motions = stride_cells * headings + (0, -0.6, 0)
        results = ask(world, list(map(move_query, positions, motions)), ground)
        ends = np.array([result["position"] for result in results])
        assert not any(
            ask(world, [{"kind": "overlap", "center": end, "half_extents": BODY} for end in ends], ground)
        )
        progress = ((ends - positions) * headings).sum(axis=1)
        for walker in np.flatnonzero(progress < 1e-4):
            if results[walker]["grounded"] and abs(ends[walker, 1] - positions[walker, 1]) < 1e-4:
                stops.append((ends[walker], headings[walker]))
                angles[walker] += rng.uniform(1, 5)
        positions, walked_cells = ends, walked_cells + progress.sum()
    assert walked_cells > 30 * count
    assert [stop for stop in stops if not is_at_a_wall(world, *stop)] == []


def test_a_hit_gives_the_whole_cell(floor):
    cell = Cell(200, 5, Stock.SEA, Stock.DIRT)
    fill(floor, (0, 32, 0), (0, 32, 0), cell)
    down = {"origin": [0.5, 40, 0.5], "direction": [0, -1, 0], "max_distance": 20}
    hits = [
        ask_one(floor, "ray", **down),
        ask_one(floor, "sweep", radius=0.1, **down),
        ask_one(floor, "overlap", center=[0.3, 32.4, 0.5], radius=0.1),
        ask_one(floor, "arc", origin=[0.5, 40, 0.5], velocity=[0, 1, 0]),
        ask_one(floor, "curve", points=[[0.5, y, 0.5] for y in (40, 39, 30)]),
    ]
    assert [hit["contents"] for hit in hits] == [cell._asdict()] * 5
