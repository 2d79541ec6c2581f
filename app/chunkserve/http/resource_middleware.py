"""The raw ASGI layer before the routes. It remembers what each URL means, and serves repeats unrouted."""

import contextlib

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from chunkserve.errors import Problem
from chunkserve.http.delivery import ResourceRequest
from chunkserve.http.problems import problem_response
from chunkserve.runtime import metrics
from chunkserve.world.resource import Resource
from chunkserve_storage.store import StoreError, Unavailable

_REMEMBERED_URLS = 16384
_LONGEST_REMEMBERED_URL = 256
_REVISION_DIGITS = 18


class ResourceMiddleware:
    def __init__(self, app: FastAPI, private: bool) -> None:
        self._app = app
        self._private = private
        self._requests: dict[tuple[str, bytes], ResourceRequest] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        try:
            await (self._answer if scope["type"] == "http" else self._stream)(scope, receive, send)
        except (Problem, StoreError) as error:
            await problem_response(error)(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = self._app.state
        if self._private and scope["path"].startswith(("/v1/", "/metrics")):
            state.access.admit(Headers(scope=scope).get("authorization"))
        if seen_revision := _seen_revision(scope):
            await state.freshness.reach(seen_revision)
        url = scope["path"], scope["query_string"]
        request = self._requests.get(url) if scope["method"] == "GET" else None
        if request is not None:
            scope["route_path"] = request.route
            await state.delivery.deliver(request, scope, receive, send)
            return
        if scope["path"].startswith("/v1/"):
            await state.service.ready.wait()
        scope["remember"] = lambda request: self._remember(url, request)
        await self._app(scope, receive, send)

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        freshness = self._app.state.freshness
        if seen_revision := _seen_revision(scope):
            await freshness.reach(seen_revision)
        else:
            # A browser cannot send the header here, and may come straight from another server.
            with contextlib.suppress(Unavailable):
                await freshness.catch_up()
        with metrics.STREAMS.track_inprogress():
            await self._app(scope, receive, send)

    def _remember(self, url: tuple[str, bytes], request: ResourceRequest) -> None:
        if len(self._requests) >= _REMEMBERED_URLS:
            self._requests.clear()
        if len(url[0]) + len(url[1]) <= _LONGEST_REMEMBERED_URL:
            self._requests[url] = request


def _seen_revision(scope: Scope) -> int:
    for name, value in scope["headers"]:
        if name == b"world-revision":
            if not value.isdigit() or len(value) > _REVISION_DIGITS:
                raise Problem(f"the World-Revision header must be a number of 1 to {_REVISION_DIGITS} digits")
            return int(value)
    return 0


class ResourceResponse(Response):
    """What a route returns once it has turned a request into a resource."""

    def __init__(self, resource: Resource, version: str | None = None) -> None:
        super().__init__()
        self._resource = resource
        self._version = version

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = ResourceRequest(self._resource, self._version, scope["route"].path)
        scope["remember"](request)
        await scope["app"].state.delivery.deliver(request, scope, receive, send)
