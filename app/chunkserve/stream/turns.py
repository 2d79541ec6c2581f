"""Which of a crowd's streams goes next. Past the server's capacity, far ground waits for near ground."""

import asyncio
import math
import time
from collections.abc import Hashable
from weakref import WeakValueDictionary

from chunkserve.runtime.builds import BUILDS
from chunkserve.runtime.callers import current_caller
from chunkserve.stream.stream import Stream, Update

# So that one round of the event loop stays short, however many streams have something to send.
_UPDATES_IN_A_ROUND = 8
# With so many updates under way the server is busy, and with so many it holds back far ground.
_BUSY_UPDATES, _CROWDED_UPDATES = 2, 48
# A walker crosses a chunk within this, so that such edits mostly go along with new ground.
_MAX_PUT_OFF_SECONDS = 2
# A lull that is shorter than this is no sign of time to spare.
_CALM_SECONDS = 0.1
# An update with far ground holds up the others for no longer, as one terrain may be very slow to make.
_MAX_FAR_TURN_SECONDS = 0.25


class Turns:
    """The order of the updates of one world's streams on one event loop."""

    def __init__(self) -> None:
        self._under_way = 0
        # When the server was last behind, and past its capacity, and when it last gave a turn for far ground.
        self._behind_at = self._crowded_at = self._far_turn_at = -math.inf
        self._round = asyncio.Semaphore(_UPDATES_IN_A_ROUND)
        # A caller's streams wait here first, so that only a few of them are ever ahead of another's.
        self._callers_rounds: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()
        # Those that have only distant edits to show, and when they must. A crowd's new ground goes first,
        # and most of them then take the edits along.
        self._put_off: dict[Stream, float] = {}
        # Those that wait to send far ground, by caller, and when each got its turn for that.
        self._far_queues: dict[Hashable, dict[Stream, None]] = {}
        self._far_turns: dict[Stream, float] = {}

    @property
    def has_waiting(self) -> bool:
        """Whether `wake_waiting` may have something to do."""
        return bool(self._put_off or self._far_queues)

    @property
    def is_behind(self) -> bool:
        """Whether streams are waiting for the server's time."""
        return self._under_way >= _UPDATES_IN_A_ROUND or bool(self._far_queues)

    def put_off(self, streams: set[Stream]) -> None:
        due = time.monotonic() + _MAX_PUT_OFF_SECONDS
        for stream in streams:
            self._put_off.setdefault(stream, due)

    def forget(self, stream: Stream) -> None:
        self._put_off.pop(stream, None)
        self._far_turns.pop(stream, None)

    async def await_wakeup(self, stream: Stream) -> None:
        """Waits until the stream has news, or its turn to send far ground."""
        if stream.wakeup.is_set() or not stream.has_far_ground:
            await stream.wakeup.wait()
            return
        queue = self._far_queues.setdefault(caller := current_caller(), {})
        queue[stream] = None
        self._give_far_turns()
        try:
            await stream.wakeup.wait()
        finally:
            if queue.pop(stream, True) is None and not queue:
                del self._far_queues[caller]

    async def next_update(self, stream: Stream) -> Update | None:
        self._under_way += 1
        try:
            if self._under_way > _UPDATES_IN_A_ROUND:
                own = self._callers_rounds.setdefault(
                    current_caller(), asyncio.Semaphore(_UPDATES_IN_A_ROUND)
                )
                async with own, self._round:
                    await asyncio.sleep(0)
            else:
                await asyncio.sleep(0)
            self._put_off.pop(stream, None)
            if is_crowded := self._under_way >= _CROWDED_UPDATES:
                self._crowded_at = time.monotonic()
            return await stream.next_update(only_urgent=is_crowded and stream not in self._far_turns)
        finally:
            self._under_way -= 1
            if self._far_turns.pop(stream, None):
                self._give_far_turns()

    def wake_waiting(self) -> None:
        self._give_far_turns()
        now, room = time.monotonic(), _UPDATES_IN_A_ROUND if self._under_way < _BUSY_UPDATES else 0
        if self._under_way >= _UPDATES_IN_A_ROUND:
            self._behind_at = now
        if now - self._behind_at < _CALM_SECONDS:
            room = 0
        while self._put_off:
            stream, due = next(iter(self._put_off.items()))
            if due > now and not room:
                return
            del self._put_off[stream]
            stream.wakeup.set()
            room = max(room - 1, 0)

    def _give_far_turns(self) -> None:
        if not self._far_queues:
            return
        now = time.monotonic()
        if now - self._crowded_at < _CALM_SECONDS:
            room = int(now - self._far_turn_at > _CALM_SECONDS)  # so that it is late, but comes
        else:
            under_way = sum(now - since < _MAX_FAR_TURN_SECONDS for since in self._far_turns.values())
            room = 4 * BUILDS.threads - under_way
        while room > 0 and self._far_queues:
            queue = self._far_queues.pop(caller := next(iter(self._far_queues)))
            del queue[stream := next(iter(queue))]
            if queue:
                self._far_queues[caller] = queue
            self._far_turns[stream] = self._far_turn_at = now
            stream.wakeup.set()
            room -= 1
