"""The store for any number of machines: a world in a PostgreSQL database."""

import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from chunkserve_storage.chunk_files import encode
from chunkserve_storage.contents import Batch
from chunkserve_storage.damage import checked_raw
from chunkserve_storage.documents import check_sizes
from chunkserve_storage.postgres.connections import Connections, last_row
from chunkserve_storage.postgres.history import PostgresHistory, add_segments
from chunkserve_storage.postgres.leases import Leases
from chunkserve_storage.postgres.schema import ensure_world, restore_world, vacant
from chunkserve_storage.postgres.timeline import KEPT_MARKS, Position, Timeline
from chunkserve_storage.postgres.watch import CHANNEL, CommitListener
from chunkserve_storage.store import (
    RECEIPT_SECONDS,
    Changes,
    Commit,
    Damaged,
    Index,
    Receipt,
    Store,
    StoreError,
)

TAKE_WRITE_LOCK = "BEGIN; SELECT FROM chunkserve.world FOR UPDATE; SELECT * FROM chunkserve.locate({})"

# One statement, so that the revision and the chunks come from one snapshot.
CHANGES_SINCE = """
    SELECT located.*, documents_revision, keys, digests
    FROM chunkserve.locate(%s) AS located, chunkserve.world, (
        SELECT array_agg(key) AS keys, array_agg(digest) AS digests FROM chunkserve.chunks WHERE revision > %s
    ) AS changed
"""

INDEX = """
    SELECT *
    FROM chunkserve.locate(%s), (
        SELECT string_agg(int8send(key) || digest, '') AS records FROM chunkserve.chunks
        WHERE digest IS NOT NULL
    ) AS edited
"""

# A chunk with a null frame is no longer edited.
WRITE_REVISION = f"""
    WITH kept AS (
        INSERT INTO chunkserve.damaged
        SELECT key, revision, digest, frame FROM chunkserve.chunks
        WHERE key = ANY(%(set_aside)b::bigint[]) AND digest IS NOT NULL
    ), chunks AS (
        INSERT INTO chunkserve.chunks (key, revision, digest, frame)
        SELECT key, %(revision)b::bigint, digest, frame
        FROM unnest(%(keys)b::bigint[], %(digests)b::bytea[], %(frames)b::bytea[])
            AS new (key, digest, frame)
        ON CONFLICT (key) DO UPDATE
        SET revision = excluded.revision, digest = excluded.digest, frame = excluded.frame
    ), marked AS (
        INSERT INTO chunkserve.marks VALUES (%(revision)b::bigint, %(mark)b::bigint)
        ON CONFLICT (revision) DO UPDATE SET mark = excluded.mark
    ), forgotten AS (
        DELETE FROM chunkserve.marks WHERE revision = %(revision)b::bigint - {KEPT_MARKS}
    )
    UPDATE chunkserve.world SET revision = %(revision)b::bigint
    RETURNING pg_notify('{CHANNEL}', '')
"""

WRITE_DOCUMENTS = """
    WITH marked AS (UPDATE chunkserve.world SET documents_revision = revision)
    INSERT INTO chunkserve.documents SELECT * FROM unnest(%b::text[], %b::bytea[])
    ON CONFLICT (name) DO UPDATE SET content = excluded.content
"""

# Drops a bounded number of expired ones on the way, but more than a commit usually adds.
# now() is from before the wait for the write lock, so expiries would not be in the order of commits.
WRITE_RECEIPTS = f"""
    WITH expired AS (
        DELETE FROM chunkserve.receipts WHERE name = ANY(ARRAY(
            SELECT name FROM chunkserve.receipts
            WHERE expires < now() AND name <> ALL(%(names)b::text[]) ORDER BY expires LIMIT 1000
        ))
    )
    INSERT INTO chunkserve.receipts
    SELECT *, clock_timestamp() + interval '{RECEIPT_SECONDS} s'
    FROM unnest(%(names)b::text[], %(contents)b::bytea[])
    ON CONFLICT (name) DO UPDATE SET content = excluded.content, expires = excluded.expires
"""

RECEIPTS = """
    SELECT name, content, floor(extract(epoch FROM expires))::bigint FROM chunkserve.receipts
    WHERE expires >= to_timestamp(%s) ORDER BY expires LIMIT %s
"""

WRITE_DERIVED = """
    INSERT INTO chunkserve.derived VALUES (%s, %s) ON CONFLICT (name) DO UPDATE SET content = excluded.content
    RETURNING set_config('synchronous_commit', 'off', true)
"""


def open_postgres(url: str, create: Callable[[], Mapping[str, bytes]] | None = None) -> Store:
    connections = Connections(url)
    try:
        ensure_world(connections, create)
        return PostgresStore(connections)
    except BaseException:
        connections.close()
        raise


def restore_postgres(url: str, batches: Iterable[Batch]) -> None:
    with closing(Connections(url)) as connections:
        restore_world(connections, batches)


def check_postgres_vacant(url: str) -> None:
    with closing(Connections(url)) as connections, vacant(connections):
        pass


class PostgresStore(Store):
    """A world in a database. `revision` trails other processes by the time that a notification takes.

    Every read and commit brings it up to date at once, so it is never behind what they showed.
    """

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        [start] = connections.rows("SELECT id, revision, mark FROM chunkserve.locate(0)")
        self._timeline = Timeline(Position(*start))
        # Writers wait here, not in the pool, which `prepare` needs for its reads.
        self._writing = threading.Lock()
        self.history = PostgresHistory(connections, self._timeline)
        self._leases = Leases(connections)
        self._watcher = CommitListener(connections, self._timeline)
        self._watcher.start()

    def __str__(self) -> str:
        return str(self._connections)

    def revision(self) -> int:
        return self._timeline.revision

    def is_current(self, revision: int) -> bool:
        return self._watcher.holds_lease() and revision >= self._timeline.revision and not self.is_replaced()

    def is_replaced(self) -> bool:
        return self._timeline.is_replaced

    def is_removed(self) -> bool:
        return self._watcher.is_world_missing

    def get(self, key: int) -> bytes | None:
        rows = self._connections.rows(
            "SELECT revision, digest, frame FROM chunkserve.chunks WHERE key = %s", key
        )
        self._timeline.check()
        if not rows:
            return None
        [(revision, digest, frame)] = rows
        self._timeline.hear_of(revision)
        return None if digest is None else checked_raw(key, frame or b"", digest)

    def get_versions(self, digests: Mapping[int, bytes]) -> Iterator[tuple[int, bytes]]:
        for key, frame in self.frames(digests):
            try:
                raw = checked_raw(key, frame, digests[key])
            except Damaged:
                continue
            yield key, raw

    def frames(self, keys: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        query = "SELECT key, frame FROM chunkserve.chunks WHERE key = ANY(%b::bigint[]) AND frame IS NOT NULL"
        rows = self._connections.rows(query, list(keys))
        self._timeline.check()
        return iter(rows)

    def document(self, name: str) -> bytes | None:
        return self._content("SELECT content FROM chunkserve.documents WHERE name = %s", name)

    def document_names(self) -> list[str]:
        return sorted(name for (name,) in self._connections.rows("SELECT name FROM chunkserve.documents"))

    def receipt(self, name: str) -> bytes | None:
        return self._content(
            "SELECT content FROM chunkserve.receipts WHERE name = %s AND expires > now()", name
        )

    def receipts(self, earliest_expiry: int, *, limit: int) -> list[Receipt]:
        return list(map(Receipt._make, self._connections.rows(RECEIPTS, earliest_expiry, limit)))

    def derived(self, name: str) -> bytes | None:
        return self._content("SELECT content FROM chunkserve.derived WHERE name = %s", name)

    def put_derived(self, name: str, content: bytes) -> None:
        with suppress(StoreError):
            self._timeline.check()
            self._connections.rows(WRITE_DERIVED, name, content)

    def index(self) -> Index:
        newest, (records,) = self._locate(INDEX)
        return Index.from_records(newest, records or b"")

    def changes_since(self, revision: int) -> Changes:
        newest, (documents_revision, keys, digests) = self._locate(CHANGES_SINCE, revision)
        changed = dict(zip(keys or (), digests or (), strict=True))
        return Changes(newest, changed, documents_changed=documents_revision > revision)

    def commit(self, prepare: Callable[[], Commit]) -> int:
        position = self._timeline.position
        with self._writing, self._connections.begin(TAKE_WRITE_LOCK.format(position.revision)) as cursor:
            newest = self._timeline.observe(position, last_row(cursor))
            commit = prepare()
            revision, mark = newest + commit.makes_revision, secrets.randbits(63)
            if commit.makes_revision:
                cursor.execute(WRITE_REVISION, _chunk_columns(commit) | {"revision": revision, "mark": mark})
            if commit.documents:
                check_sizes(commit.documents)
                cursor.execute(WRITE_DOCUMENTS, [list(commit.documents), list(commit.documents.values())])
            if commit.receipts:
                receipts = {"names": list(commit.receipts), "contents": list(commit.receipts.values())}
                cursor.execute(WRITE_RECEIPTS, receipts)
            add_segments(cursor, commit.history)
            # Even with no change of its own, as its outcome may rest on a commit that has not returned yet.
            cursor.execute(self._watcher.commit_statement(revision))
            self._timeline.advance(Position(position.world_id, revision, mark))
        return revision

    def try_lease(self, name: str) -> bool:
        if self._timeline.is_replaced:
            self._leases.release_all()
            return False
        return self._leases.try_take(name)

    def close(self) -> None:
        self._watcher.close()
        self._leases.release_all()
        self._connections.close()

    def _content(self, query: str, name: str) -> bytes | None:
        rows = self._connections.rows(query, name)
        self._timeline.check()
        return rows[0][0] if rows else None

    def _locate(self, query: str, *parameters: object) -> tuple[int, tuple[Any, ...]]:
        """The revision that a query saw, and its columns after those of `chunkserve.locate`."""
        position = self._timeline.position
        [row] = self._connections.rows(query, position.revision, *parameters)
        return self._timeline.observe(position, row), row[4:]


def _chunk_columns(commit: Commit) -> dict[str, object]:
    nulls = [None] * len(gone := list((commit.set_aside | commit.reverted) - commit.raws.keys()))
    return {
        "keys": [*commit.raws, *gone],
        "digests": [*(commit.digests[key] for key in commit.raws), *nulls],
        "frames": [*map(encode, commit.raws.values(), commit.raws), *nulls],
        "set_aside": list(commit.set_aside),
    }
