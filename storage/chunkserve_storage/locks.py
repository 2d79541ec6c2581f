"""Locks between threads and processes. The kernel frees them when their process dies."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from chunkserve_storage.disk import inherit_owner
from chunkserve_storage.store import StoreError

MOUNTS = Path("/proc/self/mountinfo")


class FileLock:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            # In some shared folders, a lock on the descriptor that made the file excludes nobody.
            os.close(os.open(path, os.O_RDONLY | os.O_CREAT, 0o666))
            inherit_owner(path)
        self._path = path
        self._descriptor = os.open(path, os.O_RDONLY)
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

    def prove(self) -> None:
        """Raises unless this lock, which the caller holds, keeps a rival out."""
        with closing(FileLock(self._path)) as rival:
            if rival.try_keep() or _is_docker_desktop_share(self._path):
                raise StoreError(
                    f"locks are not reliable on the file system of {self._path}, so edits could be lost. "
                    "Keep the world on a local disk; in Docker, in a named volume and not a bind mount"
                )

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


def _is_docker_desktop_share(path: Path) -> bool:
    """Its locks pass a quick trial and fail later: https://github.com/docker/for-mac/issues/7004."""
    device = path.stat().st_dev
    with suppress(OSError):
        mounts = MOUNTS.read_bytes().splitlines()
        number = b"%d:%d" % (os.major(device), os.minor(device))
        return any(mount.split()[2] == number and b" - fakeowner " in mount for mount in mounts)
    return False
