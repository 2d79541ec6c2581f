"""Puts each batch to the game's own `check` before it commits.

The check sees a trial of the batch, made with no lock. The batch then commits only if it changes exactly
those cells in exactly that way, and if its author has committed nothing since. Otherwise it is tried and
checked again. So the check has seen all of an author's earlier batches, whichever process took them.
"""

import asyncio
import inspect
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import nullcontext
from http import HTTPStatus
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from chunkserve.errors import Busy, Problem, Refused
from chunkserve.http.access.turns import Turns
from chunkserve.http.errors import HttpProblem
from chunkserve.runtime.blocking import run_blocking
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.chunk_changes import CellChange
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.editor import Change, Editor, RequestKey, RetryNeeded, latest_entry_id
from chunkserve.world.edits.receipts import Outcome
from chunkserve.world.edits.skipping import Marker, marker_of

# What it returns is awaited if it can be. A list then has the positions of cells to leave.
Check = Callable[[str, Sequence[CellChange]], object]
# Takes the marked cells back out of a partial batch.
Skip = Callable[[Draft, Marker], object]

CHECK_SECONDS = 5.0
# A thread cannot be stopped, so one author's hung checks must not use them all up.
MAX_OVERDUE_CHECKS = 32
_ATTEMPTS = 5
# Each time another batch of the author has got through, so this can be far more.
_ATTEMPTS_BEHIND_OWN_BATCHES = 64
# A trial cannot be cut into jobs, so it would block a build thread. It gets a thread of its own, and this
# bounds the CPU that long ones take from reads. An author has only one of them.
_LONG_TRIALS_AT_ONCE = 2
_POSITIONS = TypeAdapter(list[tuple[int, int, int]])

logger = logging.getLogger("chunkserve.check")


class _AuthorCommittedAgain(RetryNeeded):
    """The author has committed a batch that the check may not have seen."""


class CheckedEditor:
    """Commits a change, after a trial with no lock if it needs one or the game has a check."""

    def __init__(self, editor: Editor, check: Check | None) -> None:
        self.size = editor.size
        self._editor = editor
        self._check = check
        self._overdue: Counter[str] = Counter()
        self._long_trials = asyncio.Semaphore(_LONG_TRIALS_AT_ONCE)
        self._turns = Turns()

    async def commit(
        self,
        change: Change,
        *,
        author: str,
        key: RequestKey | None = None,
        trial: Change | None = None,
        skip: Skip | None = None,
    ) -> Outcome:
        """`trial` is the same change, for one that has long work to do before it takes the write lock.

        Only a partial batch has `skip`. Any other is refused if the check wants cells left.
        """
        if self._check is None and trial is None:
            return await self._submit(change, author, key)
        failures: Counter[type[RetryNeeded]] = Counter()
        async with self._turns.taken(author):
            while failures[RetryNeeded] < _ATTEMPTS:
                if failures[_AuthorCommittedAgain] >= _ATTEMPTS_BEHIND_OWN_BATCHES:
                    raise Busy(
                        "this author's batches come faster than they can be checked; nothing was changed"
                    )
                try:
                    return await self._attempt(change, author, key, trial, skip)
                except RetryNeeded as overtaken:
                    failures[type(overtaken)] += 1
        raise Busy("these cells change faster than the batch can be checked; nothing was changed")

    async def _attempt(
        self, change: Change, author: str, key: RequestKey | None, trial: Change | None, skip: Skip | None
    ) -> Outcome:
        seen_entry_id = 0
        left: Marker | None = None

        def tried_change(draft: Draft) -> None:
            nonlocal seen_entry_id
            seen_entry_id = latest_entry_id(draft, author)
            (trial or change)(draft)

        def approved_change(draft: Draft) -> None:
            change(draft)
            if not draft.changes():
                return
            if latest_entry_id(draft, author) != seen_entry_id:
                raise _AuthorCommittedAgain
            if draft.changes() != cells:
                raise RetryNeeded
            if skip and left:
                skip(draft, left)

        async with self._long_trials if trial else nullcontext():
            if trial:
                await run_blocking(self._editor.make_room)
            _, cells = await run_blocking(lambda: self._editor.preview(tried_change, key=key))
        if self._check and cells and len(positions := await self._ask(self._check, author, cells)):
            if skip is None:
                at = positions[0].tolist()
                raise Refused(f"the game's rules keep the cell at {at}, so nothing was changed", at=at)
            left = await run_blocking(lambda: marker_of(positions, self.size))
        return await self._submit(approved_change if self._check else change, author, key)

    async def _submit(self, change: Change, author: str, key: RequestKey | None) -> Outcome:
        return (await asyncio.wrap_future(self._editor.submit(change, author=author, key=key))).result

    async def _ask(self, check: Check, author: str, cells: ChangedCells) -> IntegerRows:
        """Returns the positions that the check wants left."""
        if self._overdue[author] >= MAX_OVERDUE_CHECKS:
            raise Busy(f"the game's check still hangs on {MAX_OVERDUE_CHECKS} of this author's batches")
        thread_call = (
            None
            if inspect.iscoroutinefunction(check)
            else asyncio.create_task(run_blocking(lambda: check(author, cells)))
        )

        async def call() -> IntegerRows:
            result = check(author, cells) if thread_call is None else await asyncio.shield(thread_call)
            if inspect.isawaitable(result):
                result = await result
            if result is False:  # it was surely meant as a refusal
                raise TypeError("a check refuses by raising chunkserve.Refused, not by returning False")
            is_listed = isinstance(result, list | tuple | Set | Iterator | np.ndarray)
            return np.array(_POSITIONS.validate_python(result) if is_listed else [], np.int64).reshape(-1, 3)

        # Not `asyncio.timeout`, which would wait for a check that ignores being cancelled.
        task = asyncio.create_task(call())
        try:
            await asyncio.wait([task], timeout=CHECK_SECONDS)
        finally:
            is_overdue = task.cancel()
        if is_overdue:
            self._count_overdue(author, thread_call or task)
            logger.error("the check of a batch by %r took over %g s", author, CHECK_SECONDS)
            raise Busy(f"the game's check took over {CHECK_SECONDS:g} s; nothing was changed")
        try:
            return task.result()
        except Problem:
            raise
        except (Exception, asyncio.CancelledError):
            logger.exception("the check of a batch by %r failed", author)
            detail = "the game's check failed, so nothing was changed; the server's log has the cause"
            raise HttpProblem(detail, HTTPStatus.INTERNAL_SERVER_ERROR) from None

    def _count_overdue(self, author: str, running: asyncio.Future[Any]) -> None:
        def forget(_: object) -> None:
            self._overdue -= Counter([author])

        self._overdue[author] += 1
        running.add_done_callback(forget)
