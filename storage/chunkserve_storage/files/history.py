"""History in a folder. A commit's segments go to the journal with its chunks, and on to `history.sqlite`."""

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection

from chunkserve_storage.files import segment_table as table
from chunkserve_storage.files.database import Database
from chunkserve_storage.files.journal import Journal
from chunkserve_storage.history import HistoryLog, Label, Segment, Series, now_ms
from chunkserve_storage.store import StoreError

FILE_NAME = "history.sqlite"
LOCK_PATH = "run/history.lock"

_REMEDY = "Move it away, and history starts anew; the world's cells are not in it"
# The file shrinks when history is trimmed.
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN; {table.CREATE_TABLE} CREATE UNIQUE INDEX history_by_id ON history (series, last_id); COMMIT;
"""
_NEWEST_ID = "SELECT max(flushed_history_id, (SELECT coalesce(max(last_id), 0) FROM history)) FROM world"
_PENDING = "SELECT * FROM history ORDER BY rowid"
# Commits wait while these are read.
_FLUSH_BYTES = 1 << 22

logger = logging.getLogger("chunkserve.storage")


class FileHistory(HistoryLog):
    """The segments of a world in a folder. The journal is asked first, so one that moves on is not missed."""

    def __init__(self, journal: Journal, folder: Path, lock_path: Path, *, is_read_only: bool) -> None:
        self._journal = journal
        self._archive = open_archive(folder, lock_path, is_read_only=is_read_only)
        try:
            # A journal that was rebuilt does not know it.
            self._first_newest_id = self._check_whole(folder / FILE_NAME, is_read_only)
        except BaseException:
            self._archive.close()
            raise

    def newest_id(self) -> int:
        with self._journal.reading() as database:
            return max(int(database.execute(_NEWEST_ID).fetchone()[0]), self._first_newest_id)

    def labels(
        self, series: int, after_id: int, *, limit: int, since_ms: int = 0, with_bloom: bool = False
    ) -> list[Label]:
        with self._journal.reading() as database:
            pending = table.select_labels(database, series, after_id, limit, since_ms, with_bloom)
        with self._archive.reading() as database:
            labels = table.select_labels(database, series, after_id, limit, since_ms, with_bloom)
        last_id = labels[-1].last_id if labels else 0
        return [*labels, *(label for label in pending if label.last_id > last_id)][:limit]

    def read(self, labels: Sequence[Label], offset: int, length: int) -> list[Segment]:
        return [self._read_one(label, offset, length) for label in labels]

    def replace(self, segment: Segment) -> None:
        self.flush()
        series, first_id, last_id = segment.label[:3]
        with self._archive.writing() as database:
            for entry_id in (first_id - 1, last_id):
                if any(
                    label.first_id <= entry_id for label in table.select_labels(database, series, entry_id, 1)
                ):
                    return
            table.put_segment(database, segment)
            database.commit()

    def has_pending(self) -> bool:
        with self._journal.reading() as database:
            return bool(database.execute("SELECT 1 FROM history LIMIT 1").fetchall())

    def flush(self) -> None:
        """Moves on all that was committed before the call."""
        newest_id, moved_id = self.newest_id(), 0
        while moved_id < newest_id and (segments := self._oldest_pending()):
            with self._archive.writing() as database:
                archived_id = table.newest_id(database)
                table.add_segments(database, (new for new in segments if new.label.last_id > archived_id))
                database.commit()
            moved_id = segments[-1].label.last_id
            with self._journal.writing() as database:
                database.execute("DELETE FROM history WHERE last_id <= ?", (moved_id,))
                database.execute(
                    "UPDATE world SET flushed_history_id = max(flushed_history_id, ?)", (moved_id,)
                )
                database.commit()

    def close(self) -> None:
        self._archive.close()

    def _read_one(self, label: Label, offset: int, length: int) -> Segment:
        # Most are in the archive, and the journal is often busy. One may move between the first two tries.
        for source in (self._archive, self._journal, self._archive):
            with source.reading() as database:
                if segment := table.select_part(database, label, offset, length):
                    return segment
        raise StoreError(f"the world's history has lost entry {label.last_id}")

    def _oldest_pending(self) -> list[Segment]:
        segments, total_bytes = [], 0
        with self._journal.reading() as database, closing(database.execute(_PENDING)) as rows:
            for *columns, content in rows:
                segments.append(Segment(Label(*columns), content))
                if (total_bytes := total_bytes + len(content)) > _FLUSH_BYTES:
                    break
        return segments

    def _check_whole(self, path: Path, is_read_only: bool) -> int:
        """Returns the archive's newest id. If it was lost, ids go on, and readers are told of the gap."""
        with self._journal.reading() as database:
            [(flushed_id,)] = database.execute("SELECT flushed_history_id FROM world")
        with self._archive.reading() if is_read_only else self._archive.writing() as database:
            archived_id = table.newest_id(database)
            if 0 < archived_id < flushed_id:
                raise StoreError(f"{path} is older than the rest of the world. {_REMEDY}")
            if archived_id < flushed_id:
                logger.warning("%s was lost, so history starts after entry %d", path, flushed_id)
                table.add_segments(database, (Segment.gap(series, flushed_id, now_ms()) for series in Series))
                database.commit()
        return archived_id


def open_archive(folder: Path, lock_path: Path, *, is_read_only: bool = False) -> Database:
    def prepare(database: Connection) -> None:
        if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
            database.executescript(_SCHEMA)

    return Database(folder / FILE_NAME, lock_path, prepare, is_read_only=is_read_only, remedy=_REMEDY)
