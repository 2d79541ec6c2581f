"""What `verify` accepts or sets aside is in history."""

import numpy as np
import pytest

import chunkserve
from chunkserve.cli.verbs import verify
from chunkserve_storage.chunk_files import decode, encode
from tests.support.editing import fill, set_cell

CHUNK = (-16, 16, 0), (-1, 31, 15)


@pytest.fixture
def chunk_file(tmp_path):
    with chunkserve.open(tmp_path, create=True, generator="classic") as world:
        world.edit([fill((-9, 20, 0), (3, 20, 3), "brick")], author="ada")
        world.edit([set_cell((-1, 20, 0), "lamp")], author="bob")
    return tmp_path / "edited/255/255-001-000.bytes.lz4"


def test_a_rollback_of_what_was_set_aside_brings_the_lost_edits_back(chunk_file, tmp_path):
    with chunkserve.open(tmp_path) as world:
        built = world.read(*CHUNK)
    chunk_file.write_bytes(b"rubbish")
    verify.run(set_aside=True, world=tmp_path)
    with chunkserve.open(tmp_path) as world:
        [entry] = world.history(after=2)["entries"]
        assert (entry["author"], entry["revision"], entry["changed"]) == ("verify", world.revision, 36)
        assert not world.read(*CHUNK)[..., 2:].any()
        assert world.rollback(ids=[entry["id"]])["changed"] == 36
        assert np.array_equal(world.read(*CHUNK), built)


def test_an_accepted_file_is_an_entry_of_the_cells_that_it_changes(chunk_file, tmp_path):
    lamp, glass = bytes([1, 0, 24, 24]), bytes([1, 0, 6, 6])
    chunk_file.write_bytes(encode(decode(chunk_file.read_bytes()).replace(lamp, glass)))
    verify.run(accept=True, world=tmp_path)
    with chunkserve.open(tmp_path) as world:
        [cell] = world.history(after=2)["entries"][0]["cells"]
    assert (cell["at"], cell["before"]["side_a"], cell["after"]["side_a"]) == ([-1, 20, 0], 24, 6)


def test_a_chunk_that_history_cannot_tell_is_listed_whole(chunk_file, tmp_path):
    (tmp_path / "history.sqlite").unlink()
    chunk_file.unlink()
    verify.run(set_aside=True, world=tmp_path)
    with chunkserve.open(tmp_path) as world:
        [entry] = world.history()["entries"]
        cells = world.history_entry(entry["id"])["cells"]
    assert (entry["id"], tuple(entry["min"]), tuple(entry["max"])) == (3, *CHUNK)
    assert [cell["after"]["side_a"] for cell in cells] == [0] * 4096
