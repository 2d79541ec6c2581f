"""Leases as advisory locks, which PostgreSQL frees when their connection ends."""

import threading

import psycopg

from chunkserve_storage.postgres.connections import Connection, Connections


class Leases:
    """The named leases that this process holds in a database."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._connection: Connection | None = None
        self._held: set[str] = set()
        self._lock = threading.RLock()

    def try_take(self, name: str) -> bool:
        with self._lock:
            try:
                self._connection = self._connection or self._connections.connect()
                if name in self._held:
                    self._connection.execute("SELECT")  # Held for as long as this works.
                    return True
                taken = self._connection.execute(
                    "SELECT pg_try_advisory_lock(hashtext('chunkserve lease'), hashtext(%s))", [name]
                )
                if taken.fetchone() == (True,):
                    self._held.add(name)
            except psycopg.Error:
                self.release_all()
            return name in self._held

    def release_all(self) -> None:
        with self._lock:
            self._held.clear()
            if self._connection:
                self._connection.close()
                self._connection = None
