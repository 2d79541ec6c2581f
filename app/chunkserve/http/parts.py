"""The parts of one world's application. They are built here, and routes are handed them."""

from contextlib import suppress
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection
from starlette.types import Scope

from chunkserve.http.access.checks import Check, CheckedEditor
from chunkserve.http.access.grants import Admin
from chunkserve.http.access.tokens import Access, Audience
from chunkserve.http.delivery import Delivery
from chunkserve.http.edit_requests import EditRequests
from chunkserve.queries.service import QueryService
from chunkserve.service.freshness import Freshness
from chunkserve.service.service import Service
from chunkserve.settings import Settings
from chunkserve.simulation.ticker import Ticker
from chunkserve.stream.watcher import Streams
from chunkserve.world.edits.editor import Editor
from chunkserve.world.world import OpenWorld
from chunkserve_storage.background import Background
from chunkserve_storage.store import StoreError

PARTS = "chunkserve.parts"
_FOLLOW_BANS_SECONDS = 0.25


class Parts:
    """All that serves one open world."""

    def __init__(
        self, settings: Settings, world: OpenWorld, audience: Audience | None, check: Check | None
    ) -> None:
        self.settings = settings
        self.world = world
        self.access = Access(
            settings.secret.get_secret_value() if settings.secret else world.secret(), audience, world.bans
        )
        self.service = Service(world, settings.location)
        self.freshness = Freshness(world)
        self.delivery = Delivery(self.service, self.freshness, settings.private)
        self.editor = Editor(world)
        self.checked_editor = CheckedEditor(self.editor, check)
        self.edit_requests = EditRequests(self.checked_editor, self.access)
        self.queries = QueryService(self.service)
        self.streams = Streams(self.service)
        world.summary_writer.backfill.wake()
        self._ticker = Ticker(world, settings.tick_rate) if settings.tick_rate else None
        self._followed_revision = -1
        self._following = Background("bans", self._follow_bans)
        self._following.wake()

    def close(self) -> None:
        """Closes the world too."""
        self._following.close()
        self.streams.close()
        if self._ticker:
            self._ticker.close()
        self.service.close()

    def _follow_bans(self) -> float:
        """Tokens are judged with no I/O, so another process's ban must be fetched even if nobody reads."""
        with suppress(StoreError):
            if self.world.store.revision() > self._followed_revision:
                self._followed_revision = self.world.snapshot().revision
        return _FOLLOW_BANS_SECONDS


def parts_of(scope: Scope) -> Parts:
    parts: Parts = scope[PARTS]
    return parts


async def _current_parts(connection: HTTPConnection) -> Parts:
    return parts_of(connection.scope)


CurrentParts = Annotated[Parts, Depends(_current_parts)]


async def current_admin(connection: HTTPConnection, parts: CurrentParts) -> Admin:
    return parts.access.admit_admin(connection.headers.get("authorization"))
