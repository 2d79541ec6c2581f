"""Bounds a worker's connections and their buffers, and keeps room for edits and probes."""

import asyncio
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from chunkserve.errors import Busy
from chunkserve.http.access.callers import address_of
from chunkserve.runtime.allowance import must_make_way
from chunkserve.runtime.cache import MIB
from chunkserve.runtime.descriptors import MAX_CONNECTIONS

MAX_BUFFERED_BYTES = 192 * MIB


class OpenConnections:
    """Streams may take three quarters of `limit`, and streams and reads together seven eighths.

    Past that, the address that has most makes way. No token has been looked at this early.
    """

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
        # Of the requests and streams that are under way, with the oldest first.
        self._addresses: dict[asyncio.Transport, str] = {}

    def add(self, transport: asyncio.Transport) -> None:
        """At the limit, one that does nothing makes way, if there is any."""
        if len(self._open) >= self.limit and (
            self.idle or self._buffered or not self._make_way(transport, self._open)
        ):
            self._drop(next(iter(self.idle or self._buffered), transport))
        if not transport.is_closing():
            self._open.add(transport)
            self.idle[transport] = None

    def remove(self, transport: asyncio.Transport) -> None:
        self._open.discard(transport)
        self.streams.discard(transport)
        self._addresses.pop(transport, None)
        self.idle.pop(transport, None)
        self._buffered_bytes -= self._buffered.pop(transport, 0)

    def note_request(self, transport: asyncio.Transport, scope: Mapping[str, Any]) -> None:
        self.idle.pop(transport, None)
        # Far from the limit, no request pays for finding its address.
        if len(self._open) > self.limit // 16:
            self._addresses[transport] = address_of(scope["client"], scope["headers"])

    def note_idle(self, transport: asyncio.Transport) -> None:
        self.idle[transport] = None
        self._addresses.pop(transport, None)

    def note_buffered(self, transport: asyncio.Transport, byte_count: int) -> None:
        """What waits for the client to read it, or to send the rest of it."""
        if not byte_count:
            self._buffered_bytes -= self._buffered.pop(transport, 0)
        elif transport in self._open:
            self._buffered_bytes += byte_count - self._buffered.get(transport, 0)
            self._buffered[transport] = byte_count
            while self._buffered_bytes > MAX_BUFFERED_BYTES:
                self._drop(next(iter(self._buffered)))

    def refusal_of_read(self, transport: asyncio.Transport) -> Busy | None:
        limit = self.limit * 7 // 8
        if len(self._open) - len(self.idle) > limit and not self._make_way(transport, self._open):
            return Busy(f"{limit:,} requests and streams are under way; try again shortly", limit=limit)
        return None

    def refusal_of_stream(self, transport: asyncio.Transport) -> Busy | None:
        limit = self.limit * 3 // 4
        if len(self.streams) >= limit and not self._make_way(transport, self.streams):
            return Busy(f"{limit:,} streams are open; try again shortly", limit=limit)
        return self.refusal_of_read(transport)

    def _make_way(self, newcomer: asyncio.Transport, among: Collection[asyncio.Transport]) -> bool:
        """Drops the newest connection of the address that has most, if the newcomer's has fewer."""
        addresses = {each: address for each, address in self._addresses.items() if each in among}
        own = addresses.pop(newcomer, self._addresses.get(newcomer, ""))
        counts = Counter(addresses.values())
        for greediest, count in counts.most_common(1):
            if must_make_way(count, counts[own]):
                self._drop(next(each for each in reversed(addresses) if addresses[each] == greediest))
                return True
        return False

    def _drop(self, transport: asyncio.Transport) -> None:
        self.remove(transport)
        transport.abort()
        # Now, as hundreds of other sockets may be read before the event loop tells it of the loss.
        getattr(transport.get_protocol(), "forget_unparsed", lambda: None)()


CONNECTIONS = OpenConnections()
