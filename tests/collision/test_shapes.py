"""Every kind of query among shaped cells, against geometry at sixteenths."""

import itertools
import os

import numpy as np
import pytest

from chunkserve.errors import Problem
from chunkserve.queries.held_ground import HeldGround
from chunkserve.voxels.shapes import StockShape
from chunkserve.voxels.stock import Stock
from tests.support.cell_points import Sixteenths, with_shapes
from tests.support.curves import points_at
from tests.support.scenes import ask, ask_one, cubes, fill, put, shaped

SEEDS = range(12 if os.environ.get("LONG_TESTS") else 1)
SIZE = 8
# Astride the wrap in x and z, and chunk borders on every axis.
ORIGIN = np.array([-4, 60, 4092])
BODY = [0.3, 0.9, 0.3]
TARGETS = {"solid": (3, 6), "all": (3, 5, 6, 9), ("sea",): (5,), ("stone", "smoke"): (3, 9)}
WITH_ARMS = (StockShape.FENCE, StockShape.WALL, StockShape.PANE)


@pytest.fixture(params=itertools.product(TARGETS, SEEDS), ids=str)
def scene(world, request):
    """A random generator, the true geometry, and the member `materials`."""
    materials, seed = request.param
    rng = np.random.default_rng(seed)
    cells = cubes(rng.choice([0] * 20 + [3, 5, 6], (SIZE,) * 3))
    cells = with_shapes(rng, cells, 0.35, (3, 6, 9), (0, 0, 5), (*StockShape, *WITH_ARMS * 4))
    put(world, ORIGIN.tolist(), cells)
    return rng, Sixteenths(ORIGIN, cells, TARGETS[materials], solid=(3, 6)), {"materials": materials}


def place(rng, on_lattice):
    point = ORIGIN + rng.uniform(-1, SIZE + 1, 3)
    return np.round(point * 8) / 8 if on_lattice else point


def heading(rng, start, on_lattice):
    toward = ORIGIN + rng.uniform(0, SIZE, 3) - start
    return np.round(toward / np.abs(toward).max() * rng.integers(1, 3)) if on_lattice else toward


def test_rays_arcs_and_curves_stop_at_the_first_sixteenth_that_fine_steps_find(world, scene):
    rng, truth, materials = scene
    queries = []
    for on_lattice in [False, True] * 40:
        start = place(rng, on_lattice)
        toward = heading(rng, start, on_lattice)
        queries += [
            {"kind": "ray", "origin": start, "direction": toward, "max_distance": 9},
            {"kind": "arc", "origin": start, "velocity": toward, "gravity": -toward[::-1], "max_time": 2},
            {"kind": "curve", "points": [start, *(place(rng, on_lattice) for _ in range(3))]},
        ]
    results = ask(world, [query | materials for query in queries])
    assert sum(hit is not None and hit["contents"]["rotation"] >= 128 for hit in results) > 40
    for query, hit in zip(queries, results, strict=True):
        end = hit.get("time", hit["distance"]) if hit else query.get("max_distance", query.get("max_time", 1))
        assert end == 0 or not truth.contains(points_at(query, end * rng.random(2000))).any(), query
        if hit:
            assert hit["point"] == pytest.approx(points_at(query, [end])[0], abs=1e-9)
            truth.check_hit(hit)
        if hit and end:
            assert hit["adjacent"] == np.add(hit["cell"], hit["normal"]).tolist()
            assert np.dot(hit["normal"], hit["point"] - points_at(query, [end - 1e-6])[0]) < 1e-9
            assert np.dot(hit["normal"], hit["point"]) * 16 % 1 == 0


def test_bodies_overlap_and_stop_where_sixteenths_are(world, scene):
    rng, truth, materials = scene
    queries = []
    for on_lattice in [False, True] * 40:
        start, sizes = place(rng, on_lattice), rng.integers(1, 6, 3) / 16 * (1 if on_lattice else 1.1)
        body = {"radius": sizes[0]} if rng.random() < 0.5 else {"half_extents": sizes}
        motion = {"origin": start, "direction": heading(rng, start, on_lattice), "max_distance": 3}
        queries += [{"kind": "overlap", "center": start, **body}, {"kind": "sweep", **motion, **body}]
    results = ask(world, [query | materials for query in queries])
    assert sum(hit is not None and hit["distance"] > 0 for hit in results) > 10
    for sweep, overlap, hit in zip(queries[1::2], results[::2], results[1::2], strict=True):
        assert (overlap is not None) == truth.overlaps(sweep["origin"], sweep), sweep
        assert (overlap is not None) == bool(hit and hit["depth"])
        if hit:
            truth.check_hit(hit)
        if not overlap:
            end = hit["distance"] if hit else 3
            assert not any(truth.overlaps(at, sweep) for at in points_at(sweep, np.linspace(0, end, 25)))
            past = points_at(sweep, end + np.geomspace(1e-5, 0.05, 12))
            assert not hit or any(truth.overlaps(at, sweep) for at in past), sweep


def test_a_move_ends_outside_every_shape_and_answers_do_not_depend_on_what_is_held(world, scene):
    rng, truth, materials = scene
    body = {"kind": "move", "half_extents": [0.2, 0.3, 0.25], "step_height": 0.5, **materials}
    starts = [place(rng, on_lattice) for on_lattice in [False, True] * 30]
    still = ask(world, [{**body, "origin": start, "motion": [0, 0, 0]} for start in starts])
    ways = np.array([result["position"] for result in still]) - starts
    assert 5 < ways.any(axis=1).sum() < 55
    for start, way in zip(starts, ways, strict=True):
        assert not truth.overlaps(start + way, body)
        nearer = rng.normal(size=(8, 3))
        nearer *= 0.98 * np.linalg.norm(way) / np.linalg.norm(nearer, axis=1, keepdims=True)
        assert np.abs(way).max() < 1e-9 or all(truth.overlaps(start + each, body) for each in nearer)
    queries = [{**body, "origin": start, "motion": rng.uniform(-3, 3, 3)} for start in starts]
    queries += [{"kind": "ray", "origin": start, "direction": ORIGIN + 4 - start} for start in starts]
    queries += [{"kind": "overlap", "center": start, "radius": 0.4} for start in starts]
    results = ask(world, queries)
    assert not any(truth.overlaps(result["position"], body) for result in results[: len(starts)])
    assert [ask(world, [query], HeldGround())[0] for query in queries[::7]] == results[::7]


@pytest.mark.parametrize(
    ("direction", "expected"),
    [([0, -1, 0], (0, [0, 1, 0], [0, 33, 0])), ([1, 0, 0], None), ([0, 1, 0], None)],
)
def test_a_ray_that_starts_on_a_slab_hits_it_only_if_it_heads_in(floor, direction, expected):
    fill(floor, (0, 32, 0), (0, 32, 0), shaped("slab"))
    hit = ask_one(floor, "ray", origin=[0.5, 32.5, 0.5], direction=direction, max_distance=9)
    assert (hit and (hit["distance"], hit["normal"], hit["adjacent"])) == expected
    buried = ask_one(floor, "ray", origin=[0.5, 32.25, 0.5], direction=direction)
    assert (buried["distance"], buried["normal"], buried["adjacent"]) == (0, [0, 0, 0], None)


def test_a_ray_cannot_slip_between_two_shapes_that_share_an_edge(floor):
    for x, z in ((0, 1), (1, 0)):
        fill(floor, (x, 32, z), (x, 32, z), shaped("slab"))
    assert ask_one(floor, "ray", origin=[0, 32.25, 0.5], direction=[2, 0, 1])["point"] == [1, 32.25, 1]


def walk(world, motion, **members):
    query = {"origin": [0.5, 32.9, 0.5], "half_extents": BODY, "step_height": 0.5, **members}
    return ask_one(world, "move", motion=motion, **query)["position"]


def test_half_a_step_is_enough_for_stairs_and_slabs_but_not_for_a_cube(floor):
    for step in range(5):
        fill(floor, (0, 32 + step, -1 - step), (0, 32 + step, -1 - step), shaped("stairs"))
        top = shaped("slab", rotation=8 * (step % 2))
        fill(floor, (1 + step, 32 + step // 2, 0), (1 + step, 32 + step // 2, 0), top)
    fill(floor, (0, 32, 2), (0, 32, 2), Stock.STONE)
    assert walk(floor, [0, -1, -5]) == pytest.approx([0.5, 37.9, -4.5])
    assert walk(floor, [5, -1, 0]) == pytest.approx([5.5, 35.4, 0.5])
    assert walk(floor, [0, -1, 5]) == pytest.approx([0.5, 32.9, 1.7])
    assert walk(floor, [0, -1, -5], step_height=0.4) == pytest.approx([0.5, 32.9, 0.3])


@pytest.mark.parametrize(("rotation", "end_z"), [(0, 1.7), (2, 2.5125), (1, 5.5), (3, 5.5)])
def test_a_closed_door_stops_a_character_and_an_open_one_does_not(floor, rotation, end_z):
    fill(floor, (-3, 32, 2), (3, 35, 2), Stock.BRICK)
    fill(floor, (0, 32, 2), (0, 33, 2), shaped("door", rotation))
    assert walk(floor, [0, -1, 5]) == pytest.approx([0.5, 32.9, end_z])


def test_a_box_that_is_near_too_many_pieces_is_refused(floor):
    fill(floor, (-15, 32, -15), (15, 70, 15), shaped("fence"))
    with pytest.raises(Problem, match="more than 32,768 pieces"):
        walk(floor, [1, 0, 0], origin=[0, 50, 0], half_extents=[8, 8, 8])
