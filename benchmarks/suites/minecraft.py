"""A Minecraft region beside prismarine-viewer and nucleation, and a save of many regions."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.timing import best_seconds
from chunkserve.formats.minecraft.regions import numbers_of, read_region
from chunkserve.formats.minecraft.saves import find_save
from chunkserve.library.saves import EVERYTHING
from chunkserve.runtime.builds import usable_cores
from chunkserve.voxels.palette import Palette
from chunkserve.world.minecraft.matching import BlockOptions, match_blocks
from tests.support import minecraft_peers as peers
from tests.support.programs import ROOT
from tests.support.server import COMMAND, environment

DATA = ROOT.parent / "shared" / "data" / "minecraft"
MESHED, READ = DATA / "1.16" / "r.0.-1.mca", DATA / "1.19.4" / "r.0.0.mca"
FEW_REGIONS, MANY_REGIONS = 10, 100

# It asks for every level-1 region of 3³ chunks that the file's 32×32 columns of 16 sections touch.
_IMPORT_AND_MESH = """
import itertools, sys
from pathlib import Path
import chunkserve
from chunkserve.library.importing import no_progress
from chunkserve.library.saves import SaveOptions, create_from_save

create_from_save(sys.argv[1], Path(sys.argv[2]), SaveOptions(), no_progress)
with chunkserve.open(sys.argv[1]) as world:
    for center in itertools.product(range(0, 34, 3), range(0, 17, 3), range(-33, 1, 3)):
        world.mesh(1, center, format="quads", ao=True)
"""


def run(report):
    if not DATA.is_dir():
        report.skip(f"no reference data at {DATA}")
        return
    with tempfile.TemporaryDirectory() as folder:
        _to_meshes(report, Path(folder))
        _many_regions(report, Path(folder))
        # It is last, as a child's peak memory starts at its parent's, and nucleation takes much.
        _to_cells(report)


def _usage(*command):
    """Returns the command's seconds, its seconds of CPU, and the peak MiB of its largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), env=environment(), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def _to_meshes(report, folder):
    # The first run may compile kernels.
    ours = min(_usage(sys.executable, "-c", _IMPORT_AND_MESH, folder / name, MESHED)[1] for name in "ab")
    report.figure("a region, from its file to a world and all level-1 meshes", ours, "s of CPU")
    if not peers.are_installed():
        report.skip(f"prismarine-viewer: {peers.HOW_TO_INSTALL}")
        return
    copy = shutil.copyfile(MESHED, folder / MESHED.name)
    theirs = _usage("node", peers.FOLDER / "peers.cjs", "mesh", copy, "1.16.1")[1]
    report.figure("prismarine-viewer loads and meshes it", theirs, "s of CPU")
    report.target("as fast as prismarine-viewer", theirs / ours, at_least=6)


def _read_cells():
    region = read_region(find_save(READ).regions[0], EVERYTHING)
    counts = dict(zip(region.states, region.counts.tolist(), strict=True))
    cells = match_blocks(counts, Palette(), set(), BlockOptions()).cells
    table = np.array([cells[state] for state in region.states], np.uint32)
    return [table.take(numbers_of(section)) for section in region.sections.values()]


def _to_cells(report):
    ours = best_seconds(_read_cells, 3)
    report.figure("a region of 1.19, read into cells", 1000 * ours, "ms")
    if not find_spec("nucleation"):
        report.skip("nucleation: install chunkserve's `bench` extra")
        return
    import nucleation

    theirs = best_seconds(lambda: nucleation.Schematic("").from_mca(READ.read_bytes()), 2)
    report.figure("nucleation reads it", 1000 * theirs, "ms")
    report.target("as fast as nucleation", theirs / ours, at_least=2)


def _many_regions(report, folder):
    seconds_each = []
    for count in (FEW_REGIONS, MANY_REGIONS):
        (save := folder / f"save{count}").mkdir()
        # Five, so that both saves have the same mix.
        for number, source in zip(range(count), itertools.cycle([*sorted(DATA.glob("*/*.mca")), MESHED])):
            (save / f"r.{number % 10}.{number // 10}.mca").symlink_to(source)
        seconds, _, peak_mib = _usage(
            *COMMAND, "init", "--world", folder / f"world{count}", "--minecraft", save
        )
        seconds_each.append(seconds / count)
        report.figure(f"a region, in a save of {count}", 1000 * seconds / count, "ms")
    report.target(
        "time for a region, in the large save and in the small",
        seconds_each[1] / seconds_each[0],
        at_most=1.1,
    )
    report.figure("peak memory of its largest process", peak_mib, "MiB")
    report.target("the same, times its processes", peak_mib * (usable_cores() + 1), "MiB", at_most=1024)
