"""The SQLite database that makes a batch atomic, and lists every edited chunk with its digest."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from chunkserve_storage.chunk_files import encode
from chunkserve_storage.disk import free_bytes, inherit_owner
from chunkserve_storage.files.board import Board
from chunkserve_storage.files.schema import upgrade
from chunkserve_storage.formats import upgraded
from chunkserve_storage.locks import FileLock
from chunkserve_storage.store import (
    RECEIPT_SECONDS,
    Changes,
    Commit,
    DiskFull,
    Index,
    StoreError,
    Unavailable,
)

FILE_NAME = "journal.sqlite"
# Not WAL: SQLite before 3.51.3 can corrupt a WAL database that has several writers.
SETTINGS = "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA;"

# In pages, as one string for a large world would take several times the memory of its index.
_INDEX_PAGE = """
SELECT max(key), group_concat(printf('%016X', key) || hex(digest), '')
FROM (SELECT key, digest FROM chunks WHERE key > ? AND digest NOT NULL ORDER BY key LIMIT 65536)
"""
_SECONDS_TO_WAIT_FOR_OTHER_PROGRAMS = 5


class Journal:
    """Its own file lock orders readers and writers: SQLite's would make them poll, and starve readers."""

    def __init__(self, folder: Path, run_folder: Path) -> None:
        self._path = folder / FILE_NAME
        self._lock = FileLock(run_folder / "journal.lock")
        with self._lock.held(), self._naming_errors():
            if not self._path.exists():
                self._path.touch(0o600)  # a new secret passes through it
                inherit_owner(self._path)
            self._database = sqlite3.connect(
                self._path, _SECONDS_TO_WAIT_FOR_OTHER_PROGRAMS, isolation_level=None, check_same_thread=False
            )
            self._database.executescript(SETTINGS + "PRAGMA secure_delete = OFF;")
            upgrade(self._database, self._path)
            self.board = Board(run_folder / "board", self._revision())

    def index(self) -> Index:
        with self._reading() as database:
            pages, last_key = [], -1
            while last_key is not None:
                [(last_key, page)] = database.execute(_INDEX_PAGE, (last_key,))
                pages.append(bytes.fromhex(page or ""))
            return Index.from_records(self._revision(), b"".join(pages))

    def changes_since(self, revision: int | None) -> Changes:
        with self._reading() as database:
            [(newest, documents_revision)] = database.execute(
                "SELECT revision, documents_revision FROM world"
            )
            if revision is None:
                rows = database.execute("SELECT key, digest FROM chunks WHERE digest NOT NULL")
            else:
                rows = database.execute("SELECT key, digest FROM chunks WHERE revision > ?", (revision,))
            return Changes(newest, dict(rows), revision is None or documents_revision > revision)

    @contextmanager
    def chunk(self, key: int) -> Iterator[tuple[bytes | None, bytes | None]]:
        """A chunk's digest and pending frame. With no frame, its file cannot change during the block."""
        with self._reading() as database:
            query = "SELECT digest, frame FROM chunks LEFT JOIN pending USING (key) WHERE key = ?"
            rows = database.execute(query, (key,)).fetchall()
            yield rows[0] if rows else (None, None)

    def accounted_keys(self) -> set[int]:
        """The keys that may have a file."""
        with self._reading() as database:
            query = "SELECT key FROM chunks WHERE digest NOT NULL UNION ALL SELECT key FROM pending"
            return {key for (key,) in database.execute(query)}

    def documents(self) -> dict[str, bytes | None]:
        """Each document's name, with its content if its file is not up to date."""
        with self._reading() as database:
            return dict(database.execute("SELECT name, content FROM documents"))

    def receipt(self, name: str) -> bytes | None:
        with self._reading() as database:
            query = "SELECT content FROM receipts WHERE name = ? AND expires > ?"
            rows = database.execute(query, (name, time.time())).fetchall()
            return bytes(rows[0][0]) if rows else None

    def pending_count(self) -> int:
        with self._reading() as database:
            [(count,)] = database.execute("SELECT count(*) FROM pending")
            return int(count)

    def pending_frames(self, *, after_key: int, limit: int) -> dict[int, bytes | None]:
        with self._reading() as database:
            query = "SELECT key, frame FROM pending WHERE key > ? ORDER BY key LIMIT ?"
            return dict(database.execute(query, (after_key, limit)))

    def append(self, batch: Commit) -> None:
        frames = {key: encode(raw) for key, raw in batch.raws.items()}
        digests, gone = batch.digests, dict.fromkeys(batch.set_aside)
        with self._writing() as database:
            revision = self.board.revision() + batch.makes_revision
            self._index(revision, {**digests, **gone})
            database.executemany("REPLACE INTO pending VALUES (?, ?)", {**frames, **gone}.items())
            if batch.documents:
                database.executemany(
                    "REPLACE INTO documents VALUES (?, ?)", upgraded(batch.documents).items()
                )
                database.execute("UPDATE world SET documents_revision = ?", (revision,))
            if batch.receipts:
                self._add_receipts(batch.receipts)
            database.commit()
            if digests and not gone and not batch.documents:
                self.board.post(revision, digests)
            self.board.set_revision(revision)

    def adopt(self, revision: int, digests: Mapping[int, bytes], document_names: Iterable[str]) -> None:
        """List files that are already in place."""
        with self._writing() as database:
            self._index(revision, digests)
            database.executemany("INSERT OR IGNORE INTO documents VALUES (?, NULL)", zip(document_names))
            database.commit()
            self.board.set_revision(revision)

    def mark_flushed(self, *, keys: Iterable[int] = (), document_names: Iterable[str] = ()) -> None:
        with self._writing() as database:
            database.executemany("DELETE FROM pending WHERE key = ?", zip(keys))
            database.executemany("UPDATE documents SET content = NULL WHERE name = ?", zip(document_names))
            database.commit()

    def close(self) -> None:
        with self._lock.held(shared=True):
            self._database.close()
        self._lock.close()

    def _index(self, revision: int, digests: Mapping[int, bytes | None]) -> None:
        rows = ((key, revision, digest) for key, digest in digests.items())
        self._database.executemany("REPLACE INTO chunks VALUES (?, ?, ?)", rows)
        self._database.execute("UPDATE world SET revision = ?", (revision,))

    def _add_receipts(self, receipts: Mapping[str, bytes]) -> None:
        now = int(time.time())
        # Each commit drops a few more than it adds, so that none pays for a whole day's.
        self._database.execute(
            "DELETE FROM receipts WHERE name IN (SELECT name FROM receipts WHERE expires <= ? LIMIT ?)",
            (now, 4 * len(receipts)),
        )
        rows = ((name, content, now + RECEIPT_SECONDS) for name, content in receipts.items())
        self._database.executemany("REPLACE INTO receipts VALUES (?, ?, ?)", rows)

    def _revision(self) -> int:
        [(revision,)] = self._database.execute("SELECT revision FROM world")
        return int(revision)

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock.held(shared=True), self._naming_errors():
            # A writer that died just after its commit has left the board behind.
            self.board.set_revision(self._revision())
            yield self._database

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock.held(), self._naming_errors():
            try:
                self._database.execute("BEGIN IMMEDIATE")
                self.board.set_revision(self._revision())
                yield self._database
            finally:
                self._database.rollback()

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise StoreError(
                    f"{self._path} is damaged ({error}). If the server last stopped cleanly, "
                    "move it away and it will be rebuilt from the chunk files"
                ) from error
            if code == sqlite3.SQLITE_FULL or not free_bytes(self._path.parent):
                raise DiskFull("the world's disk is full") from error
            raise Unavailable(f"cannot use {self._path}: {error}") from error
