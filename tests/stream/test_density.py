import asyncio

import orjson

from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.density import MAX_BUILT_FACES
from chunkserve.service.service import Service
from chunkserve.stream.messages import MoveMessage
from chunkserve.stream.options import StreamOptions
from chunkserve.stream.stream import Stream
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.stock import Stock
from chunkserve.world.terrain_files.reading import find_terrain, read_terrain
from tests.support.building import fill
from tests.support.terrains import layer, read_table

CUBE_FACES = 6


def test_of_two_equally_dense_regions_the_nearer_is_sent_whole(new_world, monkeypatch):
    monkeypatch.setattr("chunkserve.meshes.gathering.MAX_BUILT_FACES", CUBE_FACES)
    monkeypatch.setattr("chunkserve.stream.holdings.MAX_BUILT_FACES", CUBE_FACES)
    world = new_world(file=read_terrain(find_terrain("void")))
    options = StreamOptions(ViewOptions(radius=6, near=0), MeshOptions(), "glb", empty=False)

    async def edit_and_move_at_once():
        stream = Stream(Service(world), options, MoveMessage(type="move", position=(8, 8, 8)))
        while (await stream.next_update()) or stream.wakeup.is_set() or stream.has_far_ground:
            pass
        # The region that the client holds goes out before the nearer one that it lacks.
        for cell in ((8, 8, 104), (56, 8, 8)):
            fill(world, cell, (1, 1, 1), Stock.BRICK)
        stream.move(MoveMessage(type="move", position=(56, 8, 8)))
        return await stream.next_update()

    update = asyncio.run(edit_and_move_at_once())
    message = orjson.loads(update.text)
    assert [entry["id"] for entry in message["put"]] == ["0/3/0/0"]
    assert [entry["id"] for entry in message["omitted"]] == ["1/0/0/6"]
    assert update.meshes.join().count(b"POSITION") == 1


def test_a_terrain_of_pure_noise_is_held_to_the_faces_that_players_may_build(new_world, tmp_path):
    table = {"layers": [layer("stone", "-16 <= y < 32 and random(x, y, z) < 0.5")]}
    world = new_world(file=read_table(tmp_path, table))
    options = StreamOptions(ViewOptions(radius=6, near=0), MeshOptions(), "quads", empty=False)

    async def follow():
        stream, held, omitted = (
            Stream(Service(world), options, MoveMessage(type="move", position=(8, 8, 8))),
            {},
            set(),
        )
        while (update := await stream.next_update()) or stream.wakeup.is_set() or stream.has_far_ground:
            message = orjson.loads(update.text) if update else {"put": [], "remove": []}
            held = {name: count for name, count in held.items() if name not in message["remove"]}
            held |= {entry["id"]: entry["triangles"] for entry in message["put"]}
            omitted |= {entry["id"] for entry in message.get("omitted", ())}
        return held, omitted

    held, omitted = asyncio.run(follow())
    assert MAX_BUILT_FACES / 2 < sum(held.values()) / 2 < 1.1 * MAX_BUILT_FACES
    assert "0/0/0/0" in held
    assert {f"1/{x}/0/{z}" for x in (-6, 6) for z in (-6, 0, 6)} <= held.keys() | omitted
