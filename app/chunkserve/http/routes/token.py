"""What a token allows, so that a client can try one before it relies on it."""

import time
from typing import Any

from fastapi import APIRouter, Request, Response

from chunkserve.http.parameters import NO_QUERY
from chunkserve.http.parts import CurrentParts

router = APIRouter(prefix="/v1", tags=["edits"])


@router.get("/token", dependencies=[NO_QUERY])
async def token(request: Request, response: Response, parts: CurrentParts) -> dict[str, Any]:
    """The claims of the request's token with their defaults, and its `seconds_left` if it ends."""
    grant = parts.access.admit(request.headers.get("authorization"))
    response.headers["Cache-Control"] = "no-store"
    seconds_left = None if grant.exp is None else grant.exp - time.time()
    return grant.model_dump(mode="json") | {"seconds_left": seconds_left}
