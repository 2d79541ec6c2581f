"""Runs the housekeeping of all the worlds of a process, on threads that exist only while there is work."""

import bisect
import logging
import math
import os
import threading
import time
from collections.abc import Callable

from chunkserve_storage.threads import start_call

# Only this many timed calls run together, so that many worlds need few threads.
MAX_TIMED_CALLS = 4
# A call that has run this long no longer counts, as it may be waiting for a lock or a database.
PATIENCE_SECONDS = 1.0

logger = logging.getLogger("chunkserve")


class Background:
    """A piece of housekeeping, such as a flush or a tick. Its `work` never runs twice at the same time.

    `work` runs `delay_seconds` after a `wake`. If it returns a number, it runs again after that many seconds.
    If it raises, the error is logged, and it waits for the next `wake`.
    """

    def __init__(self, name: str, work: Callable[[], float | None], *, delay_seconds: float = 0) -> None:
        self.name = name
        self.work = work
        self.delay_seconds = delay_seconds
        self.is_closed = False

    def wake(self) -> None:
        """Has `work` called once more from its start. Wakes that come together share one call."""
        _SCHEDULER.wake(self)

    def close(self) -> None:
        """Waits for the call under way, and drops any that is only due."""
        self.is_closed = True
        _SCHEDULER.forget(self)


class _Scheduler:
    """Starts each call when it is due. One that is woken with no delay never waits for other calls."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._timer_has_news = threading.Condition(self._lock)
        self._call_has_ended = threading.Condition(self._lock)
        self._timer: threading.Thread | None = None
        self._due_times: dict[Background, float] = {}
        # The keys of `_due_times`, with the earliest first.
        self._waiting: list[Background] = []
        self._running: set[Background] = set()
        self._woken_while_running: set[Background] = set()
        # When the timer started each of its calls that still run, with the earliest first.
        self._start_times: dict[Background, float] = {}

    def wake(self, task: Background) -> None:
        with self._lock:
            if task in self._running:
                self._woken_while_running.add(task)
            elif task.delay_seconds:
                self._schedule(task, task.delay_seconds)
            elif not task.is_closed:
                self._start(task)

    def forget(self, task: Background) -> None:
        with self._lock:
            timer = self._timer
            self._unschedule(task)
            self._call_has_ended.wait_for(lambda: task not in self._running)
            self._update_timer()
            has_timer_stopped = timer is not self._timer
        if timer and has_timer_stopped:
            timer.join()  # a host may fork next

    def _schedule(self, task: Background, seconds: float) -> None:
        due_time = time.monotonic() + seconds
        if not task.is_closed and due_time < self._due_times.get(task, math.inf):
            self._unschedule(task)
            self._due_times[task] = due_time
            bisect.insort(self._waiting, task, key=self._due_times.__getitem__)
            self._update_timer()

    def _unschedule(self, task: Background) -> None:
        if self._due_times.pop(task, None) is not None:
            self._waiting.remove(task)

    def _update_timer(self) -> None:
        """Starts the timer's thread, stops it, or has it look at the times again."""
        if not self._waiting and not self._start_times:
            self._timer = None
        elif not (self._timer and self._timer.is_alive()):
            self._timer = threading.Thread(target=self._start_due_calls, name="timer", daemon=True)
            self._timer.start()
        self._timer_has_news.notify_all()

    def _start_due_calls(self) -> None:
        with self._lock:
            while self._timer is threading.current_thread():
                if not self._waiting:
                    self._timer_has_news.wait()
                elif (seconds := self._next_start_time() - time.monotonic()) > 0:
                    self._timer_has_news.wait(seconds)
                else:
                    # No variable may name the task, or this thread would keep a closed world in memory.
                    self._start_times[self._waiting[0]] = time.monotonic()
                    self._start(self._waiting[0])

    def _next_start_time(self) -> float:
        due_time = self._due_times[self._waiting[0]]
        if len(self._start_times) < MAX_TIMED_CALLS:
            return due_time
        return max(due_time, list(self._start_times.values())[-MAX_TIMED_CALLS] + PATIENCE_SECONDS)

    def _start(self, task: Background) -> None:
        start_call(lambda: self._run(task))
        self._unschedule(task)
        self._running.add(task)

    def _run(self, task: Background) -> None:
        must_run = True
        while must_run:
            try:
                repeat_seconds = task.work()
            except Exception:
                logger.exception("the background work %r failed", task.name)
                repeat_seconds = None
            with self._lock:
                must_run = self._end_call(task, repeat_seconds)

    def _end_call(self, task: Background, repeat_seconds: float | None) -> bool:
        """Plans the task's next call. Returns whether that is due at once, on the same thread."""
        if task in self._woken_while_running:
            self._woken_while_running.remove(task)
            if not task.delay_seconds and not task.is_closed:
                return True
            self._schedule(task, task.delay_seconds)
        if repeat_seconds is not None:
            self._schedule(task, repeat_seconds)
        if self._start_times.pop(task, None) is not None:
            self._update_timer()
        self._running.remove(task)
        self._call_has_ended.notify_all()
        return False


_SCHEDULER = _Scheduler()
