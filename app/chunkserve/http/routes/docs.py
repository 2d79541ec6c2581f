"""The API's description. FastAPI's own routes for it would hold one prefix for all worlds."""

from html import escape

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from chunkserve.http.prefixes import Prefix

router = APIRouter(include_in_schema=False)

_SWAGGER_UI = "https://cdn.jsdelivr.net/npm/swagger-ui-dist@5"
# The list is shown at once, and Swagger UI takes its place if it can be had.
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>chunkserve</title>
<link rel="icon" href="viewer/icon.svg">
<div id="api" data-schema="{schema_url}">
  <main style="max-width: 50em; margin: auto; font: 16px/1.5 system-ui, sans-serif">
    <h1>chunkserve</h1>
    <p>With internet access this page becomes Swagger UI, where routes can be tried.
    <a href="{schema_url}">openapi.json</a> has their parameters and answers.</p>
    <dl>{routes}</dl>
  </main>
</div>
<link rel="stylesheet" href="{swagger_ui}/swagger-ui.css" media="print" onload="this.media = 'all'">
<script async src="{swagger_ui}/swagger-ui-bundle.js"
  onload="SwaggerUIBundle({{url: api.dataset.schema, domNode: api, deepLinking: true}})"></script>
</html>
"""


@router.get("/openapi.json")
async def description(request: Request, prefix: Prefix) -> Response:
    return JSONResponse(request.app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))


@router.get("/docs")
async def page(request: Request, prefix: Prefix) -> Response:
    routes = "".join(
        f"<dt><code><b>{method.upper()}</b> {escape(prefix + path)}</code></dt>"
        f"<dd>{escape(operation.get('description', operation['summary']))}</dd>"
        for path, operations in request.app.openapi()["paths"].items()
        for method, operation in operations.items()
    )
    schema_url = escape(f"{prefix}/openapi.json")
    return HTMLResponse(_PAGE.format(schema_url=schema_url, routes=routes, swagger_ui=_SWAGGER_UI))
