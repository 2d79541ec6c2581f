"""Reading the world: its settings, chunks, cells, meshes, views and map."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query
from starlette.responses import Response

from chunkserve.http.parameters import Coordinate, StrictQuery, VersionQuery
from chunkserve.http.prefixes import Prefix
from chunkserve.http.resource_middleware import ResourceResponse
from chunkserve.http.resource_route import ResourceRoute
from chunkserve.http.schemas import ChunkDocument, Listing, MeshDocument, WorldDocument, answers
from chunkserve.http.world_resource import WorldResource
from chunkserve.lod.regions import MAX_LEVEL, Region
from chunkserve.meshes.options import MeshChoices, MeshFormat, ViewChoices
from chunkserve.resources.chunks import CellResource, ChunkResource
from chunkserve.resources.maps import MapBox
from chunkserve.resources.meshes import MeshResource, ViewResource
from chunkserve.voxels.cell import CellDict
from chunkserve.voxels.coordinates import Vector

router = APIRouter(prefix="/v1", tags=["terrain"], default_response_class=Response, route_class=ResourceRoute)


class RegionQuery(MeshChoices, VersionQuery):
    """The query string of one region's mesh."""


class LodQuery(ViewChoices, VersionQuery):
    """The query string of a view."""

    def resource(self, player_chunk: Vector, format: MeshFormat, prefix: str) -> ViewResource:
        view, options = self.view_options(), self.mesh_options()
        return ViewResource(player_chunk, view, options, format, empty=self.empty, prefix=prefix)


class MapQuery(MapBox, VersionQuery):
    """The query string of a map."""


@router.get("/world", responses=answers(WorldDocument))
async def world(prefix: Prefix, query: Annotated[StrictQuery, Query()]) -> Response:
    """Seed, generator, palette, limits, revision, and a place to start."""
    return ResourceResponse(WorldResource(prefix))


@router.get("/chunks/{x}/{y}/{z}.{format}", responses=answers(None, "bytes", "lz4"))
async def chunk_bytes(
    x: Coordinate,
    y: Coordinate,
    z: Coordinate,
    format: Literal["bytes", "lz4"],
    query: Annotated[VersionQuery, Query()],
) -> Response:
    """A chunk's 16,384 bytes, raw or as one LZ4 frame. It goes by key, so y counts mod 256."""
    return ResourceResponse(ChunkResource((x, y, z), format), query.v)


@router.get("/chunks/{x}/{y}/{z}", responses=answers(ChunkDocument))
async def chunk(
    x: Coordinate, y: Coordinate, z: Coordinate, prefix: Prefix, query: Annotated[VersionQuery, Query()]
) -> Response:
    """What a chunk is made of. It goes by key, so y counts mod 256."""
    return ResourceResponse(ChunkResource((x, y, z), "json", prefix), query.v)


@router.get("/cells/{x}/{y}/{z}", responses=answers(CellDict))
async def cell(
    x: Coordinate, y: Coordinate, z: Coordinate, query: Annotated[VersionQuery, Query()]
) -> Response:
    """One cell, by its coordinates in cells."""
    return ResourceResponse(CellResource((x, y, z)), query.v)


@router.get("/meshes/{level}/{x}/{y}/{z}.{format}", responses=answers(MeshDocument, "glb", "quads"))
async def mesh(
    level: Annotated[int, Path(ge=0, le=MAX_LEVEL, examples=[1])],
    x: Coordinate,
    y: Coordinate,
    z: Coordinate,
    format: MeshFormat,
    query: Annotated[RegionQuery, Query()],
) -> Response:
    """One region, by its centre chunk. Vertices are local to its minimum corner."""
    return ResourceResponse(MeshResource(Region(level, x, y, z), query.mesh_options(), format), query.v)


@router.get("/lod/{x}/{y}/{z}.{format}", responses=answers(Listing, "glb", "quads"))
async def view(
    x: Coordinate,
    y: Coordinate,
    z: Coordinate,
    format: MeshFormat,
    prefix: Prefix,
    query: Annotated[LodQuery, Query()],
) -> Response:
    """All the meshes around a player's chunk, nearest first."""
    return ResourceResponse(query.resource((x, y, z), format, prefix), query.v)


@router.get("/lod/{x}/{y}/{z}", responses=answers(Listing))
async def listing(
    x: Coordinate, y: Coordinate, z: Coordinate, prefix: Prefix, query: Annotated[LodQuery, Query()]
) -> Response:
    """The regions around a player's chunk, each with a URL that can be cached for good."""
    return ResourceResponse(replace(query.resource((x, y, z), "json", prefix), listing_only=True), query.v)


@router.get("/map.png", responses=answers(None, "png"))
async def top_down_map(query: Annotated[MapQuery, Query()]) -> Response:
    """A hill-shaded picture from above, with +x to the right and +z down."""
    return ResourceResponse(query.resource(), query.v)
