"""Chunks that keep changing are written to their files less often, but not never."""

from contextlib import closing

from chunkserve_storage.chunk_files import chunk_path, decode
from chunkserve_storage.churn import Churn
from chunkserve_storage.files import store as files
from chunkserve_storage.opening import open_store
from chunkserve_storage.store import Commit
from tests.support.daemons import eventually
from tests.support.raws import DOCUMENTS, raw


def test_what_never_rests_is_left_out_of_nine_rounds_in_ten():
    churn, rounds = Churn(), []
    for _ in range(20):
        churn.note_commit(["changed once"] * 9)
        for _ in range(9):
            churn.note_commit(["falling"])
        rounds.append(churn.start_round())
    assert rounds == 2 * [*9 * [{"falling"}], set()]


def test_a_chunk_that_was_left_out_reaches_its_file_with_no_further_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 0.5)
    path = chunk_path(tmp_path / "edited", 1)
    with closing(open_store(str(tmp_path), lambda: DOCUMENTS)) as store:
        for number in range(1, 9):
            store.commit(lambda number=number: Commit({1: raw(number)}))
        eventually(lambda: path.exists() and decode(path.read_bytes()) == raw(8))
