"""Installs as users make them, run from outside the checkout. Only the project itself is installed anew."""

import shutil
import subprocess
import sys

import pytest

from tests.support.daemons import unprivileged_folder
from tests.support.programs import ROOT, require
from tests.support.server import Server, environment


def pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", "-q"], check=True
    )


@pytest.fixture(scope="module")
def site():
    with unprivileged_folder() as folder:
        yield folder


def wheel(folder):
    pip("wheel", ROOT, "--wheel-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(_folder):
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    return f"git+{ROOT.as_uri()}"


GAME = """
import app, storage, chunkserve
with chunkserve.open("world") as world:
    print(app.OWNER, storage.OWNER, chunkserve.__file__, world.mesh(0, (0, 0, 0))[:4])
"""


@pytest.mark.parametrize("source", [wheel, git_url])
@pytest.mark.slow
def test_a_read_only_install_serves_and_imports_in_a_project_with_its_own_app_and_storage(
    source, site, tmp_path
):
    target = site / "packages"
    pip("install", source(tmp_path), "--target", target)
    before = sorted(target.rglob("*"))
    subprocess.run(["chmod", "-R", "a-w", target], check=True)
    for package in ("app", "storage"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("OWNER = 'game'")
    variables = {"PYTHONPATH": f"{tmp_path}:{target}"}
    try:
        with Server(
            tmp_path / "world", command=[target / "bin/chunkserve"], env=variables, cwd=tmp_path, wait=False
        ) as server:
            assert server.get("/v1/lod/0/0/0.glb").content.startswith(b"glTF")
            assert server.is_ready()
            assert "<canvas" in server.get("/").text
            assert "export function connect" in server.get("/client/index.js").text
        printed = subprocess.check_output(
            [sys.executable, "-c", GAME], cwd=tmp_path, env=environment(**variables)
        )
        assert printed.decode().split() == ["game", "game", f"{target}/chunkserve/__init__.py", "b'glTF'"]
        told = subprocess.check_output([target / "bin/chunkserve", "--version"], env=environment(**variables))
        assert f"## {told.split()[1].decode()}\n" in (ROOT / "CHANGELOG.md").read_text()
        assert (target / "chunkserve/py.typed").exists()
        assert sorted(target.rglob("*")) == before  # root may write anywhere, so look
    finally:
        subprocess.run(["chmod", "-R", "u+w", target], check=True)
        shutil.rmtree(target)


@pytest.mark.parametrize(
    ("programs", "expected"),
    [
        ({"python3": "exit 1", "python3.12": "exit 0", "uname": "echo Linux"}, "python3.12 -m venv"),
        ({"python3": "exit 1", "uname": "echo Linux"}, "needs Python 3.11 to 3.14"),
        ({"python3": "exit 0", "uname": '[ "$1" = -s ] && echo Darwin || echo x86_64'}, "Intel Macs"),
    ],
)
def test_make_finds_a_python_that_has_wheels_or_says_why_there_is_none(tmp_path, programs, expected):
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    command = [shutil.which(require("make")), "--dry-run", "--file", ROOT / "Makefile", ".venv/pyvenv.cfg"]
    done = subprocess.run(command, cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert expected in done.stdout + done.stderr


def test_probes_answer_during_the_first_compilation(start_server, tmp_path):
    server = start_server(
        "--generator", "classic", env={"CHUNKSERVE_CACHE_DIR": str(tmp_path / "cache")}, wait=False
    )
    assert "compiling" in server.log
    assert server.http.get("/healthz").status_code == 200
    assert server.http.get("/readyz").status_code == 503


def test_with_no_writable_cache_folder_a_temporary_one_serves_and_is_removed(tmp_path):
    (tmp_path / "file").touch()
    script = "from chunkserve.compiler.jit import cache_root as r; (r() / 'probe').touch(); print(r())"
    variables = environment(CHUNKSERVE_CACHE_DIR=str(tmp_path / "file/cache"), TMPDIR=str(tmp_path))
    done = subprocess.run(
        [sys.executable, "-c", script], env=variables, capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith(str(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
