"""Bounds a worker's connections and their buffers, and keeps room for edits and probes."""

import asyncio

from chunkserve.errors import Busy
from chunkserve.runtime.cache import MIB
from chunkserve.runtime.descriptors import MAX_CONNECTIONS

MAX_BUFFERED_BYTES = 192 * MIB


class Connections:
    """Streams may take three quarters of `limit`, and streams and reads together seven eighths."""

    def __init__(self) -> None:
        self.limit = MAX_CONNECTIONS
        # The server is stopping, and waits for the answers under way.
        self.is_draining = False
        self.streams: set[asyncio.Transport] = set()
        # Those with no request under way, and those whose client is behind. Each has the oldest first.
        self.idle: dict[asyncio.Transport, None] = {}
        self._buffered: dict[asyncio.Transport, int] = {}
        self._buffered_bytes = 0
        self._open: set[asyncio.Transport] = set()

    def add(self, transport: asyncio.Transport) -> None:
        """At the limit, one that does nothing makes way."""
        if len(self._open) >= self.limit:
            self._drop(next(iter(self.idle or self._buffered), transport))
        if not transport.is_closing():
            self._open.add(transport)
            self.idle[transport] = None

    def remove(self, transport: asyncio.Transport) -> None:
        self._open.discard(transport)
        self.streams.discard(transport)
        self.idle.pop(transport, None)
        self._buffered_bytes -= self._buffered.pop(transport, 0)

    def note_buffered(self, transport: asyncio.Transport, byte_count: int) -> None:
        """What waits for the client to read it, or to send the rest of it."""
        if not byte_count:
            self._buffered_bytes -= self._buffered.pop(transport, 0)
        elif transport in self._open:
            self._buffered_bytes += byte_count - self._buffered.get(transport, 0)
            self._buffered[transport] = byte_count
            while self._buffered_bytes > MAX_BUFFERED_BYTES:
                self._drop(next(iter(self._buffered)))

    def refusal_of_read(self) -> Busy | None:
        limit = self.limit * 7 // 8
        if len(self._open) - len(self.idle) > limit:
            return Busy(f"{limit:,} requests and streams are under way; try again shortly", limit=limit)
        return None

    def refusal_of_stream(self) -> Busy | None:
        limit = self.limit * 3 // 4
        if len(self.streams) >= limit:
            return Busy(f"{limit:,} streams are open; try again shortly", limit=limit)
        return self.refusal_of_read()

    def _drop(self, transport: asyncio.Transport) -> None:
        self.remove(transport)
        transport.abort()


CONNECTIONS = Connections()
