"""The built-in viewer: static files that hold nothing of the world, so they need no token."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(directory=Path(__file__).parents[2] / "viewer")
_HEADERS = {
    # Modules from two releases must never be mixed.
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
}


@router.api_route("/", methods=["GET", "HEAD"])
async def viewer_page(request: Request) -> Response:
    return await viewer_file("index.html", request)


@router.api_route("/viewer/{path:path}", methods=["GET", "HEAD"])
async def viewer_file(path: str, request: Request) -> Response:
    response = await _FILES.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response
