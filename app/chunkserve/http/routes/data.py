"""Reading the data on cells."""

from typing import Annotated, Any, Self

import orjson
from fastapi import APIRouter, Query
from pydantic import BaseModel, BeforeValidator, Field, model_validator
from starlette.requests import Request
from starlette.responses import Response

from chunkserve.http.access.grants import Admin
from chunkserve.http.parts import CurrentParts
from chunkserve.http.schemas import Vector
from chunkserve.voxels.cell import CellDict
from chunkserve.world.data.listing import MAX_PAGE_CELLS, Reader
from chunkserve.world.history.requests import Corner, Within
from chunkserve.world.snapshot import Snapshot


class DataQuery(Within):
    """A request for a page of the cells in a box that have data."""

    min: Corner = Field(description="The box's lowest cell, as X,Y,Z.", examples=["0,0,0"])
    max: Corner = Field(description="Its highest cell.", examples=["15,15,15"])
    after: Annotated[Corner, BeforeValidator(lambda text: None if text in ("", [""]) else text)] = Field(
        None, description="The `next` of the page before."
    )
    limit: int = Field(MAX_PAGE_CELLS, ge=1, le=MAX_PAGE_CELLS)

    @model_validator(mode="after")
    def _check_given(self) -> Self:
        if self.box is None:
            raise ValueError("min and max are missing")
        return self


class ListedCell(BaseModel):
    """A cell that has data."""

    at: Vector
    cell: CellDict
    data: dict[str, Any] = Field(description="Only its public members, unless the token is an admin's.")


class DataPage(BaseModel):
    """A page of the cells that have data."""

    cells: list[ListedCell]
    next: str | None = Field(description="The `after` of the following page; null on the last.")


router = APIRouter(prefix="/v1", tags=["edits"])


@router.get("/data", responses={200: {"model": DataPage}})
async def data(request: Request, query: Annotated[DataQuery, Query()], parts: CurrentParts) -> Response:
    """The cells in a box that have data. An admin's token sees all of it, and others its public members."""
    header, box = request.headers.get("authorization"), query.box
    sees_private = header is not None and isinstance(parts.access.admit(header), Admin)
    assert box is not None

    def answer(snapshot: Snapshot) -> Response:
        page = Reader(snapshot, sees_private).page(box, query.after, query.limit)
        headers = {"Cache-Control": "no-store", "World-Revision": str(snapshot.revision)}
        return Response(orjson.dumps(page), 200, headers, "application/json")

    return await parts.service.read(lambda snapshot: parts.service.builds.run(lambda: answer(snapshot)))
