"""The palette's textures."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from starlette.responses import Response

from chunkserve.http.parameters import VersionQuery
from chunkserve.http.resource_middleware import ResourceResponse
from chunkserve.http.routes.terrain import RegionQuery
from chunkserve.http.schemas import answers
from chunkserve.resources.textures import StripResource, TextureResource

router = APIRouter(prefix="/v1", tags=["terrain"], default_response_class=Response)


@router.get("/textures.png", responses=answers(None, "png"))
async def strip(query: Annotated[VersionQuery, Query()]) -> Response:
    """All textures from top to bottom, for a texture array. `/v1/world` gives each material's layers."""
    return ResourceResponse(StripResource(), query.v)


@router.get("/textures/{digest}.png", responses=answers(None, "png"))
async def texture(
    digest: Annotated[str, Path(max_length=64)], _query: Annotated[RegionQuery, Query()]
) -> Response:
    """One texture, as a region's `.glb` links to it. It never changes.

    The query does nothing: Cesium passes that of a `.glb` on to its images.
    """
    return ResourceResponse(TextureResource(digest), digest)
