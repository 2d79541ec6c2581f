"""Clones and backups of worlds that keep their terrain."""

import itertools
import json
import os
import re
import shutil
import subprocess
from contextlib import closing, contextmanager
from functools import partial

import pytest

import chunkserve
from chunkserve.voxels.stock import Stock
from chunkserve.world.cloning.cloning import CloneOptions, clone_world
from chunkserve.world.terrain_files.reading import read_terrain
from chunkserve_storage.opening import open_store, open_to_read
from tests.support import server as command
from tests.support.daemons import eventually
from tests.support.dying import dies
from tests.support.editing import fill, set_cell
from tests.support.programs import require

BOX = (-20, 890, -20), (20, 910, 20)
CHEST = {
    "op": "set",
    "at": [3, 901, 3],
    "cell": {"material": "planks", "shape": "chest"},
    "data": {"gold": 3},
}


def built(location):
    world = chunkserve.open(location, create=True, generator="classic", seed=4)
    world.edit([fill((-17, 900, 0), (17, 900, 1), "brick"), CHEST], author="ada")
    return world


def state_of(world):
    return world.revision, world.read(*BOX).tobytes(), world.data(*BOX), world.palette, world.history()


def documents_of(location):
    with closing(open_to_read(str(location))) as store:
        return {name: store.document(name) for name in store.document_names()}


def files_in(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "run" not in path.parts
    }


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    built(folder := tmp_path_factory.mktemp("template") / "world").close()
    return folder


@pytest.mark.parametrize("kind", ["files", "postgres"])
def test_clone_has_all_of_its_source_but_the_secret_and_then_goes_its_own_way(
    store_location, new_location, kind
):
    with built(store_location) as source:
        source.ban("eve")
        location = new_location(kind)
        assert source.clone(location)["chunks"] == 4
        before = state_of(source)
        theirs, ours = documents_of(store_location), documents_of(location)
        assert theirs.pop("secret") != ours.pop("secret")
        assert theirs == ours and any(b'"eve"' in content for content in ours.values())
        with chunkserve.open(location) as clone:
            assert state_of(clone) == before
            assert clone.rollback(author="ada")["changed"] == 71
            assert clone.data(*BOX) == []
        assert state_of(source) == before
        with pytest.raises(chunkserve.StoreError, match="never overwrites"):
            source.clone(location, dry_run=True)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["files", "postgres"])
def test_chunks_that_change_during_a_clone_arrive_as_of_its_revision(kind, new_location, tmp_path):
    (old := tmp_path / "old.toml").write_text('[[layers]]\nmaterial = "stone"\nwhere = "y < 2"\n')
    (new := tmp_path / "new.toml").write_text('[[layers]]\nmaterial = "dirt"\nwhere = "y < 2"\n')
    folder, area = str(tmp_path / "source"), ((0, 0, 0), (303, 3, 255))
    with chunkserve.open(folder, create=True, terrain=old) as source, closing(open_to_read(folder)) as store:
        source.edit([fill((0, 2, 0), (303, 2, 255), "brick"), set_cell((40, 1, 0), "air")])
        source.edit([{"op": "data", "at": [20, 1, 0], "data": {"a": 1}}])
        undo_first_chunk = fill((0, 2, 0), (15, 2, 15), "air")
        moves = [{"op": "data", "at": [x, 1, 0], "data": {"a": value}} for x, value in ((20, None), (60, 1))]

        @contextmanager
        def edit_when_all_was_read(_total):
            yield lambda _: None
            source.edit([undo_first_chunk, set_cell((40, 1, 0), "lamp"), *moves])

        options = CloneOptions(read_terrain(new))
        cloned = clone_world(store, location := new_location(kind), options, edit_when_all_was_read)
        expected, ids = source.read(*area), {each["name"]: each["id"] for each in source.palette}
        expected[..., 2:][expected[..., 2:] == ids["stone"]] = ids["dirt"]
        expected[60, 1, 0, 2:] = ids["stone"]
        with chunkserve.open(location) as clone:
            assert (clone.revision, cloned.chunks) == (source.revision, 19 * 16 - 1)
            assert (clone.read(*area) == expected).all()
            assert (clone.data(*area), clone.history()) == (source.data(*area), source.history())


@pytest.mark.slow
def test_a_killed_clone_is_whole_or_no_world_and_can_be_made_again(template, tmp_path):
    def clone(folder):
        with closing(open_to_read(str(template))) as store:
            clone_world(store, str(folder), CloneOptions(same_secret=True))

    def contents(folder):
        with closing(open_store(str(folder))) as store:
            keys = store.index().keys.tolist()
            return store.revision(), store.history.newest_id(), {key: store.get(key) for key in keys}

    whole, documents, before = contents(template), documents_of(template), files_in(template)
    for step in itertools.count(0, 1 if os.environ.get("LONG_TESTS") else 23):
        died = dies(step, partial(clone, folder := tmp_path / str(step)))
        if not (folder / "world.toml").exists():
            with pytest.raises(chunkserve.StoreError, match=r"has not finished|no world"):
                chunkserve.open(folder)
            clone(folder)
        assert (contents(folder), documents_of(folder)) == (whole, documents)
        if not died:
            break
    assert step > 46 and files_in(template) == before


@pytest.mark.slow
def test_a_full_disk_leaves_no_clone(template, tmp_path):
    script = 'mount -t tmpfs -o size=96k tmpfs "$0" || exit 77; "$@"; status=$?; ls -A "$0"; exit $status'
    clone = *command.COMMAND, "clone", tmp_path / "clone", "--world", template
    arguments = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", script, tmp_path, *clone]
    done = subprocess.run(arguments, env=command.environment(), capture_output=True, text=True, check=False)
    if done.returncode == 77 or "unshare:" in done.stderr:
        pytest.skip("this system allows no private mount namespace")
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "chunkserve: the world's disk is full\n")


def test_damage_stops_a_clone_and_damage_to_the_source_does_not_reach_one(template, tmp_path):
    shutil.copytree(template, folder := tmp_path / "source")
    with chunkserve.open(folder) as source:
        source.clone(tmp_path / "early")
        whole = state_of(source)
        for path in folder.glob("edited/*/*.lz4"):
            with path.open("r+b") as file:
                file.write(b"oops")
        with pytest.raises(chunkserve.Damaged):
            source.clone(tmp_path / "late")
    assert not (tmp_path / "late").exists()
    with chunkserve.open(tmp_path / "early") as clone:
        assert state_of(clone) == whole


@pytest.mark.parametrize(
    ("place", "cause"), [("notes", "not empty"), ("notes/a.txt", "a file"), ("", "inside")]
)
def test_a_place_that_is_in_use_is_left_as_it_is(template, tmp_path, place, cause):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text("mine")
    before = files_in(tmp_path)
    with chunkserve.open(template) as source, pytest.raises(chunkserve.StoreError, match=cause):
        source.clone(tmp_path / place if place else template / "inner")
    assert files_in(tmp_path) == before and not (template / "inner").exists()


@pytest.mark.slow
def test_verify_finds_any_damaged_part_of_a_backup_that_the_library_took(template, tmp_path):
    with chunkserve.open(template) as source:
        assert source.backup(tmp_path / "backup")["revision"] == source.revision
    done = command.chunkserve("verify", "--backup", tmp_path / "backup", check=True)
    assert "whole: revision 1" in done.stdout
    manifest = json.loads((tmp_path / "backup/manifest.json").read_text())
    for name in (manifest["packs"][0], manifest["history"][0], manifest["documents"]["grass_top.png"]):
        whole = (part := tmp_path / "backup/parts" / name).read_bytes()
        part.write_bytes(whole[:-1])
        done = command.chunkserve("verify", "--backup", tmp_path / "backup")
        assert (done.returncode, f"{name} is damaged" in done.stderr) == (1, True)
        part.write_bytes(whole)


@pytest.mark.slow
def test_the_verb_names_builds_at_risk_and_goes_on_only_if_forced(template, tmp_path):
    (file := tmp_path / "high.toml").write_text('[[layers]]\nmaterial = "stone"\nwhere = "y < 899"\n')
    clone = partial(command.chunkserve, "clone", tmp_path / "next", "--world", template, "--terrain", file)
    place = "in 4 chunks.* 0,896,0 to 15,911,15"
    assert re.search(f"{place}.*\nWould clone revision 1", clone("--dry-run", check=True).stdout)
    refused = clone()
    assert refused.returncode == 1 and re.search(f"{place}.*--force", refused.stderr)
    assert not (tmp_path / "next").exists()
    assert "Cloned revision 1" in clone("--force", "--same-secret", check=True).stdout
    assert documents_of(tmp_path / "next")["secret"] == documents_of(template)["secret"]


@pytest.mark.slow
def test_a_preview_over_a_world_shows_its_builds_on_each_saved_terrain(template, tmp_path):
    def material_at(y):
        return preview.get(f"/v1/cells/0/{y}/0").json()["side_a"]

    before, text = files_in(template), '[[layers]]\nmaterial = "{}"\nwhere = "y < 700"\n'
    (file := tmp_path / "new.toml").write_text(text.format("stone"))
    with command.PreviewServer(file, "--over", template) as preview:
        assert (material_at(900), material_at(600)) == (Stock.BRICK, Stock.STONE)
        file.write_text(text.format("dirt"))
        eventually(lambda: material_at(600) == Stock.DIRT)
        assert material_at(900) == Stock.BRICK
    assert files_in(template) == before
