"""Keeps the stored sketches up with the chunks, to spare readers making them. Failing only loses that."""

import threading
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress

from chunkserve.errors import Problem
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.summaries.brick_layout import brick_key_of, place_of_brick
from chunkserve.world.summaries.bricks import WORTH_STORING_CHUNKS
from chunkserve_storage.background import Background
from chunkserve_storage.churn import Churn
from chunkserve_storage.store import Commit, StoreError

# Scattered edits should not each pay for storing a whole brick.
_STORE_AFTER_CHUNKS = 16
_MAX_COUNTED_BRICKS = 16_384


class SummaryWriter:
    """Whoever writes chunks also sketches them."""

    def __init__(self, newest_snapshot: Callable[[], Snapshot]) -> None:
        self._newest_snapshot = newest_snapshot
        # By brick key, since the brick was last stored.
        self._changed_chunks: Counter[int] = Counter()
        self._counting = threading.Lock()
        self._churn: Churn[int] = Churn()
        self._background = Background("sketch", self._store_resting_bricks, delay_seconds=1)

    def follow(self, commit: Commit) -> None:
        brick_keys = list(map(brick_key_of, commit.raws))
        self._churn.note_commit(brick_keys)
        with self._counting:
            self._changed_chunks.update(brick_keys)
        self._background.wake()

    def close(self) -> None:
        self._background.close()
        self._store_bricks(WORTH_STORING_CHUNKS)

    def _store_resting_bricks(self) -> None:
        if churning := self._churn.start_round():
            self._background.wake()
        self._store_bricks(_STORE_AFTER_CHUNKS, but=churning)

    def _store_bricks(self, changed_chunks: int, *, but: Collection[int] = ()) -> None:
        with self._counting:
            counts = self._changed_chunks
            brick_keys = [key for key, count in counts.items() if count >= changed_chunks and key not in but]
            for key in brick_keys:
                del counts[key]
            if len(counts) > _MAX_COUNTED_BRICKS:
                counts.clear()
        if brick_keys:
            with suppress(StoreError, Problem):
                self._newest_snapshot().store_bricks(map(place_of_brick, brick_keys))
