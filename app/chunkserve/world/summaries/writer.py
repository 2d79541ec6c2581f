"""Keeps the stored summaries up to date with the chunks. If that fails, readers make their own."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from chunkserve.compiler.loading import KERNELS
from chunkserve.errors import Problem
from chunkserve.runtime.builds import BUILDS
from chunkserve.voxels.centering import centered_chunk
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.summaries.brick_layout import brick_key_of, brick_keys_of
from chunkserve.world.summaries.bricks import SUFFIX, WORTH_STORING_CHUNKS
from chunkserve_storage.background import Background
from chunkserve_storage.churn import Churn
from chunkserve_storage.keys import is_data_key
from chunkserve_storage.store import Commit, Store, StoreError

# Says that a backfill has ended. It is derived data too, so it is lost when the summaries are.
DONE_NAME = f"complete{SUFFIX}"
# A reader summarizes fewer chunks than these in a few milliseconds.
MIN_BACKFILL_CHUNKS = 512
# Scattered edits should not each pay for storing a whole brick.
_STORE_AFTER_CHUNKS = 16
_MAX_COUNTED_BRICKS = 16_384
_TURN_SECONDS = 0.02
# A backfill gives way to views and commits, but not for ever.
_MAX_YIELDED_TURNS = 10


class SummaryWriter:
    """Stores the bricks that this process has changed, and on request those that came with no summaries."""

    def __init__(self, store: Store, newest_snapshot: Callable[[], Snapshot]) -> None:
        self._store = store
        self._newest_snapshot = newest_snapshot
        # By brick key, since the brick was last stored.
        self._changed_chunks: Counter[int] = Counter()
        self._counting = threading.Lock()
        self._churn: Churn[int] = Churn()
        self._following = Background("summaries", self._store_resting_bricks, delay_seconds=1)
        waits = self._backfill_in_turns()
        # A server wakes this. One worker then summarizes a world that was upgraded or restored.
        self.backfill = Background("backfill", lambda: next(waits, None))

    def follow(self, commit: Commit) -> None:
        brick_keys = [brick_key_of(key) for key in commit.raws if not is_data_key(key)]
        self._churn.note_commit(brick_keys)
        with self._counting:
            self._changed_chunks.update(brick_keys)
        self._following.wake()

    def close(self) -> None:
        self.backfill.close()
        self._following.close()
        self._store_changed(WORTH_STORING_CHUNKS)

    def _store_resting_bricks(self) -> None:
        if churning := self._churn.start_round():
            self._following.wake()
        self._store_changed(_STORE_AFTER_CHUNKS, but=churning)

    def _store_changed(self, min_chunks: int, *, but: Collection[int] = ()) -> None:
        with self._counting:
            counts = self._changed_chunks
            brick_keys = [key for key, count in counts.items() if count >= min_chunks and key not in but]
            for key in brick_keys:
                del counts[key]
            if len(counts) > _MAX_COUNTED_BRICKS:
                counts.clear()
        if brick_keys:
            with suppress(StoreError, Problem):
                self._newest_snapshot().store_bricks(brick_keys)

    def _backfill_in_turns(self) -> Iterator[float]:
        """Yields the seconds to wait between turns. After an error or a stop, the next start goes on."""
        with suppress(StoreError):
            store, snapshot = self._store, self._newest_snapshot()
            is_needed = len(snapshot.edits) >= MIN_BACKFILL_CHUNKS and not store.derived(DONE_NAME)
            if not is_needed or not store.try_lease("backfill"):
                return
            keys = brick_keys_of(snapshot.edits.keys(), min_chunks=WORTH_STORING_CHUNKS)
            # Players start near the origin, so its bricks are popped first.
            keys.sort(key=lambda key: -max(map(abs, centered_chunk(chunk_of_key(key), snapshot.size))))
            while keys:
                for _ in range(_MAX_YIELDED_TURNS):
                    revision = store.revision()
                    yield _TURN_SECONDS
                    if not BUILDS.queued_jobs and revision == store.revision():
                        break
                end = time.monotonic() + _TURN_SECONDS
                while keys and KERNELS.is_ready and time.monotonic() < end:
                    self._newest_snapshot().store_bricks([keys.pop()])
            store.put_derived(DONE_NAME, b"\n")
