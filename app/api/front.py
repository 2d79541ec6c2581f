"""The raw ASGI layer before the routes. It remembers what each URL means, and serves repeats unrouted."""

from fastapi import FastAPI
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.api.delivery import Request
from app.api.problems import problem_response
from app.errors import Problem
from app.serving.resource import Resource
from storage.store import StoreError

_REMEMBERED_URLS = 16384
_LONGEST_REMEMBERED_URL = 256


class Front:
    def __init__(self, app: FastAPI, private: bool) -> None:
        self._app = app
        self._private = private
        self._requests: dict[tuple[str, bytes], Request] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        if scope["method"] == "HEAD":
            scope = {**scope, "method": "GET", "head_only": True}  # the server drops the body
        try:
            await self._answer(scope, receive, send)
        except (Problem, StoreError) as error:
            await problem_response(error)(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = self._app.state
        if self._private and scope["path"].startswith(("/v1/", "/metrics")):
            state.access.admit(Headers(scope=scope).get("authorization"))
        url = scope["path"], scope["query_string"]
        request = self._requests.get(url) if scope["method"] == "GET" else None
        if request is not None:
            await state.delivery.deliver(request, scope, receive, send)
            return
        if scope["path"].startswith("/v1/"):
            await state.service.ready.wait()
        scope["remember"] = lambda request: self._remember(url, request)
        await self._app(scope, receive, send)

    def _remember(self, url: tuple[str, bytes], request: Request) -> None:
        if len(self._requests) >= _REMEMBERED_URLS:
            self._requests.clear()
        if len(url[0]) + len(url[1]) <= _LONGEST_REMEMBERED_URL:
            self._requests[url] = request


class ResourceResponse(Response):
    """What a route returns once it has turned a request into a resource."""

    def __init__(self, resource: Resource, version: str | None = None) -> None:
        super().__init__()
        self._resource = resource
        self._version = version

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(self._resource, self._version, scope["route"].path)
        scope["remember"](request)
        await scope["app"].state.delivery.deliver(request, scope, receive, send)
