"""The one path of a caller's change, whether it came by HTTP or from the library."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from chunkserve.world.draft import Draft
from chunkserve.world.receipts import Outcome, once
from chunkserve.world.transactions import Committed
from chunkserve.world.world import World


class RequestKey(NamedTuple):
    """Tells a request that is sent again from a new one."""

    receipt_name: str
    digest: str


class Editor:
    def __init__(self, world: World) -> None:
        self._world = world
        self.size = world.size

    def submit(
        self, change: Callable[[Draft], int], *, author: str, key: RequestKey | None = None
    ) -> Future[Committed[Outcome]]:
        """`change` counts the cells that it changed."""

        def apply(draft: Draft) -> Outcome:
            if key is not None:
                return once(draft, key.receipt_name, key.digest, change)
            changed = change(draft)
            return Outcome(draft.revision(), changed)

        return self._world.submit(apply)
