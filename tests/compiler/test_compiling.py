import subprocess
import sys

import pytest

from chunkserve.compiler.loading import FIRST_VIEW
from chunkserve.compiler.processes import compile_in_processes
from tests.support.server import environment

KERNELS_OF_A_VIEW = """
import chunkserve, sys
from chunkserve.compiler import jit
chunkserve.open(sys.argv[1], create=True).view((0, 0, 0))
print(*(name for name, load in jit._loaders.items() if load.cache_info().currsize))
"""


def test_the_kernels_that_are_compiled_first_are_those_of_a_first_view(tmp_path):
    command = [sys.executable, "-c", KERNELS_OF_A_VIEW, tmp_path]
    called = subprocess.check_output(command, env=environment(), text=True).split()
    assert [name for name in called if not name.startswith(FIRST_VIEW)] == []
    assert [first for first in FIRST_VIEW if not any(name.startswith(first) for name in called)] == []


def test_jobs_reach_the_cache_and_one_that_kills_its_process_raises_its_error(tmp_path, monkeypatch):
    monkeypatch.setenv("CHUNKSERVE_CACHE_DIR", str(tmp_path))
    kernel = "chunkserve.meshing.solids.keep_solid"
    *_, done = compile_in_processes([kernel], [])
    assert done == {kernel}
    assert ["keep_solid" in path.name for path in tmp_path.rglob("*.nbc")] == [True]
    with pytest.raises(ModuleNotFoundError, match=r"chunkserve\.missing"):
        list(compile_in_processes([], ["chunkserve.missing.kernel"]))
