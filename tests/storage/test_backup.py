import contextlib
import json
import random
import re
import threading
import time

import pytest
from botocore.httpsession import URLLib3Session

from chunkserve_storage import copying
from chunkserve_storage.backup.archive import Backup, back_up
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.opening import open_store, restore_store
from chunkserve_storage.store import CHUNK_BYTES, Commit, StoreError
from tests.support.daemons import eventually

DOCUMENTS = {"world.toml": b"seed = 1", "fields.lz4": bytes(range(256)), "secret": b"open sesame"}
KEYS = [0, 1, 0xFF00FF, 0xFF_FFFF_FFFF, *range(1000, 1040)]


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    """So that a small world takes every path of a large one."""
    monkeypatch.setattr("chunkserve_storage.contents.BATCH_RECORDS", 16)
    monkeypatch.setattr(copying, "CHUNKS_UNDER_LOCK", 4)


def raw(key, revision):
    return f"{key:10x}{revision:6}".encode() * (CHUNK_BYTES // 16)


@contextlib.contextmanager
def filled_store(location):
    with contextlib.closing(open_store(location, lambda: DOCUMENTS)) as store:
        store.commit(lambda: Commit(raws={key: raw(key, 1) for key in KEYS}))
        yield store


def restore(place, location):
    source = Backup(place)
    restore_store(
        location, source.documents(), source.raws(), source.manifest.revision, (), source.receipts()
    )


def contents(location):
    with contextlib.closing(open_store(location)) as store:
        revision, keys, _ = store.index()
        documents = {name: store.document(name) for name in store.document_names()}
        return revision, {key: store.get(key) for key in keys.tolist()}, documents


@pytest.fixture
def place(request, tmp_path):
    in_s3 = getattr(request, "param", None) == "s3"
    return open_place(f"{request.getfixturevalue('bucket')}/a/b" if in_s3 else str(tmp_path / "backup"))


@pytest.fixture
def store(new_location):
    with filled_store(new_location("files")) as store:
        yield store


in_both_places = pytest.mark.parametrize("place", ["folder", "s3"], indirect=True)


class Meddling:
    """A place that calls `before_write` with the number of writes so far."""

    def __init__(self, place, before_write):
        self.place, self.before_write, self.count = place, before_write, 0
        self.names = place.names

    def write(self, name, data):
        self.before_write(self.count)
        self.count += 1
        self.place.write(name, data)


@in_both_places
@pytest.mark.slow
def test_a_backup_under_write_load_restores_one_revision_in_either_store(store_location, new_location, place):
    history, stop = [], threading.Event()

    def write():
        choose = random.Random(8)
        while not stop.is_set() and len(history) < 20_000:
            revision = len(history) + 2
            keys = choose.sample(KEYS, 4)
            batch = Commit({key: raw(key, revision) for key in keys[1:]}, set_aside={keys[0]})
            batch.documents = {"note": b"%d" % revision}
            batch.receipts = {f"key {revision}": b"\xff%d" % revision}
            history.append(batch)
            assert store.commit(lambda batch=batch: batch) == revision

    def wait_for_a_commit(_):
        count = len(history)
        eventually(lambda: len(history) > count + 1)

    with filled_store(store_location) as store:
        writer = threading.Thread(target=write)
        writer.start()
        try:
            manifest = back_up(store, Meddling(place, wait_for_a_commit))
        finally:
            stop.set()
            writer.join()

    assert 1 < manifest.revision < len(history)
    raws, documents = {key: raw(key, 1) for key in KEYS}, dict(DOCUMENTS)
    for batch in history[: manifest.revision - 1]:
        raws = {key: cells for key, cells in (raws | batch.raws).items() if key not in batch.set_aside}
        documents |= batch.documents
    assert manifest.chunks == len(raws)
    for kind in ("files", "postgres"):
        restore(place, target := new_location(kind))
        assert contents(target) == (manifest.revision, raws, documents)
        with contextlib.closing(open_store(target)) as restored:
            kept = {each.name: restored.receipt(each.name) for each in restored.receipts(0, limit=10**6)}
        assert kept == {f"key {number}": b"\xff%d" % number for number in range(2, manifest.revision + 1)}


def test_receipts_of_many_packs_keep_their_expiry_and_expired_ones_are_left_out(
    store_location, new_location, place, monkeypatch
):
    monkeypatch.setattr(copying, "RECEIPTS_PER_BATCH", 4)
    now = int(time.time())
    living = [(f"key {number}", b"done", now + 900 + number // 3) for number in range(20)]
    restore_store(store_location, DOCUMENTS, [], 1, receipts=[("old", b"done", now - 9), *living])
    with contextlib.closing(open_store(store_location)) as store:
        back_up(store, place)
    restore(place, target := new_location("files"))
    with contextlib.closing(open_store(target)) as restored:
        assert sorted(restored.receipts(0, limit=100)) == sorted(living)


def test_a_world_with_no_edits_is_restored(store_location, new_location, place):
    with contextlib.closing(open_store(new_location("files"), lambda: DOCUMENTS)) as store:
        back_up(store, place)
    restore(place, store_location)
    assert contents(store_location) == (0, {}, DOCUMENTS)


@in_both_places
def test_a_backup_interrupted_at_any_write_is_refused_and_can_be_taken_again(store, new_location, place):
    target, writes = new_location("files"), 3 + len(DOCUMENTS) + 1
    for last in range(writes):

        def interrupt(count, last=last):
            if count == last:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            back_up(store, Meddling(place, interrupt))
        with pytest.raises(StoreError, match="never finished" if last else "no backup"):
            restore(place, target)
    store.commit(lambda: Commit(raws={0: raw(0, 2)}))
    back_up(store, place)
    restore(place, target)
    assert contents(target) == (2, {key: raw(key, 1) for key in KEYS} | {0: raw(0, 2)}, DOCUMENTS)


def test_any_damaged_or_missing_file_restores_nothing(store, store_location, place, tmp_path):
    back_up(store, place)
    files = [path for path in (tmp_path / "backup").rglob("*") if path.is_file()]
    assert len(files) == 7
    for path in files:
        whole = path.read_bytes()
        for damaged in (whole[:-1], bytes([whole[0] ^ 1]) + whole[1:], None):
            path.unlink() if damaged is None else path.write_bytes(damaged)
            with pytest.raises(StoreError, match=path.name):
                restore(place, store_location)
            with pytest.raises(StoreError, match="no world"):
                open_store(store_location)
        path.write_bytes(whole)
    restore(place, store_location)
    assert len(contents(store_location)[1]) == len(KEYS)


@pytest.mark.parametrize(
    ("change", "cause"), [({"packs": []}, "damaged"), ({"revision": 0}, "damaged"), ({"format": 99}, "newer")]
)
def test_a_changed_manifest_is_refused(store, place, change, cause):
    back_up(store, place)
    place.write(
        "manifest.json", json.dumps(json.loads(place.read("manifest.json", 1 << 20)) | change).encode()
    )
    with pytest.raises(StoreError, match=cause):
        Backup(place)


@in_both_places
def test_a_backup_never_replaces_another(store, place):
    first = back_up(store, place)
    store.commit(lambda: Commit(raws={0: raw(0, 2)}))
    with pytest.raises(StoreError, match="already holds a backup"):
        back_up(store, place)
    assert Backup(place).manifest == first


@in_both_places
def test_a_backup_stays_out_of_a_place_that_holds_other_things(store, place):
    place.write("notes.txt", b"mine")
    with pytest.raises(StoreError, match=r"holds notes\.txt"):
        back_up(store, place)
    assert place.names() == ["notes.txt"]


def test_a_restore_never_replaces_a_world(store, store_location, place):
    back_up(store, place)
    open_store(store_location, lambda: {"world.toml": b"seed = 2"}).close()
    with pytest.raises(StoreError, match="world"):
        restore(place, store_location)
    assert contents(store_location) == (0, {}, {"world.toml": b"seed = 2"})


def test_only_its_owner_can_read_a_backup(store, place, tmp_path):
    back_up(store, place)
    modes = {path.stat().st_mode & 0o777 for path in (tmp_path / "backup").rglob("*") if path.is_file()}
    assert modes == {0o600}


def test_a_missing_bucket_is_named(store, bucket):
    with pytest.raises(StoreError, match=rf"cannot use {bucket}-absent.*NoSuchBucket") as refusal:
        back_up(store, open_place(f"{bucket}-absent"))
    assert "dummy-secret" not in str(refusal.value)


@pytest.mark.parametrize("profile", ["default", "games"])
def test_keys_and_region_come_from_the_profile_in_the_home_folder(
    store, bucket, profile, tmp_path, monkeypatch
):
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "CONFIG_FILE", "SHARED_CREDENTIALS_FILE"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("HOME", str(tmp_path))
    if profile != "default":
        monkeypatch.setenv("AWS_PROFILE", profile)
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(f"[{profile}]\naws_access_key_id=me\naws_secret_access_key=pw")
    (tmp_path / ".aws/config").write_text(f"[profile {profile}]\nregion=eu-west-3")
    signatures, send = set(), URLLib3Session.send
    monkeypatch.setattr(
        URLLib3Session,
        "send",
        lambda session, request: signatures.add(request.headers["Authorization"]) or send(session, request),
    )
    place = open_place(bucket)
    assert back_up(store, place) == Backup(place).manifest
    assert signatures and all(re.search(rb"Credential=me/\d+/eu-west-3/", each) for each in signatures)

    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(StoreError, match=r"profile \(absent\)"):
        open_place(bucket)


def test_an_endpoint_with_no_tls_must_be_allowed(store, bucket, monkeypatch):
    monkeypatch.delenv("AWS_ALLOW_HTTP")
    with pytest.raises(StoreError, match="AWS_ALLOW_HTTP=true"):
        back_up(store, open_place(bucket))


@pytest.mark.parametrize("url", ["postgresql://me:hunter2@127.0.0.1/world", "s3://me:hunter2@bucket/world"])
def test_a_url_with_a_password_is_no_place_and_is_not_shown(url, bucket):
    with pytest.raises(StoreError, match="a folder or s3://") as refusal:
        open_place(url)
    assert "hunter2" not in str(refusal.value)
