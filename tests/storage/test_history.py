"""What both stores do with segments of history, whose contents they do not know."""

import gc
import random
import shutil
import threading
import weakref
from contextlib import closing

import pytest

from chunkserve_storage.backup.archive import Backup, back_up
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.history import Label, Segment, Series
from chunkserve_storage.opening import open_store, open_to_read, restore_store
from chunkserve_storage.store import Commit, StoreError
from tests.support.raws import DOCUMENTS, raw


def segment(first_id, last_id, series=Series.AUTHORS, content=None):
    """By default its content lists its ids."""
    content = content or b"".join(b"%d " % number for number in range(first_id, last_id + 1))
    return Segment(Label(series.value, first_id, last_id, last_id, 1, len(content), b"m", b"bloom"), content)


def commit(store, *segments):
    store.commit(lambda: Commit(raws={1: raw(segments[-1].label.last_id)}, history=list(segments)))


def kept(store, series=Series.AUTHORS):
    return [store.history.whole(label) for label in store.history.all_labels(series)]


def new_store(location, entry_count=0):
    store = open_store(str(location), lambda: DOCUMENTS)
    for number in range(1, entry_count + 1):
        commit(store, segment(number, number))
    return closing(store)


def test_segments_are_listed_by_series_and_read_in_parts_before_and_after_a_restart(store_location):
    large = segment(2, 2, Series.FALLING, random.Random(1).randbytes(300_000))

    def check(store):
        history = store.history
        assert history.newest_id() == 5
        assert kept(store) == [segment(1, 1), segment(3, 5)]
        assert kept(store, Series.FALLING) == [large]
        assert history.labels(0, 3, limit=9, with_bloom=True) == [segment(3, 5).label]
        assert [label.last_id for label in history.labels(0, 0, limit=1, since_ms=2)] == [5]
        assert history.read([large.label], 299_000, 5000)[0].content == large.content[299_000:]

    with new_store(store_location) as store:
        assert store.history.newest_id() == 0
        commit(store, segment(1, 1), large)
        commit(store, segment(3, 5))
        check(store)
    with new_store(store_location) as store:
        check(store)


@pytest.mark.parametrize("size", [10, 2_000_000])
def test_reading_parts_again_and_again_leaves_nothing_in_memory(tmp_path, size):
    def weak_references():
        return sum(type(each) is weakref.ref for each in gc.get_objects())

    stored = segment(1, 1, content=random.Random(2).randbytes(size))
    with new_store(tmp_path / "a world #1?") as store:
        commit(store, stored)
        before = weak_references()
        for offset in [0, 3, size - 2, size, size + 5] * 400:
            assert (
                store.history.read([stored.label], offset, 4)[0].content
                == stored.content[offset : offset + 4]
            )
        assert weak_references() - before < 1000


def test_a_replacement_that_another_has_overtaken_is_ignored(store_location):
    with new_store(store_location, 6) as store:
        store.history.replace(segment(2, 4))
        for late in (segment(2, 3), segment(3, 5), Segment.gap(0, 3, 3)):
            store.history.replace(late)
        assert kept(store) == [segment(1, 1), segment(2, 4), segment(5, 5), segment(6, 6)]
        assert store.history.whole(segment(3, 3).label) == segment(2, 4)
        store.history.replace(Segment.gap(0, 6, 6))
        store.history.replace(segment(5, 6))
        assert kept(store) == [Segment.gap(0, 6, 6)]
        assert store.history.newest_id() == 6


@pytest.mark.parametrize(("source", "target"), [("files", "postgres"), ("postgres", "files")])
def test_a_backup_under_commits_and_merges_holds_each_entry_up_to_its_revision_once(
    new_location, tmp_path, source, target
):
    place, restored, stop = open_place(str(tmp_path / "backup")), new_location(target), threading.Event()
    with new_store(new_location(source), 20) as store:
        store.history.replace(Segment.gap(0, 5, 5))

        def write():
            while not stop.is_set():
                commit(store, segment(*[store.revision() + 1] * 2))
                store.history.replace(segment(10, store.revision()))

        (writer := threading.Thread(target=write)).start()
        manifest = back_up(store, place)
        stop.set()
        writer.join()
    backup = Backup(place)
    restore_store(restored, backup.documents(), backup.raws(), manifest.revision, backup.segments())
    with new_store(restored) as store:
        gap, *segments = kept(store)
        assert gap == Segment.gap(0, 5, 5)
        assert b"".join(content for _, content in segments) == segment(6, manifest.revision).content
        assert store.history.newest_id() == manifest.revision


def test_a_stopped_folder_keeps_its_history_without_its_journal(tmp_path):
    with new_store(tmp_path, 3):
        pass
    (tmp_path / "journal.sqlite").unlink()
    for opening in (open_to_read, open_store):
        with closing(opening(str(tmp_path))) as store:
            assert (store.history.newest_id(), len(kept(store))) == (3, 3)


def test_a_lost_history_file_leaves_a_gap_and_an_older_one_is_refused(tmp_path):
    folder, path = tmp_path / "world", tmp_path / "world/history.sqlite"
    with new_store(folder, 3):
        pass
    shutil.copy(path, tmp_path / "older")
    with new_store(folder) as store:
        commit(store, segment(4, 4))
    shutil.copy(tmp_path / "older", path)
    with pytest.raises(StoreError, match=r"history\.sqlite is older .* Move it away"):
        open_store(str(folder))
    path.unlink()
    for opening in (open_to_read, open_store):
        with closing(opening(str(folder))) as store:
            [(gap, _)] = kept(store)
            assert (gap.is_gap, gap.last_id, store.history.newest_id()) == (True, 4, 4)
