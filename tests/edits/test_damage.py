from contextlib import closing

import pytest

from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.world import open_world
from tests.support.editing import edit, post_edits, read_cell, set_cell
from tests.support.postgres import execute, running_postgres
from tests.support.server import chunkserve

DAMAGED_AT, SOUND_AT = (3 * 16 + 8, 8, 8), (-3 * 16 + 8, 8, 8)


def make_world(location):
    with closing(open_world(str(location), WorldOptions(generator="classic"))) as world:
        world.transact(EditBatch(ops=[set_cell(DAMAGED_AT, "stone"), set_cell(SOUND_AT, "stone")]).apply)


@pytest.fixture
def chunk_file(tmp_path):
    make_world(tmp_path / "world")
    return tmp_path / "world/edited/003/003-000-000.bytes.lz4"


def test_damaged_chunk_fails_only_what_needs_it_until_it_is_set_aside(chunk_file, start_server, tmp_path):
    rubbish = chunk_file.read_bytes()[:-9]
    chunk_file.write_bytes(rubbish)
    server = start_server()
    needing = (
        "/v1/chunks/3/0/0.bytes",
        "/v1/cells/56/8/8",
        "/v1/meshes/0/3/0/0.glb",
        "/v1/meshes/1/3/0/0.json",
    )
    for response in (*map(server.http.get, needing), post_edits(server, set_cell(DAMAGED_AT, "air"))):
        assert (response.status_code, response.json()["key"]) == (500, "003-000-000")
    assert read_cell(server, SOUND_AT)["side_a"] == 3
    edit(server, set_cell((4 * 16, 8, 8), "stone"))
    listing = server.get("/v1/lod/0/0/0", radius=4).json()
    assert listing["omitted"] == [{"id": "1/3/0/0", "key": "003-000-000"}]
    view = server.get("/v1/lod/0/0/0.glb", radius=4)
    assert (view.headers["Omitted-Regions"], view.headers["Cache-Control"]) == ("1/3/0/0", "no-store")

    found = chunkserve("verify", *server.place)
    assert found.returncode == 1
    assert f"{chunk_file}: edited chunk 003-000-000 is damaged: it is cut short" in found.stdout
    assert "Edited chunks: 3, damaged: 1" in found.stdout
    assert chunk_file.read_bytes() == rubbish

    assert chunkserve("verify", *server.place, "--set-aside").returncode == 0
    assert (tmp_path / "world/damaged" / chunk_file.name).read_bytes() == rubbish
    assert [read_cell(server, at)["side_a"] for at in (DAMAGED_AT, SOUND_AT)] == [0, 3]
    whole = {entry["id"] for entry in server.get("/v1/lod/0/0/0", radius=4).json()["regions"]}
    assert whole == {entry["id"] for entry in listing["regions"]} | {"1/3/0/0"}


def test_missing_file_is_not_regenerated_and_is_served_once_it_is_put_back(
    chunk_file, start_server, tmp_path
):
    chunk_file.rename(tmp_path / "kept")
    server = start_server()
    assert "its file is missing" in server.http.get("/v1/chunks/3/0/0.bytes").json()["detail"]
    assert "omitted" in server.get("/v1/lod/0/0/0", radius=4).json()
    (tmp_path / "kept").rename(chunk_file)
    assert read_cell(server, DAMAGED_AT)["side_a"] == 3
    assert "omitted" not in server.get("/v1/lod/0/0/0", radius=4).json()


def test_verify_names_generated_files_and_settings_too(chunk_file, tmp_path):
    generated = tmp_path / "world/generated/003" / chunk_file.name
    generated.parent.mkdir(parents=True)
    generated.write_bytes(b"rubbish")
    run = chunkserve("verify", cwd=tmp_path)
    assert run.returncode == 0
    assert f"generated/003/{chunk_file.name}: " in run.stdout
    (tmp_path / "world/world.toml").write_text("seed = ")
    run = chunkserve("verify", "--set-aside", cwd=tmp_path)
    assert (run.returncode, generated.exists()) == (1, False)
    assert "world.toml" in run.stdout and "Edited chunks: 2, damaged: 0" in run.stdout


@pytest.mark.slow
def test_verify_sets_a_chunk_aside_in_postgres():
    with running_postgres() as postgres:
        url = postgres.new_database()
        make_world(url)
        execute(url, "UPDATE chunkserve.chunks SET frame = 'x' WHERE key = %s", [3 << 16])
        assert "003-000-000 is damaged" in chunkserve("verify", "--store", url, "--set-aside").stdout
        assert chunkserve("verify", "--store", url).stdout == "Edited chunks: 1, damaged: 0\n"
