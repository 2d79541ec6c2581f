"""Lets a coroutine await a call that may wait for a lock, a disk, a database or a game's own code."""

import asyncio
import contextvars
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import TypeVar
from weakref import WeakValueDictionary

from chunkserve_storage.threads import start_call

Result = TypeVar("Result")

_queues: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


async def run_blocking(call: Callable[[], Result], *, queue: Hashable = None) -> Result:
    """Runs `call` on a thread of its own, so that it delays neither other calls nor the process's exit.

    Calls that name the same `queue` run one after another, so that a crowd of them needs only one thread.
    Work that only computes belongs on `BUILDS`.
    """
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def run() -> None:
        try:
            outcome.set_result(context.run(call))
        except BaseException as error:
            if isinstance(error, StopIteration) or not isinstance(error, Exception):
                # As they are, these would stop the event loop, or never arrive.
                cause, error = error, RuntimeError(f"a call on a thread raised {type(error).__name__}")
                error.__cause__ = cause
            outcome.set_exception(error)

    key = asyncio.get_running_loop(), queue
    async with nullcontext() if queue is None else _queues.setdefault(key, asyncio.Lock()):
        start_call(run)
        return await asyncio.wrap_future(outcome)
