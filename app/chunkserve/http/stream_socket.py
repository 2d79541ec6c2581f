"""Carries a stream over its WebSocket: moves in, updates out, and a named error before it closes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Protocol, cast

import orjson
from fastapi import WebSocket, WebSocketDisconnect, status

from chunkserve.errors import Busy, Conflict, Problem
from chunkserve.http.access.stream_rights import StreamRight
from chunkserve.http.answers import in_blocks
from chunkserve.http.errors import HttpProblem
from chunkserve.http.limits import STALL_SECONDS
from chunkserve.http.problems import problem_response
from chunkserve.runtime import budget
from chunkserve.runtime.builds import BUILDS
from chunkserve.service.freshness import Freshness
from chunkserve.stream.messages import Message, MoveMessage, Ping, Renewal, Sync, parse_message
from chunkserve.stream.stream import Stream, Update
from chunkserve.stream.turns import Turns
from chunkserve.stream.watcher import Watcher
from chunkserve_storage.store import Replaced, StoreError, Unavailable

# The ASGI extension of our own server, which gives a `Shortcut`.
SHORTCUT = "chunkserve.shortcut"

_FRAGMENT_BYTES = 192 * 1024
_RETRY_SECONDS = 0.25
_MAX_REASON_BYTES = 123

_log = logging.getLogger(__name__)


class Shortcut(Protocol):
    """A way between a stream and its socket that does what ASGI cannot, and saves a crowd's time."""

    # It may be offered a text if no earlier message is waiting. What it declines comes through ASGI.
    take_text: Callable[[bytes], bool] | None

    async def send_frames(
        self, text: bytes | None, binary: bytes | None, *, is_last: bool, is_hurried: bool
    ) -> None:
        """Sends a text, and then a fragment of a binary message. If hurried, it compresses neither."""


@asynccontextmanager
async def reporting_errors(socket: WebSocket) -> AsyncIterator[None]:
    """Sends an error as its problem document with `"type": "error"`, and closes the socket."""
    with suppress(WebSocketDisconnect):
        try:
            yield
        except WebSocketDisconnect:
            raise
        except Exception as error:
            if not isinstance(error, Problem | StoreError):
                _log.exception("a stream failed")
            document = orjson.loads(problem_response(error).body)
            await _send(socket, text=orjson.dumps({"type": "error"} | document).decode())
            clients_fault = HTTPStatus(document["status"]) < HTTPStatus.INTERNAL_SERVER_ERROR
            code = status.WS_1008_POLICY_VIOLATION if clients_fault else status.WS_1011_INTERNAL_ERROR
            # Godot drops the messages that come together with a close, and keeps only its reason.
            reason = f"{document['status']} {document['detail']}".encode()[:_MAX_REASON_BYTES]
            await _send(socket, type="websocket.close", code=code, reason=reason.decode(errors="ignore"))


async def receive_first_move(socket: WebSocket) -> MoveMessage:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            return cast(MoveMessage, await _receive(socket, first=True))
    except TimeoutError:
        detail = f"no move came within {STALL_SECONDS} s of connecting"
        raise HttpProblem(detail, HTTPStatus.REQUEST_TIMEOUT, limit=STALL_SECONDS) from None


class Conversation:
    """One stream's messages in both directions."""

    def __init__(self, socket: WebSocket, stream: Stream, freshness: Freshness, right: StreamRight) -> None:
        self._socket = socket
        self._stream = stream
        self._freshness = freshness
        self._right = right
        self._sending = asyncio.Lock()
        extensions = socket.scope.get("extensions") or {}
        self._shortcut: Shortcut | None = extensions.get(SHORTCUT, {}).get("shortcut")

    async def run(self, watcher: Watcher, cost_bytes: int) -> None:
        """Ends by raising: when the client leaves, sends a bad message, loses its right or has no room."""
        listening = asyncio.create_task(self._listen(cost_bytes))
        listening.add_done_callback(lambda _: self._stream.wakeup.set())
        try:
            # In a task of its own, or each of its steps would be resumed through all the middleware.
            await asyncio.create_task(self._speak(watcher, listening))
            await listening
        finally:
            if self._shortcut:
                self._shortcut.take_text = None
            if not listening.cancel():
                listening.exception()  # or asyncio logs that nobody looked at it

    async def _speak(self, watcher: Watcher, listening: asyncio.Task[None]) -> None:
        """It starts after the listener, so a stream that there is no room for gets no update."""
        # The listener's error waits for the update under way, which it must not cut in two.
        while not listening.done():
            watcher.check()
            await self._send_next_update(watcher.turns)
            # An update clears the wakeup, which may have been for one of these.
            watcher.check()
            if not listening.done():
                await watcher.turns.await_wakeup(self._stream)

    async def _listen(self, cost_bytes: int) -> None:
        async with budget.STREAMS.taken(cost_bytes), self._right.lasting():
            if self._shortcut:
                self._shortcut.take_text = self._take_move
            while True:
                match await _receive(self._socket, first=False):
                    case MoveMessage() as move:
                        self._stream.move(move)
                    case Renewal(token=token):
                        self._right.admit(token)
                    case Sync(id=sync_id, revision=revision):
                        # A world that was restored never reaches it.
                        with suppress(Conflict, Unavailable):
                            await self._freshness.reach(revision)
                        self._stream.sync(sync_id)
                    case Ping() if not self._sending.locked():  # else the update is its answer
                        async with self._sending:
                            await _send(self._socket, text='{"type":"pong"}')

    def _take_move(self, text: bytes) -> bool:
        try:
            message = parse_message(text, first=False)
        except Problem:
            return False
        if isinstance(message, MoveMessage):
            self._stream.move(message)
            return True
        return False

    async def _send_next_update(self, turns: Turns) -> None:
        try:
            update = await turns.next_update(self._stream)
        except Replaced:
            raise
        except (Busy, Unavailable):
            # A busy server or an absent database delays a stream. Closing it would only add a reconnection.
            await asyncio.sleep(_RETRY_SECONDS)
            self._stream.wakeup.set()
            return
        if update:
            async with self._sending:
                await self._send_update(update, turns.is_behind)

    async def _send_update(self, update: Update, is_hurried: bool) -> None:
        """If the server allows, large meshes are made fragment by fragment as the client takes them."""
        (text, meshes), shortcut = update, self._shortcut
        left = (meshes.length or 0) if meshes else 0
        if shortcut and meshes and left > _FRAGMENT_BYTES:
            await shortcut.send_frames(text, None, is_last=True, is_hurried=is_hurried)
            blocks = in_blocks(meshes.pieces(), _FRAGMENT_BYTES)
            while left:
                block = await BUILDS.run(lambda: next(blocks), bulk=True)
                left -= len(block)
                await shortcut.send_frames(None, block, is_last=not left, is_hurried=is_hurried)
            return
        binary = None
        if meshes:
            binary = meshes.join() if left <= _FRAGMENT_BYTES else await BUILDS.run(meshes.join, bulk=True)
        if shortcut:
            await shortcut.send_frames(text, binary, is_last=True, is_hurried=is_hurried)
            return
        await _send(self._socket, text=text.decode())
        if binary is not None:
            await _send(self._socket, bytes=binary)


async def _receive(socket: WebSocket, *, first: bool) -> Message:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    return parse_message(message.get("text"), first=first)


async def _send(socket: WebSocket, **message: object) -> None:
    try:
        await socket.send({"type": "websocket.send"} | message)
    except RuntimeError as error:
        # What uvicorn, uvloop and Starlette each raise if the server itself has just closed the socket.
        raise WebSocketDisconnect(status.WS_1006_ABNORMAL_CLOSURE) from error
