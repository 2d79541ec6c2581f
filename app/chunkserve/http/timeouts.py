"""uvicorn waits for a client for ever. These protocols give up on one that has stopped."""

import asyncio
import socket
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from chunkserve.http.limits import MAX_HEAD_BYTES, STALL_SECONDS
from chunkserve.http.problems import HttpProblem, problem_response

# The kernel would otherwise take megabytes, and a slow client would seem to have stopped while it read them.
_UNSENT_BYTES = 128 * 1024


class DropsStalledReaders(asyncio.Protocol):
    """Goes before one of uvicorn's protocols among a class's bases."""

    transport: asyncio.Transport
    _stalled: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if hasattr(socket, "TCP_NOTSENT_LOWAT"):
            connection = transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._forgive()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._stalled = asyncio.get_running_loop().call_later(STALL_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._forgive()

    def _forgive(self) -> None:
        if self._stalled:
            self._stalled.cancel()


class HttpProtocol(DropsStalledReaders, HttpToolsProtocol):
    """Also bounds the time and the bytes that a request's line and headers may take."""

    _head_deadline: asyncio.TimerHandle | None = None
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_head()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_awaiting_head()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        is_in_head = self.cycle is None or self.cycle.scope is not self.scope
        if not (is_in_head or self.cycle.response_complete) or self.transport.get_protocol() is not self:
            self._stop_awaiting_head()
            return
        self._await_head()
        self._head_bytes += len(data) if is_in_head else 0
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self._refuse_head()

    def _await_head(self) -> None:
        if self._head_deadline is None:
            self._head_deadline = self.loop.call_later(STALL_SECONDS, self.transport.close)

    def _stop_awaiting_head(self) -> None:
        if self._head_deadline is not None:
            self._head_deadline.cancel()
            self._head_deadline, self._head_bytes = None, 0

    def _refuse_head(self) -> None:
        detail = f"the request's URL and headers are over the limit of {MAX_HEAD_BYTES:,} bytes"
        answer = problem_response(
            HttpProblem(detail, HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, limit=MAX_HEAD_BYTES)
        )
        headers = b"".join(b"%s: %s\r\n" % header for header in answer.raw_headers)
        self.transport.write(
            STATUS_LINE[answer.status_code] + headers + b"connection: close\r\n\r\n" + answer.body
        )
        self.transport.close()
