"""`WS /v1/stream`: who may open it, and with which options. docs/stream.md describes the messages."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from fastapi import APIRouter, FastAPI, WebSocket
from pydantic import ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.http.parameters import ViewQuery
from chunkserve.http.stream_socket import converse, receive_first_move, reporting_errors
from chunkserve.stream.stream import Stream, StreamFormat, StreamOptions
from chunkserve.stream.watcher import Streams


class StreamQuery(ViewQuery):
    format: StreamFormat = "quads"
    empty: bool = False


@asynccontextmanager
async def _watching(app: FastAPI) -> AsyncIterator[None]:
    app.state.streams = Streams(app.state.service)
    watcher = asyncio.create_task(app.state.streams.watch())
    try:
        yield
    finally:
        watcher.cancel()


router = APIRouter(lifespan=_watching)


@router.websocket("/v1/stream")
async def follow_player(socket: WebSocket) -> None:
    state = socket.app.state
    # Accepted first, because a browser cannot read why a handshake was refused.
    await socket.accept()
    async with reporting_errors(socket):
        _check_origin(socket)
        options = _read_options(socket)
        first = await receive_first_move(socket)
        expiry = _admit(socket, first.token)
        await state.service.ready.wait()
        stream = Stream(state.service, options, first)
        del first  # its `have` may be large
        with state.streams.watching(stream):
            await converse(socket, stream, expiry)


def _check_origin(socket: WebSocket) -> None:
    """Browsers apply no CORS to a WebSocket, so without this any web page could read the world."""
    origin = socket.headers.get("origin")
    if origin is None or origin.partition("://")[2] == socket.headers.get("host"):
        return
    if not socket.app.state.allows_origin(origin):
        detail = f"pages from {origin[:200]} may not read this world; start the server with --cors-origin"
        raise Problem(detail, HTTPStatus.FORBIDDEN)


def _read_options(socket: WebSocket) -> StreamOptions:
    try:
        query = StreamQuery.model_validate(dict(socket.query_params))
    except ValidationError as error:
        raise Problem(describe_invalid(error.errors())) from None
    return StreamOptions(query.view_options(), query.mesh_options(), query.format, query.empty)


def _admit(socket: WebSocket, token: str | None) -> float | None:
    """The Unix time at which the client's right to read ends, if it does."""
    state, header = socket.app.state, socket.headers.get("authorization")
    if not state.settings.private:
        return None
    if token is None and header is None:
        detail = "this world is private, so the first message needs a token; `chunkserve token` prints one"
        raise Problem(detail, HTTPStatus.UNAUTHORIZED)
    expiry: float | None = (
        state.access.admit(header) if token is None else state.access.admit_token(token)
    ).exp
    return expiry
