"""Tells a stream that its world was removed, so that its client stops trying."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from chunkserve.errors import Busy
from chunkserve.http.errors import HttpProblem
from chunkserve.http.parts import Parts
from chunkserve.stream.watcher import is_lost
from chunkserve_storage.store import Replaced, StoreError

# Deleting a folder takes a moment, and so does putting another in its place.
_SETTLE_SECONDS = 2.0


@asynccontextmanager
async def reporting_removal(parts: Parts) -> AsyncIterator[None]:
    """Turns the errors of a world that is gone into a 410. If another has come, clients should try again."""
    try:
        yield
    except (Busy, StoreError):
        if not is_lost(store := parts.world.store):
            raise
        await asyncio.sleep(_SETTLE_SECONDS)
        if store.is_removed():
            raise HttpProblem("this world has been removed", HTTPStatus.GONE) from None
        if parts.settings.worlds:
            raise Busy("another world has taken this one's name; connect again") from None
        raise Replaced from None
