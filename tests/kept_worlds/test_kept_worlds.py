"""Worlds that earlier releases wrote must open, with the same terrain, edits, history and tokens."""

import json
import shutil
from contextlib import closing
from itertools import product
from pathlib import Path

import pytest

import chunkserve
from chunkserve.cli.verbs import restore
from chunkserve.http.access.tokens import Access
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.coordinates import Grid
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.world import open_world
from tests.kept_worlds.survey import FLUSHED, JOURNALED, WHOLE_WORLD, terrain_hashes
from tests.support.editing import set_cell
from tests.support.postgres import execute

HERE = Path(__file__).parent
# A folder, a backup and a dump of PostgreSQL.
FORMS = ("", ".backup", ".sql")
KEPT = [
    path for path in sorted(HERE.glob("*/*")) if path.suffix in FORMS and path.with_suffix(".json").exists()
]


def test_every_format_is_kept_in_every_form():
    assert {"classic", "heightmap", "landscape"} <= {path.name for path in (HERE / "0.1.0").iterdir()}
    assert {(path.parent.name, path.suffix) for path in KEPT} >= set(
        product(["0.1.0", "format-2", "format-3"], FORMS)
    )


def locations_of(kept, new_location):
    if kept.suffix == ".sql":
        execute(url := new_location("postgres"), kept.read_text())
        yield url
    elif kept.suffix == ".backup":
        for kind in ("files", "postgres"):
            restore.run(str(kept), store=(location := new_location(kind)))
            yield location
    else:
        yield shutil.copytree(kept, new_location("files"))


@pytest.mark.parametrize("kept", KEPT, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_kept_world_opens_as_it_was_and_takes_edits(kept, new_location):
    expected = json.loads(kept.with_suffix(".json").read_text())
    for location in locations_of(kept, new_location):
        for revision in (2, 3):
            assert_whole(location, expected, revision)
            # The second time, a folder opens from its files alone.
            if "://" not in location:
                Path(location, "journal.sqlite").unlink()


def test_a_program_that_names_a_file_with_slips_still_opens_the_world_that_it_made_of_it(tmp_path):
    restore.run(str(HERE / "format-2-slips" / "slips.backup"), store=str(folder := tmp_path / "world"))
    (tmp_path / "post.vox").write_bytes((folder / "terrain-1-post.vox").read_bytes())
    file = shutil.copy(folder / "terrain.toml", tmp_path)
    chunkserve.open(folder, create=True, terrain=file).close()
    with pytest.raises(chunkserve.Problem, match="belongs above the first table"):
        chunkserve.open(tmp_path / "new", create=True, terrain=file)


def assert_whole(location, expected, revision):
    with closing(open_world(location)) as world:
        snapshot = world.snapshot()
        assert snapshot.revision == revision
        assert terrain_hashes(snapshot) == expected["terrain"]
        for at, cell in (FLUSHED | JOURNALED).items():
            assert Cell.unpack(snapshot.sample(Grid(at, (1, 1, 1))).item())._asdict() == cell
        assert [texture.name for texture in snapshot.palette.textures] == expected.get("textures", [])
        assert Access(world.secret()).admit_token(expected["token"]).role == "admin"
        batch = EditBatch(ops=[set_cell((revision, 1000, 0), "brick")])
        assert world.transact(batch.apply) == (revision + 1, 1)
    with chunkserve.open(location) as world:
        entries, old_entries = world.history()["entries"], expected.get("history", [])
        if "data" in expected:
            assert world.data(*WHOLE_WORLD) == expected["data"]
    assert len(entries) == len(old_entries) + revision - 1
    assert all(old.items() <= entry.items() for old, entry in zip(old_entries, entries, strict=False))
