"""What is particular to a world in a folder."""

import itertools
import os
import shutil
import sqlite3
import stat
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from chunkserve_storage.chunk_files import chunk_path, decode, encode
from chunkserve_storage.files import store as files
from chunkserve_storage.opening import open_store, restore_store
from chunkserve_storage.store import RECEIPT_SECONDS, Commit, Damaged, StoreError
from tests.support.daemons import eventually
from tests.support.dying import dies
from tests.support.raws import DOCUMENTS, raw


def opened(folder):
    return closing(open_store(str(folder), lambda: DOCUMENTS))


@pytest.fixture
def folder(tmp_path):
    """A cleanly stopped world at revision 2, with chunks 1 and 2 edited."""
    with opened(tmp_path / "world") as store:
        store.commit(lambda: Commit({1: raw(1)}))
        store.commit(lambda: Commit({2: raw(2)}))
    return tmp_path / "world"


def edited_path(folder, key):
    return chunk_path(folder / "edited", key)


def test_files_alone_are_the_whole_world_after_a_clean_stop(folder, tmp_path):
    with opened(folder) as store:
        before = store.revision(), sorted(map(store.get, store.index().keys.tolist()))
    shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("journal.sqlite", "run"))
    with opened(tmp_path / "copy") as store:
        assert (store.revision(), sorted(map(store.get, store.index().keys.tolist()))) == before
        assert (store.get(1), store.document_names()) == (raw(1), sorted(DOCUMENTS))
        assert store.commit(lambda: Commit({3: raw(3)})) == 3


def test_files_catch_up_while_the_store_is_open(tmp_path):
    with opened(tmp_path) as store:
        store.commit(lambda: Commit({1: raw(1)}))
        eventually(edited_path(tmp_path, 1).exists)
        assert decode(edited_path(tmp_path, 1).read_bytes()) == raw(1)


def test_on_a_slow_disk_room_is_made_in_small_slices(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 3600)
    monkeypatch.setattr(files, "MAX_PENDING_CHUNKS", 100)
    staged_counts = []

    def slow_sync(_descriptor):
        staged_counts.append(len(list(tmp_path.glob("edited/*/.*.new"))))
        time.sleep(0.003)

    with opened(tmp_path) as store:
        store.commit(lambda: Commit({key: raw(key) for key in range(64)}))
        monkeypatch.setattr(os, "fsync", slow_sync)
        store.make_room()
        assert (max(staged_counts), len(list(tmp_path.glob("edited/*/*")))) == (16, 64)


def test_commit_flushes_first_when_the_journal_is_too_far_ahead(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 3600)
    monkeypatch.setattr(files, "MAX_PENDING_CHUNKS", 10)
    with opened(tmp_path) as store:
        store.commit(lambda: Commit({key: raw(key) for key in range(300)}))
        store.commit(lambda: Commit({300: raw(300)}))
        assert len(list(tmp_path.glob("edited/*/*"))) >= 290


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (Path.unlink, "missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        (lambda path: path.write_bytes(b""), "not a whole LZ4 frame"),
        (lambda path: path.write_bytes(encode(raw(2))), "other cells"),
    ],
)
def test_damaged_file_is_an_error_that_names_its_key_and_spares_the_rest(folder, damage, cause):
    damage(edited_path(folder, 1))
    with opened(folder) as store:
        with pytest.raises(Damaged, match=f"000-000-001.*{cause}"):
            store.get(1)
        assert store.get(2) == raw(2)


def test_damaged_file_stays_an_error_when_the_journal_is_rebuilt(folder):
    edited_path(folder, 1).write_bytes(b"rubbish")
    (folder / "journal.sqlite").unlink()
    with opened(folder) as store, pytest.raises(Damaged):
        store.get(1)


def test_files_that_are_set_aside_are_all_kept(folder):
    with opened(folder) as store:
        for rubbish in (b"first", b"second"):
            edited_path(folder, 1).write_bytes(rubbish)
            store.commit(lambda: Commit(set_aside={1}))
            store.commit(lambda: Commit({1: raw(1)}))
            store.flush()
    assert sorted(path.read_bytes() for path in (folder / "damaged").iterdir()) == [b"first", b"second"]


def test_chunk_file_copied_in_between_starts_is_an_edit(folder):
    edited_path(folder, 9).write_bytes(encode(raw(9)))
    with opened(folder) as store:
        assert (store.get(9), set(store.changes_since(2).digests)) == (raw(9), {9})


def test_document_is_a_plain_file_that_may_be_edited_between_starts(folder):
    with opened(folder) as store:
        store.commit(lambda: Commit(documents={"world.toml": b"by the server"}))
        assert (folder / "world.toml").read_bytes() == b"by the server"
    (folder / "world.toml").write_bytes(b"by hand")
    with opened(folder) as store:
        assert store.document("world.toml") == b"by hand"
    assert (folder / "world.toml").read_bytes() == b"by hand"


@pytest.mark.parametrize("name", ["../outside", "journal.sqlite", ""])
def test_document_name_cannot_reach_other_files(folder, name):
    with opened(folder) as store:
        with pytest.raises(StoreError, match="name"):
            store.commit(lambda: Commit({3: raw(3)}, {name: b""}))
        assert store.revision() == 2


def test_only_the_owner_can_read_the_secret(folder):
    assert stat.S_IMODE((folder / "secret").stat().st_mode) == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write into another user's folder")
def test_root_leaves_nothing_in_a_world_that_its_owner_could_not_replace(tmp_path):
    os.chown(tmp_path, 1234, 5678)
    with opened(tmp_path) as store:
        store.commit(lambda: Commit({1: raw(1)}))
        store.try_lease("a")
    assert {(path.stat().st_uid, path.stat().st_gid) for path in tmp_path.rglob("*")} == {(1234, 5678)}


def test_receipts_expire_and_are_dropped(folder, monkeypatch):
    with opened(folder) as store:
        store.commit(lambda: Commit(receipts={"old": b"1"}))
        later = time.time() + RECEIPT_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        assert store.receipt("old") is None
        store.commit(lambda: Commit(receipts={"new": b"2"}))
    with closing(sqlite3.connect(folder / "journal.sqlite")) as database:
        assert database.execute("SELECT name FROM receipts").fetchall() == [("new",)]


def test_new_volume_counts_as_empty(tmp_path):
    (tmp_path / "lost+found").mkdir()
    with opened(tmp_path) as store:
        assert store.document("secret") == DOCUMENTS["secret"]


def test_folder_with_other_things_is_left_alone(folder):
    (folder / "world.toml").unlink()
    before = sorted(folder.rglob("*"))
    with pytest.raises(StoreError, match="not empty"):
        opened(folder)
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("location", "cause"),
    [("{folder}/secret", "is a file"), ("mysql://me:hush@db/world", "another kind of URL")],
)
def test_unusable_location_names_the_cause_and_no_password(folder, location, cause):
    with pytest.raises(StoreError, match=cause) as refusal:
        opened(location.format(folder=folder))
    assert "hush" not in str(refusal.value)


def test_damaged_journal_is_named_and_left_alone(folder):
    (folder / "journal.sqlite").write_bytes(b"rubbish" * 1000)
    with pytest.raises(StoreError, match=r"journal\.sqlite is damaged"):
        opened(folder)
    assert (folder / "journal.sqlite").read_bytes() == b"rubbish" * 1000


@pytest.mark.slow
def test_death_at_any_step_of_a_commit_leaves_a_running_peer_all_or_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 3600)

    def commit(folder):
        with opened(folder) as store:
            store.commit(lambda: Commit({1: b"a" * 16384, 1 << 16: b"b" * 16384}, {"world.toml": b"new"}))

    outcomes = {2: (raw(1), None, DOCUMENTS["world.toml"]), 3: (b"a" * 16384, b"b" * 16384, b"new")}
    seen = []
    for step in itertools.count():
        copy = shutil.copytree(folder, tmp_path / str(step))
        with opened(copy) as peer:
            died = dies(step, partial(commit, copy))
            state = (peer.get(1), peer.get(1 << 16), peer.document("world.toml"))
            seen.append(peer.revision())
            assert state == outcomes[peer.revision()]
            assert peer.changes_since(2).revision == seen[-1]
        (copy / "journal.sqlite").unlink()
        with opened(copy) as store:
            assert (store.get(1), store.get(1 << 16), store.document("world.toml")) == state
        if not died:
            break
    assert seen == sorted(seen)
    assert seen.count(2) > 2 and seen.count(3) > 8


def test_death_at_any_step_of_a_restore_leaves_the_whole_world_or_asks_for_the_restore_again(tmp_path):
    def restore(folder):
        restore_store(str(folder), {"world.toml": b"restored", "secret": b"old"}, [(1, b"a" * 16384)], 5)

    for step in itertools.count():
        died = dies(step, partial(restore, tmp_path / str(step)))
        folder = tmp_path / str(step)
        if not (folder / "world.toml").exists():
            if any(folder.iterdir()):
                with pytest.raises(StoreError, match="run `chunkserve restore` again"):
                    opened(folder)
            restore(folder)
        with opened(folder) as store:
            state = (store.document("world.toml"), store.document("secret"), store.get(1), store.revision())
        assert state == (b"restored", b"old", b"a" * 16384, 5)
        if not died:
            break
    assert step > 8


def test_a_restore_that_follows_a_killed_one_keeps_nothing_of_it_and_all_of_its_owner(tmp_path):
    def restore_first(folder):
        receipts = [("r", b"first", 2**32)]
        restore_store(str(folder), DOCUMENTS | {"first.png": b"x"}, [(1, raw(1))], 5, receipts=receipts)

    for step in itertools.count(1):
        folder = tmp_path / str(step)
        assert dies(step, partial(restore_first, folder))
        if (folder / "world.toml").exists():
            break
        if (folder / ".restoring").exists():
            (folder / "notes.txt").write_text("mine")
            restore_store(str(folder), {"world.toml": b"second"}, [], 2)
            with opened(folder) as store:
                assert (store.document_names(), store.receipt("r")) == (["notes.txt", "world.toml"], None)
            assert not list(folder.glob(".*"))
    assert step > 8
