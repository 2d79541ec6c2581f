"""The stream follows a player, and pushes edits."""

import json
import os
import random
import struct
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.daemons import eventually
from tests.support.editing import edit, fill, set_cell
from tests.support.stream_client import ModelClient, boxes_of, shared_chunks

STEPS = 500 if os.environ.get("LONG_TESTS") else 30
ALL_LEVELS = {"radius": 16, "detail": 4}


def distance_chunks(entry, chunk):
    return max(max(abs(a - b) for a, b in zip(entry["center"], chunk, strict=True)) - entry["size"] // 32, 0)


@pytest.mark.parametrize(
    ("query", "start"),
    [
        (ALL_LEVELS | {"empty": True}, (4090, 0, 5)),
        (ALL_LEVELS | {"ao": True}, (10**9, 0, -(10**9))),
        ({"radius": 4, "anchor": "player", "empty": True, "format": "urls"}, (-1000, 0, 1000)),
    ],
    ids=["across-the-wrap", "far-away", "anchored-urls"],
)
@pytest.mark.slow
def test_random_walk_with_edits_and_reconnects_ends_equal_to_a_fresh_view(editable_server, query, start):
    chance = random.Random(7)

    def near(position, cells):
        return [at + chance.randint(-cells, cells) for at in (position[0], 0, position[2])]

    with ModelClient(editable_server, start, **query) as client:
        for _ in range(STEPS):
            client.move_to(near(client.position, chance.choice([10, 30, 30, 150])))
            if chance.random() < 0.6:
                corner = near(client.position, 40)
                edit(
                    editable_server, fill(corner, [at + 9 for at in corner], chance.choice(["air", "brick"]))
                )
            if chance.random() < 0.2:
                client.reconnect()
            if chance.random() < 0.3:
                client.settle()
            with suppress(TimeoutError):
                for _ in range(chance.randrange(4)):
                    client.receive(0.02)
        client.move_to([start[0] + 8, 0, start[2]])
        client.settle(edit(editable_server, set_cell(client.position, "lamp"))["revision"])
        client.check_equals_fresh_view()


def test_ground_is_replaced_in_the_update_that_removes_it(shared_server):
    with ModelClient(shared_server, (8, 8, 8), **ALL_LEVELS) as client:
        client.settle()
        client.move_to((200, 8, 100))
        states = []
        while not states or client.last["pending"]:
            states.append((client.receive()["remove"], set(client.entries)))
        final, swapped = list(client.entries), 0
        for removed, held in states:
            needed = shared_chunks(boxes_of(final), boxes_of(removed)).any(axis=1)
            assert {name for name, is_needed in zip(final, needed, strict=True) if is_needed} <= held
            swapped += needed.sum()
        assert swapped > 20


def test_default_view_comes_nearest_first_in_small_updates(shared_server):
    with ModelClient(shared_server, (8, 8, 8)) as client:
        updates = client.settle()
        client.check_equals_fresh_view()
    distances = [distance_chunks(entry, (0, 0, 0)) for update in updates for entry in update["put"]]
    assert distances == sorted(distances)
    assert {entry["level"] for entry in updates[0]["put"]} == {0}
    sizes = [len(update["meshes"]) for update in updates]
    assert max(sizes) < sum(sizes) / 3


def test_jitter_on_a_border_sends_nothing(shared_server):
    with ModelClient(shared_server, (15.5, 8, 0.5), radius=3) as client:
        client.settle()
        for position in [(16.5, 8, -0.5), (15.5, 8, 0.5), (19.99, -3.99, -3.99)]:
            client.move_to(position)
            with pytest.raises(TimeoutError):
                client.receive(0.15)
        client.move_to((20, 8, 8))
        assert client.receive()["player"] == [1, 0, 0]
        client.settle()
        client.move_to((12.01, 8, 8))
        with pytest.raises(TimeoutError):
            client.receive(0.15)


def test_new_position_drops_the_rest_of_the_old_view(shared_server):
    with ModelClient(shared_server, (8, 8, 8), radius=127, detail=24, greedy=False) as client:
        client.receive()
        client.move_to((10**6, 8, 8))
        while (update := client.receive())["player"] == [0, 0, 0]:
            assert update["pending"] > 0
        assert all(entry["origin"][0] > 900_000 for entry in client.entries.values())


def test_resuming_sends_only_what_changed_meanwhile(editable_server):
    with ModelClient(editable_server, (2008, 8, 2008), radius=6) as client:
        client.settle()
        client.reconnect()
        assert [(update["put"], update["remove"]) for update in client.settle()] == [([], [])]

        client.close()
        edit(editable_server, set_cell((2008, 2, 2008), "lamp"))
        client.reconnect()
        resent = [entry for update in client.settle() for entry in update["put"]]
        assert resent and all(distance_chunks(entry, (125, 0, 125)) <= 1 for entry in resent)
        client.check_equals_fresh_view()


def test_resuming_with_other_options_replaces_everything(shared_server):
    with ModelClient(shared_server, (24, 8, 24), radius=4, anchor="player", empty=True) as client:
        client.settle()
        client.query = {"radius": 7, "ao": True, "empty": True}
        client.reconnect()
        client.settle()
        client.check_equals_fresh_view()


def test_edit_on_a_border_updates_both_sides_at_once_and_a_distant_one_nothing(editable_server):
    with ModelClient(editable_server, (3000, 1000, 8), radius=2) as client:
        assert [update["put"] for update in client.settle()] == [[]]
        edit(editable_server, set_cell((3000, 1500, 8), "brick"))
        revision = edit(editable_server, fill((3007, 1000, 8), (3008, 1000, 8), "brick"))["revision"]
        update = client.receive()
        assert (update["revision"], set(client.entries)) == (revision, {"0/187/62/0", "0/188/62/0"})

        edit(editable_server, set_cell((3007, 1000, 8), "air"))
        update = client.receive()
        assert update["remove"] == ["0/187/62/0"]
        assert [(entry["id"], entry["triangles"]) for entry in update["put"]] == [("0/188/62/0", 12)]


@pytest.mark.slow
def test_edit_reaches_subscribers_on_every_worker_in_their_own_coordinates(start_server):
    server = start_server("--workers", 2)
    other = start_server()  # on the same folder, so one writer is surely another process
    with ExitStack() as stack:
        laps = {
            lap: stack.enter_context(ModelClient(server, (4096 * lap + 8, 1000, 8), radius=1))
            for lap in range(-3, 3)
        }
        for writer, material in [(server, "brick"), (other, "lamp")]:
            for client in laps.values():
                client.settle()
            revision = edit(writer, set_cell((4095, 1000, 8), material))["revision"]
            for lap, client in laps.items():
                client.settle(revision)
                assert [entry["origin"] for entry in client.entries.values()] == [[4096 * lap - 16, 992, 0]]
                client.check_equals_fresh_view()


def test_glb_updates_hold_the_regions_in_put_at_their_origins(shared_server):
    with ModelClient(shared_server, (4096 + 8, 8, 8), radius=4, format="glb") as client:
        updates = client.settle()
        client.check_equals_fresh_view()
    for update in filter(lambda update: update["put"], updates):
        length, text_length = struct.unpack_from("<II", update["meshes"], 8)
        nodes = json.loads(update["meshes"][20 : 20 + text_length])["nodes"]
        assert length == len(update["meshes"])
        assert [(node["name"], node["translation"]) for node in nodes] == [
            (entry["id"], entry["origin"]) for entry in update["put"]
        ]


def test_update_of_many_fragments_is_the_file_that_http_gives(shared_server):
    with ModelClient(shared_server, (8, 8, 8), radius=5, anchor="player", format="glb") as client:
        client.settle()
        client.move_to((24, 8, 8))  # shifts the lattice, so all of level 1 goes in one update
        (update,) = client.settle()
        text_length = struct.unpack_from("<I", update["meshes"], 12)[0]
        buffers = b""
        for entry in update["put"]:
            single = shared_server.get(entry["url"]).content
            buffers += single[28 + struct.unpack_from("<I", single, 12)[0] :]
    assert len(buffers) > 2**20
    assert update["meshes"][28 + text_length :] == buffers


def test_view_above_the_world_is_empty(shared_server):
    with ModelClient(shared_server, (8, 8, 8), radius=2) as client:
        client.settle()
        client.move_to((-(2**31), 2**31, 2**31))
        client.settle()
        assert client.entries == {}


def test_only_the_first_update_carries_the_palette(shared_server):
    with ModelClient(shared_server, (8, 8, 8), radius=5) as client:
        first, *later = client.settle()
    assert first["palette"] == shared_server.get("/v1/world").json()["palette"]
    assert later and not any("palette" in update for update in later)


@pytest.mark.slow
def test_chunks_at_level_0_are_written_to_generated(editable_server):
    with ModelClient(editable_server, (16 * 77, 0, 16 * 78), radius=0) as client:
        client.settle()
    eventually(lambda: list(Path(editable_server.location).glob("generated/**/077-000-078.bytes.lz4")))
