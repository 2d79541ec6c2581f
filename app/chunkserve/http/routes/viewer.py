"""The viewer and the JavaScript client: static files that hold nothing of the world, and need no token."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_VIEWER = StaticFiles(directory=Path(__file__).parents[2] / "viewer")
# In a checkout it is a link to clients/js/src.
_CLIENT = StaticFiles(directory=Path(__file__).parents[2] / "client")
_HEADERS = {
    # Modules from two releases must never be mixed.
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
}


@router.get("/")
async def viewer_page(request: Request) -> Response:
    return await viewer_file("index.html", request)


@router.get("/viewer/{path:path}")
async def viewer_file(path: str, request: Request) -> Response:
    return await _file(_VIEWER, path, request)


@router.get("/client/{path:path}")
async def client_file(path: str, request: Request) -> Response:
    return await _file(_CLIENT, path, request)


async def _file(files: StaticFiles, path: str, request: Request) -> Response:
    response = await files.get_response(path, request.scope)
    response.headers.update(_HEADERS)
    return response
