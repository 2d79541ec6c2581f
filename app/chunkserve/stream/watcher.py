"""A world's open streams, and the one task that wakes those whose ground has changed."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from chunkserve.errors import Busy
from chunkserve.runtime.builds import BUILDS
from chunkserve.runtime.polling import until
from chunkserve.service.service import Service
from chunkserve.stream.stream import Source, Stream
from chunkserve.stream.turns import Turns
from chunkserve.voxels.wrapping import touching
from chunkserve_storage.store import Replaced, Store, StoreError

_RETRY_SECONDS = 0.5
# After looking for an edit's subscribers it rests as long as that took, so that edits come to share a look.
_MAX_REST_SECONDS = 0.1


def is_lost(store: Store) -> bool:
    """Whether the world that was opened is no longer there."""
    return store.is_replaced() or store.is_removed()


class Streams:
    """The open streams of one world."""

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
        watcher.streams.add(stream)
        try:
            yield watcher
        finally:
            watcher.streams.remove(stream)
            watcher.turns.forget(stream)
            if not watcher.streams:
                self._watchers.pop(loop).task.cancel()


class Watcher:
    """Wakes the streams of one event loop whose ground has changed."""

    def __init__(self, owner: Streams, closed: threading.Event) -> None:
        self.streams: set[Stream] = set()
        self.turns = Turns()
        self._revision, self._fingerprint = -1, b""
        self._owner = owner
        self._closed = closed
        # It works for all streams, and not for the caller of the first.
        self.task = asyncio.create_task(self._watch(), context=contextvars.Context())
        self.task.add_done_callback(lambda _: self._wake_all())

    def check(self) -> None:
        """Raises if the streams must end."""
        if self._closed.is_set():
            raise Busy("the world has been closed")
        if self.task.done():
            self.task.result()  # a stream that nobody watches would show old ground for ever

    def _wake_all(self) -> None:
        for stream in self.streams:
            stream.wakeup.set()

    async def _watch(self) -> None:
        revision: int | None = None
        source = self._owner.source

        def has_work() -> bool:
            store = source.service.world.store
            is_same = source is self._owner.source and revision == store.revision()
            return not is_same or is_lost(store) or self._closed.is_set() or self.turns.has_waiting

        while not self._closed.is_set():
            if source is not self._owner.source:
                revision, source = None, self._owner.source
            if revision is None:
                for stream in self.streams:
                    stream.follow(source)
            if is_lost(source.service.world.store):
                raise Replaced
            if revision == source.service.world.store.revision():
                self.turns.wake_waiting()
            else:
                started = time.perf_counter()
                try:
                    revision = await self.wake_changed()
                    await asyncio.sleep(min(time.perf_counter() - started, _MAX_REST_SECONDS))
                except StoreError:
                    await asyncio.sleep(_RETRY_SECONDS)
            # Reading the revision takes no I/O, and sees every writer: other workers and the command line.
            await until(has_work)

    async def wake_changed(self) -> int:
        """Returns the revision that it looked at."""
        snapshot = await self._owner.source.service.snapshot()
        near, changes = list(self.streams), snapshot.changes.between(self._revision, snapshot.revision)
        if changes is not None and snapshot.fingerprint == self._fingerprint:
            boxes = np.frombuffer(b"".join([each.follower.boxes for each in near]), np.int64)
            views, middles = boxes.reshape(-1, 2, 6).transpose(1, 0, 2).copy()
            rows = touching(views, changes, snapshot.size.cells)
            seeing = [near[row] for row in rows.tolist()]
            near = [seeing[index] for index in touching(middles[rows], changes, snapshot.size.cells).tolist()]
            if seeing and snapshot.changes.can_narrow:
                await BUILDS.run(lambda: snapshot.narrow_changes(views[rows]))
            self.turns.put_off(self.streams.intersection(seeing))
        self._revision, self._fingerprint = snapshot.revision, snapshot.fingerprint
        for stream in near:
            stream.wakeup.set()
        self.turns.wake_waiting()
        return snapshot.revision
