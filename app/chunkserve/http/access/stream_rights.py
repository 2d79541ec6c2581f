"""A stream's right to read, which ends when its token does or its player is banned."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

from chunkserve.errors import Problem
from chunkserve.http.access.grants import Admin
from chunkserve.http.access.tokens import Access, bearer_token
from chunkserve.http.errors import HttpProblem
from chunkserve.world.bans import Bans
from chunkserve_storage.store import StoreError


class StreamRight:
    """The token that one stream has shown last, and how long it lets the stream go on."""

    def __init__(self, access: Access, bans: Bans, *, is_private: bool, shows_data: bool) -> None:
        self._access = access
        self._bans = bans
        self._is_private = is_private
        self._shows_data = shows_data
        self._is_admin = False
        self._on_token: Callable[[bool], None] = lambda _: None
        self._token: str | None = None
        # In Unix seconds.
        self._expiry: float | None = None
        self._deadline: asyncio.Timeout | None = None

    def admit(self, token: str | None, header: str | None = None) -> None:
        """Takes the token of a message, or else that of the `Authorization` header."""
        self._token = bearer_token(header) if token is None else token
        if not self._is_private and not (self._shows_data and (token or header)):
            self._access.refuse_banned(self._token)
            grant = None
        elif token is None and header is None:
            detail = (
                "this world is private, so the first message needs a token; `chunkserve token` prints one"
            )
            raise HttpProblem(detail, HTTPStatus.UNAUTHORIZED)
        else:
            grant = self._access.admit(header) if token is None else self._access.admit_token(token)
        self._is_admin = isinstance(grant, Admin)
        self._expiry = grant.exp if grant and (self._is_private or self._is_admin) else None
        self._on_token(self._is_admin)
        self._set_deadline()

    def report_admin(self, listener: Callable[[bool], None]) -> None:
        """Tells the listener whether the token is an admin's, now and at each renewal."""
        self._on_token = listener
        listener(self._is_admin)

    @asynccontextmanager
    async def lasting(self) -> AsyncIterator[None]:
        """Ends its body with a 401 when the right ends."""
        loop = asyncio.get_running_loop()

        def on_bans() -> None:
            with suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(self._set_deadline)

        try:
            with self._bans.listening(on_bans):
                async with asyncio.timeout(None) as self._deadline:
                    self._set_deadline()
                    yield
        except TimeoutError:
            self._access.refuse_banned(self._token)
            raise HttpProblem("the token has expired", HTTPStatus.UNAUTHORIZED) from None
        finally:
            self._deadline = None

    def _set_deadline(self) -> None:
        if self._deadline is None or self._deadline.expired():
            return
        now = asyncio.get_running_loop().time()
        try:
            self._access.refuse_banned(self._token)
        except (Problem, StoreError):
            self._deadline.reschedule(now)
        else:
            self._deadline.reschedule(None if self._expiry is None else now + self._expiry - time.time())
