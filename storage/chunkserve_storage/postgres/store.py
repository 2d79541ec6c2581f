"""The store for any number of machines: a world in a PostgreSQL database."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from uuid import UUID

from chunkserve_storage.chunk_files import encode
from chunkserve_storage.damage import checked_raw
from chunkserve_storage.formats import upgraded
from chunkserve_storage.postgres.connections import Connections
from chunkserve_storage.postgres.leases import Leases
from chunkserve_storage.postgres.schema import ensure_world, restore_world
from chunkserve_storage.postgres.watch import CHANNEL, Watcher
from chunkserve_storage.store import RECEIPT_SECONDS, Changes, Commit, Index, Store, StoreError, Unavailable

TAKE_WRITE_LOCK = "BEGIN; SELECT id, revision FROM chunkserve.world FOR UPDATE"

# One statement, so that the revision and the chunks come from one snapshot.
CHANGES_SINCE = """
    SELECT id, revision, documents_revision, keys, digests
    FROM chunkserve.world, (
        SELECT array_agg(key) AS keys, array_agg(digest) AS digests FROM chunkserve.chunks WHERE revision > %s
    ) AS changed
"""

INDEX = """
    SELECT id, revision, records
    FROM chunkserve.world, (
        SELECT string_agg(int8send(key) || digest, '') AS records FROM chunkserve.chunks
        WHERE digest IS NOT NULL
    ) AS edited
"""

# A null frame sets a chunk aside.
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
    )
    UPDATE chunkserve.world SET revision = %(revision)b::bigint
    RETURNING pg_notify('{CHANNEL}', revision::text)
"""

WRITE_DOCUMENTS = """
    WITH marked AS (UPDATE chunkserve.world SET documents_revision = revision)
    INSERT INTO chunkserve.documents SELECT * FROM unnest(%b::text[], %b::bytea[])
    ON CONFLICT (name) DO UPDATE SET content = excluded.content
"""

# Drops a bounded number of expired ones on the way, but more than a commit usually adds.
WRITE_RECEIPTS = f"""
    WITH expired AS (
        DELETE FROM chunkserve.receipts WHERE name = ANY(ARRAY(
            SELECT name FROM chunkserve.receipts
            WHERE expires < now() AND name <> ALL(%(names)b::text[]) ORDER BY expires LIMIT 1000
        ))
    )
    INSERT INTO chunkserve.receipts
    SELECT *, now() + interval '{RECEIPT_SECONDS} s' FROM unnest(%(names)b::text[], %(contents)b::bytea[])
    ON CONFLICT (name) DO UPDATE SET content = excluded.content, expires = excluded.expires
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


def restore_postgres(
    url: str, documents: Mapping[str, bytes], raws: Iterable[tuple[int, bytes]], revision: int
) -> None:
    with closing(Connections(url)) as connections:
        restore_world(connections, documents, raws, revision)


class PostgresStore(Store):
    """`revision` follows the commits of other processes by the time that a notification takes.

    Every read and commit brings it up to date at once, so it is never behind what they showed.
    """

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._world_id, revision = connections.rows("SELECT id, revision FROM chunkserve.world")[0]
        self._revision: int = revision
        self._was_replaced = False
        self._advancing = threading.Lock()
        # Writers wait here, not in the pool, which `prepare` needs for its reads.
        self._writing = threading.Lock()
        self._leases = Leases(connections)
        self._watcher = Watcher(connections, heard=self._advance, poll=self._poll)
        self._watcher.start()

    def __str__(self) -> str:
        return str(self._connections)

    def revision(self) -> int:
        return self._revision

    def get(self, key: int) -> bytes | None:
        rows = self._connections.rows(
            "SELECT revision, digest, frame FROM chunkserve.chunks WHERE key = %s", key
        )
        self._refuse_if_replaced()
        if not rows:
            return None
        [(revision, digest, frame)] = rows
        self._advance(revision)
        return None if digest is None else checked_raw(key, frame or b"", digest)

    def document(self, name: str) -> bytes | None:
        return self._content("SELECT content FROM chunkserve.documents WHERE name = %s", name)

    def document_names(self) -> list[str]:
        return sorted(name for (name,) in self._connections.rows("SELECT name FROM chunkserve.documents"))

    def receipt(self, name: str) -> bytes | None:
        return self._content(
            "SELECT content FROM chunkserve.receipts WHERE name = %s AND expires > now()", name
        )

    def derived(self, name: str) -> bytes | None:
        return self._content("SELECT content FROM chunkserve.derived WHERE name = %s", name)

    def put_derived(self, name: str, content: bytes) -> None:
        with suppress(StoreError):
            self._connections.rows(WRITE_DERIVED, name, content)

    def index(self) -> Index:
        known = self._revision
        [(world_id, newest, records)] = self._connections.rows(INDEX)
        self._observe(world_id, newest, known_before=known)
        return Index.from_records(newest, records or b"")

    def changes_since(self, revision: int | None) -> Changes:
        known = self._revision
        since = -1 if revision is None else revision
        [(world_id, newest, documents_revision, keys, digests)] = self._connections.rows(CHANGES_SINCE, since)
        self._observe(world_id, newest, known_before=known)
        changed = dict(zip(keys or (), digests or (), strict=True))
        if revision is None:
            changed = {key: digest for key, digest in changed.items() if digest is not None}
        return Changes(newest, changed, documents_changed=documents_revision > since)

    def commit(self, prepare: Callable[[], Commit]) -> int:
        known = self._revision
        with self._writing, self._connections.begin(TAKE_WRITE_LOCK) as cursor:
            cursor.nextset()
            [(world_id, newest)] = cursor.fetchall()
            self._observe(world_id, newest, known_before=known)
            batch = prepare()
            revision: int = newest + batch.makes_revision
            if batch.makes_revision:
                cursor.execute(WRITE_REVISION, _chunk_columns(batch) | {"revision": revision})
            if batch.documents:
                documents = upgraded(batch.documents)
                cursor.execute(WRITE_DOCUMENTS, [list(documents), list(documents.values())])
            if batch.receipts:
                receipts = {"names": list(batch.receipts), "contents": list(batch.receipts.values())}
                cursor.execute(WRITE_RECEIPTS, receipts)
            cursor.connection.commit()
            self._advance(revision)
        return revision

    def try_lease(self, name: str) -> bool:
        return not self._was_replaced and self._leases.try_take(name)

    def close(self) -> None:
        self._watcher.close()
        self._leases.release_all()
        self._connections.close()

    def _content(self, query: str, name: str) -> bytes | None:
        rows = self._connections.rows(query, name)
        return rows[0][0] if rows else None

    def _poll(self) -> None:
        known = self._revision
        [(world_id, revision)] = self._connections.rows("SELECT id, revision FROM chunkserve.world")
        self._observe(world_id, revision, known_before=known)

    def _observe(self, world_id: UUID, revision: int, *, known_before: int) -> None:
        # Otherwise this process would take new commits for ones that it has seen, and write over them.
        if world_id != self._world_id or revision < known_before:
            self._was_replaced = True
            self._leases.release_all()
        self._refuse_if_replaced()
        self._advance(revision)

    def _refuse_if_replaced(self) -> None:
        if self._was_replaced:
            raise Unavailable("the database was replaced or set back while this server ran; restart it")

    def _advance(self, revision: int) -> None:
        with self._advancing:
            if not self._was_replaced:
                self._revision = max(self._revision, revision)


def _chunk_columns(batch: Commit) -> dict[str, object]:
    nulls = [None] * len(gone := list(batch.set_aside - batch.raws.keys()))
    return {
        "keys": [*batch.raws, *gone],
        "digests": [*(batch.digests[key] for key in batch.raws), *nulls],
        "frames": [*map(encode, batch.raws.values()), *nulls],
        "set_aside": list(batch.set_aside),
    }
