"""Sends a resource over raw ASGI: ETags, `v=` URLs, gzip, and long bodies block by block."""

import asyncio
import functools
import re
from collections.abc import Awaitable
from typing import TypeVar
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.types import Receive, Scope, Send

from chunkserve.formats.encoded import Encoded
from chunkserve.http.answers import Answer, Answers, in_blocks
from chunkserve.runtime import metrics
from chunkserve.world.freshness import Freshness
from chunkserve.world.resource import MEDIA_TYPES, Resource
from chunkserve.world.service import Service
from chunkserve.world.snapshot import Snapshot

Result = TypeVar("Result")
Headers = list[tuple[bytes, bytes]]

# The socket's buffer holds one block and the next waits, so a stalled client costs under 1 MiB.
BLOCK_BYTES = 224 * 1024
VARY_BY_ENCODING = (b"vary", b"Accept-Encoding")
_MOST_OMITTED_IDS = 64
_NO_STORE = (b"cache-control", b"no-store")
_HITS, _MISSES, _NOT_MODIFIED = map(metrics.ANSWER_CACHE.labels, ("hit", "miss", "not_modified"))


class ResourceRequest:
    """A validated request. It remembers its ETag for as long as the world's revision stays the same."""

    __slots__ = ("compressible", "etag", "media_type", "name", "resource", "revision", "route", "version")

    def __init__(self, resource: Resource, version: str | None, route: str) -> None:
        self.resource = resource
        self.version = None if version is None else version.encode(errors="replace")
        self.route = route
        self.media_type = MEDIA_TYPES[resource.format].encode()
        self.compressible = resource.compressible
        self.revision = -1
        self.etag = b""
        self.name = ""

    def follow(self, snapshot: Snapshot) -> None:
        if snapshot.revision != self.revision:
            self.etag = self.resource.etag(snapshot).hex().encode()
            self.name = f"{self.resource!r} {self.etag!r}"
            self.revision = snapshot.revision


class ClientLeft(Exception):
    pass


class Delivery:
    def __init__(self, service: Service, freshness: Freshness, private: bool) -> None:
        self._service = service
        self._freshness = freshness
        self._answers = Answers(service)
        audience = b"private" if private else b"public"
        self._immutable = audience + b", max-age=31536000, immutable"
        self._revalidate = b"private, no-cache" if private else b"no-cache"

    async def deliver(self, request: ResourceRequest, scope: Scope, receive: Receive, send: Send) -> None:
        held, encodings = b"", b""
        for name, value in scope["headers"]:
            if name == b"if-none-match":
                held += value
            elif name == b"accept-encoding":
                encodings = value
        gzip = request.compressible and _accepts_gzip(encodings)

        snapshot = self._service.world.current_snapshot() or await self._service.snapshot()
        request.follow(snapshot)
        if request.version not in (None, request.etag):
            # The version may be newer than this server knows of, and a redirect would then lead to old bytes.
            await self._freshness.catch_up()
            snapshot = await self._service.snapshot()
        status, headers, answer = self._without_building(request, snapshot, scope, held, gzip)
        if status != 307:
            (_NOT_MODIFIED if status == 304 else _MISSES if answer is None else _HITS).inc()
        try:
            if answer is None:
                building = self._service.read(functools.partial(self._building, request, scope, held, gzip))
                status, headers, answer = await _unless_client_leaves(building, receive)
            await self._send(status, headers, answer, scope, receive, send)
        except ClientLeft:
            return

    async def _building(
        self, request: ResourceRequest, scope: Scope, held: bytes, gzip: bool, snapshot: Snapshot
    ) -> tuple[int, Headers, Answer]:
        status, headers, answer = self._without_building(request, snapshot, scope, held, gzip)
        answer = answer or await self._answers.make(request.name, gzip, request.resource, snapshot)
        return status, headers, answer

    def _without_building(
        self, request: ResourceRequest, snapshot: Snapshot, scope: Scope, held: bytes, gzip: bool
    ) -> tuple[int, Headers, Answer | None]:
        request.follow(snapshot)
        etag = request.etag
        # A cache would keep the revision of an immutable answer even after a restore had undone it.
        headers = [] if request.version == etag else [(b"world-revision", b"%d" % request.revision)]
        if request.version not in (None, etag):
            return 307, [*headers, (b"location", _with_version(scope, etag)), _NO_STORE], _NO_BODY
        headers += (
            (b"etag", b'W/"%s"' % etag if gzip else b'"%s"' % etag),
            (b"cache-control", self._revalidate if request.version is None else self._immutable),
        )
        if request.compressible:
            headers.append(VARY_BY_ENCODING)
        if held and (etag in held or held == b"*"):
            return 304, headers, _NO_BODY
        headers.append((b"content-type", request.media_type))
        if gzip:
            headers.append((b"content-encoding", b"gzip"))
        return 200, headers, self._answers.cached(request.name, gzip)

    async def _send(
        self, status: int, headers: Headers, answer: Answer, scope: Scope, receive: Receive, send: Send
    ) -> None:
        body = answer.body
        if answer.omitted:
            headers = [header for header in headers if header[0] not in (b"etag", b"cache-control")]
            headers += _NO_STORE, (b"omitted-regions", ", ".join(answer.omitted[:_MOST_OMITTED_IDS]).encode())
        length = len(body) if isinstance(body, bytes) else body.length
        if length is not None and status != 304:
            headers.append((b"content-length", b"%d" % length))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        if scope.get("head_only"):
            body = b""
        if isinstance(body, bytes) and len(body) <= 2 * BLOCK_BYTES:
            await send({"type": "http.response.body", "body": body})
        else:
            await _unless_client_leaves(self._stream(body, send), receive)
            await send({"type": "http.response.body", "body": b""})

    async def _stream(self, body: bytes | Encoded, send: Send) -> None:
        if isinstance(body, bytes):
            for start in range(0, len(body), BLOCK_BYTES):
                await send(
                    {
                        "type": "http.response.body",
                        "body": body[start : start + BLOCK_BYTES],
                        "more_body": True,
                    }
                )
            return
        blocks = in_blocks(body.pieces(), BLOCK_BYTES)
        while block := await self._service.builds.run(lambda: next(blocks, b""), bulk=True):
            await send({"type": "http.response.body", "body": block, "more_body": True})


_NO_BODY = Answer(b"", ())


async def _unless_client_leaves(work: Awaitable[Result], receive: Receive) -> Result:
    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.ensure_future(watch())
    try:
        await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientLeft
        return working.result()
    finally:
        working.cancel()
        watching.cancel()


@functools.lru_cache(maxsize=64)
def _accepts_gzip(accept_encoding: bytes) -> bool:
    return re.search(rb"(?i)\bgzip(?!\s*;\s*q=0(\.0*)?\s*(,|$))", accept_encoding) is not None


def _with_version(scope: Scope, etag: bytes) -> bytes:
    path: bytes = scope["raw_path"]
    kept = [(name, value) for name, value in QueryParams(scope["query_string"]).items() if name != "v"]
    return path + b"?" + urlencode([*kept, ("v", etag)]).encode()
