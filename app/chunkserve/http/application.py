"""Puts one worker's application together."""

import asyncio
import gc
import importlib
import pkgutil
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp

from chunkserve.http import routes
from chunkserve.http.access import Access
from chunkserve.http.delivery import Delivery
from chunkserve.http.outer_middleware import OuterMiddleware
from chunkserve.http.problems import PROBLEM_TYPE, ProblemDocument, answer_errors_as_problems
from chunkserve.http.resource_middleware import ResourceMiddleware
from chunkserve.runtime.builds import usable_cores
from chunkserve.settings import Settings
from chunkserve.world.freshness import Freshness
from chunkserve.world.service import Service
from chunkserve.world.world import World

# Returns once the kernels are loaded, or soon after the event is set.
PrepareKernels = Callable[[threading.Event], None]

# The event loop waits this long for a build thread after each system call. Python's default is 5 ms.
_GIL_TURN_SECONDS = 0.001
_PROBLEM: dict[str, Any] = {
    "description": "A problem (RFC 9457) that names its cause.",
    "content": {PROBLEM_TYPE: {"schema": ProblemDocument.model_json_schema()}},
}


def create_application(settings: Settings, world: World, prepare_kernels: PrepareKernels) -> ASGIApp:
    """It closes `world` when it stops. Routes find what they share in `app.state`."""
    access = Access(settings.secret.get_secret_value() if settings.secret else world.secret())

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        sys.setswitchinterval(_GIL_TURN_SECONDS)
        threads = settings.threads or max(usable_cores() // settings.workers, 1)
        service = app.state.service = Service(world, threads, settings.location)
        app.state.freshness = Freshness(world)
        app.state.delivery = Delivery(service, app.state.freshness, settings.private)
        preparing = asyncio.create_task(_become_ready(service, prepare_kernels))
        try:
            yield
        finally:
            preparing.cancel()
            await asyncio.to_thread(service.close)

    app = FastAPI(
        title="chunkserve",
        version="1",
        summary="Voxel terrain that is ready to draw, and edits that last.",
        lifespan=lifespan,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
    )
    app.state.settings, app.state.world, app.state.access = settings, world, access
    answer_errors_as_problems(app)
    for module in pkgutil.iter_modules(routes.__path__):
        app.include_router(importlib.import_module(f"{routes.__name__}.{module.name}").router)
    edge = OuterMiddleware(ResourceMiddleware(app, settings.private), settings.cors_origin)
    app.state.allows_origin = edge.allows_origin
    return edge


async def _become_ready(service: Service, prepare_kernels: PrepareKernels) -> None:
    stopping = threading.Event()
    try:
        await asyncio.to_thread(prepare_kernels, stopping)
    finally:
        stopping.set()
        # Full collections would otherwise walk all of Numba's objects in the middle of requests.
        gc.freeze()
        service.ready.set()
