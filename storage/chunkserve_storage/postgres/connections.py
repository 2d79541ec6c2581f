"""Connections to PostgreSQL, and its failures as store errors that hold no password."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from chunkserve_storage.store import DiskFull, StoreError, Unavailable

Connection = psycopg.Connection[tuple[Any, ...]]
Cursor = psycopg.Cursor[tuple[Any, ...]]

POOL_SIZE = 4

# Each end gives up on a vanished peer within about 10 s. The URL may override the client's side.
CLIENT_DEFAULTS = {
    "application_name": "chunkserve",
    "connect_timeout": 5,
    # A standby takes no edits, and its reads are old.
    "target_session_attrs": "primary",
    "keepalives_idle": 4,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
}
SESSION_SETTINGS = """
    SET tcp_keepalives_idle = 4;
    SET tcp_keepalives_interval = 2;
    SET tcp_keepalives_count = 3;
    SET tcp_user_timeout = '10s';
    SET lock_timeout = '30s';
    -- A frozen worker must not keep the write lock. The largest import is far quicker than this.
    SET idle_in_transaction_session_timeout = '5min';
    SET default_transaction_isolation = 'read committed';
    -- An acknowledged edit must be on disk, whatever the database's default.
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


def parse_url(url: str) -> dict[str, Any]:
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        options = {}  # libpq's message quotes the URL.
    # A password with a bare "@" or "/" spills into these, which messages do show.
    if not options or any("@" in str(options.get(part)) for part in ("host", "port", "dbname")):
        raise StoreError(
            "the store URL is not of the form postgresql://user:password@host:port/database?option=value; "
            "percent-encode any @, / or % in the password"
        )
    return options


def last_row(cursor: Cursor) -> tuple[Any, ...]:
    """The one row of the last of several statements."""
    while cursor.nextset():
        pass
    [row] = cursor.fetchall()
    return row


class Connections:
    """A small pool that connects on demand.

    psycopg_pool connects in the background and backs off. Here an outage must fail at once with
    its cause, and end with the first request after it.
    """

    def __init__(self, url: str) -> None:
        self._options: dict[str, Any] = CLIENT_DEFAULTS | parse_url(url)
        self._idle: list[Connection] = []
        self._slots = threading.Semaphore(POOL_SIZE)
        self._is_closed = False
        # Set while the database does not answer at all. The watcher goes on trying.
        self._is_silent = False

    def __str__(self) -> str:
        host, port, database = (self._options.get(part, "") for part in ("host", "port", "dbname"))
        return f"postgresql://{host}{port and ':'}{port}/{database}"

    def connect(self) -> Connection:
        """A connection of the caller's own, outside the pool."""
        try:
            connection = psycopg.connect(autocommit=True, **self._options)
        except psycopg.OperationalError as error:
            self._is_silent = isinstance(error, psycopg.errors.ConnectionTimeout)
            raise
        self._is_silent = False
        try:
            connection.execute(SESSION_SETTINGS)
        except psycopg.Error:
            connection.close()
            raise
        return connection

    @contextlib.contextmanager
    def begin(self, statement: str, parameters: Sequence[object] | None = None) -> Iterator[Cursor]:
        """Lends a cursor that has run `statement`, which must be safe to repeat.

        A transaction that is left open is rolled back.
        """
        with self._slots, self._as_store_errors():
            while True:
                if self._is_silent:
                    raise Unavailable("PostgreSQL is unavailable: it does not answer")
                idle = self._take_idle()
                connection = idle or self.connect()
                try:
                    try:
                        cursor = connection.execute(statement, parameters, binary=parameters is not None)
                    except psycopg.Error:
                        if idle and idle.broken:
                            continue  # It died while idle, which says nothing about the database now.
                        raise
                    yield cursor
                    return
                except psycopg.errors.ReadOnlySqlTransaction:
                    connection.close()  # A new one may reach the primary, or find it writable again.
                    raise
                finally:
                    self._give_back(connection)

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.begin(query, parameters) as cursor:
            return cursor.fetchall()

    def close(self) -> None:
        self._is_closed = True
        while connection := self._take_idle():
            connection.close()

    def _take_idle(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _give_back(self, connection: Connection) -> None:
        with contextlib.suppress(psycopg.Error):
            connection.rollback()
        if connection.info.transaction_status == TransactionStatus.IDLE and not self._is_closed:
            self._idle.append(connection)
        else:
            connection.close()

    @contextlib.contextmanager
    def _as_store_errors(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = " ".join(str(error).partition("\n")[0].split())
            if isinstance(error, psycopg.errors.DiskFull):
                raise DiskFull(f"PostgreSQL's disk is full: {cause}") from None
            # A standby that is about to be promoted is read-only.
            if isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction):
                raise Unavailable(f"PostgreSQL is unavailable: {cause}") from None
            raise StoreError(f"PostgreSQL refused: {cause}") from None
