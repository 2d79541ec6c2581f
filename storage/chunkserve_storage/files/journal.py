"""The SQLite database that makes a commit atomic, and lists every edited chunk with its digest."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chunkserve_storage.chunk_files import encode
from chunkserve_storage.files.database import Database
from chunkserve_storage.files.recent_commits import RecentCommits
from chunkserve_storage.files.schema import upgrade
from chunkserve_storage.files.segment_table import add_segments
from chunkserve_storage.store import RECEIPT_SECONDS, Changes, Commit, Index, Receipt

FILE_NAME = "journal.sqlite"
LOCK_PATH = "run/journal.lock"
_REMEDY = "Move it away and it will be rebuilt; `chunkserve verify` then names any edit that was lost with it"

# In pages, as one string for a large world would take several times the memory of its index.
_INDEX_PAGE = """
SELECT max(key), group_concat(printf('%016X', key) || hex(digest), '')
FROM (SELECT key, digest FROM chunks WHERE key > ? AND digest NOT NULL ORDER BY key LIMIT 65536)
"""
_PENDING_FRAMES = """
SELECT key, frame FROM pending WHERE key > ? AND key NOT IN (SELECT value FROM json_each(?))
ORDER BY key LIMIT ?
"""
_UNACCOUNTED = """
SELECT value FROM json_each(?)
WHERE NOT EXISTS (SELECT 1 FROM chunks WHERE chunks.key = value AND digest NOT NULL)
AND NOT EXISTS (SELECT 1 FROM pending WHERE pending.key = value)
"""
_PUT_RECEIPT = "REPLACE INTO receipts VALUES (?, ?, ?)"


class NewJournal:
    """The journal of a folder that is no world yet."""

    def __init__(self, folder: Path, lock_path: Path) -> None:
        path = folder / FILE_NAME
        self._database = Database(
            path, lock_path, lambda new: upgrade(new, path), is_read_only=False, remedy=_REMEDY
        )

    def add_receipts(self, receipts: Iterable[Receipt]) -> None:
        with self._database.writing() as database:
            database.executemany(_PUT_RECEIPT, receipts)
            database.commit()

    def finish(self, revision: int, digests: Mapping[int, bytes], document_names: Sequence[str]) -> None:
        """Lists the files that the world starts with."""
        with self._database.writing() as database:
            _adopt(database, revision, digests, document_names)
            database.commit()

    def close(self) -> None:
        self._database.close()


class Journal:
    """The database of a folder's commits."""

    def __init__(self, folder: Path, *, is_read_only: bool = False) -> None:
        def prepare(database: sqlite3.Connection) -> None:
            upgrade(database, folder / FILE_NAME)
            self.recent = RecentCommits(None if is_read_only else folder / "run/board", _revision(database))

        self._database = Database(
            folder / FILE_NAME, folder / LOCK_PATH, prepare, is_read_only=is_read_only, remedy=_REMEDY
        )
        self.anchor = self._database.anchor

    def index(self) -> Index:
        with self.reading() as database:
            pages, last_key = [], -1
            while last_key is not None:
                [(last_key, page)] = database.execute(_INDEX_PAGE, (last_key,))
                pages.append(bytes.fromhex(page or ""))
            return Index.from_records(_revision(database), b"".join(pages))

    def changes_since(self, revision: int) -> Changes:
        with self.reading() as database:
            [(newest, documents_revision)] = database.execute(
                "SELECT newest_revision, documents_revision FROM world"
            )
            rows = database.execute("SELECT key, digest FROM chunks WHERE revision > ?", (revision,))
            return Changes(newest, dict(rows), documents_revision > revision)

    @contextmanager
    def chunk(self, key: int) -> Iterator[tuple[bytes | None, bytes | None]]:
        """A chunk's digest and pending frame. With no frame, its file cannot change during the block."""
        with self.reading() as database:
            query = "SELECT digest, frame FROM chunks LEFT JOIN pending USING (key) WHERE key = ?"
            rows = database.execute(query, (key,)).fetchall()
            yield rows[0] if rows else (None, None)

    def digests(self, keys: Iterable[int]) -> dict[int, bytes | None]:
        with self.reading() as database:
            query = "SELECT key, digest FROM chunks WHERE key IN (SELECT value FROM json_each(?))"
            return dict(database.execute(query, (json.dumps(list(keys)),)))

    def unaccounted(self, keys: NDArray[np.int64]) -> list[int]:
        """Those of the keys that should have no file."""
        with self.reading() as database:
            return [key for (key,) in database.execute(_UNACCOUNTED, (json.dumps(keys.tolist()),))]

    def listed_ns(self) -> int:
        with self.reading() as database:
            [(time_ns,)] = database.execute("SELECT listed_ns FROM world")
            return int(time_ns)

    def document_names(self) -> list[str]:
        with self.reading() as database:
            return [name for (name,) in database.execute("SELECT name FROM documents ORDER BY name")]

    def pending_documents(self) -> dict[str, bytes]:
        with self.reading() as database:
            return dict(database.execute("SELECT name, content FROM documents WHERE content NOT NULL"))

    def receipt(self, name: str) -> bytes | None:
        with self.reading() as database:
            query = "SELECT content FROM receipts WHERE name = ? AND expires > ?"
            rows = database.execute(query, (name, time.time())).fetchall()
            return bytes(rows[0][0]) if rows else None

    def receipts(self, earliest_expiry: int, limit: int) -> list[Receipt]:
        with self.reading() as database:
            query = "SELECT name, content, expires FROM receipts WHERE expires >= ? ORDER BY expires LIMIT ?"
            return list(map(Receipt._make, database.execute(query, (earliest_expiry, limit))))

    def pending_count(self) -> int:
        with self.reading() as database:
            [(count,)] = database.execute("SELECT count(*) FROM pending")
            return int(count)

    def pending_frames(
        self, *, after_key: int, limit: int, but_keys: Iterable[int]
    ) -> dict[int, bytes | None]:
        with self.reading() as database:
            return dict(database.execute(_PENDING_FRAMES, (after_key, json.dumps(list(but_keys)), limit)))

    def append(self, commit: Commit) -> None:
        frames = dict.fromkeys(commit.reverted, b"") | dict.fromkeys(commit.set_aside)
        frames |= {key: encode(raw, key) for key, raw in commit.raws.items()}
        digests = commit.changed_digests
        with self.writing() as database:
            revision = self.recent.revision() + commit.makes_revision
            _index(database, revision, digests)
            database.executemany("REPLACE INTO pending VALUES (?, ?)", frames.items())
            if commit.documents:
                database.executemany("REPLACE INTO documents VALUES (?, ?)", commit.documents.items())
                database.execute("UPDATE world SET documents_revision = ?", (revision,))
            if commit.receipts:
                _add_receipts(database, commit.receipts)
            add_segments(database, commit.history)
            database.commit()
            if digests and not commit.documents:
                self.recent.post(revision, digests)
            self.recent.set_revision(revision)

    def adopt(self, revision: int, digests: Mapping[int, bytes], document_names: Sequence[str] = ()) -> None:
        """List files that are already in place. Any `document_names` take the place of those listed."""
        with self.writing() as database:
            _adopt(database, revision, digests, document_names)
            database.commit()
            self.recent.set_revision(revision)

    def mark_listed(self, time_ns: int) -> None:
        with self.writing() as database:
            database.execute("UPDATE world SET listed_ns = ?", (time_ns,))
            database.commit()

    def mark_flushed(self, *, keys: Iterable[int] = (), document_names: Iterable[str] = ()) -> None:
        with self.writing() as database:
            database.executemany("DELETE FROM pending WHERE key = ?", zip(keys))
            database.executemany("UPDATE documents SET content = NULL WHERE name = ?", zip(document_names))
            database.commit()

    def close(self) -> None:
        self._database.close()
        self.recent.close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._database.reading() as database:
            # A writer that died just after its commit has left the recent commits behind.
            self.recent.set_revision(_revision(database))
            yield database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._database.writing() as database:
            self.recent.set_revision(_revision(database))
            yield database


def _adopt(
    database: sqlite3.Connection, revision: int, digests: Mapping[int, bytes], document_names: Sequence[str]
) -> None:
    _index(database, revision, digests)
    if document_names:
        database.execute("DELETE FROM documents WHERE content IS NULL")
        database.executemany("INSERT OR IGNORE INTO documents VALUES (?, NULL)", zip(document_names))


def _index(database: sqlite3.Connection, revision: int, digests: Mapping[int, bytes | None]) -> None:
    rows = ((key, revision, digest) for key, digest in digests.items())
    database.executemany("REPLACE INTO chunks VALUES (?, ?, ?)", rows)
    database.execute("UPDATE world SET newest_revision = ?", (revision,))


def _add_receipts(database: sqlite3.Connection, receipts: Mapping[str, bytes]) -> None:
    now = int(time.time())
    # Each commit drops a few more than it adds, so that none pays for a whole day's.
    database.execute(
        "DELETE FROM receipts WHERE name IN (SELECT name FROM receipts WHERE expires <= ? LIMIT ?)",
        (now, 4 * len(receipts)),
    )
    rows = ((name, content, now + RECEIPT_SECONDS) for name, content in receipts.items())
    database.executemany(_PUT_RECEIPT, rows)


def _revision(database: sqlite3.Connection) -> int:
    [(revision,)] = database.execute("SELECT newest_revision FROM world")
    return int(revision)
