"""The raw ASGI layer before the routes. It remembers what each URL means, and serves repeats unrouted."""

import contextlib
import itertools
import re

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from chunkserve.compiler.loading import KERNELS
from chunkserve.errors import Problem
from chunkserve.http.access.callers import note_caller
from chunkserve.http.access.tokens import bearer_token
from chunkserve.http.delivery import ResourceRequest
from chunkserve.http.parts import PARTS, Parts, parts_of
from chunkserve.http.prefixes import prefix_of
from chunkserve.http.problems import problem_response
from chunkserve.http.repeats import check_query
from chunkserve.http.routes.edits import edit
from chunkserve.runtime import metrics
from chunkserve.service.resource import Resource
from chunkserve_storage.store import StoreError, Unavailable

# The world's number, the prefix, the path and the query.
Url = tuple[int, str, str, bytes]

# They hold nothing of the world. In a private one every other path needs a token.
_OPEN_PATHS = re.compile(r"/|/docs|/openapi\.json|/healthz|/readyz|/viewer/.*|/client/.*")
_EDITS_PATH = "/v1/edits"
_REMEMBERED_URLS = 16384
_LONGEST_REMEMBERED_URL = 256
_REVISION_DIGITS = 18

# For all the worlds of the process, under one bound.
_requests: dict[Url, ResourceRequest] = {}
_world_numbers = itertools.count()


class ResourceMiddleware:
    """Checks a request's token and revision, and then delivers a known URL or routes a new one."""

    def __init__(self, api: ASGIApp, parts: Parts) -> None:
        self.parts = parts
        self._api = api
        self._private = parts.settings.private
        self._number = next(_world_numbers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[PARTS] = parts = self.parts
        note_caller(scope, parts.access)
        if scope["type"] == "websocket":
            await self._stream(scope, receive, send)
            return
        if not scope["path"]:
            # The viewer's URLs are relative, so its page must end in a slash.
            query = scope["query_string"].decode("latin-1")
            await RedirectResponse(f"{prefix_of(scope)}/?{query}".removesuffix("?"))(scope, receive, send)
            return
        if self._private and not _OPEN_PATHS.fullmatch(scope["path"]):
            parts.access.admit(Headers(scope=scope).get("authorization"))
        elif not parts.world.bans.is_empty:
            parts.access.refuse_banned(bearer_token(Headers(scope=scope).get("authorization")))
        if seen_revision := _seen_revision(scope):
            await parts.freshness.reach(seen_revision)
        url = self._number, prefix_of(scope), scope["path"], scope["query_string"]
        request = _requests.get(url) if scope["method"] == "GET" else None
        if request is not None:
            scope["route_path"] = request.route
            await parts.delivery.deliver(request, scope, receive, send)
            return
        if scope["path"].startswith("/v1/"):
            check_query(scope["query_string"])
            await KERNELS.wait()
        if scope["path"] == _EDITS_PATH and scope["method"] == "POST":
            await self._edit(scope, receive, send)
            return
        scope["remember"] = lambda request: _remember(url, request)
        await self._api(scope, receive, send)

    async def _edit(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Calls the route itself, as routing would add a third to what a small edit costs this thread."""
        scope["route_path"] = _EDITS_PATH
        try:
            response = await edit(Request(scope, receive), self.parts)
        except (Problem, StoreError):
            raise  # the application answers these
        except Exception as error:
            await problem_response(error)(scope, receive, send)
            raise  # for the log
        await response(scope, receive, send)

    async def _stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        freshness = self.parts.freshness
        seen_revision = _seen_revision(scope)
        # A refusal names the world's revision, and a private world's token may come only later.
        if seen_revision and not self._private:
            await freshness.reach(seen_revision)
        else:
            # A browser cannot send the header here, and may come straight from another server.
            with contextlib.suppress(Unavailable):
                await freshness.catch_up()
        with metrics.STREAMS.track_inprogress():
            await self._api(scope, receive, send)


def _remember(url: Url, request: ResourceRequest) -> None:
    if len(_requests) >= _REMEMBERED_URLS:
        _requests.clear()
    if sum(map(len, url[1:])) <= _LONGEST_REMEMBERED_URL:
        _requests[url] = request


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
        await parts_of(scope).delivery.deliver(request, scope, receive, send)
