"""A worker's open streams, and the one task that stirs those whose ground has changed."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from chunkserve.stream.stream import Stream
from chunkserve.world.service import Service
from chunkserve_storage.store import StoreError

# Reading the revision takes no I/O, and sees every writer: this worker, the others, and the command line.
_POLL_SECONDS = 0.002
_RETRY_SECONDS = 0.5
# However fast edits come, looking for their subscribers takes no more than this share of the time.
_BUSY_SHARE = 0.2


class Streams:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._open: set[Stream] = set()
        self._any_open = asyncio.Event()

    def __len__(self) -> int:
        return len(self._open)

    @contextmanager
    def watching(self, stream: Stream) -> Iterator[None]:
        self._open.add(stream)
        self._any_open.set()
        try:
            yield
        finally:
            self._open.remove(stream)
            if not self._open:
                self._any_open.clear()

    async def watch(self) -> None:
        """Runs until it is cancelled."""
        revision = None
        while await self._any_open.wait():
            pause_seconds = _POLL_SECONDS
            if revision != self._service.world.store.revision():
                pause_seconds = _RETRY_SECONDS
                with suppress(StoreError):
                    revision, pause_seconds = await self._wake_changed()
            await asyncio.sleep(pause_seconds)

    async def _wake_changed(self) -> tuple[int, float]:
        """Returns the revision that it looked at, and how long to rest."""
        snapshot = await self._service.snapshot()
        started, streams = time.perf_counter(), list(self._open)
        stamps = snapshot.stamps(np.array([stream.box for stream in streams], np.int64).reshape(-1, 6))
        for stream, stamp in zip(streams, stamps, strict=True):
            if stream.seen != snapshot.fingerprint + stamp.tobytes():
                stream.wakeup.set()
        return snapshot.revision, max(_POLL_SECONDS, (time.perf_counter() - started) / _BUSY_SHARE)
