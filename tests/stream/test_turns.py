"""The order of a crowd's updates."""

import asyncio
from types import SimpleNamespace

import orjson

from chunkserve.lod.view import ViewOptions
from chunkserve.service.service import Service
from chunkserve.stream import turns as turns_module
from chunkserve.stream.messages import MoveMessage
from chunkserve.stream.options import StreamOptions
from chunkserve.stream.stream import Stream
from chunkserve.stream.turns import Turns
from chunkserve.voxels.faces import MeshOptions


class Waiting:
    """A stream with far ground to send, whose update never ends."""

    has_far_ground = True

    def __init__(self):
        self.wakeup, self.asked = asyncio.Event(), []

    async def next_update(self, only_urgent):
        self.asked.append(only_urgent)
        await asyncio.Future()


async def settle():
    for _ in range(200):
        await asyncio.sleep(0)


def test_urgent_updates_bring_all_of_level_0_and_nothing_else(new_world):
    options = StreamOptions(ViewOptions(radius=6), MeshOptions(), "urls", empty=True)
    stream = Stream(Service(new_world()), options, MoveMessage(type="move", position=(24, 8, 24)))

    async def levels(**how):
        updates = []
        while update := await stream.next_update(**how):
            updates.append(orjson.loads(update.text))
        return [[entry["level"] for entry in update["put"]] for update in updates]

    async def play():
        assert await levels(only_urgent=True) == [[0] * 27 * 4]
        assert stream.has_far_ground and not stream.wakeup.is_set()
        assert {level for update in await levels() for level in update} == {1}
        assert not stream.has_far_ground

    asyncio.run(play())


def test_past_its_capacity_far_ground_comes_slowly_and_in_turn_for_each_caller(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(turns_module, "time", clock)

    async def play():
        turns, crowd, far = Turns(), [Waiting() for _ in range(200)], [Waiting() for _ in range(4)]
        tasks = [asyncio.create_task(turns.next_update(stream)) for stream in crowd]
        await settle()
        assert all(stream.asked == [True] for stream in crowd)
        for stream, caller in zip(far, "aaab", strict=True):
            monkeypatch.setattr(turns_module, "current_caller", lambda caller=caller: caller)
            tasks.append(asyncio.create_task(turns.await_wakeup(stream)))
            await settle()
        woken = []
        for seconds in (0.05, 0.2, 0.4):
            clock.monotonic = lambda seconds=seconds: seconds
            tasks.append(asyncio.create_task(turns.next_update(Waiting())))
            await settle()
            turns.wake_waiting()
            woken.append([stream.wakeup.is_set() for stream in far])
        assert woken == [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 0, 1]]
        tasks.append(asyncio.create_task(turns.next_update(far[0])))
        await settle()
        assert far[0].asked == [False]

    asyncio.run(play())
