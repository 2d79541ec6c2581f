"""History in the table `chunkserve.history`."""

from collections.abc import Iterable, Sequence
from typing import Any

from chunkserve_storage.history import HistoryLog, Label, Segment, Series, label_columns
from chunkserve_storage.postgres.connections import Connections, Cursor
from chunkserve_storage.postgres.timeline import Timeline

_NEWEST_ID = "SELECT greatest(0, {})".format(
    ", ".join(f"(SELECT max(last_id) FROM chunkserve.history WHERE series = {series:d})" for series in Series)
)
_LABELS = """
    SELECT {} FROM chunkserve.history WHERE series = %s AND last_id > %s AND latest_ms >= %s
    ORDER BY last_id LIMIT %s
"""
_READ = f"""
    SELECT found.*
    FROM unnest(%b::smallint[], %b::bigint[]) WITH ORDINALITY AS asked (kind, id, place), LATERAL (
        SELECT {label_columns()}, substr(content, %s::integer + 1, %s::integer) FROM chunkserve.history
        WHERE series = kind AND last_id >= id ORDER BY last_id LIMIT 1
    ) AS found ORDER BY place
"""
_INSERT = "INSERT INTO chunkserve.history VALUES (%b, %b, %b, %b, %b, %b, %b, %b, %b)"
# Not the write lock: commits only add segments after all others.
_TAKE_TIDYING_LOCK = "BEGIN; SELECT pg_advisory_xact_lock(hashtext('chunkserve history'))"
_IS_CUT_AFTER = """
    SELECT first_id <= %(id)s FROM chunkserve.history WHERE series = %(series)s AND last_id > %(id)s
    ORDER BY last_id LIMIT 1
"""
_DELETE = "DELETE FROM chunkserve.history WHERE series = %s AND last_id BETWEEN %s AND %s"


def add_segments(cursor: Cursor, segments: Iterable[Segment]) -> None:
    for label, content in segments:
        cursor.execute(_INSERT, [*label, content])


def put_segments(cursor: Cursor, segments: Iterable[Segment]) -> None:
    """Each in place of those within its ids."""
    for segment in segments:
        cursor.execute(_DELETE, segment.label[:3])
        add_segments(cursor, [segment])


class PostgresHistory(HistoryLog):
    """The segments of a world in a database."""

    def __init__(self, connections: Connections, timeline: Timeline) -> None:
        self._connections = connections
        self._timeline = timeline

    def newest_id(self) -> int:
        return int(self._rows(_NEWEST_ID)[0][0])

    def labels(
        self, series: int, after_id: int, *, limit: int, since_ms: int = 0, with_bloom: bool = False
    ) -> list[Label]:
        query = _LABELS.format(label_columns(with_bloom=with_bloom))
        return [Label(*row) for row in self._rows(query, int(series), after_id, since_ms, limit)]

    def read(self, labels: Sequence[Label], offset: int, length: int) -> list[Segment]:
        series, last_ids = [label.series for label in labels], [label.last_id for label in labels]
        rows = self._rows(_READ, series, last_ids, offset, length)
        return [Segment(Label(*found), content) for *found, content in rows]

    def replace(self, segment: Segment) -> None:
        series, first_id, last_id = segment.label[:3]
        self._timeline.check()
        with self._connections.begin(_TAKE_TIDYING_LOCK) as cursor:
            for entry_id in (first_id - 1, last_id):
                if cursor.execute(_IS_CUT_AFTER, {"series": series, "id": entry_id}).fetchone() == (True,):
                    return
            put_segments(cursor, [segment])
            cursor.connection.commit()

    def _rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        rows = self._connections.rows(query, *parameters)
        self._timeline.check()
        return rows
