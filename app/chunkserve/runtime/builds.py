"""The one thread pool. Work waits in a lane for its size, and the lanes share the threads' time evenly.

So a small read waits for one job at most, a default view never waits behind horizon views, and none starves.
A custom terrain can make one job take seconds. While such jobs hold all threads, other builds get spares.
"""

import asyncio
import bisect
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from chunkserve.errors import Busy
from chunkserve.runtime import metrics

Item = TypeVar("Item")
Result = TypeVar("Result")

HEAVY_JOBS = 48
# In each heavy lane.
MAX_HEAVY_BUILDS = 32
# The least cost of a build in each lane: a small read, a step of a view, a default view, a horizon view.
_LANE_COSTS = (1, 2, HEAVY_JOBS, 256)
_IDLE_SECONDS = 30
# Heavy builds may take only half of them.
_MOST_SPARE_THREADS = 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def overloaded(limit: int, what: str) -> Busy:
    return Busy(f"{limit:,} {what} are already waiting; try again shortly", limit=limit)


def _admit(waiting_builds: int) -> None:
    if waiting_builds >= MAX_HEAVY_BUILDS:
        raise overloaded(MAX_HEAVY_BUILDS, "heavy builds of this size")


class _Build:
    def __init__(self, job: Callable[[Any], Any], items: Sequence[Any]) -> None:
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


@dataclass
class _Lane:
    is_heavy: bool = False
    queue: deque[_Build] = field(default_factory=deque)
    # Builds that somebody awaits, queued or running.
    builds: int = 0
    used_seconds: float = 0.0

    def has_work(self) -> bool:
        while self.queue and not self.queue[0].waiting_jobs:
            self.queue.popleft()
        return bool(self.queue)


class Builds:
    """Any event loop may use it. Its threads start when work comes, and end when they have long had none."""

    def __init__(self, threads: int, *, patience_seconds: float = 0.25) -> None:
        self.threads = threads
        self._patience_seconds = patience_seconds
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._sized_lanes = [_Lane(is_heavy=cost >= HEAVY_JOBS) for cost in _LANE_COSTS]
        self._bulk_lane, self._planning_lane = _Lane(), _Lane(is_heavy=True)
        self._lanes = [*self._sized_lanes, self._bulk_lane, self._planning_lane]
        # The `used_seconds` of the lane served last. A lane that was idle starts here, with no credit saved.
        self._turn_seconds = 0.0
        self._changed = threading.Condition(threading.Lock())
        self._running_threads = self._busy_threads = self._spare_threads = 0
        # When a thread of the pool last took a job.
        self._moved_at = 0.0

    @property
    def heavy_builds(self) -> int:
        return sum(lane.builds for lane in self._lanes if lane.is_heavy)

    @property
    def queued_jobs(self) -> int:
        with self._changed:
            return sum(build.waiting_jobs for lane in self._lanes for build in lane.queue)

    async def run(self, job: Callable[[], Result], *, bulk: bool = False) -> Result:
        """`bulk` is for a step of something long, which small reads should not queue behind."""
        return await self._one(self._bulk_lane if bulk else self._sized_lanes[0], job)

    async def plan(self, job: Callable[[], Result]) -> Result:
        """Finds out what a large request needs built, which takes too long for the event loop.

        It counts as a build of the largest size, so that a refusal costs nothing.
        """
        _admit(self._planning_lane.builds + self._sized_lanes[-1].builds)
        return await self._one(self._planning_lane, job)

    async def map(
        self, job: Callable[[Item], Result], items: Sequence[Item], *, cost: int | None = None
    ) -> list[Result]:
        """Runs the job for each item, starting in order. An error, or cancelling, ends the build.

        `cost` counts ordinary jobs, and is one for each item unless given.
        """
        if not items:
            return []
        lane = self._sized_lanes[bisect.bisect(_LANE_COSTS, cost or len(items)) - 1]
        if lane.is_heavy:
            _admit(lane.builds)
        return await self._queued(lane, _Build(job, items))

    async def _one(self, lane: _Lane, job: Callable[[], Result]) -> Result:
        result: Result = (await self._queued(lane, _Build(lambda _: job(), [None])))[0]
        return result

    async def _queued(self, lane: _Lane, build: _Build) -> list[Any]:
        with self._changed:
            lane.used_seconds = max(lane.used_seconds, self._turn_seconds)
            lane.queue.append(build)
            self._changed.notify(len(build.items))
            while self._running_threads < self.threads:
                threading.Thread(target=self._work, name="build", daemon=True).start()
                self._running_threads += 1
            lane.builds += 1
        self._watch(lane, build)
        try:
            return await build.future
        except asyncio.CancelledError:
            metrics.BUILDS_CANCELLED.inc()
            # Now, or clients that come and go could pile up builds behind a slow one.
            with self._changed:
                if build in lane.queue:
                    lane.queue.remove(build)
            raise
        finally:
            if build.watch:
                build.watch.cancel()
            with self._changed:
                lane.builds -= 1

    def _watch(self, lane: _Lane, build: _Build) -> None:
        """Gives the build a thread of its own if the jobs of others have held all threads for too long."""
        with self._changed:
            if not build.waiting_jobs:
                return
            is_stuck = (
                self._busy_threads >= self.threads
                and time.monotonic() - self._moved_at > self._patience_seconds
            )
            has_room = self._spare_threads < _MOST_SPARE_THREADS // (1 + lane.is_heavy)
            if is_stuck and has_room and build.started == build.finished:
                self._spare_threads += 1
                threading.Thread(
                    target=self._relieve, args=(lane, build), name="spare build", daemon=True
                ).start()
                return
        build.watch = build.future.get_loop().call_later(self._patience_seconds, self._watch, lane, build)

    def _relieve(self, lane: _Lane, build: _Build) -> None:
        while True:
            with self._changed:
                if not build.waiting_jobs:
                    self._spare_threads -= 1
                    return
                index, build.started = build.started, build.started + 1
            self._run_job(lane, build, index)

    def _work(self) -> None:
        while self._run_one():
            pass

    def _run_one(self) -> bool:
        taken = self._take()
        if taken is None:
            return False
        self._run_job(*taken)
        with self._changed:
            self._busy_threads -= 1
        return True

    def _run_job(self, lane: _Lane, build: _Build, index: int) -> None:
        error, start = None, time.perf_counter()
        try:
            build.results[index] = build.job(build.items[index])
        except Exception as caught:
            error = caught
        seconds = time.perf_counter() - start
        metrics.BUILD_BUSY_SECONDS.inc(seconds)
        with self._changed:
            lane.used_seconds += seconds
            build.finished += error is None
            done = build.finished == len(build.items)
        if (done or error) and not build.future.done():
            with suppress(RuntimeError):  # its loop has been closed
                build.future.get_loop().call_soon_threadsafe(build.settle, error)

    def _take(self) -> tuple[_Lane, _Build, int] | None:
        with self._changed:
            is_idle = False
            while not (lanes := [lane for lane in self._lanes if lane.queue and lane.has_work()]):
                if is_idle:
                    self._running_threads -= 1
                    return None
                is_idle = not self._changed.wait(_IDLE_SECONDS)
            lane = min(lanes, key=lambda lane: lane.used_seconds)
            self._turn_seconds = lane.used_seconds
            build = lane.queue[0]
            build.started += 1
            self._busy_threads, self._moved_at = self._busy_threads + 1, time.monotonic()
            return lane, build, build.started - 1


BUILDS = Builds(usable_cores())
