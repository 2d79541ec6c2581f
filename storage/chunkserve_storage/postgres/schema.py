"""The tables of a world in PostgreSQL, and how one is made. A database holds one world.

A new world is made the way that an old one is upgraded: format by format, in one transaction.
"""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping

from chunkserve_storage.contents import Batch
from chunkserve_storage.formats import EARLIER_SERVER_RUNS, FORMAT, NEVER_OVERWRITES
from chunkserve_storage.postgres.connections import Connections, Cursor
from chunkserve_storage.postgres.history import put_segments
from chunkserve_storage.postgres.watch import CHANNEL
from chunkserve_storage.store import StoreError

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

    -- See ../history.py. A search reads many blooms, so they stay in their rows.
    CREATE TABLE chunkserve.history (
        series smallint NOT NULL,
        first_id bigint NOT NULL,
        last_id bigint NOT NULL,
        latest_ms bigint NOT NULL,
        record_count integer NOT NULL,
        content_bytes integer NOT NULL,
        materials bytea NOT NULL,
        bloom bytea NOT NULL,
        content bytea NOT NULL,
        PRIMARY KEY (series, last_id)
    );
    ALTER TABLE chunkserve.history ALTER bloom SET STORAGE MAIN, ALTER content SET STORAGE EXTERNAL;

    -- The latest commits. See timeline.py.
    CREATE TABLE chunkserve.marks (revision bigint PRIMARY KEY, mark bigint NOT NULL);
    CREATE FUNCTION chunkserve.locate(earlier bigint)
    RETURNS TABLE (id uuid, revision bigint, mark bigint, earlier_mark bigint) LANGUAGE sql STABLE AS $$
        SELECT id, revision, mark, (SELECT mark FROM chunkserve.marks WHERE revision = earlier)
        FROM chunkserve.world LEFT JOIN chunkserve.marks USING (revision)
    $$;

    -- Read leases. See watch.py. A crash or a failover empties this table, so the row of revision -1
    -- then stands for the leases that were lost.
    CREATE UNLOGGED TABLE chunkserve.readers (
        id uuid PRIMARY KEY,
        revision bigint NOT NULL,
        expires timestamptz NOT NULL
    );
    INSERT INTO chunkserve.readers VALUES ('00000000-0000-0000-0000-000000000000', -1, '-infinity');
    CREATE FUNCTION chunkserve.await_readers(writer uuid, wanted bigint, lease interval)
    RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
        deadline timestamptz = clock_timestamp() + lease;
    BEGIN
        IF NOT EXISTS (SELECT FROM chunkserve.readers WHERE revision = -1) THEN
            INSERT INTO chunkserve.readers VALUES ('00000000-0000-0000-0000-000000000000', -1, deadline)
            ON CONFLICT DO NOTHING;
        END IF;
        PERFORM pg_sleep_until(least(pg_postmaster_start_time() + lease, deadline));
        WHILE clock_timestamp() < deadline AND EXISTS (
            SELECT FROM chunkserve.readers
            WHERE id <> writer AND revision < wanted AND expires > clock_timestamp()
        ) LOOP
            PERFORM pg_sleep(0.0005);
        END LOOP;
    END $$;
"""

_FORMAT_3 = """
    -- Stops any server of format 2 that is still running, as it takes this for another world.
    UPDATE chunkserve.world SET id = DEFAULT, format = 3;
"""

_STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)

HAS_WORLD = "SELECT FROM pg_tables WHERE schemaname = 'chunkserve' AND tablename = 'world'"
# Once the world was upgraded under them, they would go on serving what they have in memory.
_EARLIER_SERVERS = """
    SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND (query = 'LISTEN chunkserve' OR query LIKE '%%INSERT INTO chunkserve.' || 'readers VALUES%%')
"""
_PARTING_SECONDS = 1.0
# A restore that is interrupted leaves this table, and nothing else.
_MARK_RESTORE = "CREATE SCHEMA IF NOT EXISTS chunkserve; CREATE TABLE IF NOT EXISTS chunkserve.restoring ()"
_UNMARK_RESTORE = "DROP TABLE IF EXISTS chunkserve.restoring"
_IS_RESTORING = "SELECT FROM pg_tables WHERE schemaname = 'chunkserve' AND tablename = 'restoring'"
_PUT_RECEIPT = """
    INSERT INTO chunkserve.receipts VALUES (%s, %s, to_timestamp(%s))
    ON CONFLICT (name) DO UPDATE SET content = excluded.content, expires = excluded.expires
"""


def ensure_world(connections: Connections, create: Callable[[], Mapping[str, bytes]] | None) -> None:
    if not connections.rows(HAS_WORLD):
        with _creation_lock(connections) as cursor:
            if cursor.execute(_IS_RESTORING).rowcount:
                raise StoreError(
                    f"a restore or a clone into {connections} has not finished; "
                    "run `chunkserve restore` again or repeat the clone, "
                    "or drop the schema chunkserve to start a new world"
                )
            if not cursor.execute(HAS_WORLD).rowcount:
                if create is None:
                    raise StoreError(
                        f"there is no world in {connections}; "
                        "`chunkserve init` or `chunkserve serve` makes one"
                    )
                _create(cursor, [Batch(0, documents=create())])
    # What looks like an earlier server may have just stopped, or be a new one that has done the upgrade.
    deadline = time.monotonic() + _PARTING_SECONDS
    while (stored_format := connections.rows("SELECT format FROM chunkserve.world")[0][0]) < FORMAT:
        if not connections.rows(_EARLIER_SERVERS):
            with _creation_lock(connections) as cursor:
                _upgrade(cursor)
        elif time.monotonic() < deadline:
            time.sleep(_PARTING_SECONDS / 20)
        else:
            raise StoreError(EARLIER_SERVER_RUNS)
    if stored_format > FORMAT:
        raise StoreError(f"{connections} has format {stored_format}, and needs a newer chunkserve")


def restore_world(connections: Connections, batches: Iterable[Batch]) -> None:
    with vacant(connections) as cursor:
        was_marked = cursor.execute(_IS_RESTORING).rowcount
        cursor.execute(_MARK_RESTORE)
    try:
        with vacant(connections) as cursor:
            _create(cursor, batches)
            # Servers that still run on the world that was here then look at once.
            cursor.execute(f"{_UNMARK_RESTORE}; NOTIFY {CHANNEL}")
    except Exception:
        if not was_marked:
            with contextlib.suppress(StoreError), _creation_lock(connections) as cursor:
                cursor.execute(_UNMARK_RESTORE)
        raise


@contextlib.contextmanager
def vacant(connections: Connections) -> Iterator[Cursor]:
    with _creation_lock(connections) as cursor:
        if cursor.execute(HAS_WORLD).rowcount:
            raise StoreError(f"{connections} already holds a world, and {NEVER_OVERWRITES}")
        yield cursor


@contextlib.contextmanager
def _creation_lock(connections: Connections) -> Iterator[Cursor]:
    # Waits without limit, since the holder may be restoring a large world.
    lock = """
        BEGIN; SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0;
        SELECT pg_advisory_xact_lock(hashtext('chunkserve create'))
    """
    with connections.begin(lock) as cursor:
        yield cursor
        cursor.connection.commit()


def _upgrade(cursor: Cursor) -> None:
    [(stored_format,)] = cursor.execute("SELECT format FROM chunkserve.world FOR UPDATE").fetchall()
    for step in _STEPS[stored_format:]:
        cursor.execute(step)


def _create(cursor: Cursor, batches: Iterable[Batch]) -> None:
    cursor.execute("".join(_STEPS))
    revision = 0
    documents: Mapping[str, bytes] = {}
    written: set[int] = set()
    for batch in batches:
        keys = [record.key for record in batch.records]
        if old_keys := list(written.intersection([*keys, *batch.dropped])):
            cursor.execute("DELETE FROM chunkserve.chunks WHERE key = ANY(%b::bigint[])", [old_keys])
        written.update(keys)
        if keys:
            with cursor.copy("COPY chunkserve.chunks FROM STDIN (FORMAT BINARY, FREEZE)") as copy:
                copy.set_types(["bigint", "bigint", "bytea", "bytea"])
                for key, _, digest, frame in batch.records:
                    copy.write_row((key, batch.revision, digest, frame))
        put_segments(cursor, batch.segments)
        if batch.receipts:
            cursor.executemany(_PUT_RECEIPT, batch.receipts)
        revision, documents = batch.revision, batch.documents or documents
    cursor.execute("INSERT INTO chunkserve.world VALUES (DEFAULT, %s, %s, 0)", [FORMAT, revision])
    cursor.executemany("INSERT INTO chunkserve.documents VALUES (%s, %s)", documents.items())
    cursor.execute("ANALYZE chunkserve.chunks, chunkserve.history")
