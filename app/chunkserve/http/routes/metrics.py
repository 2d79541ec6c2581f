"""For Prometheus."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from chunkserve.http.parameters import NO_QUERY, CurrentService
from chunkserve.runtime import metrics
from chunkserve.world.service import Service

# A scrape reaches one worker, so the others must have left their gauges up to date.
_SAMPLE_SECONDS = 1


def _sample(service: Service) -> None:
    metrics.CACHE_BYTES.set(service.cache.used_bytes)
    metrics.QUEUED_JOBS.set(service.builds.queued_jobs)
    metrics.HEAVY_BUILDS.set(service.builds.heavy_builds)
    metrics.REVISION.set(service.world.store.revision())


@asynccontextmanager
async def _sampling(app: FastAPI) -> AsyncIterator[None]:
    async def keep_sampling() -> None:
        while True:
            _sample(app.state.service)
            await asyncio.sleep(_SAMPLE_SECONDS)

    task = asyncio.create_task(keep_sampling())
    try:
        yield
    finally:
        task.cancel()


router = APIRouter(tags=["probes"], dependencies=[NO_QUERY], lifespan=_sampling)


@router.get("/metrics", response_class=PlainTextResponse)
async def report(service: CurrentService) -> PlainTextResponse:
    """Prometheus metrics, summed over this server's workers."""
    _sample(service)
    return PlainTextResponse(await asyncio.to_thread(metrics.render), media_type=CONTENT_TYPE_PLAIN_0_0_4)
