"""The Godot add-on and the Unity package's protocol part, each in a real process that obeys the test."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from chunkserve.voxels.shapes import STOCK_SHAPES
from tests.support.editing import bearer, edit, set_cell
from tests.support.programs import ROOT, missing, require
from tests.support.server import Server

HERE = Path(__file__).parent
NEWTONSOFT = Path("/usr/lib/cli/Newtonsoft.Json-5.0")
SETTINGS = {"radius": 3, "collider_radius": 1, "edit_timeout": 60, "token": "", "data": False}


class Puppet:
    """`puppet.name(*arguments)` is a call in `puppet.gd` or `Puppet.cs`."""

    def __init__(self, command, log_path, **variables):
        self._log_path, self._log_read = log_path, 0
        with socket.create_server(("127.0.0.1", 0)) as listener, log_path.open("w") as log:
            self._process = subprocess.Popen(
                [*command, str(listener.getsockname()[1])],
                env=os.environ | variables,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            listener.settimeout(120)
            with self._explaining(), listener.accept()[0] as connection:
                connection.settimeout(120)
                self._lines = connection.makefile("rw")

    @contextmanager
    def _explaining(self):
        try:
            yield
        except (OSError, ValueError) as error:
            self.close()
            pytest.fail(f"{error!r}\n{self._log_path.read_text()}")

    def __getattr__(self, name):
        def call(*arguments):
            with self._explaining():
                print(json.dumps([name, arguments]), file=self._lines, flush=True)
                return json.loads(self._lines.readline())[0]

        return call

    def join(self, url, cell, **settings):
        self.start(url, SETTINGS | settings)
        self.move(*cell)

    def new_errors(self):
        log = self._log_path.read_text()
        new, self._log_read = log[self._log_read :], len(log)
        return new if "ERROR" in new else ""

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGTERM)
        self._process.wait()


@pytest.fixture(scope="session")
def new_godot_project(tmp_path_factory):
    if "GODOT" not in os.environ:
        pytest.skip("GODOT names no program; .ci/godot installs one and runs these tests")

    def create():
        project = tmp_path_factory.mktemp("godot")
        shutil.copytree(ROOT / "clients/godot/addons", project / "addons")
        (project / "project.godot").write_text("config_version=5\n")
        return project

    return create


@pytest.fixture(scope="session")
def start_godot(new_godot_project):
    def start(*flags):
        project = new_godot_project()
        for script in HERE.glob("*.gd"):
            shutil.copy(script, project)
        command = [os.environ["GODOT"], *flags, "--audio-driver", "Dummy", "--path", project]
        return closing(Puppet([*command, "--script", "puppet.gd", "--"], project / "log"))

    return start


@pytest.fixture(scope="module")
def godot_process(start_godot):
    with start_godot("--headless") as puppet:
        yield puppet


@pytest.fixture(scope="session")
def unity_process(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unity")
    if not NEWTONSOFT.exists():
        missing("libnewtonsoft-json5.0-cil")
    compiler = [require("mcs"), "-langversion:7.2", "-warnaserror", f"-lib:{NEWTONSOFT},{folder}"]
    compiler += ["-r:Newtonsoft.Json", "-r:System.Net.Http"]
    sources = (ROOT / "clients/unity/Runtime/Protocol").glob("*.cs")
    subprocess.run([*compiler, "-target:library", f"-out:{folder}/Protocol.dll", *sources], check=True)
    subprocess.run([*compiler, "-r:Protocol", f"-out:{folder}/Puppet.exe", HERE / "Puppet.cs"], check=True)
    command = [require("mono"), folder / "Puppet.exe"]
    with closing(Puppet(command, folder / "log", MONO_PATH=str(NEWTONSOFT))) as puppet:
        yield puppet


def _for_one_test(puppet):
    yield puppet
    puppet.stop()
    assert not puppet.new_errors()


@pytest.fixture
def godot(godot_process):
    yield from _for_one_test(godot_process)


@pytest.fixture
def unity(unity_process):
    yield from _for_one_test(unity_process)


@pytest.fixture(params=["godot", "unity"])
def client(request):
    yield from _for_one_test(request.getfixturevalue(f"{request.param}_process"))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Private, and shared: each test edits a place of its own."""
    with Server(tmp_path_factory.mktemp("engines") / "world", "--private") as server:
        server.http.headers.update(bearer(server))
        yield server


@pytest.fixture(scope="session")
def shapes_on_show(server):
    """A cell of a chunk that has every stock shape in every rotation. The next chunk in x has a jumble."""
    corner, rng = np.array([0, 320, 1600]), np.random.default_rng(2)
    cells = {
        place: {"material": "grass", "shape": shape.name, "rotation": rotation}
        for place, (shape, rotation) in zip(
            itertools.product(range(0, 16, 2), repeat=3),
            itertools.product(STOCK_SHAPES, range(24)),
            strict=False,
        )
    }
    for place in itertools.product(range(18, 24), range(6), range(6)):
        shape, turn = rng.choice([*range(1, 19), 11, 12, 13]), rng.integers(rng.choice([4, 24]))
        material, filling = (
            str(rng.choice(["brick", "lamp", "lattice"])),
            str(rng.choice(["air", "air", "glass"])),
        )
        shaped = {"type": int(shape), "rotation": 128 + int(turn), "side_a": material, "side_b": filling}
        cells[place] = [shaped, shaped, "stone", "air"][rng.integers(4)]
    edit(server, *(set_cell((corner + place).tolist(), cell) for place, cell in cells.items()))
    return (corner + 8).tolist()


@pytest.fixture
def token(server):
    return bearer(server)["Authorization"].removeprefix("Bearer ")
