"""The one way to write: a change runs on a draft under the write lock, and commits whole or not at all."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from chunkserve.errors import Busy, Problem
from chunkserve.runtime import metrics
from chunkserve.runtime.allowance import subtract
from chunkserve.runtime.fair_queue import FairQueue
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.group import CommitGroup
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.background import Background
from chunkserve_storage.store import Commit, Store

Result = TypeVar("Result")

MAX_WAITING = 1024
# A group takes no further change past these, so that the first in it does not wait long.
_GROUP_CHANGES = 256
_GROUP_CHUNKS = 512


class Committed(NamedTuple, Generic[Result]):
    """A change's result, and the first revision that shows it."""

    revision: int
    result: Result


@dataclass
class _Job:
    change: Callable[[Draft], Any]
    author: str
    outcome: Future[Committed[Any]]
    waiting_jobs: int = 1


def has_room(held: Counter[str], author: str, amount: int, limit: int) -> bool:
    """Returns whether an author may add to what all hold. Past the limit, each still gets an even share."""
    author_count = len(held) + (author not in held)
    return held[author] + amount <= limit // author_count or held.total() + amount <= limit


class Transactions:
    """The queue of a world's changes. It commits several together when they wait together."""

    def __init__(
        self, store: Store, newest_snapshot: Callable[[], Snapshot], on_commit: Callable[[Commit, int], None]
    ) -> None:
        """`on_commit` gets each commit and its revision, before any of its changes hears of it."""
        self._store = store
        self._newest_snapshot = newest_snapshot
        self._on_commit = on_commit
        # History's last id as of the last commit from here. It spares asking if no other has come since.
        self._newest_ids: dict[int, int] = {}
        # Authors take turns, and each one's changes keep their order.
        self._queue: FairQueue[_Job] = FairQueue()
        self._waiting: Counter[str] = Counter()
        self._admitting = threading.Lock()
        self._is_closed = False
        self._writer = Background("commit", self._commit_waiting)

    def run(self, change: Callable[[Draft], Result], author: str) -> Committed[Result]:
        outcome: Future[Committed[Result]] = Future()
        self._commit([_Job(change, author, outcome)])
        return outcome.result()

    def submit(self, change: Callable[[Draft], Result], author: str) -> Future[Committed[Result]]:
        outcome: Future[Committed[Result]] = Future()
        with self._admitting:
            if self._is_closed:
                raise _refusal("the server is stopping")
            if not has_room(self._waiting, author, 1, MAX_WAITING):
                raise _refusal(f"{MAX_WAITING} edits are already waiting")
            self._queue.add([author], _Job(change, author, outcome))
            self._waiting[author] += 1
        self._writer.wake()
        return outcome

    def close(self) -> None:
        """Finish the commit under way, and refuse the changes that are still waiting."""
        with self._admitting:
            self._is_closed = True
        self._writer.close()
        while self._waiting:
            for job in self._next_group():
                job.outcome.set_exception(_refusal("the server is stopping"))

    def _commit_waiting(self) -> None:
        while self._waiting and not self._is_closed:
            self._commit(self._next_group())

    def _next_group(self) -> Iterator[_Job]:
        """Lazy, so that changes which arrive while the group waits for the lock still join it."""
        for _ in range(_GROUP_CHANGES):
            with self._admitting:
                if not (job := self._queue.first()):
                    return
                job.waiting_jobs = 0
                self._queue.charge([job.author], 1)
                subtract(self._waiting, job.author, 1)
            if job.outcome.set_running_or_notify_cancel():
                yield job

    def _commit(self, jobs: Iterable[_Job]) -> None:
        """No outcome is told before the commit: even a refusal may rest on an earlier change of the group."""
        jobs, commit = iter(jobs), Commit()
        taken: list[_Job] = []
        values: list[Committed[Any] | Exception] = []

        def prepare() -> Commit:
            nonlocal commit
            snapshot = self._newest_snapshot()
            newest_id = self._newest_ids.get(snapshot.revision)
            group = CommitGroup(self._store, snapshot, newest_id)
            for job in jobs:
                taken.append(job)
                values.append(_attempt(job, group))
                if group.changed_chunk_count >= _GROUP_CHUNKS:
                    break
            commit = group.finish()
            return commit

        started = time.perf_counter()
        try:
            revision = self._store.commit(prepare)
        except Exception as error:
            metrics.COMMIT_SECONDS.labels("failed").observe(time.perf_counter() - started)
            for job in taken or list(jobs):
                job.outcome.set_exception(error)
            return
        metrics.COMMIT_SECONDS.labels("ok").observe(time.perf_counter() - started)
        if commit.history:
            self._newest_ids = {revision: commit.history[-1].label.last_id}
        try:
            self._on_commit(commit, revision)
        finally:
            for job, value in zip(taken, values, strict=True):
                if isinstance(value, Exception):
                    job.outcome.set_exception(value)
                else:
                    job.outcome.set_result(value)


def _attempt(job: _Job, group: CommitGroup) -> Committed[Any] | Exception:
    draft = Draft(group)
    try:
        result = job.change(draft)
        revision = draft.revision()
    except Exception as error:
        return error
    draft.add_to_group(job.author)
    return Committed(revision, result)


def _refusal(cause: str) -> Problem:
    return Busy(f"{cause}; nothing was changed")
