"""Locks between threads and processes. The kernel frees them when their process dies."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from chunkserve_storage.disk import inherit_owner


class FileLock:
    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | (0 if path.is_dir() else os.O_CREAT), 0o666)
        if not path.is_dir():
            inherit_owner(path)
        self._threads = threading.Lock()

    @contextmanager
    def held(self, *, shared: bool = False) -> Iterator[None]:
        """A shared lock admits other processes that share it, but no other thread of this one."""
        with self._threads:
            fcntl.flock(self._descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)

    def try_keep(self) -> bool:
        """Take the lock until `close`, unless another process has it."""
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        with self._threads:
            os.close(self._descriptor)
            self._descriptor = -1


class FairLock:
    """The next in line waits inside a gate, so a holder that comes straight back queues behind it."""

    def __init__(self, path: Path) -> None:
        self._gate = FileLock(path.with_suffix(".gate"))
        self._lock = FileLock(path)

    @contextmanager
    def held(self) -> Iterator[None]:
        with ExitStack() as stack:
            with self._gate.held():
                stack.enter_context(self._lock.held())
            yield

    def close(self) -> None:
        self._gate.close()
        self._lock.close()
