"""The one thread pool. Callers share its time evenly, and so do each caller's lanes, one for each size.

So a small read waits for one turn at most, a default view never waits behind horizon views, and none starves.
A custom terrain can make one job take seconds. While such jobs hold all threads, other builds get spares.
"""

import asyncio
import bisect
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from chunkserve.runtime import metrics
from chunkserve.runtime.allowance import Allowance
from chunkserve.runtime.callers import current_caller
from chunkserve.runtime.fair_queue import FairQueue

Item = TypeVar("Item")
Result = TypeVar("Result")

HEAVY_JOBS = 48
# Of the size of a default view, and as many larger ones.
MAX_HEAVY_BUILDS = 32
_LARGE_JOBS = 256
# A lane is named by the least cost of its builds: a small read, a step of a view, a default view,
# a desktop's view and a horizon. Two more lanes are for steps whose cost is not known.
_SIZED_LANES = (1, 2, HEAVY_JOBS, _LARGE_JOBS, 1024)
_BULK_LANE, _PLANNING_LANE = "bulk", "planning"
_IDLE_SECONDS = 30
# A thread keeps to one build for this long, as asking the queue costs a good share of a short job.
_TURN_SECONDS = 0.001
# Heavy builds may take only half of them.
_MAX_SPARE_THREADS = 16
# An event loop that a crowd keeps this busy gets a core to itself. If it shares one, it waits for that and
# for the GIL in turn, and the crowd falls behind although the cores are not full.
_BUSY_LOOP_SHARE, _LOOP_SAMPLE_SECONDS = 0.5, 0.1
# It counts as a crowd for so long after so many builds were awaited at once.
_CROWD_SECONDS, _CROWD_BUILDS = 1, 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _LoopLoad(threading.local):
    """How busy the calling thread has been lately, and with how many builds."""

    def __init__(self) -> None:
        self._since, self._used, self._is_busy = -math.inf, 0.0, False
        self._crowd_until = -math.inf

    def needs_a_core(self, awaited_builds: int) -> bool:
        now = time.monotonic()
        if awaited_builds >= _CROWD_BUILDS:
            self._crowd_until = now + _CROWD_SECONDS
        if (seconds := now - self._since) > _LOOP_SAMPLE_SECONDS:
            used = time.thread_time()
            self._is_busy = used - self._used > _BUSY_LOOP_SHARE * seconds
            self._since, self._used = now, used
        return self._is_busy and now < self._crowd_until


class _Build:
    def __init__(self, lane: int | str, job: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.path = current_caller(), lane
        self.is_heavy = lane >= HEAVY_JOBS if isinstance(lane, int) else lane == _PLANNING_LANE
        self.job = job
        self.items = items
        self.results: list[Any] = [None] * len(items)
        self.started = self.finished = 0
        self.future: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self.watch: asyncio.TimerHandle | None = None

    @property
    def waiting_jobs(self) -> int:
        return 0 if self.future.done() else len(self.items) - self.started

    def settle(self, error: BaseException | None) -> None:
        if self.future.done():
            return
        if error is None:
            self.future.set_result(self.results)
        else:
            self.future.set_exception(error)


class Builds:
    """A pool of threads that any event loop may use. They start when work comes, and end when idle."""

    def __init__(self, threads: int, *, patience_seconds: float = 0.25) -> None:
        self.threads = threads
        self._patience_seconds = patience_seconds
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._queue: FairQueue[_Build] = FairQueue()
        # Queued or running.
        self._awaited: set[_Build] = set()
        self._default_views = Allowance(MAX_HEAVY_BUILDS, "heavy builds of this size")
        self._larger_views = Allowance(MAX_HEAVY_BUILDS, "heavy builds of this size")
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._running_threads = self._busy_threads = self._spare_threads = 0
        # When a thread of the pool last took a job.
        self._moved_at = 0.0
        # How many of them may work at once.
        self._allowed_threads, self._loop_load = self.threads, _LoopLoad()

    @property
    def heavy_builds(self) -> int:
        return self._default_views.used + self._larger_views.used

    @property
    def queued_jobs(self) -> int:
        with self._lock:
            return sum(build.waiting_jobs for build in self._awaited)

    async def run(self, job: Callable[[], Result], *, bulk: bool = False) -> Result:
        """`bulk` is for a step of something long, which small reads should not queue behind."""
        return await self._one(_BULK_LANE if bulk else _SIZED_LANES[0], job)

    async def plan(self, job: Callable[[], Result], *, size: int) -> Result:
        """Finds out what a large request needs built, which takes too long for the event loop.

        It counts as a large build of that `size`, so that a refusal costs nothing.
        """
        async with self._larger_views.taken(size=size):
            return await self._one(_PLANNING_LANE, job)

    async def map(
        self, job: Callable[[Item], Result], items: Sequence[Item], *, cost: int = 0, size: int = 0
    ) -> list[Result]:
        """Runs the job for each item, starting in order. An error, or cancelling, ends the build.

        `cost` counts ordinary jobs, and is one for each item unless given. `size` is what the build would
        cost with nothing cached, if that is more: the largest make way when too many are waiting.
        """
        if not items:
            return []
        cost = cost or len(items)
        lane = _SIZED_LANES[bisect.bisect(_SIZED_LANES, cost) - 1]
        if cost < HEAVY_JOBS:
            return await self._queued(_Build(lane, job, items))
        places = self._default_views if cost < _LARGE_JOBS else self._larger_views
        async with places.taken(size=max(size, cost)):
            return await self._queued(_Build(lane, job, items))

    async def _one(self, lane: int | str, job: Callable[[], Result]) -> Result:
        result: Result = (await self._queued(_Build(lane, lambda _: job(), [None])))[0]
        return result

    async def _queued(self, build: _Build) -> list[Any]:
        with self._lock:
            self._queue.add(build.path, build)
            self._awaited.add(build)
            while self._running_threads < self.threads:
                threading.Thread(target=self._work, name="build", daemon=True).start()
                self._running_threads += 1
        self._watch(build)
        try:
            return await build.future
        except asyncio.CancelledError:
            metrics.BUILDS_CANCELLED.inc()
            # Now, or clients that come and go could pile up builds behind a slow one.
            with self._lock:
                self._queue.discard(build.path, build)
            raise
        finally:
            if build.watch:
                build.watch.cancel()
            with self._lock:
                self._awaited.remove(build)

    def _watch(self, build: _Build) -> None:
        """Gives the build a thread of its own if the jobs of others have held all threads for too long."""
        with self._lock:
            if not build.waiting_jobs:
                return
            self._allowed_threads = max(self.threads - self._loop_load.needs_a_core(len(self._awaited)), 1)
            self._changed.notify(min(build.waiting_jobs, self._allowed_threads - self._busy_threads))
            is_stuck = (
                self._busy_threads >= self._allowed_threads
                and time.monotonic() - self._moved_at > self._patience_seconds
            )
            has_room = self._spare_threads < _MAX_SPARE_THREADS // (1 + build.is_heavy)
            if is_stuck and has_room and build.started == build.finished:
                self._spare_threads += 1
                threading.Thread(
                    target=self._run_on_spare_thread, args=[build], name="spare build", daemon=True
                ).start()
                return
        build.watch = build.future.get_loop().call_later(self._patience_seconds, self._watch, build)

    def _run_on_spare_thread(self, build: _Build) -> None:
        while (index := self._next_job(build)) is not None:
            self._run_turn(build, index)
        with self._lock:
            self._spare_threads -= 1

    def _work(self) -> None:
        while self._run_one():
            pass

    def _run_one(self) -> bool:
        taken = self._take()
        if taken is None:
            return False
        self._run_turn(*taken)
        with self._lock:
            self._busy_threads -= 1
        return True

    def _next_job(self, build: _Build) -> int | None:
        with self._lock:
            if not build.waiting_jobs:
                return None
            build.started += 1
            return build.started - 1

    def _run_turn(self, build: _Build, index: int | None) -> None:
        """Runs that job, and the build's next ones until the turn is over."""
        error, finished, start = None, 0, time.perf_counter()
        try:
            while index is not None:
                build.results[index] = build.job(build.items[index])
                finished += 1
                index = self._next_job(build) if time.perf_counter() - start < _TURN_SECONDS else None
        except Exception as caught:
            error = caught
        seconds = time.perf_counter() - start
        metrics.BUILD_BUSY_SECONDS.inc(seconds)
        with self._lock:
            self._queue.charge(build.path, seconds)
            build.finished += finished
            done = build.finished == len(build.items)
        if (done or error) and not build.future.done():
            with suppress(RuntimeError):  # its loop has been closed
                build.future.get_loop().call_soon_threadsafe(build.settle, error)

    def _take(self) -> tuple[_Build, int] | None:
        with self._lock:
            is_idle = False
            while self._busy_threads >= self._allowed_threads or not (build := self._queue.first()):
                if is_idle:
                    self._running_threads -= 1
                    return None
                is_idle = not self._changed.wait(_IDLE_SECONDS)
            build.started += 1
            self._busy_threads, self._moved_at = self._busy_threads + 1, time.monotonic()
            return build, build.started - 1


BUILDS = Builds(usable_cores())
