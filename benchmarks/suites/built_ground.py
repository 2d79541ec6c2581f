"""Views of stored ground, standing in it and after a restart, beside the same ground generated."""

import itertools
import random
import shutil
import tempfile
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import mean, median

import numpy as np

from benchmarks.timing import fetch, seconds
from chunkserve.voxels.cell import cube_of
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from tests.support.editing import edit, new_client, set_cell
from tests.support.server import Server

# 100,820 chunks: the five layers from y = −32 to 47, which hold most of the surface.
TOWN_CHUNKS, LAYERS = 142, range(-2, 3)
PLAYERS = [(x, 0, z) for x in (-50, -16, 18, 52) for z in (-50, -16, 18, 52)]
HORIZON = "/v1/lod/0/0/0.quads?radius=127"
RESTARTS = 3


def store_town(world, house=None):
    """Stores the generated cells under another tag, so that they count as edited but look the same."""
    first = -TOWN_CHUNKS // 2 * 16
    for x in range(first, -first, 32):
        grid = Grid((x, LAYERS[0] * 16, first), (32, len(LAYERS) * 16, TOWN_CHUNKS * 16))
        cells = world.snapshot().generator.sample(grid) ^ np.uint32(3)
        for z in range(4, cells.shape[1], 32) if house is not None else ():
            ground = int(np.count_nonzero(cells[16, z + 6] >> 16))
            if 31 < ground < cells.shape[2] - house.shape[2]:
                cells[10:22, z : z + 12, ground : ground + house.shape[2]] = house
        world.transact(lambda draft, grid=grid, cells=cells: draft.write(grid.origin_cell, cells))


def a_house():
    house = np.full((12, 12, 9), cube_of(Stock.BRICK), np.uint32)
    house[1:-1, 1:-1, 1:-1] = cube_of(0)
    house[3:9:2, ::11, 3:6] = cube_of(Stock.GLASS)
    return house


@contextmanager
def warm_server(folder):
    """Its code has run once, on ground that no measured request reads at the same level."""
    with Server(folder) as server:
        fetch(server.port, "/v1/lod/128/0/128.quads")
        yield server


@contextmanager
def ten_edits_a_second(server):
    is_done = threading.Event()

    def keep_editing():
        with new_client(server) as http:
            while not is_done.wait(0.1):
                at = random.randint(-1100, 1100), random.randint(-8, 30), random.randint(-1100, 1100)
                edit(server, set_cell(at, "planks"), http=http)

    editor = threading.Thread(target=keep_editing)
    editor.start()
    try:
        yield
    finally:
        is_done.set()
        editor.join()


def view(query):
    return lambda server, player: fetch(server.port, "/v1/lod/{}/{}/{}.quads".format(*player) + query)[0]


def queries(make):
    """`make(point, vector)`, for points near the ground and vectors that point a little down."""

    def ask(server, player):
        dice = np.random.default_rng(np.abs(player))
        points = dice.uniform((-64, 0, -64), (64, 40, 64), (256, 3)) + np.multiply(player, 16)
        vectors = dice.uniform((-9, -2, -9), (9, 0, 9), (256, 3))
        body = {"queries": list(map(make, points.tolist(), vectors.tolist()))}
        return seconds(lambda: server.http.post("/v1/queries", json=body).raise_for_status())

    return ask


ASKS = {
    "a cold default view": view(""),
    "the same with greedy=false": view("?greedy=false"),
    "256 cold rays": queries(lambda p, v: {"kind": "ray", "origin": p, "direction": v, "max_distance": 128}),
    "256 cold overlaps": queries(lambda p, _: {"kind": "overlap", "center": p, "radius": 2}),
}


def run(report):
    with tempfile.TemporaryDirectory() as name:
        plain, same, town = (Path(name) / part for part in ("plain", "same", "town"))
        open_world(str(plain), WorldOptions(seed=random.randrange(10**6))).close()
        for folder, house in ((same, None), (town, a_house())):
            shutil.copytree(plain, folder)
            with closing(open_world(str(folder))) as world:
                store_town(world, house)
        derived = sum(path.stat().st_size for path in (town / "derived").iterdir())
        report.figure("derived data of the town's 100,820 chunks", derived / 2**20, "MiB")

        for name, ask in ASKS.items():
            with warm_server(plain) as generated, warm_server(same) as stored:
                times = {generated: [], stored: []}
                for server in times:
                    ask(server, (128, 0, 128))
                for player in PLAYERS:
                    for server in random.sample(list(times), 2):
                        times[server].append(ask(server, player))
            none, all_stored = map(mean, times.values())
            report.figure(f"{name}, generated", 1000 * none, "ms")
            report.target(
                "  the same cells stored, after a restart, over that", all_stored / none, at_most=1.5
            )

        times = {"none": [], "town": [], "busy": []}
        for _, kind in itertools.product(range(RESTARTS), times):
            with warm_server(plain if kind == "none" else town) as server, ExitStack() as load:
                if kind == "busy":
                    load.enter_context(ten_edits_a_second(server))
                times[kind].append(fetch(server.port, HORIZON)[0])
        none, quiet, busy = map(median, times.values())
        report.figure("the cold horizon with no edits", 1000 * none, "ms")
        report.target("the horizon from the middle of the town, over that", quiet / none, at_most=2)
        report.target("the same during 10 edits a second", busy / none, at_most=3)
