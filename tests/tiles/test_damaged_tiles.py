from fastapi.testclient import TestClient

import chunkserve
from tests.support.server import chunkserve as command


def test_a_damaged_chunk_costs_a_server_only_its_tiles_and_fails_an_export(tmp_path):
    with chunkserve.open(tmp_path / "world", create=True, generator="classic") as world:
        world.edit([{"op": "set", "at": [56, 8, 8], "cell": "stone"}])
    (chunk_file,) = (tmp_path / "world/edited").rglob("*.lz4")
    chunk_file.write_bytes(chunk_file.read_bytes()[:-9])

    # Unmerged faces are made from the chunk's own file, and not from what was derived from it.
    with TestClient(chunkserve.create_app(tmp_path / "world")) as http:
        answer = http.get("/v1/tilesets/3/0/0/0.json?greedy=false")
    assert "1/3/0/0" in answer.headers["Omitted-Regions"].split(", ")
    assert answer.headers["Cache-Control"] == "no-store"
    assert "/meshes/1/3/0/0.glb" not in answer.text and "/meshes/1/6/0/0.glb" in answer.text

    done = command(
        "export", tmp_path / "site", "--tiles", "--no-greedy", "--radius=4", "--world", tmp_path / "world"
    )
    assert (done.returncode, "003-000-000" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert not (tmp_path / "site/tileset.json").exists()
