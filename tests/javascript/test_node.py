"""Runs the package's Node tests, each file against a real, private server."""

import os
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import chunkserve
from tests.support.host import hosted
from tests.support.programs import require_npm

MIST = 'id = 40\nname = "mist"\ncolor = "#ccddee"\ngroup = "translucent"\nsolid = false'
LAVA = 'id = 40\nname = "lava"\ncolor = "#ff5500"\ngroup = "emissive"\nsolid = false'
SECRET = "s" * 32


@contextmanager
def world_with(material, folder):
    require_npm("ws")
    chunkserve.open(folder, create=True).close()
    with (folder / "world.toml").open("a") as settings:
        settings.write(f"\n[[palette]]\n{material}\n")
    application = chunkserve.create_app(folder, private=True, secret=SECRET, tick_rate=0)
    with closing(application), hosted(application) as url:
        yield url


@pytest.fixture(scope="module")
def world_url(tmp_path_factory):
    with world_with(MIST, tmp_path_factory.mktemp("node") / "world") as url:
        yield url


def run_tests(name, url):
    """Node ends only if the closed clients leave no timer or socket behind."""
    done = subprocess.run(
        ["node", "--test-reporter=spec", Path(__file__).with_name(f"{name}.test.mjs")],
        env=os.environ | {"WORLD_URL": url, "WORLD_SECRET": SECRET},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["meshes", "following", "tokens", "edits", "walking"])
def test_the_package_in_node(name, world_url):
    run_tests(name, world_url)


def test_colliders_are_whole_under_a_material_that_hides_and_is_not_solid(tmp_path):
    with world_with(LAVA, tmp_path / "world") as url:
        run_tests("lava", url)
