"""Feeds the reader damaged files under caps on memory and time. LONG_TESTS=1 makes it longer."""

import os
import random
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from chunkserve.errors import Problem
from chunkserve.formats.vox_raster import rasterize
from chunkserve.formats.vox_reader import read_vox
from tests.support import vox_files as build
from tests.support.programs import ROOT

ROUNDS = 50_000 if os.environ.get("LONG_TESTS") else 4000
SPARE_BYTES = 256 * 2**20
CPU_SECONDS_A_FILE = 2
AWKWARD_NUMBERS = (0, 1, 2, 3, -1, 255, 256, 257, 2**16, 2**31 - 1, -(2**31))

CHUNKS = [
    build.model((3, 2, 4), [(0, 0, 0, 1), (2, 1, 3, 2)]),
    build.model((256, 256, 256), [(0, 0, 0, 3), (255, 255, 255, 4)]),
    build.transform(0, 1, layer=-1),
    build.group(1, 2, 4),
    build.transform(2, 3, (100, -200, 300), 105, _name="a"),
    build.shape(3, 0),
    build.transform(4, 5, (-1000, 1000, 999), 17, layer=1),
    build.group(5, 6, 2),
    build.shape(6, 1),
    build.layer(1, _hidden=0),
    build.chunk(b"MATL", build.ints(2) + build.dictionary(_type="_glass")),
]


def damaged_file(chance):
    chunks = list(CHUNKS)
    if chance.random() < 0.3:
        chunks[chance.randrange(len(chunks))] = chance.choice([*CHUNKS, b"", build.palette("#123456")])
    data = bytearray(build.vox_file(*chunks))
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data))
        patches = [chance.randbytes(1), build.ints(chance.choice(AWKWARD_NUMBERS)), b"9", b"-"]
        patch = chance.choice(patches)
        data[at : at + chance.choices([len(patch), 0, 4], [18, 1, 1])[0]] = patch
    return bytes(data)


def fuzz():
    """Prints how many files were read. Anything but a Problem, or passing a cap, ends the process."""
    used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + SPARE_BYTES,) * 2)
    read = 0
    for seed in range(ROUNDS):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_A_FILE)
        try:
            rasterize(read_vox(damaged_file(random.Random(seed))), (0, 0, 0), max_chunks=32_768)
            read += 1
        except Problem:
            pass
    print(read)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as only Linux can")
def test_damaged_files_are_read_or_refused_within_a_cap_on_memory_and_time():
    command = [sys.executable, "-c", "from tests.formats.test_vox_fuzz import fuzz; fuzz()"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert ROUNDS / 50 < int(process.stdout) < ROUNDS / 2
