"""Data over HTTP and on the stream: who sees and writes what."""

import json
import random
import re
import time
from contextlib import closing

import pytest
from websockets.exceptions import ConnectionClosed

import chunkserve
from tests.support.data_worlds import by_position, copy, create_world, set_data
from tests.support.editing import bearer, edit, fill, post_edits, set_cell
from tests.support.host import Site, hosted
from tests.support.stream_client import PATIENCE_SECONDS, boxes_of, move, open_stream, token_for

pytestmark = pytest.mark.slow

HIDDEN = "hidden"
PRIVATE = {f"{HIDDEN}-name": f"{HIDDEN}-value", "note": f"{HIDDEN}-note"}


@pytest.fixture(scope="module")
def checked():
    return []


@pytest.fixture(scope="module")
def site(tmp_path_factory, checked):
    folder = create_world(tmp_path_factory.mktemp("data") / "world")
    application = chunkserve.create_app(folder, tick_rate=0, check=lambda _, cells: checked.append(cells[:2]))
    with closing(application), hosted(application) as url, closing(Site(url, folder)) as site:
        yield site


def claims(**more):
    box = {"min": [-999, 0, -999], "max": [999, 999, 999]}
    return {"role": "player", "sub": "ada", "exp": time.time() + 600, "box": box, "rate": 1e6} | more


def as_player(site, *ops, **more):
    return post_edits(site, *ops, headers=bearer(site, claims(**more)))


def listed(site, low, high, headers, **more):
    cells, after = [], ""
    box = {"min": "{},{},{}".format(*low), "max": "{},{},{}".format(*high)}
    while after is not None:
        page = site.http.get("/v1/data", params=box | more | {"after": after}, headers=headers).json()
        cells, after = cells + page["cells"], page["next"]
    return cells


def data_at(site, at):
    return by_position(listed(site, at, at, bearer(site))).get(at)


class Follower:
    """Keeps the data of a stream, as the manual says that a client should."""

    def __init__(self, site, position, token=None, **query):
        self.held, self.regions, self.texts, self.entry_count = {}, set(), [], 0
        query = {"data": "true", "format": "urls", "empty": "true", "radius": 4, "near": 1} | query
        self.socket = open_stream(site, query).__enter__()
        self.socket.send(move(position, token=token))

    def sync(self):
        self.socket.send(json.dumps({"type": "sync", "id": (sync_id := len(self.texts))}))
        while True:
            self.texts.append(self.socket.recv(PATIENCE_SECONDS))
            update = json.loads(self.texts[-1])
            self.regions = self.regions - set(update["remove"]) | {entry["id"] for entry in update["put"]}
            for entry in update.get("data", ()):
                self.entry_count += 1
                self.held[tuple(entry["at"])] = entry
                if entry["data"] is None:
                    del self.held[tuple(entry["at"])]
            if update.get("synced") == sync_id:
                return self.held

    def close(self):
        self.socket.close()


def test_a_player_writes_only_editable_members_and_leaves_the_others(site, checked):
    at, to = (0, 300, 0), (2, 300, 0)
    edit(site, set_cell(at, "chest", data={"label": "a", "items": [1]}))
    assert as_player(site, set_data(at, {"note": "b"}, expect={"label": "a"}), materials=[]).is_success
    [change] = checked[-1]
    assert change["after"]["data"] == change["before"]["data"] | {"note": "b"} == data_at(site, at)
    assert as_player(site, set_cell(at, "chest", data={"label": "c"}), copy(at, at, to)).is_success
    assert (data_at(site, at), data_at(site, to)) == ({"label": "c", "items": [1]}, {"label": "c"})
    for op in (
        set_data(at, {"items": None}),
        set_data(at, {}, expect={"items": [1]}),
        set_cell(to, "chest", data={"items": [1]}),
        set_data((1000, 300, 0), {"label": "d"}),
    ):
        assert as_player(site, op).status_code == 403
    assert as_player(site, set_data(to, {"label": None}), copy(to, to, at)).is_success
    assert data_at(site, at) == {"items": [1]}


def test_a_long_batch_of_a_player_carries_data(site):
    ops = [set_cell((16 * n, 320, 0), "sign", data={"text": n}) for n in range(50)]
    assert as_player(site, *ops).json()["changed"] == 50
    found = listed(site, (0, 320, 0), (999, 320, 0), {})
    assert [cell["data"]["text"] for cell in found] == list(range(50))


def test_what_a_player_stores_is_bounded_and_counts_against_their_rate(site):
    signs = [set_cell((x, 340, 0), "sign", data={"text": "x" * 16_373}) for x in range(16)]
    assert as_player(site, *signs).is_success
    one_more = set_cell((0, 341, 0), "sign", data={"text": ""})
    copies = [copy((0, 340, 0), (15, 340, 0), (16 * n, 340, 0)) for n in range(1, 6)]
    for ops, limit in (([one_more], 256 * 1024), (copies, 1024 * 1024)):
        response = as_player(site, *ops)
        assert (response.status_code, response.json()["limit"]) == (422, limit)
    edit(site, one_more)
    assert as_player(site, copies[0], sub="bo", rate=0.1).is_success
    assert int(as_player(site, one_more, sub="bo", rate=0.1).headers["Retry-After"]) > 60


def test_pages_list_each_cell_once_across_chunks_and_the_wrap(site):
    rng, low, high = random.Random(1), (1900, 390, -60), (2200, 470, 60)
    cells = {tuple(rng.randint(a - 9, b + 9) for a, b in zip(low, high, strict=True)) for _ in range(300)}
    cells |= {(2047 + x, 400, 15) for x in range(20)}
    edit(site, *(set_cell(at, "sign", data={"text": at[0]}) for at in cells))
    inside = sorted(at for at in cells if all(map(lambda a, x, b: a <= x <= b, low, at, high)))
    for limit in (7, 4096):
        found = listed(site, low, high, {}, limit=limit)
        assert sorted(tuple(cell["at"]) for cell in found) == inside
        assert all(cell["data"] == {"text": cell["at"][0]} for cell in found)
    for query in (
        "min=0,0,0",
        "min=1,0,0&max=0,0,0",
        "min=0,0,0&max=4096,0,0",
        "min=0,0,0&max=1,1,1&after=x",
    ):
        assert site.http.get(f"/v1/data?{query}").status_code == 422
    assert site.http.get("/v1/data?min=0,0,0&max=0,0,0", headers={"Authorization": "x"}).status_code == 401


def test_a_change_of_data_changes_no_etag(site):
    paths = "/v1/meshes/0/0/30/0.quads", "/v1/chunks/0/30/0.bytes", "/v1/lod/0/30/0?radius=1"
    edit(site, set_cell((0, 480, 0), "sign"))
    etags = [site.get(path).headers["ETag"] for path in paths]
    edit(site, set_data((0, 480, 0), {"text": "a"}))
    assert [site.get(path).headers["ETag"] for path in paths] == etags


def test_a_stream_holds_what_the_route_lists_for_levels_0_and_1(site):
    rng, sizes = random.Random(2), []
    with closing(Follower(site, (0, 600, 0), radius=12, detail=4)) as follower:
        for step in range(6):
            places = [(rng.randint(-150, 150), rng.randint(590, 610), rng.randint(-9, 9)) for _ in range(30)]
            edit(site, *(set_cell(at, "chest", data={"label": step, "a": 1}) for at in places))
            for at in rng.sample(sorted(follower.held), min(len(follower.held), 6)):
                turned = {"material": "chest", "rotation": step}
                edit(
                    site,
                    rng.choice([set_cell(at, "air"), set_cell(at, turned), set_data(at, {"label": "b"})]),
                )
            follower.socket.send(move((step // 2 * 70, 600, 0)))
            held = follower.sync()
            lows, highs = boxes_of([name for name in follower.regions if name[0] in "01"])
            everything = listed(site, (-200, 590, -9), (200, 610, 9), {})
            chunks = [[each // 16 for each in cell["at"]] for cell in everything]
            is_near = [((lows <= chunk) & (chunk < highs)).all(axis=1).any() for chunk in chunks]
            assert held == {
                tuple(cell["at"]): cell for cell, near in zip(everything, is_near, strict=True) if near
            }
            sizes.append((len(held), len(everything)))
    assert all(0 < near < whole for near, whole in sizes)


def test_a_stream_is_woken_by_public_data_and_follows_its_token(site):
    at = 0, 800, 0
    edit(site, fill(at, at, "chest"), set_data(at, {"items": 1}))
    with closing(Follower(site, at, token_for(site))) as follower:
        assert follower.sync()[at]["data"] == {"items": 1}
        follower.socket.send(json.dumps({"type": "token", "token": token_for(site, claims())}))
        assert follower.sync()[at]["data"] == {}
        edit(site, set_data(at, {"items": 2}))
        assert (follower.sync()[at]["data"], follower.entry_count) == ({}, 2)
        edit(site, set_data(at, {"label": "a"}))
        assert json.loads(follower.socket.recv(PATIENCE_SECONDS))["data"][0]["data"] == {"label": "a"}


def test_no_route_stream_or_error_shows_a_private_member(site):
    at, rock = (8, 904, 8), (9, 904, 8)
    entry = edit(
        site, set_cell(at, "chest", data=PRIVATE | {"label": "open"}), set_cell(rock, "brick", data=PRIVATE)
    )
    values = {"level": 0, "entry_id": entry["id"], "min": "8,904,8", "max": "9,904,8", "radius": 1}
    bodies = {
        "/v1/queries": [{"queries": [{"kind": "ray", "origin": [8.5, 910, 8.5], "direction": [0, -1, 0]}]}],
        "/v1/rollback": [{"ids": [entry["id"]], "dry_run": True}],
        "/v1/edits": [
            {"ops": [op]}
            for op in (
                set_data(at, {}, expect={"note": "guess", "label": "guess"}),
                set_data(at, {}, expect={"items": None}),
                set_data(at, {"label": "x" * 16_370}),
                set_data(rock, {"a": 1}),
                set_cell(at, "air", expect="sign"),
                set_cell(at, "chest", data=[1]),
                copy(at, rock, (8, 904, 10)),
            )
        ],
    }

    def answers(headers):
        for template, methods in site.get("/openapi.json").json()["paths"].items():
            place = dict(zip("xyz", at if "/cells/" in template else (0, 56, 0), strict=True))
            path = re.sub(
                r"\{(\w+)\}", lambda name, known=values | place: str(known.get(name[1], 0)), template
            )
            for method, route in methods.items():
                names = {each["name"] for each in route.get("parameters", ()) if each["in"] == "query"}
                query = {name: values[name] for name in names & values.keys()}
                for body in bodies.get(template, [None]):
                    response = site.http.request(method, path, params=query, json=body, headers=headers)
                    yield template, response.status_code, str(response.headers).encode() + response.content

    for claimed in (None, claims(), {"role": "admin"}):
        token = claimed and token_for(site, claimed)
        found = list(answers(bearer(site, claimed) if claimed else {}))
        with closing(Follower(site, at, token, changes="true", cells="true")) as follower:
            follower.sync()
            edit(site, set_cell(at, {"material": "chest", "rotation": len(str(claimed)) % 24}))
            assert follower.sync()[at]["data"]["label"] == "open"
            follower.socket.send("{}")
            with pytest.raises(ConnectionClosed):
                while True:
                    follower.texts.append(follower.socket.recv(PATIENCE_SECONDS))
        found.append(("stream", 200, "".join(follower.texts).encode()))
        showing = {template for template, _, content in found if HIDDEN.encode() in content}
        if claimed == {"role": "admin"}:
            assert showing >= {"/v1/data", "/v1/edits", "/v1/history", "/v1/history/{entry_id}", "stream"}
        else:
            assert showing == set()
            statuses = {status for template, status, _ in found if template == "/v1/edits"}
            assert statuses == ({200, 403, 409, 422} if claimed else {401})
