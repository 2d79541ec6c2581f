"""The API's description. FastAPI's own routes for it would hold one prefix for all worlds."""

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse

from chunkserve.http.prefixes import Prefix

router = APIRouter(include_in_schema=False)


@router.get("/openapi.json")
async def description(request: Request, prefix: Prefix) -> Response:
    return JSONResponse(request.app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))


@router.get("/docs")
async def page(prefix: Prefix) -> Response:
    return get_swagger_ui_html(openapi_url=f"{prefix}/openapi.json", title="chunkserve")
