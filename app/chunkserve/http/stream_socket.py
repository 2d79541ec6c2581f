"""Carries a stream over its WebSocket: moves in, updates out, and a named error before it closes."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

import orjson
from fastapi import WebSocket, WebSocketDisconnect, status

from chunkserve.errors import Busy, Problem
from chunkserve.formats.encoded import Encoded
from chunkserve.http.answers import in_blocks
from chunkserve.http.limits import STALL_SECONDS
from chunkserve.http.problems import HttpProblem, problem_response
from chunkserve.runtime.builds import BUILDS
from chunkserve.stream.moves import Move, parse_move
from chunkserve.stream.stream import Stream
from chunkserve.stream.watcher import Watcher
from chunkserve_storage.store import Replaced, StoreError, Unavailable

# The ASGI extension of a server that takes `more_body` on a WebSocket.
FRAGMENTS = "chunkserve.fragments"

_FRAGMENT_BYTES = 192 * 1024
_RETRY_SECONDS = 0.25

_log = logging.getLogger(__name__)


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
            await _send(socket, type="websocket.close", code=code, reason=document["title"])


async def receive_first_move(socket: WebSocket) -> Move:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            return await _receive_move(socket, first=True)
    except TimeoutError:
        detail = f"no move came within {STALL_SECONDS} s of connecting"
        raise HttpProblem(detail, HTTPStatus.REQUEST_TIMEOUT, limit=STALL_SECONDS) from None


async def converse(socket: WebSocket, stream: Stream, watcher: Watcher, expiry: float | None) -> None:
    """Ends by raising: when the client leaves, sends a bad message, or reaches `expiry`, a Unix time."""
    listening = asyncio.create_task(_listen(socket, stream, expiry))
    listening.add_done_callback(lambda _: stream.wakeup.set())
    try:
        # The listener's error waits for the update under way, which it must not cut in two.
        while not listening.done():
            await watcher.await_turn()
            await _send_next_update(socket, stream)
            await stream.wakeup.wait()
        await listening
    finally:
        if not listening.cancel():
            listening.exception()  # or asyncio logs that nobody looked at it


async def _receive_move(socket: WebSocket, *, first: bool) -> Move:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    return parse_move(message.get("text"), first=first)


async def _listen(socket: WebSocket, stream: Stream, expiry: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(None if expiry is None else expiry - time.time()):
            while True:
                stream.move(await _receive_move(socket, first=False))
    raise HttpProblem("the token has expired", HTTPStatus.UNAUTHORIZED)


async def _send_next_update(socket: WebSocket, stream: Stream) -> None:
    try:
        update = await stream.next_update()
    except Replaced:
        raise
    except (Busy, Unavailable):
        # A busy server or an absent database delays a stream. Closing it would only add a reconnection.
        await asyncio.sleep(_RETRY_SECONDS)
        stream.wakeup.set()
        return
    if update:
        await _send(socket, text=update.text)
        if update.meshes:
            await _send_meshes(socket, update.meshes)


async def _send_meshes(socket: WebSocket, meshes: Encoded) -> None:
    """One message. If the server allows, it is made fragment by fragment as the client takes it."""
    assert meshes.length is not None
    if meshes.length <= _FRAGMENT_BYTES:
        await _send(socket, bytes=meshes.join())
    elif FRAGMENTS not in (socket.scope.get("extensions") or {}):
        await _send(socket, bytes=await BUILDS.run(meshes.join, bulk=True))
    else:
        blocks, left = in_blocks(meshes.pieces(), _FRAGMENT_BYTES), meshes.length
        while left:
            block = await BUILDS.run(lambda: next(blocks), bulk=True)
            left -= len(block)
            await _send(socket, bytes=block, more_body=left > 0)


async def _send(socket: WebSocket, **message: object) -> None:
    try:
        await socket.send({"type": "websocket.send"} | message)
    except RuntimeError as error:
        # What uvicorn, uvloop and Starlette each raise if the server itself has just closed the socket.
        raise WebSocketDisconnect(status.WS_1006_ABNORMAL_CLOSURE) from error
