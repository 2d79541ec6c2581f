"""Sends a resource over raw ASGI: ETags, `v=` URLs, compression, and long bodies block by block."""

import asyncio
import functools
import re
from collections.abc import Awaitable
from typing import TypeVar
from urllib.parse import quote, urlencode

from starlette.datastructures import QueryParams
from starlette.types import Receive, Scope, Send

from chunkserve.errors import Busy
from chunkserve.formats.compression import Coding
from chunkserve.formats.encoded import Encoded
from chunkserve.http.answers import Answer, Answers, in_blocks
from chunkserve.http.prefixes import prefix_of
from chunkserve.runtime import budget, metrics
from chunkserve.service.freshness import Freshness
from chunkserve.service.resource import MEDIA_TYPES, Resource
from chunkserve.service.service import Service
from chunkserve.world.snapshot import Snapshot

Result = TypeVar("Result")
Headers = list[tuple[bytes, bytes]]

# The socket's buffer holds one block and the next waits, so a stalled client costs under 1 MiB.
BLOCK_BYTES = 224 * 1024
VARY_BY_ENCODING = (b"vary", b"Accept-Encoding")
_MAX_OMITTED_IDS = 64
_NO_STORE = (b"cache-control", b"no-store")
_HITS, _MISSES, _NOT_MODIFIED = map(metrics.ANSWER_CACHE.labels, ("hit", "miss", "not_modified"))


class ResourceRequest:
    """A validated request. It remembers its stamp for as long as the world's revision stays the same."""

    __slots__ = ("_name", "_revision", "compressible", "media_type", "resource", "route", "version")

    def __init__(self, resource: Resource, version: str | None, route: str) -> None:
        self.resource = resource
        self.version = None if version is None else version.encode(errors="replace")
        self.route = route
        self.media_type = MEDIA_TYPES[resource.format].encode()
        self.compressible = resource.compressible
        self._revision = -1
        self._name = ""

    def name(self, snapshot: Snapshot) -> str:
        """What its answer is cached under."""
        if snapshot.revision != self._revision:
            self._name = f"{self.resource!r} {self.resource.stamp(snapshot).hex()}"
            self._revision = snapshot.revision
        return self._name


class ClientLeft(Exception):
    """The client closed its connection before its answer was ready."""


class Delivery:
    """Sends one world's resources."""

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
                encodings += b"," + value
        coding = _preferred_coding(encodings) if request.compressible else None

        snapshot = self._service.world.current_snapshot() or await self._service.snapshot()
        revision, answer = snapshot.revision, self._answers.cached(request.name(snapshot), coding)
        outcome = _MISSES if answer is None else _HITS
        try:
            if answer is None or request.version not in (None, answer.etag):
                revision, answer = await _unless_client_leaves(self._newest(request, coding), receive)
            status, headers = self._head(request, answer, revision, scope, held, coding)
            if status != 307:
                (_NOT_MODIFIED if status == 304 else outcome).inc()
            if status == 200 and answer.held_bytes > BLOCK_BYTES:
                await self._download(headers, answer, scope, receive, send)
            else:
                await self._send(status, headers, answer.body if status == 200 else b"", scope, receive, send)
        except ClientLeft:
            return

    async def _download(
        self, headers: Headers, answer: Answer, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Sends a large answer, which a slow reader keeps alive after the cache has dropped it."""
        has_begun = False
        try:
            async with budget.DOWNLOADS.taken(answer.held_bytes, thing=answer):
                has_begun = True
                await self._send(200, headers, answer.body, scope, receive, send)
        except Busy:
            # Too late for a status. The server closes the connection of an answer that is left unfinished.
            if not has_begun:
                raise

    async def _newest(self, request: ResourceRequest, coding: Coding | None) -> tuple[int, Answer]:
        async def answer_from(snapshot: Snapshot) -> tuple[int, Answer]:
            name = request.name(snapshot)
            answer = self._answers.cached(name, coding)
            return snapshot.revision, answer or await self._answers.make(
                name, coding, request.resource, snapshot
            )

        revision, answer = await self._service.read(answer_from)
        if request.version in (None, answer.etag):
            return revision, answer
        # The version may be newer than this server knows of, and a redirect would then lead to old bytes.
        await self._freshness.catch_up()
        return await self._service.read(answer_from)

    def _head(
        self,
        request: ResourceRequest,
        answer: Answer,
        revision: int,
        scope: Scope,
        held: bytes,
        coding: Coding | None,
    ) -> tuple[int, Headers]:
        etag = answer.etag
        # A cache would keep the revision of an immutable answer even after a restore had undone it.
        headers = [] if etag and request.version == etag else [(b"world-revision", b"%d" % revision)]
        if etag is None:
            headers.append(_NO_STORE)
        elif request.version not in (None, etag):
            return 307, [*headers, (b"location", _with_version(scope, etag)), _NO_STORE]
        else:
            headers += (
                (b"etag", b'W/"%s"' % etag if coding else b'"%s"' % etag),
                (b"cache-control", self._revalidate if request.version is None else self._immutable),
            )
        if request.compressible:
            headers.append(VARY_BY_ENCODING)
        if held and etag and (etag in held or held == b"*"):
            return 304, headers
        headers.append((b"content-type", request.media_type))
        if coding:
            headers.append((b"content-encoding", coding.encode()))
        if answer.omitted:
            headers.append((b"omitted-regions", ", ".join(answer.omitted[:_MAX_OMITTED_IDS]).encode()))
        return 200, headers

    async def _send(
        self, status: int, headers: Headers, body: bytes | Encoded, scope: Scope, receive: Receive, send: Send
    ) -> None:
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
        encoded, builds = Encoded.of(body) if isinstance(body, bytes) else body, self._service.builds
        next_block = functools.partial(next, in_blocks(encoded.pieces(), BLOCK_BYTES), b"")
        while block := next_block() if encoded.is_quick else await builds.run(next_block, bulk=True):
            await send({"type": "http.response.body", "body": block, "more_body": True})
            # Sending waits only for a slow reader, and others must have their turn beside a fast one.
            await asyncio.sleep(0)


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
def _preferred_coding(accept_encoding: bytes) -> Coding | None:
    """The one with the greater weight, or zstd if they are equal."""
    listed = re.findall(rb"([\w*-]+)(?:\s*;\s*q=([01](?:\.\d*)?))?", accept_encoding.lower())
    weights = {name: float(weight or 1) for name, weight in listed}
    zstd, gzip = weights.get(b"zstd", 0), weights.get(b"gzip", 0)
    return None if zstd == gzip == 0 else "zstd" if zstd >= gzip else "gzip"


def _with_version(scope: Scope, etag: bytes) -> bytes:
    path = (prefix_of(scope) + quote(scope["path"])).encode()
    kept = [(name, value) for name, value in QueryParams(scope["query_string"]).items() if name != "v"]
    return path + b"?" + urlencode([*kept, ("v", etag)]).encode()
