"""Who changed what, and undoing it. Admins only."""

import asyncio
from collections.abc import Mapping
from contextlib import closing
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, Path, Query
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from chunkserve.http.access.grants import Admin
from chunkserve.http.bodies import documented_body, parse_body, read_body
from chunkserve.http.parameters import NO_QUERY
from chunkserve.http.parts import CurrentParts, current_admin
from chunkserve.http.protocols.connections import CONNECTIONS
from chunkserve.http.schemas import Vector
from chunkserve.runtime.blocking import run_blocking
from chunkserve.runtime.builds import BUILDS
from chunkserve.world.edits.batch import MAX_BATCH_BYTES
from chunkserve.world.edits.chunk_changes import CellState
from chunkserve.world.edits.editor import Change
from chunkserve.world.edits.receipts import Outcome
from chunkserve.world.history.pages import MAX_LISTED_CELLS, Document, cells_page, history_page
from chunkserve.world.history.requests import CellsRequest, PageRequest, RollbackRequest
from chunkserve.world.history.rollback import Rollback, Undone

_LOOK_AT_CLIENT_SECONDS = 0.25


class ChangedCell(BaseModel):
    """One cell of an entry."""

    at: Vector
    before: CellState
    after: CellState


class EntryDocument(BaseModel):
    """One change in history."""

    id: int
    revision: int
    time: str = Field(examples=["2027-01-02T09:00:00.123Z"])
    author: str = Field(examples=["ada"])
    changed: int
    min: Vector
    max: Vector
    cause: int | None = Field(None, description="For falling cells: the id of the entry that set them off.")
    cells: list[ChangedCell] | None = Field(
        None, description=f"In a list, only up to {MAX_LISTED_CELLS} cells."
    )


class EntryPage(EntryDocument):
    """An entry with a page of its cells."""

    next: int | None = Field(description="The `after` of the following cells; null on the last page.")


class HistoryPage(BaseModel):
    """A page of entries, oldest first."""

    entries: list[EntryDocument]
    next: int = Field(description="The `after` of the following page.")
    falling_trimmed: int | None = Field(None, description="Entries of falling cells up to this id are gone.")


class RollbackOutcome(BaseModel):
    """What a rollback did."""

    id: int | None = Field(description="Of its own entry; null if nothing changed, or in a dry run.")
    revision: int
    changed: int
    kept: int = Field(
        description="Cells that were left, as they had been changed again or mixed with others."
    )
    ids: list[int] | None = Field(None, description="Only if it made several entries; `id` is their last.")


router = APIRouter(prefix="/v1", tags=["history"], dependencies=[Depends(current_admin)])


@router.get("/history", responses={200: {"model": HistoryPage}})
async def history(request: Request, query: Annotated[PageRequest, Query()], parts: CurrentParts) -> Response:
    """Entries that match all the given parameters, oldest first. With `wait` it is a change feed."""
    abandoned = asyncio.Event()
    answering = asyncio.create_task(history_page(parts.world.history, query, abandoned.is_set))
    try:
        while not (await asyncio.wait([answering], timeout=_LOOK_AT_CLIENT_SECONDS))[0]:
            if CONNECTIONS.is_draining or await request.is_disconnected():
                abandoned.set()
    finally:
        abandoned.set()
    return await BUILDS.run(lambda: _answer(answering.result()))


@router.get("/history/{entry_id}", responses={200: {"model": EntryPage}})
async def entry(
    entry_id: Annotated[int, Path(ge=0, lt=2**53, examples=[1])],
    query: Annotated[CellsRequest, Query()],
    parts: CurrentParts,
) -> Response:
    """One entry, with a page of its cells."""
    return await run_blocking(lambda: _answer(cells_page(parts.world.history, entry_id, query)))


@router.post(
    "/rollback",
    dependencies=[NO_QUERY],
    responses={200: {"model": RollbackOutcome}},
    openapi_extra=documented_body(RollbackRequest, {"author": "ada", "dry_run": True}),
)
async def rollback(
    request: Request, admin: Annotated[Admin, Depends(current_admin)], parts: CurrentParts
) -> Response:
    """Undo the entries that match all the given members, newest first. A very large one is done in parts."""
    asked = parse_body(RollbackRequest, await read_body(request, MAX_BATCH_BYTES))
    loop = asyncio.get_running_loop()

    def commit(part: Change) -> Outcome:
        if asked.dry_run:
            return parts.editor.preview(part)[0]
        return asyncio.run_coroutine_threadsafe(
            parts.checked_editor.commit(part, author=admin.sub), loop
        ).result()

    def undo() -> Undone:
        with closing(Rollback(parts.world.history, asked.selection())) as undoing:
            return undoing.run(commit)

    undone = await run_blocking(undo)
    return _answer(undone.document(), {"World-Revision": str(undone.revision)})


def _answer(document: Document, headers: Mapping[str, str] = {}) -> Response:
    return Response(orjson.dumps(document), 200, {"Cache-Control": "no-store", **headers}, "application/json")
