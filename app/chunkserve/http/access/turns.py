"""Lets each author's requests take one step at a time, without holding up those of others."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from chunkserve.errors import Busy

TURN_SECONDS = 30.0


class Turns:
    """One queue for each author who has a request under way, in the order of arrival."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def taken(self, author: str) -> AsyncIterator[None]:
        lock = self._locks.setdefault(author, asyncio.Lock())
        try:
            async with asyncio.timeout(TURN_SECONDS):
                await lock.acquire()
        except TimeoutError:
            raise Busy(
                f"this author's earlier batches took over {TURN_SECONDS:g} s; nothing was changed"
            ) from None
        try:
            yield
        finally:
            lock.release()
