"""A world's open streams, and the one task that wakes those whose ground has changed."""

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
        # By event loop, as a host's test client gives each connection one of its own.
        self._watchers: dict[asyncio.AbstractEventLoop, _Watcher] = {}

    @contextmanager
    def watching(self, stream: Stream) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        watcher = self._watchers[loop] = self._watchers.get(loop) or _Watcher(self._service)
        watcher.streams.add(stream)
        try:
            yield
        finally:
            watcher.streams.remove(stream)
            if not watcher.streams:
                self._watchers.pop(loop).task.cancel()


class _Watcher:
    def __init__(self, service: Service) -> None:
        self.streams: set[Stream] = set()
        self._service = service
        self.task = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        revision = None
        while True:
            pause_seconds = _POLL_SECONDS
            if revision != self._service.world.store.revision():
                pause_seconds = _RETRY_SECONDS
                with suppress(StoreError):
                    revision, pause_seconds = await self._wake_changed()
            await asyncio.sleep(pause_seconds)

    async def _wake_changed(self) -> tuple[int, float]:
        """Returns the revision that it looked at, and how long to rest."""
        snapshot = await self._service.snapshot()
        started, streams = time.perf_counter(), list(self.streams)
        stamps = snapshot.stamps(np.array([stream.box for stream in streams], np.int64).reshape(-1, 6))
        for stream, stamp in zip(streams, stamps, strict=True):
            if stream.seen != snapshot.fingerprint + stamp.tobytes():
                stream.wakeup.set()
        return snapshot.revision, max(_POLL_SECONDS, (time.perf_counter() - started) / _BUSY_SHARE)
