"""What the store remembers of a request, in the same commit as its edits, so that all workers agree."""

import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from chunkserve.errors import Problem
from chunkserve.world.edits.draft import Draft


class Outcome(NamedTuple):
    """What a committed change did, as its author is told."""

    revision: int
    changed: int
    # Of the entry in history. A receipt from format 1 has none of these three.
    id: int | None = None
    removed: Mapping[str, float] = {}
    placed: Mapping[str, float] = {}
    # Only a partial batch has it.
    skipped: int | None = None
    is_replay: bool = False

    @classmethod
    def of(cls, draft: Draft) -> "Outcome":
        changes = draft.changes()
        return cls(
            draft.revision(),
            len(changes),
            draft.entry_id(),
            *changes.removed_and_placed(draft.palette),
            draft.skipped,
        )

    def document(self) -> dict[str, Any]:
        """Returns the outcome as the library and HTTP give it."""
        document = {name: getattr(self, name) for name in ("id", "revision", "changed", "removed", "placed")}
        return document if self.skipped is None else document | {"skipped": self.skipped}


def receipt_name(kind: str, *owners: str) -> str:
    """Of one length whatever the client sent, and with no two lists of owners alike."""
    return f"{kind}/{hashlib.sha256(json.dumps(owners).encode()).hexdigest()[:32]}"


def once(draft: Draft, name: str, request_digest: str, change: Callable[[Draft], object]) -> Outcome:
    """Make a change, unless the receipt `name` has its outcome already."""
    if receipt := draft.receipt(name):
        digest, *fields = json.loads(receipt)
        if digest != request_digest:
            raise Problem("this Idempotency-Key was used for another batch; give each batch its own")
        return Outcome(*fields)._replace(is_replay=True)
    change(draft)
    outcome = Outcome.of(draft)
    draft.put_receipt(name, json.dumps([request_digest, *outcome[:-1]]).encode())
    return outcome
