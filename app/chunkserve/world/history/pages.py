"""Entries as users get them."""

import functools
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np

from chunkserve.errors import Conflict, NotFound, Trimmed
from chunkserve.runtime.blocking import run_blocking
from chunkserve.runtime.polling import until
from chunkserve.world.edits.chunk_changes import cell_changes
from chunkserve.world.history.entries import Entry
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.requests import EPOCH, MAX_PAGE_CELLS, CellsRequest, PageRequest
from chunkserve.world.history.search import History
from chunkserve_storage.history import Series

MAX_LISTED_CELLS = 256

Document = dict[str, Any]


def time_text(time_ms: int) -> str:
    return (EPOCH + timedelta(milliseconds=time_ms)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def entry_document(entry: Entry) -> Document:
    document = _without_cells(entry)
    if entry.changed <= MAX_LISTED_CELLS:
        document["cells"] = list(cell_changes(entry.changes()))
    return document


async def history_page(history: History, request: PageRequest, is_abandoned: Callable[[], bool]) -> Document:
    """Waits for a first entry for as long as the request allows."""
    deadline = time.monotonic() + request.wait

    def is_over() -> bool:
        return time.monotonic() >= deadline or is_abandoned()

    def has_news() -> bool:
        return history.revision() != revision or is_over()

    while True:
        revision = history.revision()
        page = await run_blocking(functools.partial(_page_now, history, request))
        if not page["entries"] and not is_over():
            await until(has_news)
        if page["entries"] or is_over():
            return page
        request = request.model_copy(update={"after": page["next"]})


def _page_now(history: History, request: PageRequest) -> Document:
    """`next` passes over entries that did not match, so that no page looks at them again."""
    history.upkeep.wake_if_due()
    after, newest_id = request.after or 0, history.newest_id()
    if after > newest_id:
        raise Conflict(
            f"after is {after}, but this world's last entry is {newest_id}: it is another world, or was "
            "restored from a backup",
            newest=newest_id,
        )
    selection = request.selection()._replace(after=after, until=newest_id)
    entries: list[Document] = []
    page: Document = {"entries": entries, "next": newest_id}
    cell_count = 0
    for entry in (
        history.newest_entries(selection, request.limit) if request.newest else history.entries(selection)
    ):
        entries.append(entry_document(entry))
        cell_count += len(entries[-1].get("cells", ()))
        if len(entries) == request.limit or cell_count >= MAX_PAGE_CELLS:
            page["next"] = entry.id
            break
    for gap in history.gaps(selection):
        if gap.series == Series.FALLING and request.author is None:
            # They go first, so refusing would cut a reader off from the authors' entries among them.
            page["falling_trimmed"] = gap.last_id
        elif request.after is not None:
            raise Trimmed(
                f"history is trimmed up to entry {gap.last_id}, so some after {after} are lost; "
                "leave `after` out to start from the oldest that is kept",
                trimmed=gap.last_id,
            )
        elif page["next"] < gap.last_id:
            return _page_now(history, request)  # it was trimmed meanwhile
    return page


def cells_page(history: History, entry_id: int, request: CellsRequest) -> Document:
    entry = next(history.entries(Selection(ids=np.array([entry_id]))), None)
    if entry is None:
        raise missing_entry(history, entry_id)
    changes, room = [], request.limit + 1
    for change in entry.changes(request.box, skip=request.after):
        changes.append(change.part(slice(room)))
        if (room := room - len(change.indices)) <= 0:
            break
    cells = list(cell_changes(changes))
    following = request.after + request.limit if room <= 0 else None
    return _without_cells(entry) | {"cells": cells[: request.limit], "next": following}


def missing_entry(history: History, entry_id: int) -> NotFound | Trimmed:
    newest_id = history.newest_id()
    if 1 <= entry_id <= newest_id:
        return Trimmed(f"entry {entry_id} is no longer kept, so leave it out", id=entry_id)
    return NotFound(f"there is no entry {entry_id}; the last is {newest_id}", id=entry_id)


def _without_cells(entry: Entry) -> Document:
    return {
        "id": entry.id,
        "revision": entry.revision,
        "time": time_text(entry.time_ms),
        "author": entry.author,
        "changed": entry.changed,
        "min": list(entry.box.min),
        "max": list(entry.box.max),
    } | ({"cause": entry.cause} if entry.cause else {})
