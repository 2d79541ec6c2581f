"""uvicorn writes an answer's head and its body apart. A system call is a fifth of what a cached one costs."""

import asyncio
from typing import cast

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

# Copying more would cost more than the call.
_MAX_JOINED_BYTES = 32 * 1024


class JoinedWrites:
    """A connection's transport as its answers see it. It holds a write back while a short rest is to come."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self.close, self.is_closing, self._write = transport.close, transport.is_closing, transport.write
        self._cycle: RequestResponseCycle | None = None
        self._held = b""

    def take_over(self, cycle: RequestResponseCycle) -> None:
        if cycle.scope["method"] != "HEAD":  # whose rest never comes
            self._cycle, cycle.transport = cycle, cast(asyncio.Transport, self)

    def forget(self) -> None:
        """Or the two would keep each other until a collection."""
        self._cycle = None

    def write(self, data: bytes) -> None:
        if self._held:
            data, self._held = self._held + data, b""
        elif self._cycle and 0 < self._cycle.expected_content_length <= _MAX_JOINED_BYTES - len(data):
            self._held = data
            return
        self._write(data)
