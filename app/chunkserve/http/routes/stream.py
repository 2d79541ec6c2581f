"""`WS /v1/stream`: who may open it, and with which options. docs/stream.md describes the messages."""

from http import HTTPStatus

from fastapi import APIRouter, WebSocket
from pydantic import ValidationError

from chunkserve.compiler.loading import KERNELS
from chunkserve.errors import Problem, Refused, describe_invalid
from chunkserve.http.access.callers import note_caller
from chunkserve.http.access.grants import Admin, Grant
from chunkserve.http.errors import HttpProblem
from chunkserve.http.outer_middleware import allows_origin
from chunkserve.http.parts import CurrentParts, Parts
from chunkserve.http.prefixes import prefix_of
from chunkserve.http.repeats import check_query
from chunkserve.http.stream_socket import Conversation, receive_first_move, reporting_errors
from chunkserve.meshes.options import ViewChoices
from chunkserve.stream.options import StreamFormat, StreamOptions
from chunkserve.stream.stream import Stream

router = APIRouter()


class StreamQuery(ViewChoices):
    """The query string of a stream."""

    format: StreamFormat = "quads"
    patches: bool = False
    changes: bool = False
    cells: bool = False
    data: bool = False


@router.websocket("/v1/stream")
async def follow_player(socket: WebSocket, parts: CurrentParts) -> None:
    # Accepted first, because a browser cannot read why a handshake was refused.
    await socket.accept()
    async with reporting_errors(socket):
        _check_origin(socket, parts)
        options = _read_options(socket)
        first = await receive_first_move(socket)
        grant = _admit(socket, parts, options, first.token)
        note_caller(socket.scope, parts.access, first.token)
        await KERNELS.wait()
        stream = Stream(parts.service, options, first)

        def follow_grant(grant: Grant | None) -> float | None:
            """Returns the Unix time at which the client's right to read ends, if it does."""
            if options.data:
                stream.show_private_data(isinstance(grant, Admin))
            return grant.exp if grant and (parts.settings.private or isinstance(grant, Admin)) else None

        def admit(token: str) -> float | None:
            return follow_grant(_admit(socket, parts, options, token))

        expiry = follow_grant(grant)
        cost_bytes = options.max_bytes_held(len(first.have or ()))
        del first  # its `have` may be large
        with parts.streams.watching(stream) as watcher:
            await Conversation(socket, stream, parts.freshness, admit).run(watcher, expiry, cost_bytes)


def _check_origin(socket: WebSocket, parts: Parts) -> None:
    """Browsers apply no CORS to a WebSocket, so without this any web page could read the world."""
    origin = socket.headers.get("origin")
    if origin is None or origin.partition("://")[2] == socket.headers.get("host"):
        return
    if not allows_origin(origin, parts.settings.cors_origin):
        detail = f"pages from {origin[:200]} may not read this world; start the server with --cors-origin"
        raise Refused(detail)


def _read_options(socket: WebSocket) -> StreamOptions:
    check_query(socket.scope["query_string"])
    try:
        query = StreamQuery.model_validate(dict(socket.query_params))
    except ValidationError as error:
        raise Problem(describe_invalid(error.errors())) from None
    own = query.model_dump(include=set(StreamOptions._fields))
    return StreamOptions(query.view_options(), query.mesh_options(), prefix=prefix_of(socket.scope), **own)


def _admit(socket: WebSocket, parts: Parts, options: StreamOptions, token: str | None) -> Grant | None:
    """Returns None if the client's token does not matter."""
    header = socket.headers.get("authorization")
    if not parts.settings.private and not (options.data and (token or header)):
        return None
    if token is None and header is None:
        detail = "this world is private, so the first message needs a token; `chunkserve token` prints one"
        raise HttpProblem(detail, HTTPStatus.UNAUTHORIZED)
    return parts.access.admit(header) if token is None else parts.access.admit_token(token)
