"""From format 1, as the first release left it, to the current one."""

import itertools
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from chunkserve.cli.verbs import config, init
from chunkserve.errors import Problem
from chunkserve_storage.chunk_files import chunk_path
from chunkserve_storage.keys import pack_key
from chunkserve_storage.locks import FileLock
from chunkserve_storage.opening import open_store, open_to_read
from chunkserve_storage.store import Commit, Damaged, StoreError
from tests.support.dying import dies
from tests.support.postgres import execute
from tests.support.raws import raw

KEPT = Path(__file__).with_name("0.1.0")
WIDE_KEY = pack_key(40_000, 3, 300)


def contents(store):
    with closing(store):
        index = store.index()
        documents = {name: store.document(name) for name in store.document_names()}
        return index.revision, {key: store.get(key) for key in index.keys.tolist()}, documents


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = shutil.copytree(KEPT / "classic", tmp_path_factory.mktemp("kept") / "world")
    revision, raws, documents = contents(open_to_read(str(folder)))
    assert (revision, len(raws), json.loads(documents["created.json"])["seed"]) == (2, 3, 7)
    return revision, raws, documents | {"world.toml": documents["world.toml"].replace(b"t = 1", b"t = 3", 1)}


def old_journal(folder):
    return closing(sqlite3.connect(folder / "journal.sqlite"))


def test_folder_survives_a_kill_at_any_step_of_its_upgrade(expected, tmp_path):
    for step in itertools.count():
        folder = shutil.copytree(KEPT / "classic", tmp_path / str(step))
        died = dies(step, lambda folder=folder: open_store(str(folder)).close())
        assert contents(open_store(str(folder))) == expected
        # Either number alone makes the first release refuse it.
        assert "\nformat = 3\n" in (folder / "world.toml").read_text()
        with old_journal(folder) as journal:
            assert journal.execute("PRAGMA user_version").fetchall() == [(3,)]
        (folder / "journal.sqlite").unlink()
        assert contents(open_store(str(folder))) == expected
        if not died:
            break
    assert step > 15


def test_a_refused_init_and_a_look_at_the_settings_upgrade_nothing(tmp_path, capfd):
    folder = shutil.copytree(KEPT / "classic", tmp_path / "world")
    with pytest.raises(Problem, match="already a world"):
        init.run(world=folder)
    config.run(world=folder)
    assert "\nformat = 1\n" in capfd.readouterr().out
    with old_journal(folder) as journal:
        assert journal.execute("PRAGMA user_version").fetchall() == [(1,)]


def test_database_survives_a_kill_at_any_step_of_its_upgrade(expected, postgres):
    url, formats = postgres.new_database(), []
    for step in itertools.count():
        execute(url, "DROP SCHEMA IF EXISTS chunkserve CASCADE;" + (KEPT / "classic.sql").read_text())
        dies(step, lambda: open_store(url))
        formats += execute(url, "SELECT format FROM chunkserve.world")[0]
        assert contents(open_store(url)) == expected
        if formats[-1] == 3:
            break
    assert formats.count(1) > 6
    with closing(open_store(url)) as store:
        store.commit(lambda: Commit({WIDE_KEY: raw(1)}))
        assert store.get(WIDE_KEY) == raw(1)


def test_world_is_not_upgraded_under_a_server_of_the_first_release(postgres, tmp_path):
    folder, url = shutil.copytree(KEPT / "classic", tmp_path / "world"), postgres.new_database()
    (folder / "run").mkdir()
    with (
        closing(FileLock(folder / "run/simulator.lease")) as lease,
        psycopg.connect(url, autocommit=True) as old,
    ):
        old.execute((KEPT / "classic.sql").read_text())
        old.execute("LISTEN chunkserve")
        assert lease.try_keep()
        for location in (str(folder), url):
            with pytest.raises(StoreError, match="earlier release is running"):
                open_store(location)
    assert execute(url, "SELECT format FROM chunkserve.world") == [(1,)]
    assert (folder / "journal.sqlite").read_bytes() == (KEPT / "classic/journal.sqlite").read_bytes()


def test_journal_that_the_first_release_rebuilt_before_it_refused_hides_no_chunk(tmp_path):
    folder = shutil.copytree(KEPT / "classic", tmp_path / "world")
    with closing(open_store(str(folder))) as store:
        store.commit(lambda: Commit({WIDE_KEY: raw(1), WIDE_KEY + 1: raw(2)}))
    chunk_path(folder / "edited", WIDE_KEY + 1).unlink()
    shutil.copy(KEPT / "classic/journal.sqlite", folder)
    with old_journal(folder) as journal:
        journal.executescript("DELETE FROM pending; INSERT INTO documents VALUES ('inventory', NULL)")
    with closing(open_store(str(folder))) as store:
        assert (store.get(WIDE_KEY), "inventory" in store.document_names()) == (raw(1), False)
        with pytest.raises(Damaged, match="40000-003-301 is damaged: its file is missing"):
            store.get(WIDE_KEY + 1)
