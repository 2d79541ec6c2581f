"""Changing the world."""

import orjson
from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from chunkserve.errors import Problem
from chunkserve.http.bodies import documented_body
from chunkserve.http.edit_requests import MAX_KEY_CHARACTERS
from chunkserve.http.parts import CurrentParts
from chunkserve.world.edits.batch import EditBatch

_EXAMPLE = {
    "ops": [
        {"op": "fill", "min": [0, 100, 0], "max": [7, 100, 7], "cell": "brick"},
        {"op": "sphere", "center": [4, 104, 4], "radius": 3, "cell": "glass"},
        {"op": "set", "at": [4, 104, 4], "cell": "lamp", "expect": "glass"},
    ]
}
_HEADERS = [
    {
        "name": "Idempotency-Key",
        "in": "header",
        "description": "For a day, a batch sent again with its key only gets its first answer again.",
        "schema": {"type": "string", "minLength": 1, "maxLength": MAX_KEY_CHARACTERS},
    }
]


class EditOutcome(BaseModel):
    """What a batch did."""

    id: int | None = Field(description="Of its entry in history; null if nothing changed.", examples=[1])
    revision: int = Field(description="From this revision on, reads show the batch.", examples=[1])
    changed: int = Field(description="Cells that differ from before the batch.", examples=[187])
    removed: dict[str, float] = Field(
        description="Cells of each material but air; a prism counts half.", examples=[{}]
    )
    placed: dict[str, float] = Field(examples=[{"brick": 64, "glass": 122, "lamp": 1}])
    skipped: int | None = Field(None, description="With `partial`: cells that were left as they were.")


router = APIRouter(prefix="/v1", tags=["edits"])


@router.post(
    "/edits",
    responses={200: {"model": EditOutcome}},
    openapi_extra=documented_body(EditBatch, _EXAMPLE) | {"parameters": _HEADERS},
)
async def edit(request: Request, parts: CurrentParts) -> Response:
    """Apply all ops in order, or none. A 200 means that they are on disk. Needs a token."""
    if request.scope["query_string"] and (name := next(iter(request.query_params), None)) is not None:
        raise Problem(f"{name} is unknown")
    outcome = await parts.edit_requests.edit(request)
    headers = {"World-Revision": str(outcome.revision)}
    if outcome.is_replay:
        headers["Idempotent-Replayed"] = "true"
    return Response(orjson.dumps(outcome.document()), 200, headers, "application/json")
