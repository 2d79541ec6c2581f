"""uvicorn's WebSocket protocol, changed so that a client that stops reading costs little."""

from collections.abc import Callable
from typing import Any

from fastapi import WebSocketDisconnect, status
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.protocol import State

from chunkserve.http.protocols.rounds import ROUNDS
from chunkserve.http.protocols.short_texts import first_text
from chunkserve.http.protocols.stream_deflate import DeflateFactory
from chunkserve.http.protocols.timeouts import DropsStalledReaders
from chunkserve.http.stream_socket import SHORTCUT

_MAX_TRICKLE_BYTES = 2048


class StreamProtocol(DropsStalledReaders, WebSocketsSansIOProtocol):
    """The WebSocket protocol of streams. It is also their `Shortcut`."""

    take_text: Callable[[bytes], bool] | None = None
    _is_between_messages = False
    # What waits for the end of a round.
    _unread = b""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._deflate = DeflateFactory()
        self.conn.available_extensions = [self._deflate]

    async def run_asgi(self) -> None:
        self.scope["extensions"] |= {SHORTCUT: {"shortcut": self}}
        await super().run_asgi()

    def data_received(self, data: bytes) -> None:
        is_waiting = bool(self._unread)
        self._unread += data
        if not self.take_text or len(self._unread) > _MAX_TRICKLE_BYTES:
            self._parse()
        elif not is_waiting:
            ROUNDS.take_turn(self._parse)

    def _parse(self) -> None:
        data, self._unread = self._unread, b""
        # Messages that go through ASGI pause the reading, so a flood cannot hold the event loop.
        if self._is_between_messages and len(data) <= _MAX_TRICKLE_BYTES and self.queue.empty():
            data = self._without_taken(data)
        # The last byte goes on its own, which tells whether it ends a message.
        for piece in (data[:-1], data[-1:]) if data else ():
            self._is_between_messages = False
            if not self.transport.is_closing():
                super().data_received(piece)
                self.note_buffered()

    def _without_taken(self, data: bytes) -> bytes:
        """Offers the texts that `data` starts with to `take_text`, and returns the rest."""
        while data and self.take_text and (found := first_text(data, self._deflate.is_agreed)):
            text, rest = found
            if not self.take_text(text):
                break
            data = rest
        return data

    def handle_text(self, event: Frame) -> None:
        self._is_between_messages = event.fin
        super().handle_text(event)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.forget_unparsed()

    def forget_unparsed(self) -> None:
        """Frees the buffers. They are in cycles, and the garbage collector does not go by bytes."""
        self.conn.reader.buffer = bytearray()  # `clear` would leave a stub that splits the free memory
        self.frames.clear()
        self._unread = b""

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
        if not conn.expect_continuation_frame:
            self._deflate.compress(not is_hurried)
        if text is not None:
            conn.send_text(text)
        if binary is not None and conn.expect_continuation_frame:
            conn.send_continuation(binary, fin=is_last)
        elif binary is not None:
            conn.send_binary(binary, fin=is_last)
        self.transport.writelines(conn.data_to_send())
        await self.writable.wait()
