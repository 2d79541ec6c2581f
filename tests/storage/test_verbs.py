"""The command on a database, and moving a world about."""

import contextlib
import signal
import subprocess

import pytest

from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.terrain_documents import new_documents
from chunkserve_storage.opening import open_store, restore_store
from chunkserve_storage.store import CHUNK_BYTES
from tests.support.daemons import eventually
from tests.support.editing import fill
from tests.support.postgres import PASSWORD, execute
from tests.support.server import COMMAND, chunkserve, environment


def succeed(*arguments):
    done = chunkserve(*arguments)
    assert done.returncode == 0, done.stderr
    assert PASSWORD not in done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
def test_every_verb_works_on_postgresql_and_a_backup_moves_the_world(
    postgres, bucket, start_server, tmp_path
):
    url = postgres.new_database()
    store = "--store", url
    succeed("init", "--generator", "classic", "--seed", 5, *store)
    admin = {"Authorization": f"Bearer {succeed('token', *store).strip()}"}
    server = start_server(location=url)
    ops = [fill((0, 20, 0), (3, 21, 3), "glass")]
    keyed = admin | {"Idempotency-Key": "slab"}
    first = server.http.post("/v1/edits", json={"ops": ops}, headers=keyed).json()
    assert first["changed"] == 32

    succeed("export", tmp_path / "slab.vox", "--min", "0,20,0", "--max", "3,21,3", *store)
    succeed("import", tmp_path / "slab.vox", "--at", "100,20,0", *store)
    eventually(lambda: server.get("/v1/cells/103/21/3").json()["side_a"])
    assert "Nothing to write" in succeed("pregen", "--radius", 1, *store)
    succeed("map", tmp_path / "map.png", "--width", 16, "--height", 16, *store)
    assert (tmp_path / "map.png").read_bytes() == server.get("/v1/map.png", width=16, height=16).content

    settings, grass = succeed("config", *store), server.get("/v1/world").json()["palette"][0]["color"]
    (tmp_path / "new.toml").write_text(settings.replace("seed = 5", "seed = 6"))
    assert "seed = 5" in chunkserve("config", "--replace", tmp_path / "new.toml", *store).stderr
    (tmp_path / "new.toml").write_text(settings.replace(grass, "#123456"))
    succeed("config", "--replace", tmp_path / "new.toml", *store)
    eventually(lambda: server.get("/v1/world").json()["palette"][0]["color"] == "#123456")

    assert "revision 3, with 2 edited chunks" in succeed("backup", f"{bucket}/monday", *store)
    assert "never overwrites" in chunkserve("restore", f"{bucket}/monday", *store).stderr
    succeed("restore", f"{bucket}/monday", "--world", tmp_path / "moved")
    moved = start_server(location=tmp_path / "moved")
    here, there = (each.get("/v1/lod/0/0/0.quads", radius=8) for each in (server, moved))
    assert here.content == there.content
    assert all(here.headers[name] == there.headers[name] for name in ("etag", "world-revision"))
    assert moved.http.post("/v1/edits", json={"ops": ops}, headers=keyed).json() == first

    execute(url, "UPDATE chunkserve.chunks SET frame = 'x' WHERE key = 256")
    for verb in (["verify"], ["backup", tmp_path / "later"]):
        done = chunkserve(*verb, *store)
        assert done.returncode == 1
        assert "000-001-000" in done.stdout + done.stderr
    assert not (tmp_path / "later" / "manifest.json").exists()


def test_a_killed_backup_is_never_taken_for_a_whole_one(postgres, tmp_path):
    url, folder = postgres.new_database(), tmp_path / "backup"
    documents = new_documents(WorldOptions(generator="classic"))
    restore_store(url, documents, ((key, bytes(CHUNK_BYTES)) for key in range(300)), 1)

    def kill_a_backup():
        """With the write lock held here, it cannot finish."""
        with subprocess.Popen([*COMMAND, "backup", folder, "--store", url], env=environment()) as process:
            try:
                eventually(lambda: list(folder.glob("parts/[!.]*")), 60)
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
        raise InterruptedError

    with contextlib.closing(open_store(url)) as store, contextlib.suppress(InterruptedError):
        store.commit(kill_a_backup)
    done = chunkserve("restore", folder, "--world", tmp_path / "world")
    assert (done.returncode, "never finished" in done.stderr) == (1, True)
    assert not (tmp_path / "world").exists()
