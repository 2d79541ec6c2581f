"""From a request to edit to its committed outcome."""

import functools
import hashlib
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request

from chunkserve.errors import Busy, Problem
from chunkserve.http.access.checks import CheckedEditor
from chunkserve.http.access.grants import Grant, Player
from chunkserve.http.access.rates import BODY_BYTES_PER_WORK, WORK_PER_SPILL, WorkerRates, WorldRate
from chunkserve.http.access.tokens import Access
from chunkserve.http.access.turns import Turns
from chunkserve.http.bodies import parse_body, read_body
from chunkserve.runtime.allowance import subtract
from chunkserve.runtime.builds import BUILDS
from chunkserve.runtime.cache import MIB
from chunkserve.voxels.cell import is_air
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.size import WorldSize
from chunkserve.world.edits.batch import MAX_BATCH_BYTES, EditBatch
from chunkserve.world.edits.draft import Draft
from chunkserve.world.edits.editor import RequestKey
from chunkserve.world.edits.receipts import Outcome, receipt_name
from chunkserve.world.edits.remembered_batch import RememberedBatch
from chunkserve.world.edits.skipping import Marker, skip_cells
from chunkserve.world.edits.spills import MAX_LOCKED_OPENINGS, Spills
from chunkserve.world.edits.transactions import has_room

MAX_KEY_CHARACTERS = 255
# Parsed, a batch takes several times its bytes.
MAX_WAITING_BYTES = 16 * MIB
# A larger body is checked off the event loop.
_SMALL_BODY_BYTES = 1024


class EditRequests:
    """One worker's way in for batches. It holds players to their tokens."""

    def __init__(self, editor: CheckedEditor, access: Access) -> None:
        self._editor = editor
        self._access = access
        self._rates = WorkerRates()
        self._parsing = Turns()
        self._waiting_bytes: Counter[str] = Counter()

    async def edit(self, request: Request) -> Outcome:
        grant, arrived = self._access.admit(request.headers.get("authorization")), time.time()
        if isinstance(grant, Player):
            self._rates.admit(grant, arrived)
        key = request.headers.get("idempotency-key")
        if key is not None and not 1 <= len(key) <= MAX_KEY_CHARACTERS:
            raise Problem(
                f"an Idempotency-Key has 1 to {MAX_KEY_CHARACTERS} characters", limit=MAX_KEY_CHARACTERS
            )
        body = await read_body(request, MAX_BATCH_BYTES)
        with self._waiting(grant.sub, len(body)):
            if isinstance(grant, Player):
                return await self._edit_as_player(body, grant, key, arrived)
            batch, _ = await self._parse(body, grant)
            return await self._editor.commit(
                batch.apply,
                author=grant.sub,
                key=_request_key(batch, grant, key),
                skip=skip_cells if batch.partial else None,
            )

    @contextmanager
    def _waiting(self, author: str, body_bytes: int) -> Iterator[None]:
        waiting = self._waiting_bytes
        if not has_room(waiting, author, body_bytes, MAX_WAITING_BYTES):
            raise Busy(f"{MAX_WAITING_BYTES // MIB} MiB of edits are already waiting; nothing was changed")
        waiting[author] += body_bytes
        try:
            yield
        finally:
            subtract(waiting, author, body_bytes)

    async def _parse(self, body: bytes, grant: Grant) -> tuple[EditBatch, set[Vector]]:
        if len(body) <= _SMALL_BODY_BYTES:
            return _checked_batch(body, grant, self._editor.size)
        return await BUILDS.run(lambda: _checked_batch(body, grant, self._editor.size))

    async def _edit_as_player(self, body: bytes, player: Player, key: str | None, arrived: float) -> Outcome:
        # In turn, so that batches which come together are refused for what the first of them costs.
        async with self._parsing.taken(player.sub):
            self._rates.check_work(player)
            self._rates.charge_work(player, body_work := len(body) / BODY_BYTES_PER_WORK)
            batch, chunks = await self._parse(body, player)
            self._rates.charge_work(player, len(chunks))
        assert player.box is not None
        box = player.box.box
        spills, work = Spills(box), body_work + len(chunks)
        is_long = work > MAX_LOCKED_OPENINGS
        apply = RememberedBatch(batch, chunks).apply if is_long else batch.apply

        data_work = 0.0

        def change(draft: Draft, *, is_trial: bool = False) -> None:
            nonlocal data_work
            rate = WorldRate(draft, player, arrived)
            draft.data.limit_to_player()
            try:
                apply(draft)
            finally:
                data_work = draft.data.written_bytes / BODY_BYTES_PER_WORK
            if batch.partial:
                skip_cells(
                    draft, player.forbidden_cells(draft.palette, draft.snapshot.size), counts_data=False
                )
                spills.seal(draft, lambda material: player.may_place(material, draft.palette))
            player.check_changes(draft.changes(), draft.palette)
            player.check_spills(spills.materials(draft, is_trial=is_trial), draft.palette)
            rate.charge(work + data_work + WORK_PER_SPILL * spills.followed_count)

        def skip(draft: Draft, left: Marker) -> None:
            # What the check leaves out may have been what held a spill back.
            if not all(is_air(part.after).all() for part in skip_cells(draft, left)):
                player.check_spills(Spills(box).materials(draft, is_trial=True), draft.palette)

        trial = functools.partial(change, is_trial=True) if is_long else None
        try:
            request_key = _request_key(batch, player, key)
            return await self._editor.commit(
                change, author=player.sub, key=request_key, trial=trial, skip=skip if batch.partial else None
            )
        finally:
            self._rates.charge_work(player, data_work + WORK_PER_SPILL * spills.followed_count)


def _request_key(batch: EditBatch, grant: Grant, key: str | None) -> RequestKey | None:
    if key is None:
        return None
    # Of the ops and not of the bytes, as a client may encode its retry afresh.
    digest = hashlib.sha256(batch.model_dump_json().encode()).hexdigest()[:32]
    return RequestKey(receipt_name("request", grant.role, grant.sub, key), digest)


def _checked_batch(body: bytes, grant: Grant, size: WorldSize) -> tuple[EditBatch, set[Vector]]:
    """With the chunks that it may change or copies from."""
    batch = parse_body(EditBatch, body)
    if isinstance(grant, Player):
        grant.check_batch(batch, size)
    return batch, batch.check_limits()
