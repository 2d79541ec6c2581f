"""Repeats steps of work on a few threads, so that a world needs none of its own."""

import heapq
import itertools
import logging
import os
import threading
import time
from collections.abc import Callable

# So that a step which waits for a lock or a database does not stop the others.
_MAX_THREADS = 4

_log = logging.getLogger(__name__)


class Repetition:
    def __init__(self, step: Callable[[], float | None]) -> None:
        self._step: Callable[[], float | None] | None = step
        self._running = threading.Lock()

    def stop(self) -> None:
        """Waits for the step under way."""
        self._step = None
        with self._running:
            pass

    def run(self) -> float | None:
        with self._running:
            step = self._step
            return None if step is None else step()


class Clock:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._due: list[tuple[float, int, Repetition]] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._repetitions = self._threads = 0

    def repeat(self, step: Callable[[], float | None]) -> Repetition:
        """`step` runs now, and again after as many seconds as it returns, until it returns None."""
        repetition = Repetition(step)
        with self._changed:
            self._repetitions += 1
            self._schedule(repetition, 0)
            self._changed.notify()
            if self._threads < min(self._repetitions, _MAX_THREADS):
                threading.Thread(target=self._work, name="clock", daemon=True).start()
                self._threads += 1
        return repetition

    def _schedule(self, repetition: Repetition, wait_seconds: float) -> None:
        heapq.heappush(self._due, (time.monotonic() + wait_seconds, next(self._order), repetition))

    def _work(self) -> None:
        while repetition := self._take():
            wait_seconds = None
            try:
                wait_seconds = repetition.run()
            except Exception:
                _log.exception("a repeated step failed, and has stopped")
            with self._changed:
                if wait_seconds is None:
                    self._repetitions -= 1
                else:
                    self._schedule(repetition, wait_seconds)

    def _take(self) -> Repetition | None:
        """There are never more threads than repetitions, so a thread that is free finds one waiting."""
        with self._changed:
            while self._threads <= self._repetitions:
                wait_seconds = self._due[0][0] - time.monotonic()
                if wait_seconds <= 0:
                    return heapq.heappop(self._due)[2]
                self._changed.wait(wait_seconds)
            self._threads -= 1
            return None


CLOCK = Clock()
