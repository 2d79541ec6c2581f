"""Keeps a process told of the commits of the others."""

import logging
import threading
from collections.abc import Callable

import psycopg

from chunkserve_storage.postgres.connections import Connections
from chunkserve_storage.store import StoreError

CHANNEL = "chunkserve"
# Asking now and then also finds a database that was replaced, or a notification that was lost.
POLL_SECONDS = 1.0
RECONNECT_SECONDS = 0.2

logger = logging.getLogger("chunkserve.storage")


class Watcher(threading.Thread):
    """Calls `heard` with each revision that is announced, and `poll` whenever one may have been missed."""

    def __init__(
        self, connections: Connections, *, heard: Callable[[int], None], poll: Callable[[], object]
    ) -> None:
        super().__init__(name="postgres-watch", daemon=True)
        self._connections = connections
        self._heard = heard
        self._poll = poll
        self._closed = threading.Event()
        self._fault = ""

    def run(self) -> None:
        while not self._closed.is_set():
            try:
                self._listen()
            except (psycopg.Error, StoreError) as error:
                fault = str(error).partition("\n")[0]
                if fault != self._fault and not self._closed.is_set():
                    logger.warning("lost %s: %s", self._connections, fault)
                self._fault = fault
                self._closed.wait(RECONNECT_SECONDS)

    def close(self) -> None:
        self._closed.set()

    def _listen(self) -> None:
        with self._connections.connect() as connection:
            connection.execute(f"LISTEN {CHANNEL}")
            while not self._closed.is_set():
                self._poll()
                if self._fault:
                    logger.info("reached %s again", self._connections)
                    self._fault = ""
                for notification in connection.notifies(timeout=POLL_SECONDS):
                    self._heard(int(notification.payload))
