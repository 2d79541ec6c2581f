"""What the Godot add-on and the Unity package must both do, against a real server."""

import itertools
import json
import shutil
import socket
import subprocess
import time
from contextlib import closing, suppress

import numpy as np
import pytest

from chunkserve.voxels.shapes import STOCK_SHAPES
from tests.support.daemons import eventually
from tests.support.editing import bearer, edit, fill, read_cell, set_cell, top_cell
from tests.support.programs import ROOT, require
from tests.support.relay import Relay
from tests.support.server import Server

LOOK = {"textures": True, "light": True, "ao": True}
PLACES = itertools.count(200, 160)


class LossyRelay(Relay):
    answers_to_lose = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def cut(self):
        for each in self._sockets[1:]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _pump(self, source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and self.flowing.wait():
                if self.answers_to_lose and data.startswith(b"HTTP/1.1 200"):
                    self.answers_to_lose -= 1
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(server):
    with closing(LossyRelay(server.port)) as relay:
        yield relay


@pytest.fixture
def ground(server):
    """The top cell of a column that no other test comes near."""
    return top_cell(server, next(PLACES), -40)


def listed(server, cell, radius=3):
    listing = server.get("/v1/lod/{}/{}/{}".format(*(x // 16 for x in cell)), radius=radius, **LOOK).json()
    return {entry["id"]: entry["etag"] for entry in listing["regions"]}


def above(cell, cells):
    return [cell[0], cell[1] + cells, cell[2]]


def player_token(server, ground, **claims):
    box = {"min": [x - 20 for x in ground], "max": [x + 20 for x in ground]}
    claims = {"role": "player", "sub": str(ground), "exp": int(time.time()) + 3600, "box": box} | claims
    return bearer(server, claims)["Authorization"].removeprefix("Bearer ")


def triangles(corners):
    """Each from its least corner, so that only the winding counts."""
    rows = [list(map(tuple, each)) for each in np.reshape(corners, (-1, 3, 3)).tolist()]
    return sorted(min(row[first:] + row[:first] for first in range(3)) for row in rows)


def assert_colliders_as_served(client, server, cell):
    view = "/v1/lod/{}/{}/{}.json".format(*(x // 16 for x in cell))
    regions = server.get(view, radius=1, collision=True).json()["regions"]
    held = client.colliders()
    assert set(held) == {region["id"] for region in regions} != set()
    for region in regions:
        corners = np.reshape(region["mesh"]["positions"], (-1, 3))[region["mesh"]["indices"]]
        assert triangles(held[region["id"]]) == triangles(corners + region["origin"])


def test_a_client_holds_exactly_the_listing_as_it_moves_and_others_edit(client, server, token, ground):
    client.join(server.url + "/", ground, token=token)
    for cell in (ground, [ground[0] + 40, 3, -75], [-4100, 10, -1]):
        client.move(*cell)
        assert client.settled()
        assert client.report()["etags"] == listed(server, cell) != {}
    edit(
        server, set_cell(above(top_cell(server, -4, -1), 1), "brick"), fill([-9, 0, -9], [-7, 30, -7], "air")
    )
    eventually(lambda: client.report()["etags"] == listed(server, cell))
    edit(server, {"op": "reset", "min": [-9, -20, -9], "max": [0, 90, 0]})
    assert client.settled()
    report = client.report()
    assert report["state"] == "ready"
    assert report["materials"] == len(server.get("/v1/world").json()["palette"])


def test_colliders_are_the_servers_and_say_where_they_reach(client, server, token, ground):
    client.join(server.url, ground, token=token)
    client.edit([set_cell(above(ground, 2), "glass"), set_cell(above(ground, -3), "lamp")])
    assert client.settled()
    assert_colliders_as_served(client, server, ground)
    assert [client.has_colliders_at(*above(ground, cells)) for cells in (-32, -16, 16, 32)] == [0, 1, 1, 0]


def test_colliders_of_every_shape_in_every_rotation_are_the_servers(client, server, token, shapes_on_show):
    client.join(server.url, shapes_on_show, token=token, radius=1)
    assert client.settled(), client.report()["detail"]
    assert_colliders_as_served(client, server, shapes_on_show)
    assert client.report()["shapes"] == len(STOCK_SHAPES)


def test_a_placed_shape_is_turned_as_in_javascript(client, server, token):
    names = ["cube", "wedge", "table", *(shape.name for shape in STOCK_SHAPES)]
    normals = [*np.eye(3).tolist(), *(-np.eye(3)).tolist(), [0.5**0.5, 0.5**0.5, 0]]
    rays = [[0.8, -0.5, 0.3], [-0.8, 0.1, 0.3], [0.1, 0, -0.9], [0, -1, 0]]
    clicks = list(itertools.product(names, [[3, -4.2, 1], [3, 4.2, 1]], normals, rays))
    script = f"""
        import {{ rotationFor }} from "{(ROOT / "clients/js/src/index.js").as_uri()}";
        const turn = ([shape, point, normal, forward]) => rotationFor(shape, {{ point, normal, forward }});
        console.log(JSON.stringify({json.dumps(clicks)}.map(turn)));
    """
    expected = subprocess.check_output([require("node"), "--input-type=module"], input=script, text=True)
    client.join(server.url, [0, 1000, 0], token=token, radius=0)
    assert client.settled()
    assert client.rotations_for(clicks) == json.loads(expected)


def test_data_is_held_as_it_changes_and_across_a_break(client, server, token, ground, relay):
    sign, chest = above(ground, 2), above(ground, 3)
    words = {"text": "2001-02-03T04:05:06+07:00", "count": 3}
    edit(server, set_cell(sign, "planks", data=words), set_cell(chest, "planks", data={"items": ["axe"]}))
    client.join(relay.url, ground, token=token, data=True)
    assert client.settled()
    assert [client.data_at(*cell) for cell in (sign, chest, ground)] == [words, {"items": ["axe"]}, None]
    client.edit([{"op": "data", "at": sign, "data": {"count": 4}, "expect": {"count": 3}}])
    assert client.settled()
    assert (client.data_at(*sign), client.report()["data_changes"]) == (words | {"count": 4}, 3)

    relay.flowing.clear()
    relay.cut()
    eventually(lambda: client.report()["state"] == "offline")
    edit(server, set_cell(chest, "air"))
    relay.flowing.set()
    assert client.settled()
    assert [client.data_at(*cell) for cell in (sign, chest)] == [words | {"count": 4}, None]
    client.edit([set_cell(sign, "air")])
    assert client.settled()
    assert client.data_at(*sign) is None


def test_a_partial_batch_leaves_what_is_outside_the_box(client, server, ground):
    client.join(server.url, ground, token=player_token(server, ground), radius=0)
    assert client.settled()
    answer = client.edit_partially([fill(above(ground, 19), above(ground, 23), "brick")])
    assert (answer["changed"], answer["skipped"]) == (2, 3)


@pytest.mark.slow
def test_a_path_is_one_request(client, server, token, ground):
    x, y, z = above(ground, 100)
    edit(server, fill([x, y, z], [x + 6, y, z], "stone"))
    client.join(server.url, ground, token=token, radius=0)
    assert client.settled()
    origin, goal = ([x + along, y + 1.9, z + 0.5] for along in (0.5, 6.5))
    query = {"kind": "path", "origin": origin, "goal": goal, "half_extents": [0.3, 0.9, 0.3]}
    [path] = client.request("/v1/queries", {"queries": [query]})["results"]
    assert path["complete"] and path["points"][-1] == pytest.approx(goal, abs=0.01)


@pytest.mark.slow
def test_a_ban_locks_the_client_and_says_why(client, server, ground):
    client.join(server.url, ground, token=player_token(server, ground, sub=f"p{ground[0]}"), radius=0)
    assert client.settled()
    server.http.put(f"/v1/bans/p{ground[0]}").raise_for_status()
    eventually(lambda: client.report()["state"] == "locked")
    assert "banned" in client.report()["detail"]


@pytest.mark.slow
def test_a_removed_world_ends_the_client_for_good(client, tmp_path):
    with Server(tmp_path / "arena", "--generator", "classic") as arena:
        client.join(arena.url, [0, 0, 0], radius=0)
        assert client.settled()
        shutil.rmtree(tmp_path / "arena")
        eventually(lambda: client.report()["state"] == "failed")
    # Another attempt would now find no server, and make the state offline.
    assert not client.settled()
    assert (client.report()["state"], "removed" in client.report()["detail"]) == ("failed", True)
    client.new_errors()


def test_after_a_break_only_what_changed_comes_again(client, server, token, ground, relay):
    client.join(relay.url, ground, token=token)
    assert client.settled()
    before = client.report()
    relay.flowing.clear()
    relay.cut()
    eventually(lambda: client.report()["state"] == "offline")
    edit(server, set_cell(above(ground, 1), "brick"))
    relay.flowing.set()
    assert client.settled()
    after = client.report()
    assert after["etags"] == listed(server, ground)
    assert after["puts"] - before["puts"] == len(after["etags"].items() - before["etags"].items()) > 0


@pytest.mark.slow
def test_a_silent_server_is_noticed_and_then_followed_again(client, server, token, ground, relay):
    client.join(relay.url, ground, token=token)
    assert client.settled()
    relay.flowing.clear()
    eventually(lambda: time.sleep(0.3) or client.report()["state"] == "offline", 60)
    assert "stopped answering" in client.report()["detail"]
    relay.flowing.set()
    eventually(lambda: client.report()["state"] == "ready")


def test_an_edit_whose_answers_are_lost_is_applied_once_and_in_order(client, server, token, ground, relay):
    client.join(relay.url, ground, token=token)
    assert client.settled()
    at = above(ground, 90)
    relay.answers_to_lose = 3
    first, second = client.edit(
        [set_cell(at, "brick", expect="air")], [set_cell(at, "glass", expect="brick")]
    )
    assert (first["placed"], second["placed"]) == ({"brick": 1}, {"glass": 1})
    assert second["id"] == first["id"] + 1
    assert relay.answers_to_lose == 0
    assert client.report()["retries"] > 0


def test_an_edit_that_is_never_answered_is_uncertain(client, server, token, ground, relay):
    client.join(relay.url, ground, token=token, edit_timeout=2)
    assert client.settled()
    relay.answers_to_lose = 1000
    [answer] = client.edit([set_cell(above(ground, 90), "brick")])
    assert (answer["status"], answer["is_uncertain"]) == (0, True)
    eventually(lambda: read_cell(server, above(ground, 90))["side_a"])


def test_refusals_are_certain_and_a_players_rate_is_waited_out(client, server, ground):
    client.join(server.url, ground, token=player_token(server, ground, rate=2))
    conflict, outside, *placed = client.edit(
        [set_cell(ground, "air", expect="glass")],
        [set_cell(above(ground, 50), "brick")],
        *([set_cell(above(ground, cells), "brick")] for cells in (8, 9)),
    )
    assert (conflict["status"], conflict["is_uncertain"]) == (409, False)
    assert conflict["found"] == read_cell(server, ground)
    assert (outside["status"], outside["is_uncertain"]) == (403, False)
    assert [answer["status"] for answer in placed] == [200, 200]


def test_a_private_world_is_open_only_while_the_client_has_a_token(client, server, token, ground):
    client.join(server.url, ground, token="abc")
    assert not client.settled()
    assert (client.report()["state"], client.report()["etags"]) == ("locked", {})
    client.set_token(player_token(server, ground))
    assert client.settled()
    client.set_token("")
    eventually(lambda: client.report()["state"] == "locked")


@pytest.mark.slow
def test_a_replaced_token_carries_the_stream_past_the_old_ones_end(client, server, token, ground):
    expiry = time.time() + 4
    client.join(server.url, ground, token=player_token(server, ground, exp=expiry))
    assert client.settled()
    client.set_token(token + "\n")
    while time.time() < expiry + 1:
        assert client.report()["state"] == "ready"
        time.sleep(0.05)


def test_a_bad_setting_fails_with_its_name(client, server, token, ground):
    client.join(server.url, ground, token=token, radius=500)
    assert not client.settled()
    report = client.report()
    assert report["state"] == "failed"
    assert "radius" in report["detail"]
    client.new_errors()
