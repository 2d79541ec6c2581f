"""From a request to edit to its committed outcome."""

import asyncio
import functools
import hashlib
import time

from starlette.requests import Request

from chunkserve.errors import Busy, Problem
from chunkserve.http.access import Access
from chunkserve.http.bodies import parse_body, read_body
from chunkserve.http.checks import CheckedEditor
from chunkserve.http.grants import Grant, Player
from chunkserve.http.rates import WorkerRates, charge_world
from chunkserve.runtime.cache import MIB
from chunkserve.voxels.size import WorldSize
from chunkserve.world.draft import Draft
from chunkserve.world.editor import RequestKey
from chunkserve.world.edits import MAX_BATCH_BYTES, EditBatch
from chunkserve.world.receipts import Outcome, receipt_name
from chunkserve.world.spills import MOST_LOCKED_OPENINGS, Spills

MAX_KEY_CHARACTERS = 255
# Parsed, a batch takes several times its bytes.
MAX_WAITING_BYTES = 16 * MIB
# A larger body is checked off the event loop.
_SMALL_BODY_BYTES = 1024


class EditRequests:
    def __init__(self, editor: CheckedEditor, access: Access) -> None:
        self._editor = editor
        self._access = access
        self._rates = WorkerRates()
        self._waiting_bytes = 0

    async def edit(self, request: Request) -> Outcome:
        grant, arrived = self._access.admit(request.headers.get("authorization")), time.time()
        if isinstance(grant, Player):
            self._rates.charge(grant, arrived)
        key = request.headers.get("idempotency-key")
        if key is not None and not 1 <= len(key) <= MAX_KEY_CHARACTERS:
            raise Problem(
                f"an Idempotency-Key has 1 to {MAX_KEY_CHARACTERS} characters", limit=MAX_KEY_CHARACTERS
            )
        body = await read_body(request, MAX_BATCH_BYTES)
        if self._waiting_bytes + len(body) > MAX_WAITING_BYTES:
            raise Busy(f"{MAX_WAITING_BYTES // MIB} MiB of edits are already waiting; nothing was changed")
        self._waiting_bytes += len(body)
        try:
            if len(body) <= _SMALL_BODY_BYTES:
                batch, chunk_count = _checked_batch(body, grant, self._editor.size)
            else:
                batch, chunk_count = await asyncio.to_thread(_checked_batch, body, grant, self._editor.size)
            return await self._commit(batch, chunk_count, grant, key, arrived)
        finally:
            self._waiting_bytes -= len(body)

    async def _commit(
        self, batch: EditBatch, chunk_count: int, grant: Grant, key: str | None, arrived: float
    ) -> Outcome:
        request_key = _request_key(batch, grant, key)
        if not isinstance(grant, Player):
            return await self._editor.commit(batch.apply, author=grant.sub, key=request_key)
        assert grant.box is not None
        spills = Spills(grant.box.box)

        def change(draft: Draft, *, is_trial: bool = False) -> None:
            charge_world(draft, grant, arrived)
            batch.apply(draft)
            grant.check_changes(draft.changes(), draft.palette)
            grant.check_spills(spills.materials(draft, is_trial=is_trial), draft.palette)

        trial = functools.partial(change, is_trial=True) if chunk_count > MOST_LOCKED_OPENINGS else None
        return await self._editor.commit(change, author=grant.sub, key=request_key, trial=trial)


def _request_key(batch: EditBatch, grant: Grant, key: str | None) -> RequestKey | None:
    if key is None:
        return None
    # Of the ops and not of the bytes, as a client may encode its retry afresh.
    digest = hashlib.sha256(batch.model_dump_json().encode()).hexdigest()[:32]
    return RequestKey(receipt_name("request", grant.role, grant.sub, key), digest)


def _checked_batch(body: bytes, grant: Grant, size: WorldSize) -> tuple[EditBatch, int]:
    """With the number of chunks that it may change."""
    batch = parse_body(EditBatch, body)
    if isinstance(grant, Player):
        grant.check_batch(batch, size)
    return batch, batch.check_limits()
