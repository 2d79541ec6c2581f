"""What every store must do."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from chunkserve_storage.formats import FORMAT
from chunkserve_storage.keys import pack_key
from chunkserve_storage.opening import open_store, restore_store
from chunkserve_storage.store import Commit, StoreError, digest_of
from tests.support.daemons import eventually
from tests.support.raws import DOCUMENTS, raw


@pytest.fixture
def connect(store_location):
    """Each call opens the same world again, as another server would."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(open_store(store_location, lambda: DOCUMENTS)))


def test_new_world_has_its_documents_and_no_edits(connect):
    store = connect()
    assert {name: store.document(name) for name in store.document_names()} == DOCUMENTS
    assert (store.revision(), store.get(5), store.document("other"), store.receipt("r")) == (
        0,
        None,
        None,
        None,
    )
    assert not store.index().keys.size


def test_missing_world_is_an_error_unless_it_may_be_created(store_location):
    with pytest.raises(StoreError, match="no world"):
        open_store(store_location)


def test_existing_world_is_not_created_again(connect, store_location):
    connect()
    open_store(store_location, lambda: pytest.fail("asked for new documents")).close()


def test_racing_creators_end_up_in_one_world(store_location):
    def create(number):
        documents = dict.fromkeys(DOCUMENTS, b"%d" % number)
        with closing(open_store(store_location, lambda: documents)) as store:
            return {store.document(name) for name in DOCUMENTS}

    with ThreadPoolExecutor(4) as pool:
        assert len(set.union(*pool.map(create, range(4)))) == 1


def test_commit_is_read_at_once_by_others_and_after_reopening(store_location):
    batch = Commit({0: raw(0), 0xFFFFFF: raw(1)}, {"world.toml": b"new", "map.png": b""}, {"r": b"done"})

    def assert_committed(store):
        assert store.changes_since(0) == (
            1,
            {key: digest_of(key, batch.raws[key]) for key in batch.raws},
            True,
        )
        assert {key: store.get(key) for key in batch.raws} == batch.raws
        assert {name: store.document(name) for name in store.document_names()} == DOCUMENTS | batch.documents
        assert (store.receipt("r"), store.revision()) == (b"done", 1)

    with (
        closing(open_store(store_location, lambda: DOCUMENTS)) as one,
        closing(open_store(store_location)) as other,
    ):
        assert one.commit(lambda: batch) == 1
        assert_committed(other)
    with closing(open_store(store_location)) as reopened:
        assert_committed(reopened)


def test_wide_keys_are_kept_and_the_index_lists_every_edited_chunk(connect):
    keys = [pack_key(*place) for place in [(0, 0, 0), (255, 255, 255), (256, 1, 1000), (65535, 255, 65535)]]
    store, other = connect(), connect()
    assert (len(store.index().keys), store.index().digests.shape) == (0, (0, 2))
    store.commit(lambda: Commit({key: raw(key) for key in [*keys, 9]}))
    assert set(other.changes_since(0).digests) == {*keys, 9}
    store.commit(lambda: Commit(set_aside={9}))
    store.close()
    assert [other.get(key) for key in keys] == [raw(key) for key in keys]
    revision, listed, digests = connect().index()
    assert revision == 2
    assert dict(zip(listed.tolist(), map(bytes, digests), strict=True)) == {
        key: digest_of(key, raw(key)) for key in keys
    }


@pytest.mark.parametrize(
    "saved", [b"format = %d\n", b"\xef\xbb\xbf'format'=%d # 1\r\n[palette.data]\r\nformat = 1\r\n"]
)
def test_world_toml_of_an_earlier_format_is_stored_in_the_current_one(store_location, saved):
    restore_store(store_location, {"world.toml": saved % 1}, [], 0)
    with closing(open_store(store_location)) as store:
        assert store.document("world.toml") == saved % FORMAT
        store.commit(lambda: Commit(documents={"world.toml": saved % 1 + b"# later"}))
    with closing(open_store(store_location)) as store:
        assert (store.document("world.toml"), store.revision()) == (saved % FORMAT + b"# later", 1)


def test_failed_prepare_writes_nothing_and_frees_the_lock(connect):
    store = connect()
    with pytest.raises(ZeroDivisionError):
        store.commit(lambda: Commit({1: raw(1 // 0)}))
    assert connect().commit(lambda: Commit({2: raw(2)})) == 1
    assert store.index().keys.tolist() == [2]


def test_empty_batch_and_lone_receipt_make_no_revision(connect):
    store = connect()
    assert store.commit(Commit) == 0
    assert store.commit(lambda: Commit(receipts={"r": b"kept"})) == 0
    assert connect().receipt("r") == b"kept"


def test_chunk_that_is_set_aside_is_no_longer_edited_and_can_be_edited_again(connect):
    store, other = connect(), connect()
    store.commit(lambda: Commit({1: raw(1), 2: raw(2)}))
    assert store.commit(lambda: Commit(set_aside={1})) == 2
    assert other.changes_since(1) == (2, {1: None}, False)
    assert (other.get(1), other.index().keys.tolist()) == (None, [2])
    store.commit(lambda: Commit({1: raw(3)}))
    assert other.get(1) == raw(3)


def test_reverted_chunk_is_no_longer_edited_whether_or_not_it_had_reached_its_file(connect):
    first = connect()
    first.commit(lambda: Commit({1: raw(1), 2: raw(2)}))
    first.close()
    store, other = connect(), connect()
    store.commit(lambda: Commit({1 << 16: raw(3)}))
    assert store.commit(lambda: Commit(reverted={1, 1 << 16})) == 3
    assert other.changes_since(2) == (3, {1: None, 1 << 16: None}, False)
    assert (other.get(1), other.get(1 << 16)) == (None, None)
    store.close()
    assert connect().index().keys.tolist() == [2]


def test_changes_since_any_revision_match_a_log(connect):
    stores, rng, log = [connect(), connect()], random.Random(1), []
    for _ in range(90):
        keys = rng.sample(range(400), 250 if rng.random() < 0.03 else rng.randint(1, 4))
        batch = Commit({key: raw(rng.random()) for key in keys})
        if rng.random() < 0.05:
            batch.documents["note"] = rng.randbytes(4)
        rng.choice(stores).commit(lambda batch=batch: batch)
        log.append(({key: digest_of(key, batch.raws[key]) for key in keys}, bool(batch.documents)))
        for since in (len(log), len(log) - 1, max(0, len(log) - 5), rng.randrange(len(log))):
            digests = {key: digest for entry, _ in log[since:] for key, digest in entry.items()}
            documents_changed = any(changed for _, changed in log[since:])
            assert rng.choice(stores).changes_since(since) == (len(log), digests, documents_changed)


def test_racing_increments_are_all_counted(connect):
    def count_up(store):
        def prepare():
            count = int.from_bytes(store.get(7) or b"", "little")
            assert store.revision() == count
            return Commit({7: (count + 1).to_bytes(len(raw(0)), "little")})

        return [store.commit(prepare) for _ in range(15)]

    with ThreadPoolExecutor(4) as pool:
        revisions = [revision for some in pool.map(count_up, [connect(), connect()] * 2) for revision in some]
    assert sorted(revisions) == list(range(1, 61))


def test_lease_has_one_holder_until_it_closes(connect, store_location):
    other = connect()
    with closing(open_store(store_location)) as holder:
        assert holder.try_lease("a") and holder.try_lease("a")
        assert not other.try_lease("a")
        assert other.try_lease("b")
    eventually(lambda: other.try_lease("a"))


def test_restore_makes_a_world_at_its_revision_and_never_overwrites_one(store_location):
    restore_store(store_location, DOCUMENTS, ((key, raw(key)) for key in range(200)), 77)
    with pytest.raises(StoreError, match="already"):
        restore_store(store_location, DOCUMENTS, [(1, raw("other"))], 3)
    with closing(open_store(store_location)) as store:
        assert store.revision() == 77
        assert all(store.get(key) == raw(key) for key in range(200))
        assert sorted(store.document_names()) == sorted(DOCUMENTS)


def test_restore_that_fails_half_way_leaves_no_trace(store_location, connect):
    with pytest.raises(ZeroDivisionError):
        restore_store(store_location, DOCUMENTS, ((key, raw(1 // (200 - key))) for key in range(201)), 9)
    assert connect().changes_since(-1)[:2] == (0, {})


def test_a_version_is_given_only_with_its_own_digest(connect):
    first = connect()
    first.commit(lambda: Commit({7: raw(1)}))
    first.close()
    store = connect()
    assert store.get_version(7, digest_of(7, raw(1))) == raw(1)
    store.commit(lambda: Commit({7: raw(2)}))
    assert store.get_version(7, digest_of(7, raw(2))) == raw(2)
    assert store.get_version(7, digest_of(7, raw(3))) is None
    assert store.get_version(8, digest_of(8, raw(1))) is None
