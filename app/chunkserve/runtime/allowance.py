"""A bound on the memory that clients keep in use, which no cache can take back."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from chunkserve.errors import Busy


class Allowance:
    def __init__(self, capacity_bytes: int, *, room_for: int) -> None:
        """A thing is taken only while `room_for` like it would fit, so large ones leave room for small."""
        self.capacity_bytes = self._free_bytes = capacity_bytes
        self._room_for = room_for
        self._users: Counter[int] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def taken(self, thing: object, cost_bytes: int, what: str) -> Iterator[None]:
        """A thing that several clients use counts once. Alone, anything fits."""
        with self._lock:
            if id(thing) not in self._users:
                if self._users and self._free_bytes < self._room_for * cost_bytes:
                    detail = f"the server has no room for another {what} of this size; try again shortly"
                    raise Busy(detail, limit=self.capacity_bytes)
                self._free_bytes -= cost_bytes
            self._users[id(thing)] += 1
        try:
            yield
        finally:
            with self._lock:
                self._users[id(thing)] -= 1
                if not self._users[id(thing)]:
                    del self._users[id(thing)]
                    self._free_bytes += cost_bytes
