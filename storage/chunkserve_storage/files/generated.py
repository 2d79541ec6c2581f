"""Chunks as the generator made them. They can be made again, so no failure here is an error."""

import itertools
import os
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from chunkserve_storage.background import Background
from chunkserve_storage.chunk_files import (
    MAX_FRAME_BYTES,
    BadFrame,
    chunk_path,
    chunk_path_text,
    decode,
    encode,
    read_frame,
)
from chunkserve_storage.disk import GIB, make_folder, replace_quickly, spare_bytes
from chunkserve_storage.files import journal
from chunkserve_storage.files.anchor import Anchor
from chunkserve_storage.locks import FileLock
from chunkserve_storage.reading import TooLarge, read_limited

MAX_BYTES = 2 * GIB
MIN_FREE_BYTES = GIB
QUEUE_CHUNKS = 1024
# What a name takes in its folder, which is all that a link takes.
LINK_BYTES = 48

# These files are only a cache, so writing them takes a few percent of the time, and comes after the answer.
_TURN_SECONDS, _CHUNKS_IN_A_TURN = 0.1, 12
_STAT_BLOCK_BYTES = 512
_GRANTS = 1024


class GeneratedChunks:
    """The files in `generated/`, within a limit on their size."""

    def __init__(
        self,
        folder: Path,
        *,
        max_bytes: int = MAX_BYTES,
        min_free_bytes: int = MIN_FREE_BYTES,
        is_busy: Callable[[], object] = lambda: False,
    ) -> None:
        """`folder` is the `generated/` folder itself. Nothing queued is written while `is_busy()`."""
        self._is_busy = is_busy
        self._folder = folder
        self._min_free_bytes = min_free_bytes
        self._quota = _Quota(folder, max_bytes)
        # Another world's terrain must not come out of here, nor this one's go there.
        self._anchor = Anchor(folder.parent, folder.parent / journal.FILE_NAME)
        self._queued: dict[int, Callable[[], bytes]] = {}
        self._writer = Background("generated", self._write_some, delay_seconds=_TURN_SECONDS)

    def has(self, key: int) -> bool:
        return os.access(chunk_path(self._folder, key), os.F_OK)

    def get(self, key: int) -> bytes | None:
        """None if the file is absent or damaged. A damaged one is removed, to be written again."""
        path = chunk_path(self._folder, key)
        try:
            frame = read_frame(path)
            return decode(frame) if self._anchor.holds() else None
        except BadFrame:
            with suppress(OSError):
                path.unlink()
        except OSError:
            pass
        return None

    def put(self, key: int, raw: bytes) -> bool:
        """Whether the file was written, which it is not once a disk limit is reached."""
        frame = encode(raw)
        try:
            if not self._may_write() or not self._quota.take(len(frame)):
                return False
            replace_quickly(chunk_path_text(self._folder, key), frame)
        except OSError:
            return False
        return True

    def link(self, key: int, same_as: int) -> bool:
        """Whether `key` now shares the file of an equal chunk, to save its blocks. If not, `put` it."""
        try:
            if not self._may_write() or not self._quota.take(0):
                return False
            os.link(chunk_path_text(self._folder, same_as), chunk_path_text(self._folder, key))
        except OSError:
            return False
        return True

    def room_bytes(self, *, recount: bool = False) -> int:
        """What can be written before a limit is reached. It may be too little, unless all is recounted."""
        spare_disk_bytes = spare_bytes(self._folder.parent, self._min_free_bytes)
        return max(min(self._quota.room_bytes(recount), spare_disk_bytes), 0)

    def has_room(self) -> bool:
        """For `put_later`."""
        return len(self._queued) < QUEUE_CHUNKS

    def put_later(self, key: int, make_raw: Callable[[], bytes]) -> None:
        """Write the file in the background, unless it exists or the queue is full."""
        if self.has_room():
            self._queued[key] = make_raw
            self._writer.wake()

    def close(self) -> None:
        """Write what is queued."""
        self._writer.close()
        self._write_queued(QUEUE_CHUNKS, lambda: False)

    def _may_write(self) -> bool:
        return spare_bytes(self._folder.parent, self._min_free_bytes) > 0 and self._anchor.holds()

    def _write_some(self) -> None:
        self._write_queued(_CHUNKS_IN_A_TURN, self._is_busy)
        if self._queued:
            self._writer.wake()

    def _write_queued(self, count: int, must_stop: Callable[[], object]) -> None:
        for key, make_raw in itertools.islice(self._queued.copy().items(), count):
            if must_stop():
                return
            try:
                if not self.has(key):
                    self.put(key, make_raw())
            finally:
                del self._queued[key]


class _Quota:
    """Counts disk blocks for all processes, through a ledger from which each takes a grant at a time.

    Unused grants and deleted files make the ledger too high, so it is counted afresh before it says no.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._ledger = folder / "bytes-used"
        self._max_bytes = max_bytes
        self._granted_bytes = 0
        self._block_bytes = 1
        self._may_recount = True
        self._lock = threading.Lock()

    def take(self, file_bytes: int) -> bool:
        with self._lock:
            if self._granted_bytes < self._on_disk(file_bytes):
                self._take_grant()
            if self._granted_bytes < self._on_disk(file_bytes):
                return False
            self._granted_bytes -= self._on_disk(file_bytes)
            return True

    def room_bytes(self, recount: bool) -> int:
        return self._max_bytes - self._used_bytes(recount)

    def _used_bytes(self, recount: bool) -> int:
        recorded = b""
        with suppress(FileNotFoundError, NotADirectoryError, TooLarge):
            recorded = read_limited(self._ledger, max_bytes=64)
        if not recorded.isdigit():
            return self._count()
        # The margin stands for grants that other processes have yet to use.
        return min(int(recorded), self._count() + self._max_bytes // 16) if recount else int(recorded)

    def _on_disk(self, file_bytes: int) -> int:
        return -(-file_bytes // self._block_bytes) * self._block_bytes or LINK_BYTES

    def _take_grant(self) -> None:
        make_folder(self._folder, in_world=True)
        self._block_bytes = os.statvfs(self._folder).f_frsize
        grant_bytes = self._on_disk(max(self._max_bytes // _GRANTS, MAX_FRAME_BYTES))
        with closing(FileLock(self._ledger)) as lock, lock.held():
            used_bytes = self._used_bytes(recount=False)
            if used_bytes + grant_bytes > self._max_bytes and self._may_recount:
                self._may_recount = False
                used_bytes = self._used_bytes(recount=True)
            if used_bytes + grant_bytes <= self._max_bytes:
                self._ledger.write_bytes(b"%d" % (used_bytes + grant_bytes))
                self._granted_bytes += grant_bytes

    def _count(self) -> int:
        blocks = 0.0
        for subfolder in self._folder.glob("*/"):
            blocks += subfolder.stat().st_blocks
            with os.scandir(subfolder) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        blocks += entry.stat().st_blocks / max(entry.stat().st_nlink, 1)
        return round(blocks) * _STAT_BLOCK_BYTES
