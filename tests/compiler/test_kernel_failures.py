"""Kernels that cannot be compiled or loaded, in every way to run, and faults that a server gets over."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from chunkserve.compiler import jit
from tests.support.daemons import eventually
from tests.support.programs import ROOT
from tests.support.server import chunkserve, compilers, environment

CLASSIC = ("--generator", "classic")
# With this, Numba compiles nothing, so the first kernel fails.
NO_JIT = {"NUMBA_DISABLE_JIT": "1"}
CAUSE = "cannot be compiled with Python"
VIEW = "/v1/lod/0/0/0.glb?radius=2"

BROKEN_KERNEL = """
from chunkserve.compiler.jit import kernel

@kernel
def add(number: int) -> int:
    return number + "one"
"""

HOST = """
import asyncio, chunkserve, httpx, sys
from starlette.applications import Starlette
from starlette.routing import Mount

async def main():
    host = Starlette(routes=[Mount("/terrain", chunkserve.create_app("world", generator="classic"))])
    async with httpx.AsyncClient(transport=httpx.ASGITransport(host), base_url="http://game/terrain") as http:
        for path in sys.argv[1:]:
            answer = await http.get(path)
            print(answer.status_code, answer.json()["detail"])

asyncio.run(main())
"""


@pytest.fixture
def cache(shared_server, tmp_path):
    """A copy of the compiled kernels, without the mark that says that all are there."""
    for folder in map(jit.cache_folder, jit.kernel_modules()):
        shutil.copytree(folder, tmp_path / "cache" / folder.name)
    return tmp_path / "cache"


def run_python(script, *arguments, cwd):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(
        command, env=environment(**NO_JIT), cwd=cwd, capture_output=True, text=True, timeout=120
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ("serve", *CLASSIC),
        pytest.param(("serve", *CLASSIC, "--workers", 2), marks=pytest.mark.slow),
        pytest.param(("serve", "--worlds", "."), marks=pytest.mark.slow),
        pytest.param(("preview", "flat"), marks=pytest.mark.slow),
    ],
    ids=["serve", "workers", "worlds", "preview"],
)
def test_a_server_whose_kernels_fail_says_why_and_exits(arguments, tmp_path):
    done = chunkserve(*arguments, "--port", 0, env=NO_JIT, cwd=tmp_path)
    assert (done.returncode, CAUSE in done.stderr) == (1, True), done.stderr
    assert done.stderr.splitlines()[-1].startswith("chunkserve: ")


@pytest.mark.slow
def test_one_broken_kernel_that_no_view_needs_stops_the_server_too(cache, tmp_path):
    shutil.copytree(ROOT / "app", tmp_path / "app")
    (tmp_path / "app/chunkserve/broken.py").write_text(BROKEN_KERNEL)
    variables = {"PYTHONPATH": f"{tmp_path}/app:{ROOT}/storage", "CHUNKSERVE_CACHE_DIR": str(cache)}
    done = chunkserve("serve", *CLASSIC, "--port", 0, env=variables, cwd=tmp_path)
    assert done.returncode == 1
    assert f"chunkserve: the kernel chunkserve.broken.add {CAUSE}" in done.stderr
    assert list(cache.glob("compiled-*")) == []


@pytest.mark.slow
def test_a_mounted_app_whose_kernels_fail_logs_why_and_is_never_ready(tmp_path):
    done = run_python(HOST, VIEW, "/readyz", cwd=tmp_path)
    assert (
        done.stdout.splitlines() == ["503 the kernels cannot be loaded; the server's log has the cause"] * 2
    )
    assert CAUSE in done.stderr


@pytest.mark.slow
def test_the_library_and_other_verbs_name_the_kernel_that_fails(tmp_path):
    script = "import chunkserve; chunkserve.open('world', create=True, generator='classic').view((0, 0, 0))"
    assert CAUSE in run_python(script, cwd=tmp_path).stderr.splitlines()[-1]
    done = chunkserve("export", "view.glb", "--radius", 2, env=NO_JIT, cwd=tmp_path)
    assert (done.returncode, CAUSE in done.stderr, "Traceback" in done.stderr) == (1, True, False)


@pytest.mark.slow
def test_a_server_gets_over_killed_compilers_and_a_damaged_cache(cache, shared_server, start_server):
    for pattern in ("*.keep_solid-*.nbc", "*._subdivide-*.nbi"):
        damaged = list(cache.rglob(pattern))
        assert damaged
        for file in damaged:
            os.truncate(file, 20)
    server = start_server(env={"CHUNKSERVE_CACHE_DIR": str(cache)}, wait=False)
    for process in eventually(lambda: compilers(cache)):
        os.kill(int(process.name), signal.SIGKILL)
    eventually(server.is_ready, 120)
    assert server.get(VIEW).content == shared_server.get(VIEW).content
    assert "a compiler process ended early" in server.log
    assert len(list(cache.glob("compiled-*"))) == 1
