"""What a tick costs, commit included, and whether a server on one core keeps its tick rate."""

import os
import statistics
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager

import numpy as np

from benchmarks.timing import fetch, new_server, seconds
from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from tests.support.scenes import cubes, fill, put, settle, tank

MOVING_CELLS = 150_000
LIVE_SECONDS = 4
SCATTERED = "sand and water, one cell in ten"
SCENES = {
    "a block of sand": lambda rng: cubes(np.full((54, 52, 54), Stock.SAND)),
    SCATTERED: lambda rng: cubes(
        rng.choice([0, Stock.SAND, Stock.WATER], (128, 93, 128), p=[0.9, 0.05, 0.05])
    ),
}


@contextmanager
def new_world():
    with tempfile.TemporaryDirectory() as folder, closing(open_world(folder, WorldOptions())) as world:
        yield world


def run(report):
    _resting_cells(report)
    _spreading_water(report)
    _scattered_cells(report)
    _flooding(report)
    for name, scene in SCENES.items():
        _live(report, name, scene(np.random.default_rng()))


def _resting_cells(report):
    """The same sand falls in one tank over two depths of settled sand and water. Their ticks alternate."""
    with ExitStack() as worlds:
        simulators = []
        for depth in (16, 160):
            world = worlds.enter_context(new_world())
            tank(world, (0, 512 - depth, 0), (127, 520, 127))
            fill(world, (0, 512 - depth, 0), (127, 507, 127), Stock.SAND)
            fill(world, (0, 508, 0), (127, 511, 127), Stock.WATER)
            fill(world, (0, 521, 0), (127, 521, 127), 0)
            simulators.append(Simulator(world))
            settle(simulators[-1])
            fill(world, (48, 512, 48), (79, 591, 79), Stock.SAND)
        few, many = np.median(
            [[seconds(simulator.tick) for simulator in simulators] for _ in range(60)], axis=0
        )
    report.figure("a tick of sand sinking into 262,144 resting cells", 1e3 * few, "ms")
    report.target("the same over 10× the resting cells", many / few, at_most=1.1)


def _spreading_water(report):
    with new_world() as world:
        fill(world, (-200, 400, -200), (200, 400, 200), Stock.STONE)
        fill(world, (-27, 401, -27), (26, 452, 26), Stock.WATER)
        simulator = Simulator(world)
        ticks = [seconds(simulator.tick) for _ in range(150)]
    report.figure(
        f"a tick of {MOVING_CELLS:,} cells of water spreading, p99", 1e3 * np.quantile(ticks, 0.99), "ms"
    )


def _scattered_cells(report):
    """At ten ticks a second, with all that the process does behind them: history, flushes and summaries."""
    with new_world() as world:
        put(world, (0, 600, 0), SCENES[SCATTERED](np.random.default_rng()))
        simulator = Simulator(world)
        simulator.tick()
        started, cpu_started = time.perf_counter(), time.process_time()
        for number in range(1, 81):
            tick = simulator.tick()
            assert tick.moved_cells >= MOVING_CELLS
            time.sleep(max(started + number / 10 - time.perf_counter(), 0))
        cores = (time.process_time() - cpu_started) / 8
    name = f"{MOVING_CELLS:,} falling cells over {tick.changed_chunks} chunks, at 10 ticks/s"
    report.target(name, cores, "cores", at_most=0.5)


def _flooding(report):
    """A pit is dug into the shore of seed 0."""
    with new_world() as world:
        fill(world, (90, -60, -120), (189, -2, -21), 0)
        simulator, ticks = Simulator(world), []
        while not simulator.is_idle:
            ticks.append(seconds(simulator.tick))
    report.figure("a tick of the sea filling a pit 100 cells wide, p99", 1e3 * np.quantile(ticks, 0.99), "ms")
    report.figure("  ticks until it rests", len(ticks))


def _live(report, name, cells):
    """A client keeps fetching the meshes that the cells fall through, and edits now and then."""
    assert np.count_nonzero(cells >> 24) >= MOVING_CELLS
    with new_server() as server, closing(open_world(server.location)) as world:
        for thread in os.listdir(f"/proc/{server.process.pid}/task"):  # noqa: PTH208
            os.sched_setaffinity(int(thread), [max(os.sched_getaffinity(0))])
        put(world, (0, 600, 0), cells)
        time.sleep(1)
        reads, edits = [], []
        first_revision, started = world.store.revision(), time.perf_counter()
        while (elapsed := time.perf_counter() - started) < LIVE_SECONDS:
            reads.append(
                fetch(server.port, f"/v1/meshes/0/{len(reads) % 3}/{37 + len(reads) % 2}/1.quads")[0]
            )
            if elapsed > 0.13 * len(edits):
                cell = (1000, 300 + len(edits), 0)
                edits.append(seconds(lambda cell=cell: fill(world, cell, cell, Stock.BRICK)))
        ticks = world.store.revision() - first_revision - len(edits)
    report.target(f"{MOVING_CELLS:,} falling cells as {name}", ticks / elapsed, "ticks/s", at_least=9.5)
    report.figure("  meshes served meanwhile on the same core", len(reads) / elapsed, "/s")
    report.figure("  their latency, p99", 1e3 * np.quantile(reads, 0.99), "ms")
    report.figure("  an edit meanwhile, median", 1e3 * statistics.median(edits), "ms")
    report.figure("  the slowest edit", 1e3 * max(edits), "ms")
