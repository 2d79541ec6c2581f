"""A queue that shares time evenly between its parts, as each part does between its own."""

import heapq
import itertools
from collections import deque
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

# With more parts than this, what the idle ones have used is forgotten sooner, which bounds the memory.
_MAX_REMEMBERED_PARTS = 10_000

_arrivals = itertools.count()


class _Divisible(Protocol):
    @property
    def waiting_jobs(self) -> int: ...


Work = TypeVar("Work", bound=_Divisible)


class FairQueue(Generic[Work]):
    """A queue in which the part that has used the least time goes next. Within a part, work keeps its order.

    A `path` names a part, then a part of that, and so on. The queue's owner must lock it.
    """

    __slots__ = ("_heap", "_now_seconds", "_parts", "_used_seconds", "_work")

    def __init__(self, used_seconds: float = 0.0) -> None:
        self._used_seconds = used_seconds
        # What the part that went last had used. A new part starts here, so being idle saves no credit.
        self._now_seconds = 0.0
        self._work: deque[Work] = deque()
        self._parts: dict[Hashable, FairQueue[Work]] = {}
        # One entry for each part. Its seconds are brought up to date when it comes to the top.
        self._heap: list[tuple[float, int, Hashable]] = []

    def add(self, path: Sequence[Hashable], work: Work) -> None:
        if path:
            self._part(path[0]).add(path[1:], work)
        else:
            self._work.append(work)

    def discard(self, path: Sequence[Hashable], work: Work) -> None:
        with suppress(KeyError, ValueError):
            if path:
                self._parts[path[0]].discard(path[1:], work)
            else:
                self._work.remove(work)

    def charge(self, path: Sequence[Hashable], seconds: float) -> None:
        self._used_seconds += seconds
        if len(self._parts) > _MAX_REMEMBERED_PARTS:
            self._now_seconds += seconds
        if path:
            self._part(path[0]).charge(path[1:], seconds)

    def first(self) -> Work | None:
        """The work whose turn it is. It stays in the queue for as long as it has waiting jobs."""
        while self._work:
            if self._work[0].waiting_jobs:
                return self._work[0]
            self._work.popleft()
        while self._heap:
            seconds, _, key = self._heap[0]
            part = self._parts[key]
            if seconds < part._used_seconds:
                heapq.heapreplace(self._heap, (part._used_seconds, next(_arrivals), key))
            elif work := part.first():
                self._now_seconds = max(self._now_seconds, seconds)
                return work
            else:
                heapq.heappop(self._heap)
                del self._parts[key]
        return None

    def _part(self, key: Hashable) -> "FairQueue[Work]":
        if key not in self._parts:
            self._parts[key] = FairQueue(self._now_seconds)
            heapq.heappush(self._heap, (self._now_seconds, next(_arrivals), key))
        return self._parts[key]
