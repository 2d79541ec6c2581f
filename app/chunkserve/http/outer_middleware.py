"""What every HTTP request passes through first: timing, CORS and HEAD."""

import functools
import re
import time
from collections.abc import Awaitable, Collection

from prometheus_client import Histogram
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chunkserve.http.delivery import VARY_BY_ENCODING, Headers
from chunkserve.runtime import metrics

_LOCAL_ORIGINS = r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?"
# nginx's status for a client that left before its answer began.
_CLIENT_LEFT = 499


class OuterMiddleware:
    """Times each request, and answers for CORS and HEAD."""

    def __init__(self, app: ASGIApp, origins: Collection[str]) -> None:
        self._app = app
        # Slow beside a cached answer, so only requests with an Origin go through it.
        self._cors = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_origin_regex=_LOCAL_ORIGINS,
            allow_methods=("GET", "HEAD", "POST", "PUT", "DELETE"),
            allow_headers=(
                "Authorization",
                "Content-Type",
                "Idempotency-Key",
                "If-None-Match",
                "World-Revision",
            ),
            expose_headers=(
                "ETag",
                "Idempotent-Replayed",
                "Omitted-Regions",
                "Retry-After",
                "World-Revision",
            ),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), _CLIENT_LEFT
        has_origin = b"origin" in dict(scope["headers"])
        if scope["method"] == "HEAD":
            scope = {**scope, "method": "GET", "head_only": True}  # the server drops the body

        def send_noting_status(message: Message) -> Awaitable[None]:
            nonlocal status
            if "status" in message:
                status = message["status"]
                if not has_origin:
                    message["headers"] = _varying_by_origin(message["headers"])
            return send(message)

        try:
            await (self._cors if has_origin else self._app)(scope, receive, send_noting_status)
        except Exception:
            status = 500
            raise
        finally:
            # The route's pattern, never the path, which has no end of values.
            route = scope.get("route_path") or getattr(scope.get("route"), "path", "other")
            _latency(route, status).observe(time.perf_counter() - start)


def allows_origin(origin: str, origins: Collection[str]) -> bool:
    return "*" in origins or origin in origins or re.fullmatch(_LOCAL_ORIGINS, origin) is not None


def _varying_by_origin(headers: Headers) -> Headers:
    """Else a shared cache could give a browser an answer that was stored without CORS headers.

    In one `Vary` line, since nginx before 1.23 heeds only the last.
    """
    if VARY_BY_ENCODING not in headers:
        return [*headers, (b"vary", b"Origin")]
    merged = headers.copy()
    merged[merged.index(VARY_BY_ENCODING)] = b"vary", b"Accept-Encoding, Origin"
    return merged


@functools.cache
def _latency(route: str, status: int) -> Histogram:
    return metrics.REQUEST_SECONDS.labels(route, status)
