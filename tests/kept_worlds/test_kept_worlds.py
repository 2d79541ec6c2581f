"""Worlds that earlier releases wrote must open, with the same terrain, edits and tokens."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from chunkserve.http.access import Access
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.coordinates import Grid
from chunkserve.world.edits import EditBatch
from chunkserve.world.world import open_world
from tests.kept_worlds.survey import FLUSHED, JOURNALED, terrain_hashes
from tests.support.editing import set_cell

RECORDS = sorted(Path(__file__).parent.glob("*/*.json"))


def test_first_release_is_kept():
    assert {"classic", "heightmap", "landscape"} == {
        path.stem for path in RECORDS if path.parent.name == "0.1.0"
    }


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_kept_world_opens_as_it_was_and_takes_edits(record, tmp_path):
    expected = json.loads(record.read_text())
    folder = shutil.copytree(record.with_suffix(""), tmp_path / "world")
    for revision in (2, 3):
        with closing(open_world(str(folder))) as world:
            snapshot = world.snapshot()
            assert snapshot.revision == revision
            assert terrain_hashes(snapshot) == expected["terrain"]
            for at, cell in (FLUSHED | JOURNALED).items():
                assert Cell.unpack(snapshot.sample(Grid(at, (1, 1, 1))).item())._asdict() == cell
            assert Access(world.secret()).admit_token(expected["token"]).role == "admin"
            assert world.transact(EditBatch(ops=[set_cell((revision, 1000, 0), "brick")]).apply) == (
                revision + 1,
                1,
            )
        # The second time, from the files alone.
        (folder / "journal.sqlite").unlink()
