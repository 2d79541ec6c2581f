"""An SQLite file that processes share. A file lock orders them, as SQLite's would starve readers."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from chunkserve_storage.disk import free_bytes, inherit_owner
from chunkserve_storage.files.anchor import Anchor
from chunkserve_storage.locks import FileLock
from chunkserve_storage.store import DiskFull, StoreError, Unavailable

# Not WAL: SQLite before 3.51.3 can corrupt a WAL database that has several writers.
SETTINGS = "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"

# A commit that outgrows the cache syncs more often: this one holds a tick of falling cells. A new file gets
# pages that hold several of their frames, as each page costs its own system calls.
_TUNING = "PRAGMA page_size = 8192; PRAGMA cache_size = -4096; PRAGMA secure_delete = OFF;"
_SECONDS_TO_WAIT_FOR_OTHER_PROGRAMS = 5


class Database:
    """An SQLite file with the lock that orders its users."""

    def __init__(
        self,
        path: Path,
        lock_path: Path,
        prepare: Callable[[sqlite3.Connection], None],
        *,
        is_read_only: bool,
        remedy: str,
    ) -> None:
        """`prepare` has the file to itself. `remedy` says what to do about a damaged one."""
        self._path = path
        self._remedy = remedy
        self.anchor = Anchor()
        with ExitStack() as opened:
            self._lock = opened.enter_context(closing(FileLock(lock_path)))
            self._lock.prove()
            with self._lock.held(), self._naming_errors():
                self._connection = opened.enter_context(closing(self._connect(is_read_only)))
                self._connection.executescript(_TUNING + SETTINGS)
                self._connection.execute(f"PRAGMA query_only = {is_read_only}")
                prepare(self._connection)
                self.anchor = Anchor(path, lock_path)
            opened.pop_all()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock.held(shared=True), self._naming_errors():
            self.anchor.check()
            yield self._connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """In a transaction, which the caller commits."""
        with self._lock.held(), self._naming_errors():
            self.anchor.check()
            try:
                self._connection.execute("BEGIN IMMEDIATE")
                yield self._connection
            finally:
                self._connection.rollback()

    def close(self) -> None:
        with self._lock.held(shared=True):
            self._connection.close()
        self._lock.close()

    def _connect(self, is_read_only: bool) -> sqlite3.Connection:
        if not is_read_only and not self._path.exists():
            self._path.touch(0o600)  # it may hold a new secret, or the names of players
            inherit_owner(self._path)
        return sqlite3.connect(
            f"{self._path.absolute().as_uri()}?mode=rw",
            timeout=_SECONDS_TO_WAIT_FOR_OTHER_PROGRAMS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            self.anchor.check()
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise StoreError(f"{self._path} is damaged ({error}). {self._remedy}") from error
            if code == sqlite3.SQLITE_FULL or not free_bytes(self._path.parent):
                raise DiskFull("the world's disk is full") from error
            raise Unavailable(f"cannot use {self._path}: {error}") from error
