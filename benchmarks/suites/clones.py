"""`world.clone`: against a backup and a restore, as a small arena, and with a new terrain."""

import itertools
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import chunkserve
from benchmarks.timing import seconds
from chunkserve.voxels.cell import cube_of
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from chunkserve_storage.backup.archive import Backup
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.opening import restore_store
from tests.support.editing import fill
from tests.support.server import environment

COPIED_CHUNKS, MERGED_CHUNKS = 10_000, 100_000
ARENAS = 5
WITH_ORE = """
base = "landscape"

[[palette]]
id = 100
name = "ore"
color = "#c08040"

[[layers]]
material = "ore"
over = ["stone"]
where = "noise(x, y, z, size=8) > 0.55"
"""
# The command, which then prints its own peak of memory in KiB.
MEASURED_COMMAND = """
import atexit, re
from chunkserve.cli.main import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def run(report):
    with tempfile.TemporaryDirectory() as name:
        _arena(report, Path(name))
        _against_backup(report, Path(name))
        _new_terrain(report, Path(name))


def _edited_landscape(folder, chunk_count):
    """Four layers of chunks around the ground's surface, each with a pillar of brick."""
    with closing(open_world(f"{folder}.seed", WorldOptions(seed=1))) as world:
        documents = {name: world.store.document(name) for name in world.store.document_names()}

        def raws():
            tiles = range(int(np.ceil((chunk_count / 256) ** 0.5)))
            for tile_x, tile_z in itertools.product(tiles, tiles):
                cells = world.snapshot().sample(Grid((128 * tile_x, -32, 128 * tile_z), (128, 64, 128)))
                cells[8::16, 8::16] = cube_of(Stock.BRICK)
                chunks = cells.reshape(8, 16, 8, 16, 4, 16)
                for x, z, y in itertools.product(range(8), range(8), range(4)):
                    key = world.size.key_of((8 * tile_x + x, y - 2, 8 * tile_z + z))
                    yield key, chunks[x, :, z, :, y].tobytes()

        restore_store(str(folder), documents, itertools.islice(raws(), chunk_count), 1)
    return folder


def _arena(report, folder):
    def first_view(number):
        template.clone(folder / f"arena{number}")
        with chunkserve.open(folder / f"arena{number}") as arena:
            arena.view((0, 0, 0), radius=4)
            return time.perf_counter()

    with chunkserve.open(folder / "template", create=True, terrain="flat") as template:
        template.edit([fill((-64, 0, -64), (63, 20, 63), "brick"), fill((-60, 2, -60), (59, 20, 59), "air")])
        first_view("-warm")
        taken = [-time.perf_counter() + first_view(number) for number in range(ARENAS)]
    report.target(
        "an arena of 128 chunks, from `clone` to its first view", np.median(taken), "s", at_most=0.3
    )


def _against_backup(report, folder):
    def back_up_and_restore():
        world.backup(folder / "backup")
        backup = Backup(open_place(str(folder / "backup")))
        documents, revision = backup.documents(), backup.manifest.revision
        restore_store(str(folder / "restored"), documents, backup.raws(), revision, backup.segments())

    with chunkserve.open(_edited_landscape(folder / "copied", COPIED_CHUNKS)) as world:
        both_seconds = seconds(back_up_and_restore)
        clone_seconds = seconds(lambda: world.clone(folder / "clone"))
    report.figure(f"backup and restore of {COPIED_CHUNKS:,} edited chunks", both_seconds, "s")
    report.figure("`world.clone` of the same", clone_seconds, "s")
    report.target("backup and restore, divided by the clone", both_seconds / clone_seconds, at_least=4)


def _new_terrain(report, folder):
    (file := folder / "with-ore.toml").write_text(WITH_ORE)
    source = _edited_landscape(folder / "live", MERGED_CHUNKS)
    clone = "clone", folder / "next", "--world", source, "--terrain", file
    started = time.perf_counter()
    command = [sys.executable, "-c", MEASURED_COMMAND, *clone]
    output = subprocess.run(command, env=environment(), stdout=subprocess.PIPE, check=True).stdout
    taken = time.perf_counter() - started
    report.target(f"`clone --terrain` under {MERGED_CHUNKS:,} edited chunks", taken, "s", at_most=30)
    report.figure("its peak of memory", int(output.split()[-1]) / 1024, "MiB")
