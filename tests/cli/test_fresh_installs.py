"""Installs with the newest and the lowest dependencies, in empty environments. `.ci/installs` runs these."""

import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.programs import ROOT
from tests.support.server import Server, environment

pytestmark = pytest.mark.skipif("NEWEST_PYTHON" not in os.environ, reason="run .ci/installs")

EXTRAS = ("postgres", "s3")
VIEWS = ("/v1/lod/0/0/0.glb", "/v1/lod/0/0/0.glb?radius=4&light=true&ao=true")
# These are quick, and depend most on how Python and other packages behave.
TESTS = (
    "tests/formats/test_height_image.py",
    "tests/formats/test_height_tiff.py",
    "tests/stream/test_refusals.py::test_slow_client_skips_states_and_does_not_hold_up_another",
    "tests/terrain/test_fixed_terrain.py",
    "tests/world/test_config.py",
    "tests/world/test_textures.py",
)


def lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    requirements = project["dependencies"] + extras
    assert [line for line in requirements if ">=" not in str(Requirement(line).specifier)] == []
    return [line.replace(">=", "==", 1) for line in requirements]


@pytest.fixture(scope="module")
def wheel_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    return next(folder.glob("*.whl")).as_uri()


@pytest.mark.parametrize("versions", ["newest", "lowest"])
def test_a_fresh_install_serves_the_same_bytes_as_the_pinned_one(
    versions, wheel_url, shared_server, tmp_path
):
    variables = {"PYTHONPATH": "", "CHUNKSERVE_CACHE_DIR": str(tmp_path / "cache")}
    programs = tmp_path / "venv/bin"

    def run(*command, cwd=tmp_path):
        subprocess.run(command, env=environment(**variables), cwd=cwd, check=True)

    python, pins = ("NEWEST_PYTHON", []) if versions == "newest" else ("OLDEST_PYTHON", lowest_versions())
    run(os.environ[python], "-m", "venv", programs.parent)
    install = (programs / "pip", "install", "--quiet", "--no-compile")
    run(*install, f"chunkserve[{','.join(EXTRAS)}] @ {wheel_url}", *pins)
    run(programs / "pip", "freeze")  # for the report of a failure

    run(programs / "chunkserve", "init")
    # It is ready only once every kernel has been compiled.
    with Server(tmp_path / "world", command=[programs / "chunkserve"], env=variables, cwd=tmp_path) as server:
        for view in VIEWS:
            assert server.get(view).content == shared_server.get(view).content, view
        server.get("/metrics")
        assert server.stop() == 0

    run(*install, "pytest", "httpx", *pins)
    run(programs / "pytest", "--quiet", "--override-ini", "pythonpath=.", *TESTS, cwd=ROOT)
