"""Moves and paths in a town full of shapes, and paths over hills beside Luanti's `find_path`."""

import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

import chunkserve
from benchmarks.peers import luanti
from benchmarks.suites.queries import BATCH, walkers
from benchmarks.timing import best_seconds, seconds
from chunkserve.voxels.stock import Stock
from tests.support.scenes import cubes
from tests.support.server import Server
from tests.support.towns import GROUND_LAYERS, town

BODY = [0.3, 0.9, 0.3]
# Scenes are built from here up, above the classic generator's ground.
BASE_Y = 16
TOWN_CELLS, WALKERS = 128, 4096
HILL_CELLS, WALLS, STEPS = 256, 300, (32, 64, 128)
OVER_HTTP = True


def run(report):
    rng = np.random.default_rng()
    with tempfile.TemporaryDirectory() as folder:
        with chunkserve.open(Path(folder, "hills"), create=True, generator="classic") as world:
            _paths_over_hills(report, world, rng)
        with chunkserve.open(Path(folder, "town"), create=True, generator="classic") as world:
            _build(world, town(rng, TOWN_CELLS, buildings=TOWN_CELLS**2 // 80))
            _paths_in_town(report, world, rng)
        if OVER_HTTP:
            with (
                Server(Path(folder, "town")) as server,
                closing(HTTPConnection("127.0.0.1", server.port)) as link,
            ):
                walkers(report, "moves in a town full of shapes", link, _in_streets(rng, WALKERS), rng)


def _build(world, cells):
    world.write((0, BASE_Y, 0), np.ascontiguousarray(cells)[..., None].view(np.uint8))


def _in_streets(rng, count):
    y = BASE_Y + GROUND_LAYERS + BODY[1] + 1
    return rng.uniform((12, y, 12), (TOWN_CELLS - 12, y, TOWN_CELLS - 12), (count, 3))


def _paths(origins, goals):
    return [
        {"kind": "path", "origin": origin, "goal": goal, "half_extents": BODY}
        for origin, goal in zip(origins.tolist(), goals.tolist(), strict=True)
    ]


def _hills(rng):
    """The heights [x, z] of rolling hills with walls that are 12 long and 4 high, and where the walls are."""
    x, z = np.indices((HILL_CELLS,) * 2) + rng.uniform(0, 99, (2, 1, 1))
    heights = (12 + 4 * np.sin(x / 17) * np.cos(z / 23) + 2 * np.sin((x + z) / 11)).astype(int)
    is_wall = np.zeros(heights.shape, bool)
    for number, (x, z) in enumerate(rng.integers(0, HILL_CELLS - 12, (WALLS, 2))):
        (is_wall.T if number % 2 else is_wall)[x, z : z + 12] = True
    return heights + 4 * is_wall, is_wall


def _trips(rng, heights, is_wall, steps):
    """[trip, end, axis]: the cells above the ground at two ends that are so many steps apart."""
    along_x = rng.integers(0, steps + 1, 16 * BATCH)
    starts = rng.integers(16, HILL_CELLS - 16, (len(along_x), 2))
    goals = starts + np.stack([along_x, steps - along_x], axis=1) * rng.choice((-1, 1), starts.shape)
    x, z = np.stack([starts, goals], axis=1)[((goals >= 16) & (goals < HILL_CELLS - 16)).all(axis=1)].T
    return np.stack([x, heights[x, z], z]).T[~is_wall[x, z].any(axis=0)][:BATCH]


def _paths_over_hills(report, world, rng):
    """Each side has the ground in memory."""
    heights, is_wall = _hills(rng)
    _build(world, cubes(Stock.STONE * (np.arange(heights.max())[:, None] < heights[:, None])))
    groups = [_trips(rng, heights, is_wall, steps) for steps in STEPS]
    if luanti.program():
        theirs = luanti.find_paths(heights.tolist(), [trips.reshape(-1, 6).tolist() for trips in groups])
    else:
        theirs = [None] * len(groups)
        report.skip("Luanti is not installed: apt-get install minetest-server")
    for steps, trips, their in zip(STEPS, groups, theirs, strict=True):
        queries = _paths(*np.add(trips, (0.5, BASE_Y + BODY[1], 0.5)).transpose(1, 0, 2))
        complete = sum(result["complete"] for result in world.query(queries))
        ours = best_seconds(lambda queries=queries: world.query(queries), repeats=3)
        report.figure(
            f"a path of {steps} steps ({complete} of {len(trips)} complete)", 1e3 * ours / len(trips), "ms"
        )
        if their:
            report.figure(f"  Luanti's find_path ({their[1]} found)", 1e3 * their[0] / len(trips), "ms")
        if their and steps >= 64:
            report.target(f"  paths of {steps} steps against Luanti", their[0] / ours, at_least=3)


def _paths_in_town(report, world, rng):
    queries = _paths(_in_streets(rng, 32), _in_streets(rng, 32))
    queries = [query for query, found in zip(queries, world.query(queries), strict=True) if found["complete"]]
    report.figure("a path across the town", 1e3 * seconds(lambda: world.query(queries)) / len(queries), "ms")
    hopeless = [queries[0] | {"goal": [64, 200, 64]}]
    world.query(hopeless)
    report.figure("a search that uses up its budget", 1e3 * seconds(lambda: world.query(hopeless)), "ms")
