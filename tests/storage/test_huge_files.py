"""A file that is far too large is refused by its size, wherever it lies."""

import hashlib
import json
import os
import shutil
import tracemalloc
from contextlib import closing, contextmanager

import pytest
from PIL import Image

import chunkserve
from chunkserve.cli.verbs import backup, config, restore
from chunkserve.formats.height_image import read_height_image
from chunkserve.tiles.folder import holds_other_tileset
from chunkserve.world.world import open_world
from chunkserve_storage.backup import archive
from chunkserve_storage.backup.archive import Backup, back_up
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.opening import open_store
from chunkserve_storage.store import Commit, StoreError
from tests.support.daemons import eventually
from tests.support.editing import edit, read_cell, set_cell
from tests.support.programs import ROOT
from tests.support.raws import DOCUMENTS, raw
from tests.support.server import chunkserve as command

KEPT = ROOT / "tests/kept_worlds"
MIB = 1 << 20
LAMP = set_cell((0, 900, 0), "lamp")


def inflate(path, size=1024 * MIB):
    """It keeps what the file starts with, and takes no room on the disk."""
    path.touch()
    os.truncate(path, size)
    return path


@contextmanager
def in_little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 64 * MIB
    finally:
        tracemalloc.stop()


@pytest.fixture
def folder(tmp_path):
    with chunkserve.open(tmp_path / "world", create=True, generator="classic") as world:
        world.edit([LAMP])
    return tmp_path / "world"


def test_config_refuses_a_huge_file_and_an_endless_one_and_takes_a_pipe(folder, tmp_path):
    text = (folder / "world.toml").read_text()
    for file in (inflate(tmp_path / "huge.toml"), tmp_path / "endless.toml"):
        if not file.exists():
            file.symlink_to("/dev/zero")
        with in_little_memory(), pytest.raises(StoreError, match=f"{file.name} is too large"):
            config.run(replace=file, world=folder)
    piped = command("config", "--replace", "/dev/stdin", "--world", folder, input=f"# piped\n{text}")
    assert (folder / "world.toml").read_text() == f"# piped\n{text}", piped.stderr


@pytest.mark.parametrize(
    ("world", "name"),
    [
        *(
            ("format-2/custom", name)
            for name in ("world.toml", "created.json", "terrain.toml", "terrain.npz", "stone.png", "secret")
        ),
        ("0.1.0/landscape", "fields.lz4"),
        ("0.1.0/heightmap", "heightmap.npy.lz4"),
    ],
)
def test_a_huge_document_is_named_and_gets_into_no_backup(world, name, tmp_path):
    folder = shutil.copytree(KEPT / world, tmp_path / "world")
    inflate(folder / name)
    with in_little_memory():
        with (
            pytest.raises(StoreError, match=f"{name} is too large"),
            closing(open_world(str(folder))) as opened,
        ):
            opened.secret()
        with pytest.raises(StoreError, match=f"{name} is too large"):
            backup.run(str(tmp_path / "backup"), world=folder)
    assert not (tmp_path / "backup/manifest.json").exists()


@pytest.mark.slow
def test_huge_files_that_a_world_can_do_without_are_not_read(folder, tmp_path, caplog):
    (folder / "journal.sqlite").unlink()
    for name in ("video.mp4", "edited/revision", "falling.json"):
        inflate(folder / name)
    inflate(folder / "inventory", 72 * MIB)
    (folder / "derived").mkdir(exist_ok=True)
    inflate(folder / "derived/brick")
    with in_little_memory():
        with closing(open_store(str(folder))) as store:
            assert store.derived("brick") is None
        backup.run(str(tmp_path / "backup"), world=folder)
    assert "video.mp4 is too large" in caplog.text
    restore.run(str(tmp_path / "backup"), world=tmp_path / "restored")
    with chunkserve.open(tmp_path / "restored") as world:
        assert world.read((0, 900, 0), (0, 900, 0))[..., 2].all()


def test_a_running_server_keeps_its_last_good_settings_and_config_mends_the_file(
    folder, start_server, tmp_path
):
    good = shutil.copy(folder / "world.toml", tmp_path / "good.toml")
    inflate(folder / "falling.json")
    server = start_server(location=folder)
    palette = server.get("/v1/world").json()["palette"]
    for name in ("world.toml", "stone.png"):
        inflate(folder / name)
        with closing(open_store(str(folder))) as store:
            store.commit(lambda: Commit(documents={"notes": b"any document is a cause to read them all"}))
        edit(server, set_cell((1, 900, 0), "brick"))
        eventually(lambda name=name: f"last good settings: {folder / name} is too large" in server.log, 30)
        assert server.get("/v1/world").json()["palette"] == palette
        if name == "world.toml":
            config.run(replace=good, world=folder)
            assert (folder / name).read_bytes() == good.read_bytes()
    assert read_cell(server, (1, 900, 0))["side_a"]
    assert server.resident_mib("VmHWM") < 1024
    assert "Traceback" not in server.log


@pytest.mark.parametrize("kind", ["files", "postgres"])
def test_no_store_takes_a_document_that_a_folder_would_not_read(kind, new_location):
    with closing(open_store(new_location(kind), lambda: DOCUMENTS)) as store:
        with pytest.raises(StoreError, match=r"world\.toml is too large"):
            store.commit(lambda: Commit(documents={"world.toml": bytes(5 * MIB)}))
        assert store.document("world.toml") == DOCUMENTS["world.toml"]


@pytest.mark.parametrize("kind", ["manifest", "document", "pack"])
def test_a_huge_file_in_a_backup_is_named(kind, folder, tmp_path):
    backup.run(str(place := tmp_path / "backup"), world=folder)
    manifest = json.loads((place / "manifest.json").read_text())
    parts = {"document": manifest["documents"]["secret"], "pack": manifest["packs"][0]}
    file = inflate(place / (f"parts/{parts[kind]}" if kind in parts else "manifest.json"), 100 * MIB)
    with in_little_memory(), pytest.raises(StoreError, match=f"{file.name} is (too large|damaged)"):
        restore.run(str(place), world=tmp_path / "restored")


def test_a_backup_that_holds_a_huge_stray_file_restores_without_it(folder, tmp_path, caplog):
    backup.run(str(place := tmp_path / "backup"), world=folder)
    manifest = json.loads((place / "manifest.json").read_text())
    part = manifest["documents"]["video.mp4"] = hashlib.sha256(bytes(20 * MIB)).hexdigest()
    inflate(place / "parts" / part, 20 * MIB)
    del manifest["sha256"]
    manifest["sha256"] = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
    (place / "manifest.json").write_text(json.dumps(manifest))
    restore.run(str(place), world=tmp_path / "restored")
    assert ("video.mp4" in caplog.text, (tmp_path / "restored/video.mp4").exists()) == (True, False)


@pytest.mark.parametrize("is_in_s3", [False, True])
def test_a_large_pack_that_is_sound_is_restored(is_in_s3, request, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "USUAL_PACK_BYTES", 10)
    place = open_place(request.getfixturevalue("bucket") if is_in_s3 else str(tmp_path / "backup"))
    with closing(open_store(str(tmp_path / "world"), lambda: DOCUMENTS)) as store:
        store.commit(lambda: Commit(raws={7: raw(1)}))
        back_up(store, place)
    assert dict(Backup(place).raws()) == {7: raw(1)}


def test_huge_pictures_and_tilesets_are_not_read(tmp_path):
    Image.new("I;16", (8, 8)).save(tmp_path / "land.png")
    terrain = tmp_path / "terrain.toml"
    terrain.write_text('[[palette]]\nid = 99\nname = "tile"\ncolor = "#808080"\ntexture = "tile.png"\n')
    inflate(tmp_path / "tile.png", 200 * MIB)
    inflate(tmp_path / "tileset.json")
    with in_little_memory():
        with pytest.raises(chunkserve.Problem, match=r"land\.png: it is too large"):
            read_height_image(inflate(tmp_path / "land.png"))
        with pytest.raises(chunkserve.Problem, match=r"tile\.png is too large"):
            chunkserve.open(tmp_path / "world", create=True, terrain=terrain)
        assert holds_other_tileset(tmp_path)
