import re
import subprocess
import sys

import pytest

from chunkserve.compiler.jit import kernel_modules
from chunkserve.compiler.loading import FIRST_EDIT, FIRST_VIEW
from chunkserve.compiler.processes import compile_in_processes
from tests.support.server import environment

VIEW_AND_EDIT = """
import chunkserve, sys
world = chunkserve.open(sys.argv[1], create=True)
world.view((0, 0, 0))
print("EDIT")
world.edit([{"op": "set", "at": [0, 30, 0], "cell": "brick"}])
world.view((0, 0, 0))
"""
# With NUMBA_DEBUG_CACHE, Numba names each file of its cache that it loads or saves.
CACHED_KERNEL = re.compile(r"/(chunkserve[\w.]+)-\w+/\w+\.(\w+)-[\w.]+\.nbc")


@pytest.mark.slow
def test_the_kernels_that_are_compiled_first_are_those_of_a_first_view_and_then_of_an_edit(tmp_path):
    command = [sys.executable, "-c", VIEW_AND_EDIT, tmp_path]
    output = subprocess.check_output(command, env=environment(NUMBA_DEBUG_CACHE="1"), text=True)
    of_view, of_edit = (list(map(".".join, CACHED_KERNEL.findall(part))) for part in output.split("EDIT\n"))
    assert [name for name in of_view if not name.startswith(FIRST_VIEW)] == []
    assert [first for first in FIRST_VIEW if not any(name.startswith(first) for name in of_view)] == []
    assert of_edit
    assert [name for name in of_edit if not name.startswith(FIRST_EDIT)] == []
    assert [
        first for first in FIRST_EDIT if not any(name.startswith(first) for name in kernel_modules())
    ] == []


def test_jobs_reach_the_cache_and_one_that_kills_its_process_raises_its_error(tmp_path, monkeypatch):
    monkeypatch.setenv("CHUNKSERVE_CACHE_DIR", str(tmp_path))
    kernel = "chunkserve.meshing.solids.keep_solid"
    *_, done = compile_in_processes([kernel], [])
    assert done == {kernel}
    assert ["keep_solid" in path.name for path in tmp_path.rglob("*.nbc")] == [True]
    with pytest.raises(ModuleNotFoundError, match=r"chunkserve\.missing"):
        list(compile_in_processes([], ["chunkserve.missing.kernel"]))
