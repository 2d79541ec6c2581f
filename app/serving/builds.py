"""The one thread pool. Small batches of jobs overtake large ones, and a cancelled batch stops."""

import asyncio
import heapq
import itertools
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from app.errors import Problem

Item = TypeVar("Item")
Result = TypeVar("Result")

HEAVY_JOBS = 48
MAX_HEAVY_BUILDS = 32
# A batch is served as if it had come this much later for each job, so none waits for ever.
_PATIENCE_PER_JOB_SECONDS = 0.005


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Batch:
    def __init__(self, job: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.job = job
        self.items = items
        self.results: list[Any] = [None] * len(items)
        self.started = self.finished = 0
        self.future: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()

    def settle(self, error: BaseException | None) -> None:
        if self.future.done():
            return
        if error is None:
            self.future.set_result(self.results)
        else:
            self.future.set_exception(error)


class Builds:
    def __init__(self, threads: int) -> None:
        self.heavy_builds = 0
        self._queue: list[tuple[float, int, _Batch]] = []
        self._arrivals = itertools.count()
        self._changed = threading.Condition(threading.Lock())
        self._closed = False
        self._threads = [
            threading.Thread(target=self._work, name="build", daemon=True) for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    async def run(self, job: Callable[[], Result]) -> Result:
        return (await self.map(lambda _: job(), [None]))[0]

    async def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Runs the job for each item, starting in order. The first error ends the batch."""
        if not items:
            return []
        heavy = len(items) >= HEAVY_JOBS
        if heavy and self.heavy_builds >= MAX_HEAVY_BUILDS:
            detail = f"{MAX_HEAVY_BUILDS} heavy builds are already waiting; try again shortly"
            raise Problem(detail, 503, headers={"Retry-After": "1"}, limit=MAX_HEAVY_BUILDS)
        batch = _Batch(job, items)
        due = time.monotonic() + len(items) * _PATIENCE_PER_JOB_SECONDS
        self.heavy_builds += heavy
        try:
            with self._changed:
                heapq.heappush(self._queue, (due, next(self._arrivals), batch))
                self._changed.notify(len(items))
            return await batch.future
        finally:
            self.heavy_builds -= heavy

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while self._run_one():
            pass

    def _run_one(self) -> bool:
        taken = self._take()
        if taken is None:
            return False
        batch, index = taken
        error = None
        try:
            batch.results[index] = batch.job(batch.items[index])
        except Exception as caught:
            error = caught
        with self._changed:
            batch.finished += error is None
            done = batch.finished == len(batch.items)
        if (done or error) and not batch.future.done():
            batch.future.get_loop().call_soon_threadsafe(batch.settle, error)
        return True

    def _take(self) -> tuple[_Batch, int] | None:
        with self._changed:
            while not self._closed:
                if not self._queue:
                    self._changed.wait()
                    continue
                batch = self._queue[0][2]
                if batch.future.done() or batch.started == len(batch.items):
                    heapq.heappop(self._queue)
                    continue
                batch.started += 1
                return batch, batch.started - 1
        return None
