"""The table of history's segments, which the journal has for new ones and `history.sqlite` for the rest."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection, connect

from chunkserve_storage.history import Label, Segment, Series, label_columns

CREATE_TABLE = """
CREATE TABLE history (
    series INTEGER NOT NULL, first_id INTEGER NOT NULL, last_id INTEGER NOT NULL, latest_ms INTEGER NOT NULL,
    record_count INTEGER NOT NULL, content_bytes INTEGER NOT NULL, materials BLOB NOT NULL,
    bloom BLOB NOT NULL, content BLOB NOT NULL
);
"""
# SQL's substr loads all of a segment for each part, which is too slow for a large import.
_MAX_LOADED_BYTES = 1 << 20
_FOLLOWING = "FROM history WHERE series = ? AND last_id > ? AND latest_ms >= ? ORDER BY last_id LIMIT ?"


def add_segments(database: Connection, segments: Iterable[Segment]) -> None:
    rows = ((*label, content) for label, content in segments)
    database.executemany("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def put_segment(database: Connection, segment: Segment) -> None:
    """In place of those within its ids."""
    database.execute("DELETE FROM history WHERE series = ? AND last_id BETWEEN ? AND ?", segment.label[:3])
    add_segments(database, [segment])


def newest_id(database: Connection) -> int:
    query = "SELECT max(last_id) FROM history WHERE series = ?"
    return max(database.execute(query, (series,)).fetchone()[0] or 0 for series in Series)


def select_labels(
    database: Connection, series: int, after_id: int, limit: int, since_ms: int = 0, with_bloom: bool = False
) -> list[Label]:
    query = f"SELECT {label_columns(with_bloom=with_bloom)} {_FOLLOWING}"
    return [Label(*row) for row in database.execute(query, (series, after_id, since_ms, limit))]


def select_part(database: Connection, label: Label, offset: int, length: int) -> Segment | None:
    """Of the segment that holds the label's last id."""
    query = f"SELECT rowid, {label_columns()} {_FOLLOWING}"
    rows = database.execute(query, (label.series, label.last_id - 1, 0, 1)).fetchall()
    if not rows or (found := Label(*rows[0][1:])).first_id > label.last_id:
        return None
    if found.content_bytes <= _MAX_LOADED_BYTES:
        query = "SELECT substr(content, ?, ?) FROM history WHERE rowid = ?"
        [(part,)] = database.execute(query, (offset + 1, length, rows[0][0])).fetchall()
        return Segment(found, part or b"")
    # A connection remembers each blob that it has opened until it is closed, so this one is not kept.
    path = Path(database.execute("PRAGMA database_list").fetchall()[0][2])
    with (
        closing(connect(f"{path.as_uri()}?mode=ro", uri=True)) as brief,
        brief.blobopen("history", "content", rows[0][0], readonly=True) as content,
    ):
        content.seek(min(offset, len(content)))
        return Segment(found, content.read(length))
