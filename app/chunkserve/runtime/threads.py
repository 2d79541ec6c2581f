"""Runs calls that may wait for long. In a pool they would hold up others, and the end of the process."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def on_own_thread(name: str, call: Callable[[], Result]) -> asyncio.Future[Result]:
    outcome: Future[Result] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            if isinstance(error, StopIteration) or not isinstance(error, Exception):
                # As they are, these would stop the event loop, or never arrive.
                cause, error = error, RuntimeError(f"{name} raised {type(error).__name__}")
                error.__cause__ = cause
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name=name, daemon=True).start()
    return asyncio.wrap_future(outcome)
