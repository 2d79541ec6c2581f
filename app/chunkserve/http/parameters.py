"""Path and query parameters that several routes share. An unknown parameter is an error."""

from typing import Annotated

from fastapi import Depends, Path, Query
from pydantic import BaseModel, ConfigDict, Field

from chunkserve.voxels.coordinates import MAX_COORDINATE

Coordinate = Annotated[int, Path(ge=-MAX_COORDINATE, le=MAX_COORDINATE, examples=[0])]


class StrictQuery(BaseModel):
    """A query string that refuses unknown parameters."""

    model_config = ConfigDict(extra="forbid")


class VersionQuery(StrictQuery):
    """A query string that may name the ETag that it wants."""

    v: str | None = Field(
        None,
        max_length=64,
        description="An ETag. If it is current the answer is immutable; if not, a redirect.",
    )


async def _no_query(_query: Annotated[StrictQuery, Query()]) -> None:
    """Validating it is all there is to do."""


# For the `dependencies` of a route that takes no query parameter.
NO_QUERY = Depends(_no_query)
