"""The tables of a world in PostgreSQL, and how one is made. A database holds one world.

A new world is made the way that an old one is upgraded: format by format, in one transaction.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping

from chunkserve_storage.chunk_files import encode
from chunkserve_storage.formats import FORMAT, WORLD_DOCUMENT, upgraded
from chunkserve_storage.postgres.connections import Connections, Cursor
from chunkserve_storage.store import StoreError, digest_of

_FORMAT_1 = """
    CREATE SCHEMA IF NOT EXISTS chunkserve;

    -- One row. Its lock is the write lock.
    CREATE TABLE chunkserve.world (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
        format integer NOT NULL,
        revision bigint NOT NULL,
        documents_revision bigint NOT NULL
    );
    CREATE TABLE chunkserve.documents (name text PRIMARY KEY, content bytea NOT NULL);

    -- Also the change log: each row says when it last changed, so the log never needs trimming.
    -- A chunk that was set aside keeps its row, with nulls.
    CREATE TABLE chunkserve.chunks (
        key integer PRIMARY KEY,
        revision bigint NOT NULL,
        digest bytea,
        frame bytea
    );
    CREATE INDEX ON chunkserve.chunks (revision);
    -- A frame is compressed already.
    ALTER TABLE chunkserve.chunks ALTER frame SET STORAGE EXTERNAL;

    CREATE TABLE chunkserve.damaged (LIKE chunkserve.chunks);

    CREATE TABLE chunkserve.receipts (
        name text PRIMARY KEY,
        content bytea NOT NULL,
        expires timestamptz NOT NULL
    );
    CREATE INDEX ON chunkserve.receipts (expires);
"""

_FORMAT_2 = """
    -- Stops any server of format 1 that is still running, as it takes this for another world.
    UPDATE chunkserve.world SET id = DEFAULT, format = 2;

    DROP INDEX chunkserve.chunks_revision_idx;
    ALTER TABLE chunkserve.chunks ALTER key TYPE bigint;
    ALTER TABLE chunkserve.damaged ALTER key TYPE bigint;
    -- Lets a start read the digests and not the frames.
    CREATE INDEX ON chunkserve.chunks (revision) INCLUDE (key, digest);

    -- Made from the chunks, to read them faster. Any row may be deleted.
    CREATE TABLE chunkserve.derived (name text PRIMARY KEY, content bytea NOT NULL);
    ALTER TABLE chunkserve.derived ALTER content SET STORAGE EXTERNAL;
"""

_STEPS = (_FORMAT_1, _FORMAT_2)

HAS_WORLD = "SELECT FROM pg_tables WHERE schemaname = 'chunkserve' AND tablename = 'world'"


def ensure_world(connections: Connections, create: Callable[[], Mapping[str, bytes]] | None) -> None:
    if not connections.rows(HAS_WORLD):
        if create is None:
            raise StoreError(
                f"there is no world in {connections}; `chunkserve init` or `chunkserve serve` makes one"
            )
        with _creation_lock(connections) as cursor:
            if not cursor.execute(HAS_WORLD).rowcount:
                _create(cursor, create(), raws=(), revision=0)
    [(stored_format,)] = connections.rows("SELECT format FROM chunkserve.world")
    if stored_format > FORMAT:
        raise StoreError(f"{connections} has format {stored_format}, and needs a newer chunkserve")
    if stored_format < FORMAT:
        with _creation_lock(connections) as cursor:
            _upgrade(cursor)


def restore_world(
    connections: Connections,
    documents: Mapping[str, bytes],
    raws: Iterable[tuple[int, bytes]],
    revision: int,
) -> None:
    with _creation_lock(connections) as cursor:
        if cursor.execute(HAS_WORLD).rowcount:
            raise StoreError(f"{connections} already holds a world, which a restore never overwrites")
        _create(cursor, documents, raws, revision)


@contextlib.contextmanager
def _creation_lock(connections: Connections) -> Iterator[Cursor]:
    # Waits without limit, since the holder may be restoring a large world.
    lock = "BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('chunkserve create'))"
    with connections.begin(lock) as cursor:
        yield cursor
        cursor.connection.commit()


def _upgrade(cursor: Cursor) -> None:
    [(stored_format,)] = cursor.execute("SELECT format FROM chunkserve.world FOR UPDATE").fetchall()
    for step in _STEPS[stored_format:]:
        cursor.execute(step)
    stored = cursor.execute(
        "SELECT name, content FROM chunkserve.documents WHERE name = %s", [WORLD_DOCUMENT]
    )
    for name, content in upgraded(dict(stored.fetchall())).items():
        cursor.execute("UPDATE chunkserve.documents SET content = %s WHERE name = %s", [content, name])


def _create(
    cursor: Cursor, documents: Mapping[str, bytes], raws: Iterable[tuple[int, bytes]], revision: int
) -> None:
    cursor.execute("".join(_STEPS))
    cursor.execute("INSERT INTO chunkserve.world VALUES (DEFAULT, %s, %s, 0)", [FORMAT, revision])
    for name, content in upgraded(documents).items():
        cursor.execute("INSERT INTO chunkserve.documents VALUES (%s, %s)", [name, content])
    with cursor.copy("COPY chunkserve.chunks FROM STDIN (FORMAT BINARY, FREEZE)") as copy:
        copy.set_types(["bigint", "bigint", "bytea", "bytea"])
        for key, raw in raws:
            copy.write_row((key, revision, digest_of(key, raw), encode(raw)))
    cursor.execute("ANALYZE chunkserve.chunks")
