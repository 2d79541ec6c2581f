"""What people and machines do to a world's folder loses nothing unnoticed."""

import fcntl
import os
import shutil
import sqlite3
import stat
import threading
from contextlib import closing
from functools import partial

import pytest

from chunkserve_storage import damage, locks
from chunkserve_storage.chunk_files import chunk_path, encode
from chunkserve_storage.files import adopting, inventory
from chunkserve_storage.files import store as files
from chunkserve_storage.files.generated import GeneratedChunks
from chunkserve_storage.opening import open_store, open_to_read, restore_store
from chunkserve_storage.store import Commit, Replaced, StoreError
from tests.support.daemons import eventually
from tests.support.raws import DOCUMENTS, raw

KEYS = [1, 2, 4 << 16, 4 << 16 | 1]


def opened(folder):
    return closing(open_store(str(folder), lambda: DOCUMENTS))


def restored(folder):
    restore_store(str(folder), DOCUMENTS, [(key, raw(key)) for key in KEYS], 5)
    open_store(str(folder)).close()
    return folder


@pytest.fixture(params=["restored", "edited"])
def folder(request, tmp_path):
    if request.param == "restored":
        return restored(tmp_path / "world")
    with opened(tmp_path / "world") as store:
        store.commit(lambda: Commit({key: raw(0) for key in [*KEYS, 8, 9]}))
        store.flush()
        store.commit(lambda: Commit({key: raw(key) for key in KEYS}, reverted={8}, set_aside={9}))
    return tmp_path / "world"


def damaged_keys(folder):
    with closing(open_to_read(str(folder))) as store:
        return sorted(error.key for error in damage.damaged_edits(store, store.index().keys.tolist()))


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "run")
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize(("lost", "keys"), [("edited/004", KEYS[2:]), ("edited", KEYS), ("run", [])])
def test_lost_files_are_noticed_without_the_journal(folder, lost, keys):
    (folder / "journal.sqlite").unlink()
    shutil.rmtree(folder / lost)
    assert damaged_keys(folder) == keys
    open_store(str(folder)).close()
    assert damaged_keys(folder) == keys


def test_older_copy_of_a_file_is_noticed_without_the_journal_and_can_be_accepted(folder):
    chunk_path(folder / "edited", 1).write_bytes(encode(raw("older")))
    chunk_path(folder / "edited", 2).unlink()
    (folder / "journal.sqlite").unlink()
    assert damaged_keys(folder) == [1, 2]
    with opened(folder) as store:
        older, _ = damage.damaged_edits(store, [1, 2])
        store.commit(lambda: Commit({1: older.found}))
        assert store.get(1) == raw("older")
    assert damaged_keys(folder) == [2]


def test_edits_that_went_with_the_journal_of_a_crashed_world_are_noticed(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 3600)
    with opened(folder) as store:
        store.commit(lambda: Commit({1: raw("new"), 7: raw("new")}))
        shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("journal.sqlite"))
    assert damaged_keys(tmp_path / "copy") == [1, 7]


@pytest.mark.parametrize("kept_bytes", [None, 0, 30])
def test_lost_or_cut_inventory_is_written_again_from_the_journal(tmp_path, kept_bytes):
    path = restored(tmp_path) / "inventory"
    path.unlink() if kept_bytes is None else os.truncate(path, kept_bytes)
    open_store(str(tmp_path)).close()
    (tmp_path / "journal.sqlite").unlink()
    shutil.rmtree(tmp_path / "edited")
    assert damaged_keys(tmp_path) == KEYS


def test_cut_inventory_with_no_journal_is_refused(tmp_path):
    os.truncate(restored(tmp_path) / "inventory", 50)
    (tmp_path / "journal.sqlite").unlink()
    with pytest.raises(StoreError, match="inventory is damaged"):
        opened(tmp_path)


@pytest.mark.parametrize("opener", [open_store, open_to_read])
def test_folder_of_a_later_format_with_no_journal_is_refused_and_left_alone(tmp_path, opener):
    (restored(tmp_path) / "world.toml").write_text("format = 99\n")
    (tmp_path / "journal.sqlite").unlink()
    before = files_in(tmp_path)
    with pytest.raises(StoreError, match="newer release"):
        opener(str(tmp_path))
    assert files_in(tmp_path) == before


def test_inventory_stays_small_and_right_through_many_edits_and_a_torn_record(tmp_path, monkeypatch):
    monkeypatch.setattr(inventory, "SLACK_RECORDS", 8)
    with opened(restored(tmp_path)) as store:
        for number in range(30):
            with (tmp_path / "inventory").open("ab") as file:
                file.write(b"torn")
            store.commit(lambda number=number: Commit({1: raw(number)}))
            store.flush()
    assert (tmp_path / "inventory").stat().st_size < 20 * 24
    (tmp_path / "journal.sqlite").unlink()
    assert damaged_keys(tmp_path) == []


@pytest.mark.parametrize("swap", ["folder", "contents"])
def test_world_that_takes_an_open_ones_place_is_not_written_to(tmp_path, monkeypatch, swap):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 3600)
    world, old, new = tmp_path / "world", tmp_path / "old", restored(tmp_path / "new")
    with opened(world) as store, closing(GeneratedChunks(world / "generated", min_free_bytes=0)) as generated:
        store.commit(lambda: Commit({7: raw(7)}, reverted={1}))
        for source, target in ((world, old), (new, world)):
            if swap == "folder":
                source.rename(target)
            else:
                target.mkdir(exist_ok=True)
                for path in list(source.iterdir()):
                    path.rename(target / path.name)
        before = files_in(world)
        for refused in (store.flush, lambda: store.commit(Commit), lambda: store.changes_since(1)):
            with pytest.raises(Replaced, match="restart"):
                refused()
        assert store.is_replaced() and not store.is_current(1)
        store.put_derived("summary", b"of the old world")
        generated.put_later(3, lambda: raw(3))
    assert files_in(world) == before
    with opened(old) as store:
        assert store.get(7) == raw(7)


def test_swap_in_the_middle_of_a_flush_leaves_the_new_world_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 3600)
    world, new = tmp_path / "world", restored(tmp_path / "new")

    def swap_once(_):
        if new.exists():
            world.rename(tmp_path / "old")
            new.rename(world)

    with opened(world) as store:
        store.commit(lambda: Commit({1: raw("a"), 4 << 16: raw("b")}))
        monkeypatch.setattr(os, "fsync", swap_once)
        with pytest.raises(Replaced):
            store.flush()
    assert (damaged_keys(world), damaged_keys(tmp_path / "old")) == ([], [])


def test_locks_that_exclude_nobody_are_refused(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    for location in (folder, tmp_path / "new"):
        with pytest.raises(StoreError, match="locks are not reliable"):
            opened(location)


@pytest.mark.parametrize("kind", ["fakeowner", "nfs4"])
def test_docker_desktops_and_network_shares_are_refused(tmp_path, monkeypatch, kind):
    device = tmp_path.stat().st_dev
    mount = f"9 8 {os.major(device)}:{os.minor(device)} /me /data rw - {kind} /Users rw\n"
    (tmp_path / "mounts").write_text(mount)
    monkeypatch.setattr(locks, "MOUNTS", tmp_path / "mounts")
    with pytest.raises(StoreError, match="named volume"):
        opened(tmp_path / "world")


def test_where_fsync_stops_at_the_drives_cache_the_cache_is_emptied_too(tmp_path, monkeypatch):
    emptied, settings = [], set()

    class Database(sqlite3.Connection):
        def close(self):
            settings.update(self.execute("PRAGMA fullfsync").fetchone())
            super().close()

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, _: emptied.append(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Database))
    with opened(tmp_path) as store:
        store.commit(lambda: Commit({1: raw(1)}))
    assert settings == {1}
    path = chunk_path(tmp_path / "edited", 1)
    assert {path.stat().st_ino, path.parent.stat().st_ino} <= set(emptied)


@pytest.mark.parametrize(("mode", "expected"), [(0o644, 0o600), (0o640, 0o640)])
def test_secret_that_all_can_read_is_hidden_at_the_next_start(tmp_path, mode, expected):
    paths = [restored(tmp_path) / "secret", tmp_path / "journal.sqlite"]
    for path in paths:
        path.chmod(mode)
    open_store(str(tmp_path)).close()
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {expected}


def test_reader_changes_no_file_and_follows_a_running_writer(folder, monkeypatch):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 3600)
    with opened(folder) as writer:
        with closing(open_to_read(str(folder))) as reader:
            for key in (1, 2):
                writer.flush()
                writer.commit(lambda key=key: Commit({key: raw("new")}))
            before = files_in(folder)
            assert (reader.get(1), reader.get(2)) == (raw("new"), raw("new"))
            assert reader.commit(Commit) == writer.revision()
        assert files_in(folder) == before


def test_start_lists_no_files_after_a_clean_stop(tmp_path, monkeypatch):
    monkeypatch.setattr(adopting, "CLOCK_GRAIN_NS", 0)
    with opened(restored(tmp_path)) as store:
        store.commit(lambda: Commit({9 << 16: raw(9)}))
    monkeypatch.setattr(os, "listdir", lambda path: pytest.fail(f"listed {path}"))
    with opened(tmp_path) as store:
        assert len(store.index().keys) == len(KEYS) + 1


def test_idle_world_has_no_thread(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "FLUSH_SECONDS", 0.01)
    before = set(threading.enumerate())
    with opened(tmp_path) as store, closing(GeneratedChunks(tmp_path / "generated")) as generated:
        assert set(threading.enumerate()) <= before
        store.commit(lambda: Commit({1: raw(1)}))
        generated.put_later(2, lambda: raw(2))
        eventually(lambda: set(threading.enumerate()) <= before)
        assert chunk_path(tmp_path / "edited", 1).exists() and generated.has(2)
