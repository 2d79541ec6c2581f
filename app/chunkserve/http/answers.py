"""Bodies of resources: cached by stamp, and made once however many ask at the same time."""

import asyncio
import itertools
import time
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from chunkserve.errors import Busy
from chunkserve.formats.compression import Coding, compressed
from chunkserve.formats.encoded import Encoded, Piece
from chunkserve.runtime import metrics
from chunkserve.runtime.allowance import Allowance, must_make_way
from chunkserve.runtime.cache import MIB
from chunkserve.runtime.callers import current_caller
from chunkserve.service.resource import Rendered, Resource
from chunkserve.service.service import Service
from chunkserve.world.snapshot import Snapshot

# A body that would take more than this to keep is made again from its faces as it is sent.
WHOLE_BODY_BYTES = 2 * MIB
# Of any size; heavy ones have a lower bound of their own.
_WAITING_ANSWERS = Allowance(4096, "waiting answers")
_MAX_JSON_BYTES_PER_FACE = 300

_Key = tuple[str, Coding | None]


class Answer(NamedTuple):
    """A resource's body, ready to send."""

    body: bytes | Encoded
    omitted: tuple[str, ...]
    # In hex. None if the body lacks what a damaged chunk holds, and must not be kept.
    etag: bytes | None
    held_bytes: int


@dataclass
class _Making:
    task: asyncio.Task[Answer]
    # Whose turns and places it uses.
    caller: Hashable
    waiters: int = 0


class Answers:
    """The answers of one world: those in the cache, and those that are being made."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._making: dict[_Key, _Making] = {}

    def cached(self, name: str, coding: Coding | None) -> Answer | None:
        """`name` joins a resource's `repr` and its stamp."""
        return self._service.cache.get((name, coding))

    async def make(self, name: str, coding: Coding | None, resource: Resource, snapshot: Snapshot) -> Answer:
        """The work is cancelled when all who wait for it are.

        Work that another caller began is shared, unless that would mean waiting in that caller's longer
        queue, or being refused with it.
        """
        key, caller, held_by = (name, coding), current_caller(), _WAITING_ANSWERS.held_by
        while True:
            making = self._making.get(key)
            if making is None or must_make_way(held_by(making.caller), held_by(caller)):
                task = asyncio.create_task(self._make_if_room(key, resource, snapshot))
                making = self._making[key] = _Making(task, caller)
            making.waiters += 1
            try:
                return await asyncio.shield(making.task)
            except Busy:
                if making.caller == caller:
                    raise
            finally:
                making.waiters -= 1
                if making.task.done() or not making.waiters:
                    making.task.cancel()
                    if self._making.get(key) is making:
                        del self._making[key]

    async def _make_if_room(self, key: _Key, resource: Resource, snapshot: Snapshot) -> Answer:
        async with _WAITING_ANSWERS.taken():
            return await self._make(key, resource, snapshot)

    async def _make(self, key: _Key, resource: Resource, snapshot: Snapshot) -> Answer:
        start = time.perf_counter()
        rendered = await resource.render(self._service, snapshot)
        body: bytes | Encoded = compressed(rendered.body, key[1]) if key[1] else rendered.body
        if _is_short(rendered) and isinstance(body, Encoded):
            body = await self._service.builds.run(body.join)
        kind = type(resource).__name__.removesuffix("Resource").lower()
        metrics.BUILD_SECONDS.labels(kind).observe(time.perf_counter() - start)
        etag = (rendered.etag or resource.stamp(snapshot)).hex().encode() if rendered.is_lasting else None
        answer = Answer(
            body, rendered.omitted, etag, len(body) if isinstance(body, bytes) else rendered.held_bytes
        )
        if rendered.is_lasting:
            self._service.cache.put(key, answer, answer.held_bytes)
        return answer


def _is_short(rendered: Rendered) -> bool:
    length = rendered.body.length
    if length is None:
        length = rendered.held_bytes + _MAX_JSON_BYTES_PER_FACE * rendered.face_count
    return length <= WHOLE_BODY_BYTES + rendered.body.held_bytes


def in_blocks(pieces: Iterable[Piece], block_bytes: int) -> Iterator[bytes]:
    """Joins short pieces and cuts long ones, into blocks of one to two times `block_bytes`."""
    cut = (
        (memoryview(piece)[at : at + block_bytes] for at in range(0, len(piece), block_bytes))
        for piece in pieces
    )
    held: list[memoryview] = []
    held_bytes = 0
    for part in itertools.chain.from_iterable(cut):
        held.append(part)
        held_bytes += len(part)
        if held_bytes >= block_bytes:
            block, held, held_bytes = b"".join(held), [], 0
            yield block
    if held:
        yield b"".join(held)
