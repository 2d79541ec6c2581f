"""On PostgreSQL, a store never vouches for a revision once a later commit has returned."""

import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from chunkserve_storage.opening import open_store, restore_store
from chunkserve_storage.postgres.watch import LEASE_SECONDS
from chunkserve_storage.store import Commit, Replaced, Unavailable
from tests.support.daemons import eventually
from tests.support.postgres import execute, running_postgres
from tests.support.raws import DOCUMENTS, raw
from tests.support.relay import Relay

REVISION = "SELECT revision FROM chunkserve.world"
END_READER = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'reader'"


@pytest.fixture
def connect():
    """Gives a store that holds its lease."""
    with contextlib.ExitStack() as stores:

        def open_one(url):
            store = stores.enter_context(contextlib.closing(open_store(url, lambda: DOCUMENTS)))
            eventually(lambda: vouches(store))
            return store

        yield open_one


def vouches(store):
    return store.is_current(store.revision())


def put(store, number=0):
    return store.commit(lambda: Commit({1: raw(number)}))


def succeeds(action):
    with contextlib.suppress(Unavailable):
        return action()


def test_no_store_vouches_for_a_revision_before_one_that_has_returned(postgres, connect):
    url = postgres.new_database()
    stores = [connect(url) for _ in range(3)]

    def write(store):
        revisions = (put(store) for _ in range(60))
        return sum(other.is_current(revision - 1) for revision in revisions for other in stores)

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(write, stores[:2])) == [0, 0]
    eventually(lambda: all(store.is_current(120) for store in stores))


@pytest.mark.parametrize("fault", ["silent", "closed", "barred"])
@pytest.mark.slow
def test_store_that_is_cut_off_stops_vouching_before_a_commit_returns(postgres, connect, fault):
    url = postgres.new_database()
    with contextlib.closing(Relay(postgres.port)) as relay:
        writer = connect(url)
        reader = connect(url.replace(str(postgres.port), str(relay.port), 1) + "?application_name=reader")
        put(writer)
        if fault == "silent":
            relay.flowing.clear()
        elif fault == "closed":
            relay.close()
        else:
            execute(postgres.url(), f"ALTER DATABASE {url.rpartition('/')[2]} ALLOW_CONNECTIONS false")
            execute(postgres.url(), END_READER)
        assert put(writer) == 2
        assert not reader.is_current(1)
        if fault == "silent":
            relay.flowing.set()
            eventually(lambda: reader.is_current(2))


@pytest.mark.parametrize("payload", ["", "rubbish", "999999"])
def test_a_strangers_notification_changes_nothing(postgres, connect, payload):
    url = postgres.new_database()
    writer, reader = connect(url), connect(url)
    execute(url, f"NOTIFY chunkserve, '{payload}'")
    put(writer), put(writer)
    eventually(lambda: reader.is_current(2))
    assert reader.revision() == 2


def test_store_stops_vouching_when_a_restore_takes_its_worlds_place(postgres, connect):
    url = postgres.new_database()
    store = connect(url)
    put(store)
    execute(url, "DROP SCHEMA chunkserve CASCADE")
    restore_store(url, DOCUMENTS, [], 1)
    eventually(store.is_replaced)
    assert not store.is_current(1)
    with pytest.raises(Replaced):
        store.changes_since(1)


def test_database_that_was_set_back_and_has_passed_its_old_revision_is_noticed(postgres, connect):
    url = postgres.new_database()
    with contextlib.closing(Relay(postgres.port)) as relay:
        absent = connect(url.replace(str(postgres.port), str(relay.port), 1))
        put(absent, "discarded")
        relay.flowing.clear()
        execute(url, "UPDATE chunkserve.world SET revision = 0; TRUNCATE chunkserve.chunks, chunkserve.marks")
        restarted = connect(url)
        assert [put(restarted, number) for number in (1, 2)] == [1, 2]
        relay.flowing.set()
        with pytest.raises(Replaced):
            put(absent)


@pytest.mark.slow
def test_reads_go_on_while_a_lone_database_is_down_and_edits_find_the_primary_again(connect):
    with running_postgres() as primary:
        url = primary.new_database()
        store = connect(url)
        for stop in (signal.SIGINT, signal.SIGQUIT):
            eventually(lambda: vouches(store))
            primary.stop(stop)
            time.sleep(1.2 * LEASE_SECONDS)
            assert vouches(store)
            primary.start()

        with running_postgres(primary=primary) as standby:
            both = connect(url.replace(f":{primary.port}/", f":{primary.port},127.0.0.1:{standby.port}/"))
            assert put(both) == 1
            primary.stop(signal.SIGINT)
            # The standby might be promoted, so the store no longer knows that it is up to date.
            eventually(lambda: not vouches(both))
            with pytest.raises(Unavailable):
                put(both)
            primary.start()
            assert eventually(lambda: succeeds(lambda: put(both))) == 2

            eventually(lambda: execute(standby.url(url.rpartition("/")[2]), REVISION) == [(2,)])
            primary.stop(signal.SIGQUIT)
            execute(standby.url(), "SELECT pg_promote()")
            assert eventually(lambda: succeeds(lambda: put(both))) == 3
            eventually(lambda: both.is_current(3))
