"""Random queries in random rubble, against fine steps through slow geometry."""

import os

import numpy as np
import pytest

from chunkserve.queries.held_ground import HeldGround
from tests.support.curves import points_at
from tests.support.prisms import Scene
from tests.support.scenes import ask, put, rubble

SEEDS = range(16 if os.environ.get("LONG_TESTS") else 1)
SOLID = (2, 3, 6)
# Astride the wrap in x and z, and chunk borders on every axis.
ORIGIN = np.array([-9, 55, 4087])
SIZE = 18


def build(world, seed, density, targets=SOLID):
    rng = np.random.default_rng(seed)
    cells = rubble(rng, (SIZE,) * 3, density)
    put(world, ORIGIN.tolist(), cells)
    return rng, Scene(ORIGIN, cells, targets)


def place(rng, lattice=False):
    point = ORIGIN + rng.uniform(-3, SIZE + 3, 3)
    return np.round(point * 2) / 2 if lattice else point


def heading(rng, start, lattice=False):
    toward = ORIGIN + rng.uniform(0, SIZE, 3) - start
    if lattice:
        return np.round(toward / np.abs(toward).max() * rng.integers(1, 3))
    return toward / np.linalg.norm(toward)


def random_path(rng, kind, lattice):
    start = place(rng, lattice)
    direction = heading(rng, start, lattice)
    if kind == "ray":
        return {"kind": "ray", "origin": start, "direction": direction, "max_distance": rng.uniform(0, 30)}
    if kind == "arc":
        gravity = heading(rng, start, lattice) * 2 if rng.random() < 0.5 else np.array([0, -8.0, 0])
        return {
            "kind": "arc",
            "origin": start,
            "velocity": direction * 4,
            "gravity": gravity,
            "max_time": 2.5,
        }
    return {"kind": "curve", "points": [start, *(place(rng, lattice) for _ in range(rng.integers(2, 4)))]}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("lattice", [False, True], ids=["anywhere", "through edges and corners"])
@pytest.mark.parametrize("kind", ["ray", "arc", "curve"])
def test_paths_stop_at_the_first_prism_that_fine_steps_find(world, kind, lattice, seed):
    rng, scene = build(world, seed, density=0.1)
    queries = [random_path(rng, kind, lattice) for _ in range(200)]
    results = ask(world, queries)
    assert 40 < sum(hit is not None for hit in results) < 195
    for query, hit in zip(queries, results, strict=True):
        end = hit.get("time", hit["distance"]) if hit else query.get("max_distance", query.get("max_time", 1))
        # Uneven, so that no step lands exactly on a surface that the path only touches.
        points = points_at(query, end * np.sort(rng.random(4000)))
        assert end == 0 or not scene.contains(points).any(), query
        if hit is None:
            continue
        prism = scene.prism_of(hit)
        assert hit["point"] == pytest.approx(points_at(query, [end])[0], abs=1e-9)
        assert prism.distances(hit["point"])[0] < 1e-9
        if end > 0:
            chords = np.diff(points_at(query, np.linspace(0, end, 4000)), axis=0)
            assert hit["distance"] == pytest.approx(np.linalg.norm(chords, axis=1).sum(), rel=1e-4)
            assert np.linalg.norm(hit["normal"]) == pytest.approx(1)
            assert np.dot(hit["normal"], hit["point"]) == pytest.approx(prism.extent(hit["normal"]), abs=1e-9)
            assert np.dot(hit["normal"], chords[-1]) < 1e-6


def random_body(rng, lattice):
    sizes = rng.integers(1, 4, 3) / 2 if lattice else rng.uniform(0.05, 1.5, 3)
    return {"radius": sizes[0]} if rng.random() < 0.5 else {"half_extents": sizes}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("lattice", [False, True], ids=["anywhere", "through edges and corners"])
def test_sweeps_stop_where_fine_steps_first_overlap(world, lattice, seed):
    rng, scene = build(world, seed, density=0.02)
    queries = []
    for _ in range(120):
        start = place(rng, lattice)
        motion = {
            "origin": start,
            "direction": heading(rng, start, lattice),
            "max_distance": rng.uniform(0, 14),
        }
        queries.append({"kind": "sweep", **motion, **random_body(rng, lattice)})
    results = ask(world, queries)
    assert 15 < sum(hit is not None and hit["distance"] > 0 for hit in results) < 110
    for query, hit in zip(queries, results, strict=True):
        direction = query["direction"] / np.linalg.norm(query["direction"])
        if hit and hit["depth"]:
            assert hit["distance"] == 0
            assert scene.prism_of(hit).gaps(query["origin"], query)[0] < 0
            continue
        end = hit["distance"] if hit else query["max_distance"]
        centers = query["origin"] + np.linspace(0, end, 400)[:, None] * direction
        assert scene.least_gap(centers, query) > -2e-6, query
        if hit:
            prism, normal = scene.prism_of(hit), np.array(hit["normal"])
            assert hit["position"] == pytest.approx(centers[-1], abs=1e-9)
            assert -1e-9 < prism.gaps(centers[-1], query)[0] < 1e-5
            assert prism.gaps(centers[-1] + np.geomspace(1e-6, 0.1, 50)[:, None] * direction, query).min() < 0
            assert prism.distances(hit["point"])[0] < 1e-9
            # The normal is that of a plane which parts the two at the point of contact.
            extent = query.get("radius") or np.abs(normal) @ query["half_extents"]
            assert normal @ centers[-1] - extent == pytest.approx(prism.extent(normal), abs=1e-5)
            assert normal @ hit["point"] == pytest.approx(prism.extent(normal), abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("lattice", [False, True], ids=["anywhere", "touching"])
def test_overlaps_agree_with_slow_geometry_and_give_the_way_out(world, lattice, seed):
    rng, scene = build(world, seed, density=0.06, targets=(3, 5))
    asked = {"kind": "overlap", "materials": ["stone", 5]}
    queries = [{**asked, "center": place(rng, lattice), **random_body(rng, lattice)} for _ in range(150)]
    results = ask(world, queries)
    assert 15 < sum(hit is not None for hit in results) < 130
    for query, hit in zip(queries, results, strict=True):
        assert (hit is not None) == (scene.least_gap(query["center"][None], query) < -2e-6), query
        if hit:
            prism = scene.prism_of(hit)
            assert prism.distances(hit["point"])[0] < 1e-9
            offset = np.abs(hit["point"] - query["center"])
            assert np.linalg.norm(offset) <= query.get("radius", np.inf)
            assert (offset <= query.get("half_extents", np.inf) + 1e-9).all()
            assert prism.gaps(query["center"] + hit["depth"] * np.array(hit["normal"]), query)[0] > -1e-9


def mixed_batch(rng, lattice):
    queries = [random_path(rng, kind, lattice) for kind in ("ray", "arc", "curve") for _ in range(40)]
    for ray in queries[:40]:
        queries.append({**ray, "kind": "sweep", **random_body(rng, lattice)})
        queries.append({"kind": "overlap", "center": ray["origin"], **random_body(rng, lattice)})
    return [queries[index] for index in rng.permutation(len(queries))]


def test_answers_depend_neither_on_the_batch_nor_on_what_is_held(world):
    rng, _ = build(world, 0, density=0.1)
    queries = mixed_batch(rng, lattice=True)
    cramped = HeldGround(towers=2, chunks=4)
    assert ask(world, queries) == [ask(world, [query], cramped)[0] for query in queries]


@pytest.mark.parametrize("shift", [(2**31 - 8192, 0, -(2**31) + 4096), (-4096, 0, -4096)])
def test_answers_are_the_same_whole_laps_away(world, shift):
    rng, _ = build(world, 1, density=0.1)
    queries = mixed_batch(rng, lattice=True)
    places = ("origin", "center", "points")
    far = [
        {name: np.add(value, shift) if name in places else value for name, value in q.items()}
        for q in queries
    ]
    for near_hit, far_hit in zip(ask(world, queries), ask(world, far), strict=True):
        assert (near_hit is None) == (far_hit is None)
        if near_hit:
            assert (far_hit["distance"], far_hit["normal"]) == (near_hit["distance"], near_hit["normal"])
            assert far_hit["cell"] == np.add(near_hit["cell"], shift).tolist()
            assert np.subtract(far_hit["point"], shift) == pytest.approx(near_hit["point"], abs=3e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_extreme_numbers_give_finite_hits_on_the_prisms_that_they_name(world, seed):
    rng, scene = build(world, seed, density=0.3)
    sizes = [0, 5e-324, 1e-300, 1e-160, 1e-17, 1e-9, 2**-20, 1e-3, 1, 3]

    def vector(*larger):
        drawn = rng.choice([*sizes, *larger], 3) * rng.choice([-1, 1], 3)
        return drawn if drawn.any() else vector(*larger)

    queries = []
    for _ in range(50):
        start = place(rng, lattice=True) + vector()
        ray = {
            "kind": "ray",
            "origin": start,
            "direction": vector(1e300),
            "max_distance": rng.choice([*sizes, 30]),
        }
        body = rng.choice([{"radius": 0.001}, {"radius": 0.5}, {"half_extents": [0.001, 0.5, 2]}])
        queries += [
            ray,
            {**ray, "kind": "sweep", **body},
            {"kind": "arc", "origin": start, "velocity": vector(1e12), "gravity": vector(1e12)},
            {"kind": "curve", "points": [start, start + vector(), start + 1 + vector(9), start + vector()]},
        ]
    hits = [hit for hit in ask(world, queries) if hit and hit["cell"][1] > 4]
    assert len(hits) > 30
    for hit in hits:
        numbers = (value for name, value in hit.items() if value and name not in ("side", "contents"))
        assert all(np.isfinite(value).all() for value in numbers)
        assert scene.prism_of(hit).distances(hit["point"])[0] < 3e-6
