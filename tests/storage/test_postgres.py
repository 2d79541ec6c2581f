"""What only the PostgreSQL store does; test_contract.py has what both stores share."""

import contextlib
import traceback

import pytest

from chunkserve_storage.opening import open_store, restore_store
from chunkserve_storage.store import (
    CHUNK_BYTES,
    Commit,
    Damaged,
    DiskFull,
    StoreError,
    Unavailable,
    digest_of,
)
from tests.support.daemons import eventually, free_port
from tests.support.postgres import PASSWORD, execute

DOCUMENTS = {"world.toml": b"seed = 1"}
CUT_CONNECTIONS = """
    SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = %s
"""


def raw(number):
    return bytes([number]) * CHUNK_BYTES


def put(store, key, number):
    return store.commit(lambda: Commit(raws={key: raw(number)}))


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def connect(url):
    """Opens the world as one more server would."""
    with contextlib.ExitStack() as stores:
        yield lambda name="chunkserve": stores.enter_context(
            contextlib.closing(open_store(f"{url}?application_name={name}", lambda: DOCUMENTS))
        )


def test_a_notification_alone_tells_another_store_of_a_commit(connect, url, monkeypatch):
    monkeypatch.setattr("chunkserve_storage.postgres.watch.RENEW_SECONDS", 3600)
    writer, reader = connect(), connect()
    for number in range(1, 4):
        revision = put(writer, 7, number)
        eventually(lambda revision=revision: reader.revision() == revision)


def test_a_store_catches_up_on_what_it_missed_while_cut_off(connect, url, monkeypatch):
    monkeypatch.setattr("chunkserve_storage.postgres.watch.RENEW_SECONDS", 3600)
    writer, reader = connect(), connect("reader")
    put(writer, 1, 1)
    eventually(lambda: reader.revision() == 1)
    assert execute(url, CUT_CONNECTIONS, ["reader"])
    put(writer, 2, 2)
    eventually(lambda: reader.revision() == 2)
    assert reader.changes_since(1).digests == {2: digest_of(2, raw(2))}


def test_connections_that_died_while_idle_cost_no_error(connect, url):
    store = connect()
    put(store, 1, 1)
    execute(url, CUT_CONNECTIONS, ["chunkserve"])
    assert put(store, 1, 2) == 2
    execute(url, CUT_CONNECTIONS, ["chunkserve"])
    assert store.get(1) == raw(2)


def test_a_commit_whose_connection_is_cut_writes_nothing(connect, url):
    store = connect()

    def prepare():
        execute(url, CUT_CONNECTIONS, ["chunkserve"])
        return Commit(raws={1: raw(1)})

    with pytest.raises(Unavailable):
        store.commit(prepare)
    assert store.changes_since(-1)[:2] == (0, {})


def test_a_holder_that_is_cut_off_knows_that_it_lost_its_lease(connect, url):
    first, second = connect("first"), connect()
    assert first.try_lease("simulator")
    assert not second.try_lease("simulator")
    execute(url, CUT_CONNECTIONS, ["first"])
    assert second.try_lease("simulator")
    assert [first.try_lease("simulator") for _ in range(2)] == [False, False]


def test_commits_are_synchronous_even_if_the_database_says_otherwise(connect, url):
    execute(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    store = connect()
    execute(url, "ALTER TABLE chunkserve.chunks ADD mode text DEFAULT current_setting('synchronous_commit')")
    put(store, 1, 1)
    assert execute(url, "SHOW synchronous_commit") == [("off",)]
    assert execute(url, "SELECT mode FROM chunkserve.chunks") == [("on",)]


@pytest.mark.parametrize("change", ["revision = 0", "id = gen_random_uuid()"])
def test_a_database_that_was_set_back_or_replaced_is_not_written_to(connect, url, change):
    store = connect()
    put(store, 1, 1)
    execute(url, f"UPDATE chunkserve.world SET {change}")
    with pytest.raises(Unavailable, match="restart"):
        put(store, 1, 2)
    assert connect().get(1) == raw(1)


@pytest.mark.parametrize(
    "frame", ["substr(frame, 1, 30)", "(SELECT frame FROM chunkserve.chunks WHERE key = 2)"]
)
def test_a_damaged_row_names_its_key_and_is_kept_when_set_aside(connect, url, frame):
    store = connect()
    put(store, 1, 1), put(store, 2, 2)
    damaged = execute(url, f"UPDATE chunkserve.chunks SET frame = {frame} WHERE key = 1 RETURNING key, frame")
    with pytest.raises(Damaged, match="000-000-001"):
        store.get(1)
    store.commit(lambda: Commit(set_aside={1}))
    assert store.get(1) is None
    assert execute(url, "SELECT key, frame FROM chunkserve.damaged") == damaged


def test_expired_receipts_are_unseen_and_then_dropped(connect, url):
    store = connect()
    store.commit(lambda: Commit(receipts={"old": b"1", "again": b"1"}))
    execute(url, "UPDATE chunkserve.receipts SET expires = now() - interval '1 s'")
    assert store.receipt("old") is None
    store.commit(lambda: Commit(receipts={"again": b"2"}))
    assert execute(url, "SELECT name, content FROM chunkserve.receipts") == [("again", b"2")]


def test_postgresqls_disk_full_error_is_told_as_a_full_disk(connect, url):
    store = connect()
    execute(
        url,
        """
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER refuse BEFORE INSERT ON chunkserve.chunks EXECUTE FUNCTION refuse()
        """,
    )
    with pytest.raises(DiskFull):
        put(store, 1, 1)
    execute(url, "DROP FUNCTION refuse CASCADE")
    assert put(store, 1, 1) == 1


def test_a_world_of_a_later_format_is_refused(connect, url):
    connect()
    execute(url, "UPDATE chunkserve.world SET format = 4")
    with pytest.raises(StoreError, match="newer chunkserve"):
        connect()


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://chunkserve:hunter3@127.0.0.1:{port}/postgres",
        "postgresql://chunkserve:{password}@127.0.0.1:{port}/absent",
        "postgresql://chunkserve:{password}@127.0.0.1:{port}/postgres",
        "postgresql://chunkserve@127.0.0.1:{port}/postgres?password={password}",
        "postgresql://chunkserve:{password}@127.0.0.1:{closed_port}/postgres",
        "postgresql://chunkserve:{password}@127.0.0.1:{port}/postgres?nonsense=1",
        "postgresql://chunkserve:hunter%zz@127.0.0.1:{port}/postgres",
        "postgresql://chunkserve:hunter%ff@127.0.0.1:{port}/postgres",
        # These spill into the host and the database; hostaddr keeps any attempt on loopback.
        "postgresql://chunkserve:a@hunter@127.0.0.1:{closed_port}/postgres?hostaddr=127.0.0.1",
        "postgresql://chunkserve:hunter/hunter@127.0.0.1:{port}/postgres?hostaddr=127.0.0.1",
    ],
)
def test_no_error_shows_the_password(postgres, template):
    url = template.format(port=postgres.port, closed_port=free_port(), password=PASSWORD)
    with pytest.raises(StoreError) as refusal:
        open_store(url)
    assert "hunter" not in "".join(traceback.format_exception(refusal.value))


def test_a_restore_is_refused_without_showing_the_password(connect, url):
    assert PASSWORD not in str(connect())
    with pytest.raises(StoreError, match="already holds a world") as refusal:
        restore_store(url, DOCUMENTS, [], 0)
    assert PASSWORD not in str(refusal.value)
