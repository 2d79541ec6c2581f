"""Runs the package's Node tests, each file against a real, private server."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest

import chunkserve
from tests.support.daemons import eventually
from tests.support.host import hosted
from tests.support.programs import require_npm

MIST = 'id = 40\nname = "mist"\ncolor = "#ccddee"\ngroup = "translucent"\nsolid = false'
LAVA = 'id = 40\nname = "lava"\ncolor = "#ff5500"\ngroup = "emissive"\nsolid = false'
SIGN = 'id = 41\nname = "sign"\ncolor = "#ccaa66"\npublic = ["text"]\neditable = ["text"]'
SECRET = "s" * 32


@contextmanager
def world_with(folder, *materials):
    require_npm("ws")
    chunkserve.open(folder, create=True).close()
    with (folder / "world.toml").open("a") as settings:
        settings.writelines(f"\n[[palette]]\n{material}\n" for material in materials)
    application = chunkserve.create_app(folder, private=True, secret=SECRET, tick_rate=0)
    with closing(application), hosted(application) as url:
        yield url


def run_tests(name, url):
    """Node ends only if the closed clients leave no timer or socket behind."""
    return subprocess.run(
        ["node", "--test-reporter=spec", Path(__file__).with_name(f"{name}.test.mjs")],
        env=os.environ | {"WORLD_URL": url, "WORLD_SECRET": SECRET},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    """The future result of each selected file. They mostly wait for timers, so they all run at once."""
    selected = [item for item in request.session.items if item.function is test_the_package_in_node]
    names = [item.callspec.params["name"] for item in selected]
    with (
        world_with(tmp_path_factory.mktemp("node") / "world", MIST, SIGN) as url,
        ThreadPoolExecutor(len(names)) as pool,
    ):
        # Short-lived tokens must not be spent on waiting for the kernels.
        eventually(lambda: httpx.get(f"{url}/readyz", trust_env=False, timeout=120).is_success, 300)
        yield {name: pool.submit(run_tests, name, url) for name in names}


@pytest.mark.parametrize(
    "name",
    [
        "meshes",
        "following",
        "tokens",
        "edits",
        "walking",
        "data",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("shapes", "silence")),
    ],
)
def test_the_package_in_node(name, runs):
    done = runs[name].result()
    assert done.returncode == 0, done.stdout


def test_colliders_are_whole_under_a_material_that_hides_and_is_not_solid(tmp_path):
    with world_with(tmp_path / "world", LAVA) as url:
        done = run_tests("lava", url)
    assert done.returncode == 0, done.stdout
