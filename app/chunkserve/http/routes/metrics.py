"""For Prometheus."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from chunkserve.http.parameters import NO_QUERY
from chunkserve.http.parts import PARTS, parts_of
from chunkserve.runtime import metrics
from chunkserve.runtime.blocking import run_blocking
from chunkserve.runtime.gauges import sample_gauges

router = APIRouter(tags=["probes"], dependencies=[NO_QUERY])


@router.get("/metrics", response_class=PlainTextResponse)
async def report(request: Request) -> PlainTextResponse:
    """Prometheus metrics, summed over this server's workers."""
    sample_gauges()
    revision = parts_of(request.scope).world.store.revision() if PARTS in request.scope else None
    text = await run_blocking(lambda: metrics.render(revision), queue=metrics)
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
