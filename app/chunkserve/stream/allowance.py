"""Bounds the memory of a process's streams, by what each may come to hold."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from chunkserve.errors import Busy
from chunkserve.lod.view import ViewOptions, plan_view
from chunkserve.runtime.cache import MIB

MAX_STREAMS_BYTES = 640 * MIB

_STREAM_BYTES = 64 * 1024
_REGION_BYTES = 200
# With `changes` it keeps each edited chunk of level 0, compressed.
_SEEN_CHUNK_BYTES = 4096
# A stream is taken only while this many more like it would fit, so large views leave room for small ones.
_LIKE_IT = 32


class Allowance:
    def __init__(self) -> None:
        self._free_bytes = MAX_STREAMS_BYTES
        self._lock = threading.Lock()

    @contextmanager
    def taken(self, view: ViewOptions, held_regions: int, *, changes: bool) -> Iterator[None]:
        cost_bytes = _STREAM_BYTES + _REGION_BYTES * max(_region_count(view), held_regions)
        if changes:
            cost_bytes += _SEEN_CHUNK_BYTES * (2 * view.near + 3) ** 3
        with self._lock:
            if self._free_bytes < _LIKE_IT * cost_bytes:
                detail = (
                    "the server has no room for another stream with a view of this size; try again shortly"
                )
                raise Busy(detail, limit=MAX_STREAMS_BYTES)
            self._free_bytes -= cost_bytes
        try:
            yield
        finally:
            with self._lock:
                self._free_bytes += cost_bytes


@functools.lru_cache(maxsize=1024)
def _region_count(view: ViewOptions) -> int:
    """Where the player is hardly changes it, except that it shrinks outside the world's height."""
    return len(plan_view((0, 0, 0), view))


ALLOWANCE = Allowance()
