"""Keeps a process told of the commits of the others, so that its reads need not ask the database.

Each process holds a short read lease: a row that says which revision it knows, and until when. A commit
returns only once every other row has its revision or has run out. So while its lease lasts, a process
knows of every commit that has returned.

A reader writes its row and then reads the revision; a writer commits and then reads the rows. One of the
two must see the other.
"""

import logging
import re
import threading
import time
import uuid
from contextlib import suppress

import psycopg

from chunkserve_storage.postgres.connections import Connection, Connections, last_row
from chunkserve_storage.postgres.timeline import Timeline
from chunkserve_storage.store import StoreError

CHANNEL = "chunkserve"
# The longest that a commit waits for a process that is frozen, dead or cut off.
LEASE_SECONDS = 1.0
RENEW_SECONDS = 0.25
RECONNECT_SECONDS = 0.1
# Clocks run at slightly different rates.
_TRUSTED_SECONDS = 0.95 * LEASE_SECONDS
# What PostgreSQL tells its clients as it stops.
_FAREWELLS = ("57P01", "57P02")

_RENEW = f"""
    BEGIN;
    INSERT INTO chunkserve.readers VALUES ('{{reader}}', {{known}}, clock_timestamp() + '{LEASE_SECONDS} s')
    ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, expires = excluded.expires;
    COMMIT;
    SELECT * FROM chunkserve.locate({{revision}})
"""
_DROP_ABANDONED = "DELETE FROM chunkserve.readers WHERE revision >= 0 AND expires < now() - interval '1 min'"
_HAS_STANDBY = "SELECT FROM pg_stat_replication"
_STANDBY_CHECK_SECONDS = 5.0

logger = logging.getLogger("chunkserve.storage")


class CommitListener(threading.Thread):
    """The thread that hears of other processes' commits, and renews this process's read lease."""

    def __init__(self, connections: Connections, timeline: Timeline) -> None:
        super().__init__(name="postgres-watch", daemon=True)
        self._connections = connections
        self._timeline = timeline
        self._reader = uuid.uuid4()
        self._lease_end = 0.0
        self._closed = threading.Event()
        self._renewing = threading.Lock()
        self._fault = ""
        self.is_world_missing = False
        self._heard_farewell = self._has_standby = False

    def holds_lease(self) -> bool:
        return time.monotonic() < self._lease_end

    def commit_statement(self, revision: int) -> str:
        """Ends a transaction, and waits until no other process can serve an earlier revision."""
        return f"COMMIT; SELECT chunkserve.await_readers('{self._reader}', {revision}, '{LEASE_SECONDS} s')"

    def run(self) -> None:
        while not self._closed.is_set() and not self._timeline.is_replaced:
            started = time.monotonic()
            try:
                self._listen()
            except (psycopg.Error, StoreError) as error:
                self._lose(error, started)
                self._closed.wait(RECONNECT_SECONDS)

    def close(self) -> None:
        """Gives up the lease, so that nobody waits for it."""
        self._closed.set()
        if self.holds_lease() and not self._fault:
            with self._renewing, suppress(StoreError):
                self._lease_end = 0
                self._connections.rows(
                    "DELETE FROM chunkserve.readers WHERE id = %s RETURNING 1", self._reader
                )

    def _listen(self) -> None:
        with self._connections.connect() as connection:
            self._heard_farewell = False
            connection.add_notice_handler(lambda notice: self._hear(notice.sqlstate))
            connection.execute(f"LISTEN {CHANNEL}; {_DROP_ABANDONED}")
            standby_check_due = 0.0
            while not self._closed.is_set():
                if time.monotonic() > standby_check_due:
                    standby_check_due = time.monotonic() + _STANDBY_CHECK_SECONDS
                    self._has_standby = bool(connection.execute(_HAS_STANDBY).rowcount)
                is_confirmed = self._renew(connection)
                if self._fault:
                    logger.info("reached %s again", self._connections)
                    self._fault, self.is_world_missing = "", False
                # Anybody may notify, so it is only a reason to ask.
                list(connection.notifies(timeout=RENEW_SECONDS if is_confirmed else 0, stop_after=1))

    def _renew(self, connection: Connection) -> bool:
        """Whether the row now has the newest revision."""
        with self._renewing:
            if self._closed.is_set():
                return False
            started, position, known = time.monotonic(), self._timeline.position, self._timeline.revision
            statement = _RENEW.format(reader=self._reader, known=known, revision=position.revision)
            newest = self._timeline.observe(position, last_row(connection.execute(statement)))
            self._lease_end = started + _TRUSTED_SECONDS
            return newest <= known

    def _hear(self, sqlstate: str | None) -> None:
        self._heard_farewell |= sqlstate in _FAREWELLS

    def _lose(self, error: Exception, attempt_started: float) -> None:
        """Nobody commits to a database that has stopped, so the lease goes on while it stays down.

        Once it is up, commits wait for as long as a lease lasts. A standby may take its place unseen.
        """
        self._hear(getattr(error, "sqlstate", None))
        if self._heard_farewell and not self._has_standby and self.holds_lease() and not _is_refusal(error):
            self._lease_end = max(self._lease_end, attempt_started + _TRUSTED_SECONDS)
        else:
            self._lease_end = 0
        self.is_world_missing = _says_world_is_missing(error)
        fault = str(error).partition("\n")[0]
        if fault != self._fault and not self._closed.is_set():
            logger.warning("lost %s: %s", self._connections, fault)
        self._fault = fault


def _says_world_is_missing(error: Exception) -> bool:
    if isinstance(error, psycopg.errors.InvalidSchemaName | psycopg.errors.UndefinedTable):
        return True
    # libpq gives no code for a failure to connect.
    return bool(re.search(r'FATAL: +database ".*" does not exist', str(error)))


def _is_refusal(error: Exception) -> bool:
    """Whether it came from a database that may be serving others."""
    if not isinstance(error, psycopg.OperationalError):
        return True
    if error.sqlstate:
        return error.sqlstate not in _FAREWELLS
    # libpq gives no code for a failure to connect.
    return "FATAL" in str(error) and "the database system is" not in str(error)
