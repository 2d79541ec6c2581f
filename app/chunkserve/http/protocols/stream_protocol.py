"""uvicorn's WebSocket protocol, changed so that a client that stops reading costs little."""

from typing import Any

from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.protocol import State

from chunkserve.http.protocols.stream_deflate import DeflateFactory
from chunkserve.http.protocols.timeouts import DropsStalledReaders
from chunkserve.http.stream_socket import FRAGMENTS


class StreamProtocol(DropsStalledReaders, WebSocketsSansIOProtocol):
    """The WebSocket protocol of streams. It can send a message in fragments."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.conn.available_extensions = [DeflateFactory()]

    async def run_asgi(self) -> None:
        self.scope["extensions"] |= {FRAGMENTS: {}}
        await super().run_asgi()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self.note_buffered()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.forget_unparsed()

    def forget_unparsed(self) -> None:
        """Frees the buffers. They are in cycles, and the garbage collector does not go by bytes."""
        self.conn.reader.buffer = bytearray()  # `clear` would leave a stub that splits the free memory
        self.frames.clear()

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
