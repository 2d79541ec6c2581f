"""What the store remembers of a request, in the same commit as its edits, so that all workers agree."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from chunkserve.errors import Problem
from chunkserve.world.draft import Draft


class Outcome(NamedTuple):
    revision: int
    changed: int
    is_replay: bool = False

    def document(self) -> dict[str, Any]:
        """As the library and HTTP give it."""
        return {"revision": self.revision, "changed": self.changed}


def receipt_name(kind: str, *owners: str) -> str:
    """Of one length whatever the client sent, and with no two lists of owners alike."""
    return f"{kind}/{hashlib.sha256(json.dumps(owners).encode()).hexdigest()[:32]}"


def once(draft: Draft, name: str, request_digest: str, change: Callable[[Draft], int]) -> Outcome:
    """Make a change that counts its cells, unless the receipt `name` has its outcome already."""
    if receipt := draft.receipt(name):
        digest, revision, changed = json.loads(receipt)
        if digest != request_digest:
            raise Problem("this Idempotency-Key was used for another batch; give each batch its own")
        return Outcome(revision, changed, is_replay=True)
    changed = change(draft)
    revision = draft.revision()
    draft.put_receipt(name, json.dumps([request_digest, revision, changed]).encode())
    return Outcome(revision, changed)
