"""A world's open streams, and the one task that wakes those whose ground has changed."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from chunkserve.errors import Busy
from chunkserve.lod.boxes import touching
from chunkserve.runtime.builds import BUILDS
from chunkserve.stream.stream import Source, Stream
from chunkserve.stream.trail import Trail
from chunkserve.world.service import Service
from chunkserve_storage.store import Replaced, StoreError

# Reading the revision takes no I/O, and sees every writer: this worker, the others, and the command line.
_POLL_SECONDS = 0.002
_RETRY_SECONDS = 0.5
# After looking for an edit's subscribers it rests as long as that took, so that edits come to share a look.
_MOST_REST_SECONDS = 0.1
# So that one round of the event loop stays short, however many streams have something to send.
_UPDATES_IN_A_ROUND = 8


class Streams:
    def __init__(self, service: Service) -> None:
        self.source = Source(service)
        # By event loop, as a host's test client gives each connection one of its own.
        self._watchers: dict[asyncio.AbstractEventLoop, Watcher] = {}
        self._closed = threading.Event()

    def close(self) -> None:
        """Ends the streams that are open."""
        self._closed.set()

    @contextmanager
    def watching(self, stream: Stream) -> Iterator["Watcher"]:
        loop = asyncio.get_running_loop()
        watcher = self._watchers[loop] = self._watchers.get(loop) or Watcher(self, self._closed)
        stream.follow(self.source)
        stream.follower.trail = watcher.trail
        watcher.streams.add(stream)
        try:
            yield watcher
        finally:
            watcher.streams.remove(stream)
            if not watcher.streams:
                self._watchers.pop(loop).task.cancel()


class Watcher:
    def __init__(self, owner: Streams, closed: threading.Event) -> None:
        self.streams: set[Stream] = set()
        self.trail = Trail()
        self._place = 0
        self._owner = owner
        self._closed = closed
        self._turns = asyncio.Semaphore(_UPDATES_IN_A_ROUND)
        self.task = asyncio.create_task(self._watch())
        self.task.add_done_callback(lambda _: self._wake_all())

    async def await_turn(self) -> None:
        """Before each update."""
        async with self._turns:
            await asyncio.sleep(0)
        if self._closed.is_set():
            raise Busy("the world has been closed")
        if self.task.done():
            self.task.result()  # a stream that nobody watches would show old ground for ever

    def _wake_all(self) -> None:
        for stream in self.streams:
            stream.wakeup.set()

    async def _watch(self) -> None:
        revision: int | None = None
        source = None
        while not self._closed.is_set():
            pause_seconds = _POLL_SECONDS
            if source is None or source is not self._owner.source:
                revision, source = None, self._owner.source
                for stream in self.streams:
                    stream.follow(source)
            if source.service.world.store.is_replaced():
                raise Replaced
            if revision != source.service.world.store.revision():
                pause_seconds = _RETRY_SECONDS
                with suppress(StoreError):
                    started = time.perf_counter()
                    revision = await self.wake_changed()
                    pause_seconds = max(_POLL_SECONDS, min(time.perf_counter() - started, _MOST_REST_SECONDS))
            await asyncio.sleep(pause_seconds)

    async def wake_changed(self) -> int:
        """Returns the revision that it looked at."""
        snapshot = await self._owner.source.service.snapshot()
        place, streams = self.trail.reach(snapshot), list(self.streams)
        if (changes := self.trail.since(self._place)) is not None:
            boxes = np.frombuffer(b"".join([each.follower.box.data for each in streams]), np.int64).reshape(
                -1, 6
            )
            rows = touching(boxes, changes, snapshot.size.cells)
            streams = [streams[row] for row in rows.tolist()]
            if (steps := self.trail.take_coarse_steps()) and streams:
                await BUILDS.run(lambda: [step.narrow(boxes[rows]) for step in steps])
        self._place = place
        for stream in streams:
            stream.wakeup.set()
        return snapshot.revision
