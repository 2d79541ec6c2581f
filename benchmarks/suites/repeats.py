"""Views that were asked for before, views of heavily edited ground, and the quick verbs."""

import random
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.timing import fetch, new_server, seconds
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from tests.support.building import put
from tests.support.server import Server, chunkserve
from tests.support.surfaces import pack

VIEWS = ("", ".quads", ".glb", ".json", ".quads?radius=127", ".glb?radius=127")
TOWN_CELLS = 512


def run(report):
    with new_server() as server:
        for suffix in VIEWS:
            path = f"/v1/lod/{random.randrange(256)}/0/0{suffix}"
            times, lengths = zip(*(fetch(server.port, path) for _ in range(6)), strict=True)
            report.figure(
                f"again: {suffix or 'listing'} ({lengths[0] / 1e6:.2f} MB)", 1000 * median(times[1:]), "ms"
            )
        steps = [fetch(server.port, f"/v1/lod/{x}/0/100")[0] for x in range(31)]
        report.figure("the listing after a step of one chunk, mean", 1000 * np.mean(steps[1:]), "ms")
    with tempfile.TemporaryDirectory() as folder:
        edited(report, Path(folder))


def edited(report, folder):
    """A town of 8³ blocks, a third of them built, over a whole default view's ground."""
    world, rng = folder / "world", np.random.default_rng()
    with closing(open_world(str(world), WorldOptions(seed=random.randrange(10**6)))) as opened:
        for x in range(-TOWN_CELLS // 2, TOWN_CELLS // 2, 64):
            blocks = rng.choice([0, 0, 0, 0, 22, 23], (8, TOWN_CELLS // 8, 8))
            materials = blocks.repeat(8, 0).repeat(8, 1).repeat(8, 2)
            put(opened, (x, 0, -TOWN_CELLS // 2), pack(0, materials, materials))
        chunks = len(opened.snapshot().edits)
    with Server(world, "--tick-rate", 0) as server:
        first = fetch(server.port, "/v1/lod/0/0/0.quads")[0]
    report.figure(f"cold view of {chunks:,} edited chunks, read from their files", 1000 * first, "ms")

    def verb(*arguments):
        assert chunkserve(*arguments, "--world", world).returncode == 0

    for name, *arguments in (
        ["token"],
        ["verify"],
        ["map", folder / "a.png"],
        ["export", folder / "a.glb", "--radius", 15],
    ):
        report.figure(f"chunkserve {name} on that world", seconds(lambda: verb(name, *arguments)), "s")  # noqa: B023
