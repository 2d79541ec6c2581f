"""The world as 3D Tiles."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from starlette.responses import Response

from chunkserve.http.parameters import Coordinate
from chunkserve.http.prefixes import Prefix
from chunkserve.http.resource_middleware import ResourceResponse
from chunkserve.http.resource_route import ResourceRoute
from chunkserve.http.schemas import Tileset, answers
from chunkserve.lod.regions import MAX_LEVEL, Region
from chunkserve.meshes.options import MeshChoices
from chunkserve.tiles.lattice import MAX_GROUP_LEVEL
from chunkserve.tiles.live import TilesetResource

router = APIRouter(prefix="/v1", tags=["terrain"], default_response_class=Response, route_class=ResourceRoute)


@router.get("/tileset.json", responses=answers(Tileset))
async def tileset(query: Annotated[MeshChoices, Query()], prefix: Prefix) -> Response:
    """The whole world as OGC 3D Tiles 1.1, over levels 3, 2 and 1."""
    return ResourceResponse(TilesetResource(None, query.mesh_options(), prefix))


@router.get("/tilesets/{level}/{x}/{y}/{z}.json", responses=answers(Tileset))
async def external_tileset(
    level: Annotated[int, Path(ge=MAX_LEVEL, le=MAX_GROUP_LEVEL, examples=[MAX_LEVEL])],
    x: Coordinate,
    y: Coordinate,
    z: Coordinate,
    query: Annotated[MeshChoices, Query()],
    prefix: Prefix,
) -> Response:
    """The tiles below one of `/v1/tileset.json`, which links to it."""
    return ResourceResponse(TilesetResource(Region(level, x, y, z), query.mesh_options(), prefix))
