"""Falling cells have no route. This runs their simulator for as long as the application does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from fastapi import APIRouter, FastAPI

from chunkserve.simulation.ticker import Ticker


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async def start() -> None:
        await app.state.service.ready.wait()
        ticker = Ticker(app.state.world, app.state.settings.tick_rate)
        cleanup.push_async_callback(asyncio.to_thread, ticker.close)

    async with AsyncExitStack() as cleanup:
        starting = asyncio.create_task(start()) if app.state.settings.tick_rate else None
        try:
            yield
        finally:
            if starting:
                starting.cancel()


router = APIRouter(lifespan=_lifespan)
