"""uvicorn waits for a client for ever. These protocols give up on one that has stopped."""

import asyncio
import socket
import sys
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from chunkserve.errors import Problem
from chunkserve.http.errors import HttpProblem
from chunkserve.http.limits import MAX_HEAD_BYTES, STALL_SECONDS
from chunkserve.http.problems import problem_response
from chunkserve.http.protocols.connections import CONNECTIONS
from chunkserve.http.protocols.joined_writes import JoinedWrites

# The kernel would otherwise take megabytes, and a slow client would seem to have stopped while it read them.
_UNSENT_BYTES = 128 * 1024
# A Python that was built for old systems, such as conda's, lacks the name, although Linux has the option.
_TCP_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25 if sys.platform == "linux" else None)
# However crowded the server is, these are taken.
_ESSENTIAL_PATHS = (b"/v1/edits", b"/v1/history", b"/v1/rollback", b"/healthz", b"/readyz", b"/metrics")


class DropsStalledReaders(asyncio.Protocol):
    """Goes before one of uvicorn's protocols among a class's bases."""

    transport: asyncio.Transport
    _stalled: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if _TCP_NOTSENT_LOWAT:
            connection = transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, _UNSENT_BYTES)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._cancel_stall_timer()
        CONNECTIONS.remove(self.transport)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._stalled = asyncio.get_running_loop().call_later(STALL_SECONDS, self.transport.abort)
        self.note_buffered()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._cancel_stall_timer()
        self.note_buffered()

    def unparsed_bytes(self) -> int:
        """Of a message that has come only in part."""
        raise NotImplementedError

    def note_buffered(self) -> None:
        unsent_bytes = self.transport.get_write_buffer_size() if self._stalled else 0
        CONNECTIONS.note_buffered(self.transport, unsent_bytes + self.unparsed_bytes())

    def _cancel_stall_timer(self) -> None:
        if self._stalled:
            self._stalled.cancel()
            self._stalled = None


class HttpProtocol(DropsStalledReaders, HttpToolsProtocol):
    """Also bounds the time and the bytes of a request's line and headers, and refuses a crowd."""

    _head_deadline: asyncio.TimerHandle | None = None
    _head_bytes = _body_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._writes = JoinedWrites(transport)
        self._await_head()
        CONNECTIONS.add(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_awaiting_head()
        self._writes.forget()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.transport.is_closing() or self.transport.get_protocol() is not self:
            self._stop_awaiting_head()
            return
        is_in_head = self.cycle is None or self.cycle.scope is not self.scope
        if is_in_head or self.cycle.response_complete:
            self._await_head()
            self._head_bytes += len(data) if is_in_head else 0
        else:
            self._stop_awaiting_head()
            self._body_bytes = self._body_bytes + len(data) if self.cycle.more_body else 0
        if self._head_bytes > MAX_HEAD_BYTES:
            detail = f"the request's URL and headers are over the limit of {MAX_HEAD_BYTES:,} bytes"
            self._refuse(
                HttpProblem(detail, HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, limit=MAX_HEAD_BYTES)
            )
        self.note_buffered()

    def unparsed_bytes(self) -> int:
        return self._head_bytes + self._body_bytes

    def on_headers_complete(self) -> None:
        CONNECTIONS.note_request(self.transport, self.scope)
        self.app = self.config.loaded_app
        refusal = CONNECTIONS.refusal_of_read(self.transport)
        if refusal and not self.url.partition(b"?")[0].endswith(_ESSENTIAL_PATHS):
            self.app = problem_response(refusal)
        super().on_headers_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._writes.take_over(cycle)
        super()._start_asgi_task(cycle, app)

    def on_response_complete(self) -> None:
        if self._body_bytes:
            self._body_bytes = 0
            self.note_buffered()
        if not self.pipeline and not self.transport.is_closing():
            CONNECTIONS.note_idle(self.transport)
        super().on_response_complete()

    def shutdown(self) -> None:
        CONNECTIONS.is_draining = True
        super().shutdown()

    def handle_websocket_upgrade(self) -> None:
        if refusal := CONNECTIONS.refusal_of_stream(self.transport):
            self._refuse(refusal)
        else:
            CONNECTIONS.streams.add(self.transport)
            super().handle_websocket_upgrade()

    def _await_head(self) -> None:
        if self._head_deadline is None:
            self._head_deadline = self.loop.call_later(STALL_SECONDS, self.transport.close)

    def _stop_awaiting_head(self) -> None:
        if self._head_deadline is not None:
            self._head_deadline.cancel()
            self._head_deadline, self._head_bytes = None, 0

    def _refuse(self, problem: Problem) -> None:
        answer = problem_response(problem)
        headers = b"".join(b"%s: %s\r\n" % header for header in answer.raw_headers)
        self.transport.write(
            STATUS_LINE[answer.status_code] + headers + b"connection: close\r\n\r\n" + answer.body
        )
        self.transport.close()
