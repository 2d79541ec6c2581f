"""The library as a guest in other people's processes."""

import re
import subprocess
import sys

import pytest

from tests.support.programs import ROOT
from tests.support.server import environment

SETTINGS_UNCHANGED = """
import gc, logging, os, resource, signal, sys, warnings
import prometheus_client.metrics

def settings():
    return (
        gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(), dict(os.environ),
        list(map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))), sys.unraisablehook,
        warnings.showwarning, prometheus_client.metrics._use_created,
        logging.root.level, logging.root.handlers[:], resource.getrlimit(resource.RLIMIT_NOFILE),
        [metric.name for metric in prometheus_client.REGISTRY.collect()],
    )

before = settings()
import chunkserve
assert not {"numpy", "numba", "fastapi", "pydantic"} & set(sys.modules)
from starlette.testclient import TestClient

with chunkserve.open("world", create=True, generator="classic") as world:
    glb = world.view((0, 0, 0), radius=1)
assert TestClient(chunkserve.create_app("world")).get("/v1/lod/0/0/0.glb?radius=1").content == glb
chunkserve.open("landscape", create=True).close()
assert settings() == before, (before, settings())
assert not sys.modules["numba"].config.CACHE_DIR

if not (child := os.fork()):
    signal.alarm(120)
    with chunkserve.open("other", create=True, generator="classic") as world:
        os._exit(world.view((0, 0, 0), radius=1) != glb)
assert os.waitpid(child, 0)[1] == 0
"""
ASK_THE_GAME = """
from starlette.testclient import TestClient
print(TestClient(game).get("/arena/v1/world").status_code)
"""


def run_python(source, folder):
    done = subprocess.run(
        [sys.executable, "-c", source],
        cwd=folder,
        env=environment(),
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stdout


@pytest.mark.slow
def test_import_is_light_no_setting_of_the_process_changes_and_a_forked_child_works(tmp_path):
    run_python(SETTINGS_UNCHANGED, tmp_path)


def test_the_manuals_examples_run(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    printed = run_python("\n".join([*examples, ASK_THE_GAME]), tmp_path)
    assert ("'side_a'" in printed, printed.split()[-1]) == (True, "401")
    assert (tmp_path / "view.glb").read_bytes().startswith(b"glTF")
