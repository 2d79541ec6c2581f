"""`pregen` beside Luanti, and importing a model beside filling the same box."""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.peers import luanti
from benchmarks.timing import seconds
from chunkserve.formats.vox_raster import rasterize
from chunkserve.formats.vox_reader import read_vox
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.terrain_documents import new_documents
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.edits.importing import MAX_IMPORT_CHUNKS, import_model
from chunkserve.world.world import open_world
from chunkserve_storage.chunk_files import keys_in
from chunkserve_storage.opening import open_store
from tests.support import vox_files
from tests.support.server import COMMAND, environment

REPEATS = 3
# The box that Luanti generates, and one ten times as large.
BOX = ("--min", "-272,-112,-272", "--max", "287,127,287")
TENFOLD_BOX = ("--min", "-560,-112,-1408", "--max", "559,127,1391")
CHUNKS = 18_375
MODEL_SIDE = 100
MODEL_AT = (0, -40, 0)

_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(report):
    with tempfile.TemporaryDirectory() as scratch:
        new_world = _world_maker(Path(scratch))
        _pregen(report, new_world)
        _import(report, new_world, Path(scratch))


def _world_maker(scratch):
    documents = {name: new_documents(WorldOptions(generator=name)) for name in ("landscape", "classic")}

    def new_world(generator="landscape"):
        folder = tempfile.mkdtemp(dir=scratch)
        open_store(folder, lambda: documents[generator]).close()
        return folder

    return new_world


def _whole_process(*arguments):
    """Seconds, and the peak resident MiB of the command's largest process."""
    # A process's peak starts at its parent's, so a small one stands between this suite and the command.
    launcher = [sys.executable, "-c", _LAUNCHER, *COMMAND, *arguments]
    process = subprocess.run(launcher, env=environment(), capture_output=True, text=True, check=True)
    elapsed, peak_kib = map(float, process.stdout.split()[-2:])
    return elapsed, peak_kib / 1024


def _pregen(report, new_world):
    def pregen(box, chunks, generator="landscape"):
        folder = new_world(generator)
        measured = _whole_process("pregen", *box, "--world", folder)
        assert len(list(keys_in(Path(folder, "generated")))) == chunks
        return measured

    for generator in ("landscape", "classic"):
        pregen(("--radius", "0"), 1, generator)  # compiles the kernels, if need be
    ours, peak_mib = np.median([pregen(BOX, CHUNKS) for _ in range(REPEATS)], axis=0)
    report.figure(f"pregen of {CHUNKS:,} chunks, whole process", ours, "s")
    report.figure("  classic, where no two chunks can share a file", pregen(BOX, CHUNKS, "classic")[0], "s")
    if luanti.program():
        theirs = median(luanti.generate(os.cpu_count()).whole_process_seconds for _ in range(REPEATS))
        report.figure("Luanti, as many blocks, whole process", theirs, "s")
        report.target("pregen's speed against Luanti's", theirs / ours, at_least=1)
    else:
        report.skip("Luanti is not installed (apt-get install minetest-server)")
    tenfold, tenfold_peak_mib = pregen(TENFOLD_BOX, 10 * CHUNKS)
    report.figure("pregen of ten times as many", tenfold, "s")
    report.figure(f"peak memory for {CHUNKS:,} chunks", peak_mib, "MiB")
    report.target("peak memory for ten times as many, against that", tenfold_peak_mib / peak_mib, at_most=1.2)


def _import(report, new_world, scratch):
    cells = np.argwhere(np.ones((MODEL_SIDE,) * 3))
    patches = (cells // 4 @ (1, 25, 625)) * 40_503 % 65_521
    speckles = np.random.default_rng(0).integers(0, 65_521, len(cells))
    fill = {"op": "fill", "min": MODEL_AT, "max": [low + MODEL_SIDE - 1 for low in MODEL_AT], "cell": "brick"}

    def until_saved(write):
        """From an open world to the end of `close`, which writes the chunks' files."""

        def once():
            world = open_world(new_world())

            def write_and_close():
                with closing(world):
                    assert write(world) > 0.99 * len(cells)

            return seconds(write_and_close)

        return median(once() for _ in range(2 * REPEATS - 1))

    def import_file(world):
        scene = read_vox(file.read_bytes())
        return import_model(world, scene, rasterize(scene, MODEL_AT, MAX_IMPORT_CHUNKS), int).changed_count

    filling = until_saved(lambda world: world.transact(EditBatch(ops=[fill]).apply).result)
    report.figure("fill of a million cells, files written", 1000 * filling, "ms")
    file = scratch / "model.vox"
    for name, numbers, colors in (("32 colours in patches", patches, 32), ("255 at random", speckles, 255)):
        voxels = np.column_stack([cells, numbers % colors + 1])
        file.write_bytes(vox_files.vox_file(vox_files.model((MODEL_SIDE,) * 3, voxels)))
        importing = until_saved(import_file)
        report.figure(f"import of a million voxels, {name}, files written", 1000 * importing, "ms")
        report.target(f"import of {name} against fill", importing / filling, at_most=3)
    command = "import", file, "--at", ",".join(map(str, MODEL_AT)), "--world", new_world()
    report.figure("the last import as a whole process", _whole_process(*command)[0], "s")
