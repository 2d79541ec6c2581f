"""The journal's tables. A new journal is made the way that an old one is upgraded: format by format."""

import sqlite3
from contextlib import closing
from pathlib import Path

from chunkserve_storage.files.segment_table import CREATE_TABLE
from chunkserve_storage.formats import EARLIER_SERVER_RUNS, FORMAT
from chunkserve_storage.locks import FileLock
from chunkserve_storage.store import StoreError

_FORMAT_1 = """
CREATE TABLE state (revision INTEGER NOT NULL, documents_revision INTEGER NOT NULL);
INSERT INTO state VALUES (0, 0);
-- The digest is NULL once a chunk is no longer edited.
CREATE TABLE chunks (key INTEGER PRIMARY KEY, revision INTEGER NOT NULL, digest BLOB);
CREATE INDEX chunks_by_revision ON chunks (revision);
-- Chunks whose file is not up to date yet. The frame is NULL if the file is to be set aside,
-- and empty if it is to be removed.
CREATE TABLE pending (key INTEGER PRIMARY KEY, frame BLOB);
-- The content is NULL once the file is up to date.
CREATE TABLE documents (name TEXT PRIMARY KEY, content BLOB);
CREATE TABLE receipts (name TEXT PRIMARY KEY, content BLOB NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX receipts_by_expiry ON receipts (expires);
"""

_FORMAT_2 = f"""
-- Stops any server of format 1 that is still running, as it reads this table before all else.
ALTER TABLE state RENAME TO world;
-- Subfolders of edited/ that have not changed since this time hold no file that the journal lacks.
ALTER TABLE world ADD listed_ns INTEGER NOT NULL DEFAULT 0;
-- History that is not in history.sqlite yet, and the id of the last entry that went there.
{CREATE_TABLE}
ALTER TABLE world ADD flushed_history_id INTEGER NOT NULL DEFAULT 0;
"""

_FORMAT_3 = """
-- Stops any server of format 2 that is still running, as it names this column in each read of the journal.
ALTER TABLE world RENAME revision TO newest_revision;
"""

_STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)


def upgrade(database: sqlite3.Connection, path: Path) -> None:
    """In one transaction. The caller keeps other processes out."""
    [(stored_format,)] = database.execute("PRAGMA user_version")
    if stored_format > FORMAT:
        raise StoreError(f"{path} was written by a newer release of chunkserve")
    if stored_format < FORMAT:
        for lease_path in path.parent.glob("run/*.lease"):
            with closing(FileLock(lease_path)) as lease:
                if not lease.try_keep():
                    raise StoreError(EARLIER_SERVER_RUNS)
        steps = "".join(_STEPS[stored_format:])
        database.executescript(f"BEGIN; {steps} PRAGMA user_version = {FORMAT}; COMMIT;")
