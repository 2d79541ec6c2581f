"""A stream looks only at the regions that an edit can show in, and still misses none."""

import asyncio
import random
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import orjson
import pytest

from chunkserve.lod.view import ViewOptions, plan_view
from chunkserve.meshes.gathering import gather
from chunkserve.service.service import Service
from chunkserve.stream import payloads
from chunkserve.stream.messages import MoveMessage
from chunkserve.stream.options import StreamOptions
from chunkserve.stream.stream import Stream
from chunkserve.stream.watcher import Streams
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.wrapping import touching
from tests.support.building import fill


class Player:
    def __init__(self, service, position, view, mesh):
        self.service, self.view, self.mesh, self.held = service, view, mesh, {}
        options = StreamOptions(view, mesh, "urls", empty=False)
        self.stream = Stream(service, options, MoveMessage(type="move", position=position))
        self.stream.wakeup.set()

    async def settle(self):
        """It reads only when it is woken, as a socket's stream does."""
        while self.stream.wakeup.is_set() or self.stream.has_far_ground:
            if update := await self.stream.next_update():
                message = orjson.loads(update.text)
                self.chunk = tuple(message["player"])
                self.held = {name: etag for name, etag in self.held.items() if name not in message["remove"]}
                self.held |= {entry["id"]: entry["etag"] for entry in message["put"]}

    async def fresh_view(self):
        regions = plan_view(self.chunk, self.view)
        gathered = await gather(self.service, await self.service.snapshot(), regions, self.mesh)
        return {region.id: mesh.etag.hex() for region, mesh in gathered.meshes}


def watched(stack, service, *players):
    """By a watcher that looks only when it is told to."""
    streams = Streams(service)
    for player in players:
        watcher = stack.enter_context(streams.watching(player.stream))
    watcher.task.cancel()
    return watcher


@pytest.mark.parametrize("mesh", [MeshOptions(ao=True), MeshOptions(light=True, greedy=False)], ids=str)
@pytest.mark.parametrize("most_boxes", [8, 4096])
@pytest.mark.slow
def test_players_on_both_sides_of_the_wrap_end_with_fresh_views(new_world, monkeypatch, mesh, most_boxes):
    monkeypatch.setattr("chunkserve.world.change_log.MAX_BOXES", most_boxes)
    world, chance = new_world(), random.Random(most_boxes)
    service = Service(world)
    view = ViewOptions(radius=2 if mesh.light else 6, near=0, detail=4)

    def near_a_border(chunks):
        return 16 * chance.randint(-chunks, chunks) + chance.choice([-2, -1, -1, 0, 0, 1, 8])

    async def play():
        players = [Player(service, (x, 8, 8), view, mesh) for x in (8, 4096 - 24)]
        with ExitStack() as stack:
            look = watched(stack, service, *players).wake_changed
            for _ in range(25):
                for _ in range(chance.choice([1, 1, 3])):
                    cell = near_a_border(view.radius + 2), near_a_border(1), near_a_border(3)
                    material = chance.choice([0, Stock.BRICK, Stock.LAMP])
                    fill(world, cell, (chance.choice([1, 1, 20]), 1, 1), material)
                    if chance.random() < 0.3:
                        position = (near_a_border(2), 8, 8)
                        players[0].stream.move(MoveMessage(type="move", position=position))
                        await players[0].settle()
                await look()
                for player in players:
                    await player.settle()
                    assert player.held == await player.fresh_view()

    asyncio.run(play())


def test_an_edit_that_is_undone_before_the_watcher_looks_is_undone_for_one_who_saw_it(new_world):
    world = new_world()
    service = Service(world)

    async def play():
        player = Player(service, (8, 400, 8), ViewOptions(radius=1), MeshOptions())
        with ExitStack() as stack:
            look = watched(stack, service, player).wake_changed
            await player.settle()
            await look()
            fill(world, (8, 400, 8), (1, 1, 1), Stock.BRICK)
            player.stream.sync(1)
            await player.settle()
            assert list(player.held) == ["0/0/25/0"]
            fill(world, (8, 400, 8), (1, 1, 1), 0)
            await look()
            await player.settle()
            assert not player.held

    asyncio.run(play())


@pytest.mark.parametrize(("cell", "count"), [((8, 392, 8), 1), ((15, 392, 8), 2), ((0, 384, 0), 8)])
def test_a_cell_is_looked_for_only_in_the_regions_that_read_it(new_world, monkeypatch, cell, count):
    world, asked = new_world(), []
    service = Service(world)

    def noting(service, snapshot, regions, *options, **more):
        asked.extend(regions.tolist())
        return gather(service, snapshot, regions, *options, **more)

    async def play():
        player = Player(service, (8, 392, 8), ViewOptions(radius=4), MeshOptions())
        with ExitStack() as stack:
            look = watched(stack, service, player).wake_changed
            await player.settle()
            await look()
            monkeypatch.setattr(payloads, "gather", noting)
            fill(world, cell, (1, 1, 1), Stock.BRICK)
            await look()
            await player.settle()

    asyncio.run(play())
    assert len(asked) == count


def test_while_others_wait_for_ground_only_distant_edits_are_put_off_and_not_for_long(new_world, monkeypatch):
    world, clock = new_world(), SimpleNamespace(monotonic=lambda: 0)
    service = Service(world)
    monkeypatch.setattr("chunkserve.stream.turns.time", clock)

    class Waiting:
        async def next_update(self, only_urgent):
            await asyncio.Future()

    async def play():
        near, far = (Player(service, (x, 392, 8), ViewOptions(radius=9), MeshOptions()) for x in (8, 136))
        with ExitStack() as stack:
            watcher = watched(stack, service, near, far)
            await asyncio.gather(near.settle(), far.settle(), watcher.wake_changed())
            await asyncio.gather(near.settle(), far.settle())
            others = [asyncio.create_task(watcher.turns.next_update(Waiting())) for _ in range(2)]
            fill(world, (8, 392, 8), (1, 1, 1), Stock.BRICK)
            await watcher.wake_changed()
            await asyncio.gather(near.settle(), far.settle())
            assert near.held and not far.held
            clock.monotonic = lambda: 2
            await watcher.wake_changed()
            await far.settle()
            assert far.held and not any(other.done() for other in others)

    asyncio.run(play())


def test_boxes_touch_when_they_share_a_cell_of_the_wrapped_world():
    rng, size = np.random.default_rng(5), 16

    def random_boxes(count):
        low = rng.integers(-40, 40, (count, 3)) // (1, 8, 1)
        return np.hstack([low, low + rng.choice([0, 0, 1, 5, 20], (count, 3))])

    def cells(box):
        xs, ys, zs = (range(box[axis], box[3 + axis] + 1) for axis in range(3))
        return {(x % size, y, z % size) for x in xs for y in ys for z in zs}

    for _ in range(20):
        boxes, others = random_boxes(30), random_boxes(2)
        taken = cells(others[0]) | cells(others[1])
        assert touching(boxes, others, size).tolist() == [
            n for n, box in enumerate(boxes) if cells(box) & taken
        ]
