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
# Their locks may pass a trial and still fail. Other machines do not see this one's shared memory, and for
# Docker Desktop's bind mounts see https://github.com/docker/for-mac/issues/7004.
_SHARES = (b"nfs", b"nfs4", b"cifs", b"smb3", b"fuse.sshfs", b"fakeowner")


class FileLock:
    """A lock on a file, which keeps out other threads and other processes."""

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
        """Raises unless this lock keeps a rival out."""
        if not _is_share(self._path):
            with self.held(), closing(FileLock(self._path)) as rival:
                if not rival.try_keep():
                    return
        raise StoreError(
            f"locks are not reliable on the file system of {self._path}, so edits could be lost. "
            "Keep the world on a local disk; in Docker, in a named volume and not a bind mount"
        )

    def close(self) -> None:
        with self._threads:
            os.close(self._descriptor)
            self._descriptor = -1


class FairLock:
    """A file lock that is taken in turn. The next in line waits in a gate, ahead of the holder."""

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


def _is_share(path: Path) -> bool:
    device = path.stat().st_dev
    number = b"%d:%d" % (os.major(device), os.minor(device))
    with suppress(OSError):
        for mount in MOUNTS.read_bytes().splitlines():
            if mount.split()[2] == number:
                return mount.partition(b" - ")[2].split()[0] in _SHARES
    return False
