"""One world as an ASGI application, which needs no lifespan events."""

import atexit
import logging
import os
import re
import threading
from collections.abc import Callable, Sequence
from http import HTTPStatus

from starlette.types import Receive, Scope, Send

from chunkserve.compiler.loading import KERNELS
from chunkserve.errors import Problem
from chunkserve.http.access.check_loading import load_check
from chunkserve.http.access.checks import Check
from chunkserve.http.access.tokens import Access, Audience
from chunkserve.http.api import shared_api
from chunkserve.http.errors import HttpProblem
from chunkserve.http.outer_middleware import OuterMiddleware
from chunkserve.http.parts import Parts
from chunkserve.http.prefixes import inside
from chunkserve.http.problems import problem_response
from chunkserve.http.resource_middleware import ResourceMiddleware
from chunkserve.library.arguments import location_of
from chunkserve.runtime.blocking import run_blocking
from chunkserve.runtime.builds import BUILDS
from chunkserve.settings import WORLD_NAME, Settings, load_settings
from chunkserve.stream.stream import Source
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import OpenWorld, open_world
from chunkserve_storage.opening import world_folder
from chunkserve_storage.store import StoreError, Unavailable

_log = logging.getLogger(__name__)


def create_app(
    location: str | os.PathLike[str] | None = None,
    *,
    seed: int | None = None,
    generator: str | None = None,
    private: bool | None = None,
    secret: str | None = None,
    audience: str | None = None,
    cors_origin: str | Sequence[str] | None = None,
    tick_rate: float | None = None,
    threads: int | None = None,
    check: Check | None = None,
) -> "Application":
    """Serves a folder or a store's URL, and creates its world if it is missing.

    The settings are those of `chunkserve serve`. One that is not given comes from its variable.
    With `audience`, tokens need it as their `aud`, so that worlds can share a secret.
    `check(author, cells)` is called before each batch commits, and may raise `Refused` or return
    the positions of cells to leave.
    """
    if audience is not None and not (isinstance(audience, str) and re.fullmatch(WORLD_NAME, audience)):
        raise Problem(f"audience takes up to 64 of A-Z a-z 0-9 _ . -, not {audience!r}")
    if check is not None and not callable(check):
        raise Problem(f"check takes a function of an author and the changed cells, not {check!r}")
    place = None if location is None else location_of(location)
    settings = load_settings(
        **{"store" if place and "://" in place else "world": place},
        seed=seed,
        generator=generator,
        private=private,
        secret=secret,
        cors_origin=cors_origin,
        tick_rate=tick_rate,
        threads=threads,
    )
    # The host may change its directory before the first request.
    settings = settings.model_copy(update={"world": settings.world.expanduser().absolute()})
    if settings.secret:
        Access(settings.secret.get_secret_value())
    open_world(settings.location, WorldOptions(settings.seed, settings.generator)).close()
    if settings.threads:
        BUILDS.threads = settings.threads
    return Application(settings, Audience(audience) if audience else None, check)


class Application:
    """The ASGI application of one world. It opens the world on first use, so a host may make it and fork."""

    def __init__(
        self, settings: Settings, audience: Audience | None = None, check: Check | None = None
    ) -> None:
        if check is None and settings.check:
            check = load_check(settings.check, audience.name if audience else None)
        self._check = check
        self._settings = settings
        self._audience = audience
        self._api = shared_api()
        self._outer = OuterMiddleware(self._answer, settings.cors_origin)
        self._opening = threading.Lock()
        self._opened: ResourceMiddleware | None = None

    def open(self, world: OpenWorld | None = None) -> ResourceMiddleware:
        """Takes over `world`, if the caller has it open already."""
        with self._opening:
            if self._opened is None:
                world = world or open_world(self._settings.location, is_restart=True)
                try:
                    self._opened = ResourceMiddleware(
                        self._api, Parts(self._settings, world, self._audience, self._check)
                    )
                except BaseException:
                    world.close()
                    raise
                atexit.register(self.close)
                KERNELS.prepare()
            return self._opened

    def replace(self, settings: Settings, world: OpenWorld) -> Parts:
        """Serves another world from now on, to open streams too. Gives the old parts to close."""
        parts = Parts(settings, world, self._audience, self._check)
        with self._opening:
            if self._opened is None:
                return parts
            old = self._opened.parts
            old.streams, parts.streams = parts.streams, old.streams
            parts.streams.source = Source(parts.service)
            self._settings, self._opened = settings, ResourceMiddleware(self._api, parts)
            return old

    def is_replaced(self) -> bool:
        """Whether the world that it has open was removed or replaced. The event loop may call this."""
        opened = self._opened
        return opened is not None and opened.parts.world.store.is_replaced()

    def show_mistake(self, mistake: str) -> None:
        """On every stream, until the world is replaced."""
        with self._opening:
            if self._opened is not None:
                parts = self._opened.parts
                parts.streams.source = Source(parts.service, mistake)

    def close(self) -> None:
        """Stops the simulator, and brings the world's files up to date. A later request opens it again."""
        with self._opening:
            opened, self._opened = self._opened, None
            if opened is not None:
                atexit.unregister(self.close)
                opened.parts.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await follow_lifespan(receive, send, start=self.open, stop=self.close)
        else:
            await self._outer(inside(scope), receive, send)

    def _open_for_client(self) -> ResourceMiddleware:
        """The cause may quote the world's files, and the client has shown no token yet."""
        try:
            return self.open()
        except Unavailable:
            raise
        except (Problem, StoreError) as error:
            _log.error(
                "%s cannot be opened: %s", world_folder(self._settings.location) or "the database", error
            )
            detail = "this world cannot be opened; the server's log has the cause"
            raise HttpProblem(detail, HTTPStatus.INTERNAL_SERVER_ERROR) from None

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            opened = self._opened or await run_blocking(self._open_for_client, queue=self)
            await opened(scope, receive, send)
        except (Problem, StoreError) as error:
            await problem_response(error)(scope, receive, send)


async def follow_lifespan(
    receive: Receive, send: Send, *, start: Callable[[], object], stop: Callable[[], None]
) -> None:
    await receive()
    try:
        await run_blocking(start)
    except (Problem, StoreError) as error:
        await send({"type": "lifespan.startup.failed", "message": str(error)})
        return
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await run_blocking(stop)
    await send({"type": "lifespan.shutdown.complete"})
