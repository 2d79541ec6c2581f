"""uvicorn's WebSocket protocol, changed so that a client that stops reading costs little."""

from typing import Any

from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.protocol import State

from chunkserve.http.protocols.stream_deflate import DeflateFactory
from chunkserve.http.protocols.timeouts import DropsStalledReaders
from chunkserve.http.stream_socket import FRAGMENTS, SHORTCUT

# More in one read go through uvicorn's queue, which makes a client that floods it wait.
_TRICKLE_BYTES = 1024


class StreamProtocol(DropsStalledReaders, WebSocketsSansIOProtocol):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.conn.available_extensions = [DeflateFactory()]
        self._shortcut: dict[Any, Any] = {}
        self._is_trickle = False

    async def run_asgi(self) -> None:
        self.scope["extensions"] |= {FRAGMENTS: {}, SHORTCUT: self._shortcut}
        await super().run_asgi()

    def data_received(self, data: bytes) -> None:
        self._is_trickle = len(data) <= _TRICKLE_BYTES
        super().data_received(data)
        self.note_buffered()

    def handle_text(self, event: Frame) -> None:
        take = self._shortcut.get("take")
        if not (take and event.fin and self._is_trickle and self.queue.empty() and take(event.data)):
            super().handle_text(event)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # These are in cycles, and the garbage collector does not go by bytes.
        self.conn.reader.buffer.clear()
        self.frames.clear()
        self._shortcut.clear()

    def unparsed_bytes(self) -> int:
        return len(self.conn.reader.buffer) + (self.conn.current_size or 0)

    def shutdown(self) -> None:
        if self.transport.is_closing():
            self.transport.abort()  # uvicorn would send a second close, which raises
        else:
            super().shutdown()

    def keepalive_timeout(self) -> None:
        super().keepalive_timeout()
        self.transport.abort()  # `close` waits for the client to read what is left

    async def send(self, message: Any) -> None:
        """Takes a binary message in fragments, with `more_body` as in HTTP, which ASGI does not offer.

        After a fragment it waits for room, so that the next update is made as late as it can be.
        """
        if "more_body" not in message:
            await super().send(message)
            return
        if self.transport.is_closing() or self.conn.state is not State.OPEN:
            raise ClientDisconnected
        send_frame = (
            self.conn.send_continuation if self.conn.expect_continuation_frame else self.conn.send_binary
        )
        send_frame(message["bytes"], fin=not message["more_body"])
        self.transport.writelines(self.conn.data_to_send())
        await self.writable.wait()
