"""Sketches the chunks that came with none, as after an upgrade or a restore, behind a server's other work."""

import logging
import time

from chunkserve.compiler.loading import KERNELS
from chunkserve.runtime.builds import BUILDS
from chunkserve.voxels.centering import centered_chunk
from chunkserve.voxels.coordinates import Vector, chunk_of
from chunkserve.world.summaries.brick_layout import box_of_brick, bricks_of_keys
from chunkserve.world.summaries.bricks import SUFFIX, WORTH_STORING_CHUNKS
from chunkserve.world.world import OpenWorld
from chunkserve_storage.background import Background
from chunkserve_storage.store import StoreError

# It is derived data too, so it is lost when the sketches are.
DONE_NAME = f"complete{SUFFIX}"
# A reader sketches fewer than these in a few milliseconds.
MIN_CHUNKS = 512

_LEASE = "backfill"
_TURN_SECONDS = 0.02
_RETRY_SECONDS = 5
# It gives way to views and commits, but not for ever.
_MAX_YIELDED_TURNS = 10

logger = logging.getLogger("chunkserve.storage")


class Backfill:
    """One worker does it, once for a world. After a stop it checks what it had stored, and goes on."""

    def __init__(self, world: OpenWorld) -> None:
        self._world = world
        self._places: list[Vector] | None = None
        self._revision = self._yielded_turns = 0
        self._background = Background("backfill", self._step)
        self._background.wake()

    def close(self) -> None:
        self._background.close()

    def _step(self) -> float | None:
        try:
            return self._take_turn()
        except StoreError as error:
            logger.debug("sketching waits: %s", error)
            return _RETRY_SECONDS

    def _take_turn(self) -> float | None:
        """Returns how long to wait for the next, or None at the end."""
        store, snapshot = self._world.store, self._world.snapshot()
        if self._places is None:
            if len(snapshot.edits) < MIN_CHUNKS or store.derived(DONE_NAME) or not store.try_lease(_LEASE):
                return None
            places = bricks_of_keys(snapshot.edits.keys(), least_chunks=WORTH_STORING_CHUNKS)
            self._places = sorted(places, key=self._distance_from_origin, reverse=True)
        is_busy = BUILDS.queued_jobs or snapshot.revision != self._revision
        self._revision, self._yielded_turns = snapshot.revision, self._yielded_turns + 1
        if not KERNELS.is_ready or (is_busy and self._yielded_turns < _MAX_YIELDED_TURNS):
            return _TURN_SECONDS
        self._yielded_turns, end = 0, time.monotonic() + _TURN_SECONDS
        while self._places and time.monotonic() < end:
            snapshot.store_bricks(self._places[-1:])
            self._places.pop()
        if self._places:
            return _TURN_SECONDS
        store.put_derived(DONE_NAME, b"\n")
        return None

    def _distance_from_origin(self, place: Vector) -> int:
        """Players start near it."""
        return max(map(abs, centered_chunk(chunk_of(box_of_brick(place).min), self._world.size)))
