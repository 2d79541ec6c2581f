"""Runs the simulator at a fixed rate, in whichever worker holds the lease."""

import logging
import time

from chunkserve.compiler.loading import KERNELS
from chunkserve.runtime import metrics
from chunkserve.runtime.builds import BUILDS
from chunkserve.simulation.simulator import Simulator, Tick
from chunkserve.world.world import OpenWorld
from chunkserve_storage.background import Background
from chunkserve_storage.store import Replaced, StoreError

LEASE = "simulator"
RETRY_SECONDS = 0.5
REST_AFTER_SECONDS = 5
# However late a tick is, the write lock and the core are then left alone for this share of its time.
_REST_SHARE = 0.1
# The search of unread chunks gives way to players' views, but not for ever.
_MAX_YIELDED_TICKS = 10

logger = logging.getLogger("chunkserve.simulator")


class Ticker:
    """Calls one world's simulator in the background until it is closed."""

    def __init__(self, world: OpenWorld, ticks_per_second: float) -> None:
        self._world = world
        self._period_seconds = 1 / ticks_per_second
        self._simulator: Simulator | None = None
        self._due = self._busy_at = 0.0
        self._failure = ""
        self._moved_cells = self._yielded_ticks = 0
        self._background = Background("tick", self._step)
        self._background.wake()

    def close(self) -> None:
        """Finishes the tick under way."""
        self._background.close()
        self._report(0)

    def _step(self) -> float:
        """Runs one tick. Returns how long to wait for the next."""
        if not KERNELS.is_ready:
            return self._period_seconds
        started, tick = time.monotonic(), None
        try:
            tick, self._failure = self._tick_if_leader(), ""
        except Exception as error:
            if str(error) != self._failure and not isinstance(error, Replaced):
                logger.warning("falling cells wait: %s", error, exc_info=not isinstance(error, StoreError))
            self._failure = str(error)
        self._report(tick.moved_cells if tick else 0)
        pause_seconds = self._period_seconds if tick else RETRY_SECONDS
        ended = time.monotonic()
        # One late tick is made up for. More are dropped, as a burst of them would starve edits.
        self._due = max((self._due or started) + pause_seconds, ended - self._period_seconds)
        return max(self._due - ended, _REST_SHARE * (ended - started))

    def _report(self, moved_cells: int) -> None:
        """Updates the gauge of moving cells, which is the sum over the process's worlds."""
        if moved_cells != self._moved_cells:
            metrics.MOVING_CELLS.inc(moved_cells - self._moved_cells)
            self._moved_cells = moved_cells

    def _tick_if_leader(self) -> Tick | None:
        if self._simulator and self._simulator.is_idle:
            if time.monotonic() > self._busy_at + REST_AFTER_SECONDS:
                self._simulator.rest()
            return Tick()
        self._busy_at = time.monotonic()
        if not self._world.store.try_lease(LEASE):
            self._simulator = None
            return None
        self._simulator = self._simulator or Simulator(self._world)
        self._yielded_ticks = (self._yielded_ticks + 1) % _MAX_YIELDED_TICKS
        if self._yielded_ticks and self._simulator.is_only_searching and BUILDS.queued_jobs:
            return Tick()
        return self._simulator.tick()
