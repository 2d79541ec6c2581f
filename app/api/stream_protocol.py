"""uvicorn's WebSocket protocol, changed so that a client that stops reading costs little."""

import asyncio
import socket
from typing import Any

from uvicorn.protocols.utils import ClientDisconnected
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.protocol import State

from app.serving.limits import STALL_SECONDS

# The kernel would otherwise take megabytes of updates, which a slow client must then read through.
_UNSENT_BYTES = 64 * 1024


class StreamProtocol(WebSocketsSansIOProtocol):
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
        self._stalled = self.loop.call_later(STALL_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._forgive()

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
        if self.disconnected or self.conn.state is not State.OPEN:
            raise ClientDisconnected
        send_frame = (
            self.conn.send_continuation if self.conn.expect_continuation_frame else self.conn.send_binary
        )
        send_frame(message["bytes"], fin=not message["more_body"])
        self.transport.writelines(self.conn.data_to_send())
        await self.writable.wait()

    def _forgive(self) -> None:
        if self._stalled:
            self._stalled.cancel()
