import asyncio
import functools

import orjson

from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.density import over_budget
from chunkserve.stream.moves import Move
from chunkserve.stream.stream import Stream, StreamOptions
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.stock import Stock
from chunkserve.world.custom.reading import find_terrain, read_terrain
from chunkserve.world.service import Service
from tests.support.building import fill

CUBE_FACES = 6


def test_of_two_equally_dense_regions_the_nearer_is_sent_whole(new_world, monkeypatch):
    monkeypatch.setattr("chunkserve.meshes.gathering.MAX_BUILT_FACES", CUBE_FACES)
    monkeypatch.setattr(
        "chunkserve.stream.holdings.over_budget", functools.partial(over_budget, budget=CUBE_FACES)
    )
    world = new_world(file=read_terrain(find_terrain("void")))
    options = StreamOptions(ViewOptions(radius=6, near=0), MeshOptions(), "glb", empty=False)

    async def edit_and_move_at_once():
        stream = Stream(Service(world), options, Move(type="move", position=(8, 8, 8)))
        while (await stream.next_update()) or stream.wakeup.is_set():
            pass
        # The region that the client holds goes out before the nearer one that it lacks.
        for cell in ((8, 8, 104), (56, 8, 8)):
            fill(world, cell, (1, 1, 1), Stock.BRICK)
        stream.move(Move(type="move", position=(56, 8, 8)))
        return await stream.next_update()

    update = asyncio.run(edit_and_move_at_once())
    message = orjson.loads(update.text)
    assert [entry["id"] for entry in message["put"]] == ["0/3/0/0"]
    assert [entry["id"] for entry in message["omitted"]] == ["1/0/0/6"]
    assert update.meshes.join().count(b"POSITION") == 1
