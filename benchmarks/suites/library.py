"""Reading cells with the library, and many worlds in one server."""

import tempfile
import time
from pathlib import Path

import numpy as np

import chunkserve
from benchmarks.timing import best_seconds, seconds
from tests.support.editing import edit, set_cell
from tests.support.host import Site
from tests.support.server import Server

LOW, HIGH = np.array([0, -128, 0]), np.array([255, 127, 255])
WORLDS = 100


def run(report):
    with tempfile.TemporaryDirectory() as folder:
        _reads(report, Path(folder) / "read")
        _idle_worlds(report, Path(folder) / "many")


def _reads(report, folder):
    copy_seconds = best_seconds(np.ones((256, 256, 256, 4), np.uint8).copy, 5)

    def after_opening(offset=0):
        """Nothing of the world is in the caches."""
        with chunkserve.open(folder) as world:
            return seconds(lambda: world.read(LOW + offset, HIGH + offset)) / copy_seconds

    with chunkserve.open(folder, create=True, seed=1) as world:
        cells = world.read(LOW, HIGH)
    generated = min(after_opening((1000 * lap, 0, 0)) for lap in range(3))
    report.target("read of 256³ generated cells, over a copy", generated, at_most=10)

    cells[::16, ::16, ::16] = 1, 0, 6, 6
    for title, tag in (("stored cells", 1), ("stored cells with a tag in every chunk", 2)):
        cells[::16, ::16, ::16, 0] = tag
        with chunkserve.open(folder) as world:
            world.write(LOW, cells)
        stored = min(after_opening() for _ in range(3))
        report.target(f"read of 256³ {title}, over a copy", stored, at_most=10)


def _idle_worlds(report, folder):
    folder.mkdir()
    with Server(folder, many=True) as server:

        def use(name):
            chunkserve.open(folder / name, create=True).close()
            site = Site(f"{server.url}/worlds/{name}", folder / name)
            edit(site, set_cell((0, 900, 0), "lamp"))
            site.get("/v1/lod/0/56/0.quads", radius=0)
            site.close()

        def thread_count():
            time.sleep(5)
            return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))

        for number in range(5):
            use(f"first-{number}")
        threads, mib = thread_count(), server.resident_mib()
        for number in range(WORLDS):
            use(str(number))
        report.target(
            f"threads for each of {WORLDS} idle worlds", (thread_count() - threads) / WORLDS, "", at_most=0.05
        )
        report.target("memory for each", (server.resident_mib() - mib) / WORLDS, "MiB", at_most=5)
