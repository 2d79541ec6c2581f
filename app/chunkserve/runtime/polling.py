"""Waits for what nobody announces, such as another process's commit, with one timer for all who wait."""

import asyncio
from collections.abc import Callable

POLL_SECONDS = 0.002


class _Poller:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.conditions: dict[asyncio.Future[None], Callable[[], bool]] = {}
        self._loop = loop
        self.timer = loop.call_later(POLL_SECONDS, self._poll)

    def _poll(self) -> None:
        self.timer = self._loop.call_later(POLL_SECONDS, self._poll)
        for waiter, condition in self.conditions.items():
            try:
                if not waiter.done() and condition():
                    waiter.set_result(None)
            except Exception as error:
                waiter.set_exception(error)


_pollers: dict[asyncio.AbstractEventLoop, _Poller] = {}


async def until(condition: Callable[[], bool]) -> None:
    """The event loop asks the condition hundreds of times a second, so it must be cheap."""
    loop = asyncio.get_running_loop()
    poller = _pollers[loop] = _pollers.get(loop) or _Poller(loop)
    waiter = loop.create_future()
    poller.conditions[waiter] = condition
    try:
        await waiter
    finally:
        del poller.conditions[waiter]
        if not poller.conditions:
            _pollers.pop(loop).timer.cancel()
