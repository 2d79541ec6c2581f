"""For load balancers and container engines."""

from fastapi import APIRouter, Request

from chunkserve.compiler.loading import KERNELS
from chunkserve.errors import Busy
from chunkserve.http.parameters import NO_QUERY
from chunkserve.http.parts import PARTS

router = APIRouter(tags=["probes"], dependencies=[NO_QUERY])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request) -> dict[str, str]:
    """The kernels are compiled and loaded. Until then, requests for terrain wait."""
    KERNELS.refuse_if_failed()
    if not KERNELS.is_ready:
        raise Busy("the kernels are being compiled", starting=True)
    if (parts := request.scope.get(PARTS)) and parts.world.store.is_replaced():
        raise Busy("the world was replaced while this server ran; restart it")
    return {"status": "ready"}
