"""Serves each world in a folder at `/worlds/NAME/`."""

import asyncio
import contextvars
import gc
import logging
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from chunkserve.compiler.loading import KERNELS
from chunkserve.errors import Busy, NotFound, Problem
from chunkserve.http.access.tokens import Audience
from chunkserve.http.access.twins import SecretOwners
from chunkserve.http.api import shared_api
from chunkserve.http.application import Application, follow_lifespan
from chunkserve.http.front_page import front_page
from chunkserve.http.outer_middleware import OuterMiddleware
from chunkserve.http.prefixes import inside
from chunkserve.http.problems import problem_response
from chunkserve.runtime import budget
from chunkserve.runtime.blocking import run_blocking
from chunkserve.settings import WORLD_NAME, Settings
from chunkserve_storage.formats import CONFIG

_WORLD_PATH = re.compile(rf"/worlds/({WORLD_NAME})(?:/|\Z)")
_SWEEP_SECONDS = 0.5
# A stream or an idle connection may hold a closed world for a while, so memory is looked for several times:
# so many sweeps after the last world was closed.
_COLLECTING_SWEEPS = (1, 6, 16, 64, 256)
# A collection stops all other work for some milliseconds.
_MIN_SWEEPS_APART = 4

_log = logging.getLogger(__name__)


@dataclass
class _Served:
    application: Application
    # Another folder may take the name.
    folder_identity: tuple[int, int]
    clients: int = 0


class Worlds:
    """The ASGI application for a folder of worlds. It opens each on first use."""

    def __init__(self, settings: Settings, folder: Path, max_open: int) -> None:
        self._settings = settings
        self._folder = folder
        self._max_open = max_open
        self._owners = None if settings.secret else SecretOwners(folder)
        self._api = shared_api()
        self._own_paths = {"/healthz", "/readyz"} | (set() if settings.private else {"/metrics"})
        self._outer = OuterMiddleware(self._answer_without_world, settings.cors_origin)
        # The one used longest ago is first.
        self._served: dict[str, _Served] = {}
        self._admitting = asyncio.Lock()
        self._sweeper: asyncio.Task[None] | None = None
        # Since a world was last closed.
        self._quiet_sweeps = _COLLECTING_SWEEPS[-1]

    def close(self) -> None:
        while self._served:
            self._served.popitem()[1].application.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await follow_lifespan(receive, send, start=KERNELS.prepare, stop=self.close)
            return
        if not (match := _WORLD_PATH.match(scope["path"])):
            await self._outer(scope, receive, send)
            return
        name = match[1]
        try:
            served = self._current(name) or await self._admit(name)
        except Problem as problem:
            await OuterMiddleware(problem_response(problem), self._settings.cors_origin)(scope, receive, send)
            return
        self._served[name] = self._served.pop(name)
        served.clients += 1
        try:
            await served.application(inside(scope, f"/worlds/{name}"), receive, send)
        finally:
            served.clients -= 1

    async def _answer_without_world(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in self._own_paths:
            await self._api(scope, receive, send)
        elif scope["path"] == "/" and scope.get("method") == "GET":
            await front_page(Request(scope))(scope, receive, send)
        else:
            await problem_response(NotFound("each world is served at /worlds/NAME/"))(scope, receive, send)

    def _current(self, name: str) -> _Served | None:
        served = self._served.get(name)
        is_same = served and served.folder_identity == self._identity(name)
        # A new folder may even get the number of the one that was removed.
        return served if served and is_same and not served.application.is_replaced() else None

    def _identity(self, name: str) -> tuple[int, int] | None:
        with suppress(OSError):
            status = os.stat(f"{self._folder}/{name}")  # noqa: PTH116 (for each request, and Path is slow)
            return status.st_dev, status.st_ino
        return None

    async def _admit(self, name: str) -> _Served:
        async with self._admitting:
            if served := self._current(name):
                return served
            if name in self._served:
                await self._close(name)
            served = await run_blocking(lambda: self._find(name))
            if len(self._served) >= self._max_open:
                unused = next((other for other, served in self._served.items() if not served.clients), None)
                if unused is None:
                    raise Busy(
                        f"{self._max_open:,} worlds are in use; try again shortly", limit=self._max_open
                    )
                await self._close(unused)
            self._served[name] = served
            if self._sweeper is None:
                self._sweeper = asyncio.create_task(self._sweep(), context=contextvars.Context())
            return served

    async def _sweep(self) -> None:
        """Closes the worlds that were removed, as no request may come for them, and frees their memory."""
        uncollected_sweeps = 0
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            for name in [name for name in self._served if not self._current(name)]:
                async with self._admitting:
                    if name in self._served and not self._current(name):
                        await self._close(name)
            self._quiet_sweeps += 1
            uncollected_sweeps += 1
            if self._quiet_sweeps in _COLLECTING_SWEEPS and uncollected_sweeps >= _MIN_SWEEPS_APART:
                uncollected_sweeps = 0
                await run_blocking(_free_closed_worlds)

    async def _close(self, name: str) -> None:
        self._quiet_sweeps = 0
        try:
            await run_blocking(self._served.pop(name).application.close)
        except Exception:
            _log.exception("the world %s did not close cleanly", name)  # the others must go on

    def _find(self, name: str) -> _Served:
        identity = self._identity(name)
        is_world = (self._folder / name / CONFIG).exists()
        # By the listing, as a file system that ignores case would give one world several names.
        if not (identity and is_world and any(path.name == name for path in self._folder.iterdir())):
            raise NotFound(f"there is no world named {name}")
        settings = self._settings.model_copy(update={"world": self._folder / name})
        return _Served(Application(settings, Audience(name, self._owners)), identity)


def _free_closed_worlds() -> None:
    gc.collect()  # a world's parts refer to each other
    budget.drop_ownerless()


def world_names(folder: Path) -> list[str]:
    names = (config.parent.name for config in folder.glob(f"*/{CONFIG}"))
    return sorted(name for name in names if re.fullmatch(WORLD_NAME, name))
