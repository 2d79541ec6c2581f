"""Path and query parameters that several routes share. An unknown parameter is an error."""

from typing import Annotated, Literal

from fastapi import Depends, Path, Query
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import HTTPConnection

from chunkserve.lod.view import MAX_DETAIL, MAX_NEAR, MAX_RADIUS, MIN_DETAIL, ViewOptions
from chunkserve.voxels.coordinates import MAX_COORDINATE
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.service import Service

Coordinate = Annotated[int, Path(ge=-MAX_COORDINATE, le=MAX_COORDINATE, examples=[0])]
MeshFormat = Literal["glb", "json", "quads"]

_DEFAULT_VIEW = ViewOptions()


class StrictQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")


class VersionQuery(StrictQuery):
    v: str | None = Field(
        None,
        max_length=64,
        description="An ETag. If it is current the answer is immutable; if not, a redirect.",
    )


class MeshQuery(StrictQuery):
    ao: bool = Field(False, description="Bake ambient occlusion.")
    uv: bool = Field(
        False, description="Add tiling UVs and material ids, and leave only shading in the colour."
    )
    greedy: bool = Field(True, description="Merge faces. If false, UVs are turned by each cell's rotation.")
    collision: bool = Field(False, description="Only the boundary of solid materials.")

    def mesh_options(self) -> MeshOptions:
        return MeshOptions(self.ao, self.uv, self.greedy, self.collision)


class ViewQuery(MeshQuery):
    radius: int = Field(_DEFAULT_VIEW.radius, ge=0, le=MAX_RADIUS, description="Chunks from the player.")
    near: int = Field(_DEFAULT_VIEW.near, ge=0, le=MAX_NEAR, description="Level 0 reaches this far.")
    detail: int = Field(
        _DEFAULT_VIEW.detail, ge=MIN_DETAIL, le=MAX_DETAIL, description="Level 1 reaches this far."
    )
    anchor: Literal["world", "player"] = Field(
        "world", description="What the lattice of regions is centred on."
    )

    def view_options(self) -> ViewOptions:
        options = ViewOptions(self.radius, self.near, self.detail, self.anchor == "player")
        options.check()
        return options


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _no_query(_query: Annotated[StrictQuery, Query()]) -> None:
    """Validating it is all there is to do."""


CurrentService = Annotated[Service, Depends(_service)]
# For the `dependencies` of a route that takes no query parameter.
NO_QUERY = Depends(_no_query)
