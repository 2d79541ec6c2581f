import re
import shlex
import socket
import subprocess

import lz4.frame
import pytest

from chunkserve.settings import load_settings
from tests.support.daemons import eventually
from tests.support.programs import require
from tests.support.server import chunkserve


def assert_refused(done, *words):
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    assert [word for word in words if word not in done.stderr] == [], done.stderr


def test_the_curl_line_that_it_prints_works(start_server, tmp_path):
    command = shlex.split(re.search(r"curl .*", start_server().log)[0])
    subprocess.run([require(command[0]), *command[1:]], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "view.glb").read_bytes().startswith(b"glTF")


def test_generated_chunks_are_written_behind_requests_and_read_back_after_a_restart(start_server, tmp_path):
    server = start_server()
    first, etag = (
        server.get("/v1/chunks/5/-1/12.bytes").content,
        server.get("/v1/lod/0/0/0", radius=4).headers["etag"],
    )
    assert server.stop() == 0
    files = {path.name: path for path in (tmp_path / "world/generated").rglob("*.lz4")}
    assert len(files) == 1 + 27
    assert lz4.frame.decompress(files["005-255-012.bytes.lz4"].read_bytes()) == first

    planted = bytes([7, 0, 22, 22]) * 4096
    files["005-255-012.bytes.lz4"].write_bytes(lz4.frame.compress(planted, content_checksum=True))
    damaged, whole = files["000-000-000.bytes.lz4"], files["000-000-000.bytes.lz4"].read_bytes()
    damaged.write_bytes(whole[:-3])
    server = start_server()
    assert server.get("/v1/chunks/5/-1/12.bytes").content == planted
    assert server.get("/v1/chunks/0/0/0.bytes").content == lz4.frame.decompress(whole)
    eventually(lambda: damaged.exists() and damaged.read_bytes() == whole)
    assert server.get("/v1/lod/0/0/0", radius=4).headers["etag"] == etag


def test_variables_stand_in_for_flags_and_flags_win(start_server):
    server = start_server("--seed", 5, env={"CHUNKSERVE_SEED": "4", "CHUNKSERVE_GENERATOR": "classic"})
    world = server.get("/v1/world").json()
    assert (world["seed"], world["generator"]) == (5, "classic")


def test_the_port_variable_that_kubernetes_sets_for_a_service_stops_no_verb(shared_server, monkeypatch):
    link = "tcp://127.0.0.1:9"
    assert chunkserve("token", *shared_server.place, env={"CHUNKSERVE_PORT": link}).returncode == 0
    monkeypatch.setenv("CHUNKSERVE_PORT", link)
    assert load_settings().port == 8000


def test_a_port_in_use_is_named_and_no_world_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_refused(chunkserve("serve", "--world", tmp_path / "w", "--port", port), str(port), "in use")
    assert not (tmp_path / "w").exists()


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--seed", 9], {}, ["seed = 0", "9"]),
        (["--generator", "classic"], {}, ["landscape", "classic"]),
        (["--seed", "many"], {}, ["--seed", "integer"]),
        (["--cors-origin", "my.game"], {}, ["cors_origin", "https://my.game"]),
        (["--workers", 0], {}, ["workers", "1"]),
        ([], {"CHUNKSERVE_WORKERS": "two"}, ["workers", "two"]),
    ],
)
def test_a_bad_setting_is_named(shared_server, flags, env, words):
    assert_refused(chunkserve("serve", *shared_server.place, "--port", 0, *flags, env=env), *words)


@pytest.mark.parametrize(("flag", "value"), [("--seed", 10**30), ("--generator", "moon")])
def test_a_world_that_cannot_be_made_is_named(tmp_path, flag, value):
    assert_refused(chunkserve("serve", "--world", tmp_path / "w", "--port", 0, flag, value), flag[2:])


def test_a_broken_world_toml_is_named(start_server, tmp_path):
    start_server().stop()
    with (tmp_path / "world/world.toml").open("a") as config:
        config.write("[[palette\n")
    assert_refused(chunkserve("serve", "--world", tmp_path / "world", "--port", 0), "world.toml", "line")
