"""The one path of a caller's change, whether it came by HTTP or from the library."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from chunkserve.world.changes import ChangedCells
from chunkserve.world.draft import Draft
from chunkserve.world.receipts import Outcome, once
from chunkserve.world.transactions import Committed
from chunkserve.world.world import World

Change = Callable[[Draft], object]


class Overtaken(Exception):
    """Others have changed what the trial of a change rested on, so it needs another."""


class RequestKey(NamedTuple):
    """Tells a request that is sent again from a new one."""

    receipt_name: str
    digest: str


class Editor:
    def __init__(self, world: World) -> None:
        self._world = world
        self.size = world.size

    def submit(
        self, change: Change, *, author: str, key: RequestKey | None = None
    ) -> Future[Committed[Outcome]]:
        return self._world.submit(lambda draft: _apply(change, key, draft), author=author)

    def preview(self, change: Change, *, key: RequestKey | None = None) -> tuple[Outcome, ChangedCells]:
        """What `submit` would do now. It runs on this thread, takes no lock and writes nothing."""

        def attempt(draft: Draft) -> tuple[Outcome, ChangedCells]:
            outcome = _apply(change, key, draft)
            return outcome._replace(id=None, revision=draft.snapshot.revision), draft.changes()

        return self._world.preview(attempt)


def _apply(change: Change, key: RequestKey | None, draft: Draft) -> Outcome:
    if key is not None:
        return once(draft, key.receipt_name, key.digest, change)
    change(draft)
    return Outcome.of(draft)
