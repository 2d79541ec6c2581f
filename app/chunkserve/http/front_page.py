"""What `/` shows under `--worlds`: a form that leads to one world's viewer. It lists no names."""

import re
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from chunkserve.settings import WORLD_NAME

_PAGE = (Path(__file__).parents[1] / "viewer" / "worlds.html").read_bytes()


def front_page(request: Request) -> Response:
    name = request.query_params.get("world", "").strip()
    return RedirectResponse(f"worlds/{name}/") if re.fullmatch(WORLD_NAME, name) else HTMLResponse(_PAGE)
