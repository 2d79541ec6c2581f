"""Collision tests against the terrain."""

import orjson
from fastapi import APIRouter
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response

from chunkserve.http.bodies import documented_body, parse_body, read_body
from chunkserve.http.parameters import NO_QUERY
from chunkserve.http.parts import CurrentParts
from chunkserve.queries.models import MAX_QUERY_BYTES, QueryBatch, QueryResults

_EXAMPLE = {
    "queries": [
        {"kind": "ray", "origin": [0.5, 250, 0.5], "direction": [0, -1, 0], "max_distance": 500},
        {"kind": "overlap", "center": [0.5, 10, 0.5], "half_extents": [0.3, 0.9, 0.3]},
        {"kind": "sweep", "origin": [0, 250, 0], "direction": [1, -9, 0], "max_distance": 500, "radius": 0.5},
        {"kind": "arc", "origin": [0, 250, 0], "velocity": [10, 5, 0]},
        {"kind": "curve", "points": [[0, 250, 0], [40, 250, 0], [40, -250, 0]], "materials": "all"},
        {"kind": "move", "origin": [0, 250, 0], "motion": [3, -400, 0], "half_extents": [0.3, 0.9, 0.3]},
    ]
}


router = APIRouter(prefix="/v1", tags=["queries"], dependencies=[NO_QUERY])


@router.post(
    "/queries", responses={200: {"model": QueryResults}}, openapi_extra=documented_body(QueryBatch, _EXAMPLE)
)
async def query(request: Request, parts: CurrentParts) -> Response:
    """One result for each query, in order, and all of one revision. A miss is `null`."""
    batch = _parse(await read_body(request, MAX_QUERY_BYTES))
    revision, results = await parts.queries.answer(batch.queries, request.is_disconnected)
    headers = {"World-Revision": str(revision)}
    return Response(orjson.dumps({"results": results}), 200, headers, "application/json")


def _parse(body: bytes) -> QueryBatch:
    """Straight from the bytes, which is twice as fast. A bad body is parsed again, for the usual errors."""
    try:
        return QueryBatch.model_validate_json(body)
    except ValidationError:
        return parse_body(QueryBatch, body)
