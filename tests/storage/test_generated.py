import os
import shutil
import threading
from contextlib import closing

import pytest

from chunkserve_storage.chunk_files import chunk_path
from chunkserve_storage.files.generated import QUEUE_CHUNKS, GeneratedChunks
from tests.support.daemons import eventually
from tests.support.raws import raw


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "generated"


def opened(folder, **limits):
    return closing(GeneratedChunks(folder, **{"min_free_bytes": 0} | limits))


def disk_bytes(folder):
    return sum(path.stat().st_blocks * 512 for path in folder.glob("*/*"))


def test_queued_chunk_is_read_after_a_restart_and_not_made_twice(folder):
    made = []
    for _ in range(2):
        with opened(folder) as chunks:
            chunks.put_later(0x00FF0C, lambda: made.append(1) or raw(1))
    with opened(folder) as chunks:
        assert (chunks.get(0x00FF0C), chunks.get(1), made) == (raw(1), None, [1])
    assert (folder / "000/000-255-012.bytes.lz4").is_file()


def test_queued_chunks_wait_while_the_server_is_busy(folder):
    looks, is_idle = [], threading.Event()
    with opened(folder, is_busy=lambda: looks.append(1) or not is_idle.is_set()) as chunks:
        chunks.put_later(1, lambda: raw(1))
        eventually(lambda: len(looks) > 1)
        assert not chunks.has(1)
        is_idle.set()
        eventually(lambda: chunks.has(1))


def test_damaged_file_reads_as_absent_and_is_written_again(folder):
    with opened(folder) as chunks:
        chunks.put(1, raw(1))
        chunk_path(folder, 1).write_bytes(b"rubbish")
        assert chunks.get(1) is None
        chunks.put_later(1, lambda: raw(1))
    assert chunks.get(1) == raw(1)


def test_full_queue_drops_chunks_instead_of_blocking(folder):
    go_on = threading.Event()
    with opened(folder) as chunks:
        for key in range(QUEUE_CHUNKS + 50):
            chunks.put_later(key, lambda: go_on.wait() and raw(1))
        go_on.set()
    assert len(list(folder.glob("*/*"))) == QUEUE_CHUNKS


def test_size_limit_holds_across_processes_and_lifts_when_files_are_deleted(folder):
    limit = 3 << 19
    with opened(folder, max_bytes=limit) as one, opened(folder, max_bytes=limit) as other:
        written = [
            chunks.put(2 * n + side, raw(1)) for n in range(2000) for side, chunks in enumerate((one, other))
        ]
    assert limit // 2 < disk_bytes(folder) <= limit
    assert not written[-1]
    shutil.rmtree(folder / "000")
    with opened(folder, max_bytes=limit) as chunks:
        assert chunks.put(1, raw(1))


def test_nothing_is_written_when_the_disk_is_nearly_full(folder):
    with opened(folder, min_free_bytes=1 << 60) as chunks:
        assert not chunks.put(1, raw(1))
    assert not folder.exists()


@pytest.mark.parametrize(("free_inodes", "is_written"), [(500, False), (501, True)])
def test_half_of_a_small_disks_inodes_are_left_for_edits(folder, monkeypatch, free_inodes, is_written):
    status = [*os.statvfs(folder.parent)]
    status[5:8] = 1000, free_inodes, free_inodes
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result(status))
    with opened(folder) as chunks:
        assert (chunks.put(1, raw(1)), chunks.room_bytes() > 0) == (is_written, is_written)


def test_linked_chunks_take_room_once_and_are_replaced_apart(folder):
    with opened(folder, max_bytes=1 << 20) as chunks:
        assert chunks.room_bytes() == 1 << 20
        assert not chunks.link(2, same_as=1)
        chunks.put(1, raw(1))
        one_file_bytes = disk_bytes(folder) + (folder / "000").stat().st_blocks * 512
        assert all(chunks.link(key, same_as=1) for key in range(2, 9))
        (folder / "bytes-used").unlink()
        assert chunks.room_bytes() == (1 << 20) - one_file_bytes
        chunks.put(2, raw(2))
        assert [chunks.get(key) for key in (1, 2, 3)] == [raw(1), raw(2), raw(1)]


def test_there_is_no_room_on_a_disk_that_is_nearly_full(folder):
    with opened(folder, min_free_bytes=1 << 60) as chunks:
        assert chunks.room_bytes() == 0
