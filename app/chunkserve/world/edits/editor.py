"""The one path of a caller's change, whether it came by HTTP or from the library."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.receipts import Outcome, once, receipt_name
from chunkserve.world.edits.transactions import Committed
from chunkserve.world.world import OpenWorld

Change = Callable[[Draft], object]


class RetryNeeded(Exception):
    """Others have changed what the trial of a change rested on, so it needs another."""


class RequestKey(NamedTuple):
    """Tells a request that is sent again from a new one."""

    receipt_name: str
    digest: str


class Editor:
    """Submits callers' changes, each at most once, or tries them without a commit."""

    def __init__(self, world: OpenWorld) -> None:
        self._world = world
        self.size = world.size
        self.make_room = world.store.make_room

    def submit(
        self, change: Change, *, author: str, key: RequestKey | None = None
    ) -> Future[Committed[Outcome]]:
        def noted_change(draft: Draft) -> Outcome:
            outcome = _apply(change, key, draft)
            if entry_id := draft.entry_id():
                draft.put_receipt(receipt_name("latest", author), b"%d" % entry_id)
            return outcome

        return self._world.submit(noted_change, author=author)

    def commit(self, change: Change, *, author: str) -> Outcome:
        """Submits the change, and waits for it."""
        return self.submit(change, author=author).result().result

    def preview(self, change: Change, *, key: RequestKey | None = None) -> tuple[Outcome, ChangedCells]:
        """What `submit` would do now. It runs on this thread, takes no lock and writes nothing."""

        def attempt(draft: Draft) -> tuple[Outcome, ChangedCells]:
            outcome = _apply(change, key, draft)
            return outcome._replace(id=None, revision=draft.snapshot.revision), draft.changes()

        return self._world.preview(attempt)


def latest_entry_id(draft: Draft, author: str) -> int:
    """The id of the author's latest entry, whichever process made it. 0 if there was none for a day."""
    return int(draft.receipt(receipt_name("latest", author)) or 0)


def _apply(change: Change, key: RequestKey | None, draft: Draft) -> Outcome:
    if key is not None:
        return once(draft, key.receipt_name, key.digest, change)
    change(draft)
    return Outcome.of(draft)
