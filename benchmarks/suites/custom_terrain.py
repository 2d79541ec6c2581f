"""Cold views of custom worlds beside the landscape and Luanti, and a preview's answer to a save."""

import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

import chunkserve
from benchmarks.peers import luanti
from benchmarks.timing import cpu_seconds, distant_chunks, fetch
from chunkserve.world.terrain_files.reading import PRESETS, copy_preset
from tests.support.server import PreviewServer, Server
from tests.support.stream_client import ModelClient

VIEWS = 16
SAVES = 5
# Its views lie on both sides of the wrap, and like the others in the middle of a level-1 region.
FAR_CHUNK = 2**15 - 107
# One seed and the same places for all worlds, as the cost of a view varies with what is in it.
SEED = random.randrange(10**6)
PLACES = distant_chunks()[:VIEWS]

# Worlds as a user might write them, with no thought for speed.
OVERHANGS = """
[values]
land = "18 + 45 * noise(x, z, size=512, octaves=5) + 14 * noise(x, y, z, size=64)"
[[layers]]
material = "stone"
where = "y < land"
[[layers]]
material = "grass"
over = ["stone"]
where = "depth == 0"
"""
CAVES = """
[[layers]]
material = "air"
where = "{}noise(x, y, z, size=48, octaves=2, seed=3) > 0.5"
[[layers]]
material = "brick"
over = ["stone"]
where = "random(x, y, z) < 0.01"
"""
UNTUNED = {
    "overhangs": OVERHANGS,
    "caves and ore down to -64": OVERHANGS + CAVES.format("y > -64 and "),
    "caves and ore at all depths": OVERHANGS + CAVES.format(""),
    "noise that is warped in 3D": OVERHANGS.replace("noise(x, y, z,", "noise(x + 20 * noise(x, y, z), y, z,"),
}


@contextmanager
def serving(terrain, seed=SEED):
    """`terrain` is a preset, a file's text, or None for the landscape."""
    with tempfile.TemporaryDirectory() as folder:
        if terrain and terrain not in PRESETS:
            Path(folder, "terrain.toml").write_text(terrain)
            terrain = Path(folder, "terrain.toml")
        chunkserve.open(Path(folder, "world"), create=True, seed=seed, terrain=terrain).close()
        with Server(Path(folder, "world")) as server:
            fetch(server.port, "/v1/lod/18/0/18.quads?radius=2")
            yield server


def cold_view(report, name, server, first_chunk=0):
    """Mean milliseconds."""
    used = cpu_seconds(server)
    paths = [f"/v1/lod/{first_chunk + x}/{y}/{first_chunk + z}.quads" for x, y, z in PLACES]
    milliseconds = 1000 * mean(fetch(server.port, path)[0] for path in paths)
    cpu = 1000 * (cpu_seconds(server) - used) / VIEWS
    report.figure(f"cold default view of {name} ({cpu:.0f} ms of CPU)", milliseconds, "ms")
    return milliseconds


def run(report):
    views = {}
    for name, terrain in {"landscape": None, **{preset: preset for preset in PRESETS}, **UNTUNED}.items():
        with serving(terrain) as server:
            views[name] = cold_view(report, name, server)
            if name in PRESETS:
                horizon = 1000 * fetch(server.port, "/v1/lod/1000/0/1000.quads?radius=127")[0]
                report.target(f"its horizon ({horizon:.0f} ms) over that", horizon / views[name], at_most=10)
    report.target("villages over the landscape", views["villages"] / views["landscape"], at_most=2)

    with serving(f"size = {2**20}\n{OVERHANGS}") as server:
        far = cold_view(report, "overhangs, around x = z = 524,288", server, first_chunk=FAR_CHUNK)
    report.target(
        "a world of 1,048,576 cells at its edge, over one of 4,096", far / views["overhangs"], at_most=1.2
    )
    time_saves(report)

    if not luanti.program():
        report.skip("Luanti (minetest-server) is not installed")
        return
    for terrain, rich, target in (("lightest", False, 12), ("rich", True, 40)):
        peer = 1000 * luanti.view_seconds(1 if rich else 3, rich=rich)
        report.figure(f"Luanti's {terrain} terrain on two threads, for 33³ blocks", peer, "ms")
        for name in ("canyons", *UNTUNED):
            report.target(f"{name} against that", peer / views[name], at_least=target)


def time_saves(report):
    """With the viewer's own options, on the preset that takes longest to make."""
    with tempfile.TemporaryDirectory() as folder:
        copy_preset("villages", file := Path(folder, "villages.toml"))
        text, delays = file.read_text(), []
        with PreviewServer(file) as server, ModelClient(server, (0, 20, 0), radius=96, ao=True) as client:
            client.settle()
            for number in range(SAVES):
                started = time.perf_counter()
                file.write_text(f'{text}\n[[layers]]\nmaterial = "brick"\nwhere = "y == ground + {number}"')
                while not client.receive()["put"]:
                    pass
                delays.append(time.perf_counter() - started)
                client.settle()
    report.target("from saving a file to new ground on the stream", median(delays), "s", at_most=1)
