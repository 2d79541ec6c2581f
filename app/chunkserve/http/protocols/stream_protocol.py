"""uvicorn's WebSocket protocol, changed so that a client that stops reading costs little."""

from collections.abc import Callable
from typing import Any

from fastapi import WebSocketDisconnect, status
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.protocol import State

from chunkserve.http.protocols.stream_deflate import DeflateFactory
from chunkserve.http.protocols.timeouts import DropsStalledReaders
from chunkserve.http.stream_socket import SHORTCUT

_MAX_TRICKLE_BYTES = 2048


class StreamProtocol(DropsStalledReaders, WebSocketsSansIOProtocol):
    """The WebSocket protocol of streams. It is also their `Shortcut`."""

    take_text: Callable[[bytes], bool] | None = None
    _is_trickle = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._deflate = DeflateFactory()
        self.conn.available_extensions = [self._deflate]

    async def run_asgi(self) -> None:
        self.scope["extensions"] |= {SHORTCUT: {"shortcut": self}}
        await super().run_asgi()

    def data_received(self, data: bytes) -> None:
        # Messages that go through ASGI pause the reading, which keeps a flood from holding the event loop.
        self._is_trickle = len(data) <= _MAX_TRICKLE_BYTES
        super().data_received(data)
        self.note_buffered()

    def handle_text(self, event: Frame) -> None:
        may_take = event.fin and self._is_trickle and self.queue.empty()
        if not (may_take and self.take_text and self.take_text(bytes(event.data))):
            super().handle_text(event)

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

    async def send_frames(
        self, text: bytes | None, binary: bytes | None, *, is_last: bool, is_hurried: bool
    ) -> None:
        """Afterwards it waits for room, so that the next update is made as late as it can be."""
        conn = self.conn
        if self.transport.is_closing() or conn.state is not State.OPEN:
            raise WebSocketDisconnect(status.WS_1006_ABNORMAL_CLOSURE)
        if text is not None:
            conn.send_text(text)
        if binary is not None and conn.expect_continuation_frame:
            conn.send_continuation(binary, fin=is_last)
        elif binary is not None:
            self._deflate.compress_binary(not is_hurried)
            conn.send_binary(binary, fin=is_last)
        self.transport.writelines(conn.data_to_send())
        await self.writable.wait()
