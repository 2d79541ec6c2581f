"""For Prometheus."""

import asyncio

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from chunkserve.http.parameters import NO_QUERY
from chunkserve.http.parts import CurrentParts
from chunkserve.runtime import metrics
from chunkserve.runtime.gauges import sample_gauges

router = APIRouter(tags=["probes"], dependencies=[NO_QUERY])


@router.get("/metrics", response_class=PlainTextResponse)
async def report(parts: CurrentParts) -> PlainTextResponse:
    """Prometheus metrics, summed over this server's workers."""
    sample_gauges()
    metrics.REVISION.set(parts.world.store.revision())
    return PlainTextResponse(await asyncio.to_thread(metrics.render), media_type=CONTENT_TYPE_PLAIN_0_0_4)
