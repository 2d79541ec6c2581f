"""With `patches=true` and `changes=true` a client ends up with what a fresh one gets, for fewer bytes."""

import json
import os
import random
from contextlib import suppress

import numpy as np
import pytest

from tests.support.editing import edit, fill, read_cell, set_cell, top_cell
from tests.support.stream_client import ModelClient

STEPS = 400 if os.environ.get("LONG_TESTS") else 40
CELL_FIELDS = ("type", "rotation", "side_a", "side_b")


@pytest.mark.parametrize(
    ("query", "x"),
    [
        ({"radius": 10, "detail": 4, "ao": True}, 4090),
        ({"radius": 3, "ao": True, "light": True, "empty": True}, -(10**9)),
        ({"radius": 3, "textures": True, "greedy": False, "changes": True}, 700),
    ],
    ids=["across-the-wrap", "lit", "textured"],
)
def test_patched_meshes_equal_fresh_ones_through_edits_moves_stalls_and_reconnects(editable_server, query, x):
    chance, home = random.Random(x), top_cell(editable_server, x, 3000)

    def near(cells):
        return [at + chance.randint(-reach, reach) for at, reach in zip(home, (cells, 5, cells), strict=True)]

    with ModelClient(editable_server, home, patches=True, **query) as client:
        client.settle()
        for _ in range(STEPS):
            corner, side = near(chance.choice([12, 12, 120])), chance.choice([0, 0, 2, 14])
            cell = chance.choice(["air", "air", "brick", "glass", "lamp"])
            revision = edit(editable_server, fill(corner, [at + side for at in corner], cell))["revision"]
            action = chance.choice(["read", "read", "read", "stall", "stall", "move", "reconnect"])
            if action == "move":
                client.move_to(near(40))
            elif action == "reconnect":
                client.reconnect()
            elif action == "read":
                with suppress(TimeoutError):
                    while True:
                        client.receive(0.02)
        revision = edit(editable_server, set_cell(client.position, "lamp"))["revision"]
        client.settle(revision)
        client.check_equals_fresh_view()
        assert client.patch_count > STEPS / 4


def test_a_dug_cell_takes_a_few_hundred_bytes_near_and_far(editable_server):
    x, z, sizes = 1500, 1200, []
    with ModelClient(
        editable_server, top_cell(editable_server, x, z), radius=6, ao=True, patches=True
    ) as client:
        client.settle()
        for distance in range(0, 90, 9):
            dug = set_cell(top_cell(editable_server, x + distance, z), "air")
            for update in client.settle(edit(editable_server, dug)["revision"]):
                assert update["patch"]
                sizes.append(len(update.pop("meshes")) + len(json.dumps(update, separators=",:")))
        client.check_equals_fresh_view()
    assert np.mean(sizes) < 800


def test_a_resumed_client_is_patched_if_the_server_has_its_mesh_and_else_gets_it_whole(editable_server):
    ground = top_cell(editable_server, 1208, 1608)
    with ModelClient(editable_server, ground, radius=1, patches=True) as client:
        for cell, is_known in (("air", True), ("brick", False)):
            client.settle()
            client.close()
            revision = edit(editable_server, set_cell(ground, cell))["revision"]
            if not is_known:
                client.entries = {name: entry | {"etag": "12" * 8} for name, entry in client.entries.items()}
            client.reconnect()
            updates = client.settle(revision)
            assert any("patch" in update for update in updates) == is_known
            client.check_equals_fresh_view()


def test_a_region_that_is_all_new_comes_whole(editable_server):
    with ModelClient(editable_server, (8, 600, 8), radius=0, patches=True, greedy=False) as client:
        for cell in ("brick", "glass"):
            updates = client.settle(edit(editable_server, fill((1, 594, 1), (14, 604, 14), cell))["revision"])
        assert [(len(update["put"]), "patch" in update) for update in updates] == [(1, False)]


@pytest.mark.parametrize("kind", ["glb", "urls"])
def test_other_formats_get_whole_regions_and_the_changed_cells(editable_server, kind):
    ground = top_cell(editable_server, 1000 + 50 * len(kind), 1800)
    with ModelClient(editable_server, ground, radius=1, format=kind, patches=True, changes=True) as client:
        client.settle()
        before = read_cell(editable_server, ground)
        (update,) = client.settle(edit(editable_server, set_cell(ground, "air"))["revision"])
        client.check_equals_fresh_view()
    (change,) = update["changes"]
    assert update["put"] and "patch" not in update
    assert (change["at"], change["after"]["side_a"]) == (ground, 0)
    assert change["before"] == {name: before[name] for name in CELL_FIELDS}


def level_0_cells(server, client):
    """By position, from the chunks' own bytes."""
    cells = {}
    for entry in client.entries.values():
        if entry["level"] == 0:
            raw = server.get("/v1/chunks/{}/{}/{}.bytes".format(*entry["center"])).content
            positions = np.indices((16, 16, 16)).reshape(3, -1)[[0, 2, 1]].T + entry["origin"]
            cells |= zip(map(tuple, positions.tolist()), np.frombuffer(raw, "<u4").tolist(), strict=True)
    return cells


def test_changes_keep_a_copy_of_the_near_cells_exact(editable_server):
    """Underground and across the wrap, where many edits change no face. Some are too large for one update."""
    chance, home = random.Random(2), (-4096 + 8, -400, 8)
    edit(editable_server, fill((0, -405, 0), (9, -395, 9), "brick"))
    with ModelClient(editable_server, home, radius=3, near=0, empty=True, changes=True) as client:
        client.settle()
        cells, updates = level_0_cells(editable_server, client), []
        for step in range(12):
            x, y, z = (at + chance.randint(-30, 20) for at in (8, -400, 8))
            side, cell = chance.choice([0, 3, 25]), chance.choice(["air", "brick", "glass"])
            ops = (
                fill((x, y, z), (x + side, y + side, z + side), cell),
                set_cell(home, ["air", "lamp"][step % 2]),
            )
            revision = edit(editable_server, *ops)["revision"]
            if step % 3 == 2:
                updates += client.settle(revision)
        for update in updates:
            assert len(update.get("changes", ())) <= 4096
            for change in update.get("changes", ()):
                before, after = (
                    int.from_bytes(bytes(change[when][name] for name in CELL_FIELDS), "little")
                    for when in ("before", "after")
                )
                assert cells[tuple(change["at"])] == before != after
                cells[tuple(change["at"])] = after
        assert sum(len(update.get("changes", ())) for update in updates) > 3 * 4096
        assert cells == level_0_cells(editable_server, client)


def test_a_door_that_opens_takes_under_400_bytes(editable_server):
    x, y, z = at = np.add(top_cell(editable_server, 2104, 1208), (0, 1, 0)).tolist()

    def door(rotation):
        cell = {"material": "planks", "shape": "door", "rotation": rotation}
        return edit(editable_server, fill(at, (x, y + 1, z), cell))["revision"]

    with ModelClient(editable_server, at, radius=2, ao=True, patches=True) as client:
        client.settle(door(0))
        (update,) = client.settle(door(1))
        assert update["patch"]
        assert len(update.pop("meshes")) + len(json.dumps(update, separators=",:")) <= 400
        client.check_equals_fresh_view()
