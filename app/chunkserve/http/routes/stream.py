"""`WS /v1/stream`: who may open it, and with which options. docs/stream.md describes the messages."""

from fastapi import APIRouter, WebSocket
from pydantic import ValidationError

from chunkserve.compiler.loading import KERNELS
from chunkserve.errors import Problem, Refused, describe_invalid
from chunkserve.http.access.callers import note_caller
from chunkserve.http.access.stream_rights import StreamRight
from chunkserve.http.outer_middleware import allows_origin
from chunkserve.http.parts import CurrentParts, Parts
from chunkserve.http.prefixes import prefix_of
from chunkserve.http.removal import reporting_removal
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
    async with reporting_errors(socket), reporting_removal(parts):
        _check_origin(socket, parts)
        options = _read_options(socket)
        first = await receive_first_move(socket)
        right = StreamRight(
            parts.access, parts.world.bans, is_private=parts.settings.private, shows_data=options.data
        )
        right.admit(first.token, socket.headers.get("authorization"))
        note_caller(socket.scope, parts.access, first.token)
        await KERNELS.wait()
        stream = Stream(parts.service, options, first)
        if options.data:
            right.report_admin(stream.show_private_data)
        cost_bytes = options.max_bytes_held(len(first.have or ()))
        del first  # its `have` may be large
        with parts.streams.watching(stream) as watcher:
            await Conversation(socket, stream, parts.freshness, right).run(watcher, cost_bytes)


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
