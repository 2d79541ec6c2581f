"""For load balancers and container engines."""

from fastapi import APIRouter

from chunkserve.errors import try_again
from chunkserve.http.parameters import NO_QUERY, CurrentService

router = APIRouter(tags=["probes"], dependencies=[NO_QUERY])


@router.get("/healthz")
async def alive() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
async def ready(service: CurrentService) -> dict[str, str]:
    """The kernels are compiled and loaded. Until then, requests for terrain wait."""
    if not service.ready.is_set():
        raise try_again("the kernels are being compiled")
    return {"status": "ready"}
