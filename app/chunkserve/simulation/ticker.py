"""Runs the simulator at a fixed rate, in whichever worker holds the lease."""

import logging
import threading
import time

from chunkserve.runtime import metrics
from chunkserve.simulation.simulator import Simulator, Tick
from chunkserve.world.world import World
from chunkserve_storage.store import StoreError

LEASE = "simulator"
RETRY_SECONDS = 0.5
# However late a tick is, the write lock and the core are then left alone for this share of its time.
_REST_SHARE = 0.1

logger = logging.getLogger("chunkserve.simulator")


class Ticker:
    def __init__(self, world: World, ticks_per_second: float) -> None:
        self._world = world
        self._period_seconds = 1 / ticks_per_second
        self._simulator: Simulator | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="simulator", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Finishes the tick under way."""
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        due, wait_seconds, failure = time.monotonic(), 0.0, ""
        while not self._stopping.wait(wait_seconds):
            started, tick = time.monotonic(), None
            try:
                tick, failure = self._tick_if_leader(), ""
            except Exception as error:
                if str(error) != failure:
                    logger.warning(
                        "falling cells wait: %s", error, exc_info=not isinstance(error, StoreError)
                    )
                failure = str(error)
            metrics.MOVING_CELLS.set(tick.moved_cells if tick else 0)
            pause_seconds = self._period_seconds if tick else RETRY_SECONDS
            ended = time.monotonic()
            # One late tick is made up for. More are dropped, as a burst of them would starve edits.
            due = max(due + pause_seconds, ended - self._period_seconds)
            wait_seconds = max(due - ended, _REST_SHARE * (ended - started))

    def _tick_if_leader(self) -> Tick | None:
        if self._simulator and self._simulator.is_idle:
            return Tick()
        if not self._world.store.try_lease(LEASE):
            self._simulator = None
            return None
        self._simulator = self._simulator or Simulator(self._world)
        return self._simulator.tick()
