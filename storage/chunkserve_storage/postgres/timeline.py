"""How far this process has followed a database, and whether it is still the one that it followed."""

import threading
from typing import Any, NamedTuple
from uuid import UUID

from chunkserve_storage.store import Replaced

# A process that missed more commits than this can tell only by the revision's number that it was set back.
KEPT_MARKS = 100_000


class Position(NamedTuple):
    """A state of a database."""

    world_id: UUID
    revision: int
    # A random number that each commit leaves, since a database that was set back reuses its revisions.
    mark: int | None


class Timeline:
    """The newest state of its database that this process has seen."""

    def __init__(self, position: Position) -> None:
        self.position = position
        self.revision = position.revision
        self.is_replaced = False
        self._lock = threading.Lock()

    def observe(self, asked_from: Position, row: tuple[Any, ...]) -> int:
        """Takes a row that starts with `chunkserve.locate(asked_from.revision)`, and returns its revision."""
        world_id, revision, mark, earlier_mark = row[:4]
        # Otherwise this process would take new commits for ones that it has seen, and write over them.
        if (
            world_id != asked_from.world_id
            or revision < asked_from.revision
            or earlier_mark not in (asked_from.mark, None)
        ):
            self.is_replaced = True
        self.check()
        self.advance(Position(world_id, revision, mark))
        return int(revision)

    def advance(self, position: Position) -> None:
        with self._lock:
            if position.revision > self.position.revision:
                self.position = position
            self.revision = max(self.revision, position.revision)

    def hear_of(self, revision: int) -> None:
        with self._lock:
            self.revision = max(self.revision, revision)

    def check(self) -> None:
        if self.is_replaced:
            raise Replaced("the database was replaced or set back")
