"""Catching up with commits that a client knows of before this server has been told."""

import asyncio

from chunkserve.errors import Conflict
from chunkserve.runtime.blocking import run_blocking
from chunkserve.world.world import OpenWorld


class Freshness:
    """Brings an open world up to the revision that a client has already seen."""

    def __init__(self, world: OpenWorld) -> None:
        self._world = world
        self._asking = asyncio.Lock()
        self._begun = self._answered = 0

    async def catch_up(self) -> None:
        """Afterwards the world shows all that any server had committed before the call.

        Callers that come together share one question to the store.
        """
        begun_before = self._begun
        async with self._asking:
            if self._answered <= begun_before:
                self._begun += 1
                await run_blocking(self._world.catch_up)
                self._answered = self._begun

    async def reach(self, seen_revision: int) -> None:
        if self._world.store.revision() < seen_revision:
            await self.catch_up()
        if (newest := self._world.store.revision()) < seen_revision:
            raise Conflict(
                f"World-Revision is {seen_revision}, but this world is at {newest}: it is another world, or "
                "was restored from a backup. Drop what you hold of it, and ask without the header",
                revision=newest,
            )
