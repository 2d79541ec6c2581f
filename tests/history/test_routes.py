"""History, rollback and players' rules over HTTP."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import chunkserve
from chunkserve.voxels.stock import Stock
from tests.support.daemons import eventually
from tests.support.editing import bearer, edit, fill, post_edits, read_cell, set_cell
from tests.support.host import Site, hosted

PALETTE = """
[[palette]]
id = 90
name = "Bedrock"
color = "#111111"
breakable = false
data = { hardness = 9.5, drops = ["nothing"], since = 2027-01-02 }
"""
BOX = {"min": [0, -8, 0], "max": [31, 63, 31]}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("game")
    chunkserve.open(folder, create=True, generator="classic").close()
    with (folder / "world.toml").open("a") as config:
        config.write(PALETTE)
    with (
        closing(chunkserve.create_app(folder, tick_rate=0)) as application,
        hosted(application) as url,
        closing(Site(url, folder)) as site,
    ):
        yield site


def player(site, name="ada", **claims):
    return bearer(
        site, {"role": "player", "sub": name, "exp": time.time() + 999, "box": BOX, "rate": 999} | claims
    )


def ask(site, path="/v1/history", status=200, **parameters):
    response = site.http.get(path, params=parameters, headers=bearer(site))
    assert response.status_code == status, response.text
    assert response.headers["Cache-Control"] == "no-store"
    return response.json()


def roll_back(site, **body):
    return site.http.post(
        "/v1/rollback", json=body, headers=bearer(site, {"role": "admin", "sub": "mod"})
    ).json()


def copy(low, high, to, **more):
    return {"op": "copy", "min": low, "max": high, "to": to, **more}


def test_a_players_damage_is_found_and_undone_but_for_what_others_built_since(site):
    edit(site, fill((0, 20, 0), (9, 22, 9), "brick"))
    wrecked = post_edits(site, fill((0, 22, 0), (9, 22, 9), "air"), headers=player(site, "mallory")).json()
    assert (wrecked["removed"], wrecked["placed"]) == ({"brick": 100}, {})
    edit(site, set_cell((5, 22, 5), "lamp"), headers=player(site))
    past = ask(site, min="5,22,5", max="5,22,5")["entries"]
    assert [(entry["author"], "cells" in entry) for entry in past] == [
        ("admin", False),
        ("mallory", True),
        ("ada", True),
    ]
    page = ask(site, f"/v1/history/{past[0]['id']}", after=290)
    assert (len(page["cells"]), page["next"]) == (10, None)

    foreseen = roll_back(site, author="mallory", dry_run=True)
    assert foreseen == {"id": None, "revision": past[2]["revision"], "changed": 99, "kept": 1}
    assert read_cell(site, (0, 22, 0))["side_a"] == 0
    done = roll_back(site, author="mallory")
    assert done == {"id": past[2]["id"] + 1, "revision": foreseen["revision"] + 1, "changed": 99, "kept": 1}
    assert [read_cell(site, (n, 22, n))["side_a"] for n in (0, 5)] == [22, 24]
    assert [entry["id"] for entry in ask(site, author="mod")["entries"]] == [done["id"]]


def test_a_batch_that_is_sent_again_gets_its_first_id_and_makes_no_second_entry(site):
    send = lambda: edit(site, set_cell((0, 30, 0), "glass"), headers={"Idempotency-Key": "k"})  # noqa: E731
    first = send()
    assert (send(), first["placed"]) == (first, {"glass": 1})
    assert ask(site, newest="true", limit=1)["next"] == first["id"]


def test_waiting_feeds_hold_no_threads_and_get_what_another_process_commits(site):
    newest = ask(site, author="nobody")["next"]
    with ThreadPoolExecutor(20) as pool, chunkserve.open(site.location) as world:
        feeds = [pool.submit(ask, site, after=newest, wait=60) for _ in range(20)]
        time.sleep(0.3)
        eventually(lambda: sum(thread.name == "history" for thread in threading.enumerate()) < 5)
        assert not any(feed.done() for feed in feeds)
        world.edit([set_cell((1, 30, 0), "glass")], author="tool")
        for feed in feeds:
            assert [entry["author"] for entry in feed.result()["entries"]] == ["tool"]


@pytest.mark.parametrize("request_line", ["GET /v1/history", "GET /v1/history/1", "POST /v1/rollback"])
def test_only_admins_may_ask(site, request_line):
    for headers, status in (({}, 401), (player(site), 403)):
        assert (
            site.http.request(*request_line.split(), json={"ids": [1]}, headers=headers).status_code == status
        )


@pytest.mark.parametrize(
    ("parameters", "status", "cause"),
    [
        ({"min": "1,2", "max": "1,2,3"}, 422, "three whole numbers"),
        ({"min": "1,2,3"}, 422, "min and max go together"),
        ({"wait": "nan"}, 422, "wait"),
        ({"since": "yesterday"}, 422, "since"),
        ({"since": "2027"}, 422, "since: a time is written like"),
        ({"since": "20270102"}, 422, "since: a time is written like"),
        ({"autor": "ada"}, 422, "autor is unknown"),
        ({"after": 10**9}, 409, "restored from a backup"),
        ({"path": "/v1/history/999999"}, 404, "no entry 999999"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(site, parameters, status, cause):
    assert cause in ask(site, status=status, **parameters)["detail"]


def test_a_number_as_since_does_not_roll_back_all_since_1970(site):
    assert "since: a time is written like" in roll_back(site, since=2)["detail"]


def test_a_rollback_takes_its_corners_in_each_form_that_the_schema_lists(site):
    body = site.get("/openapi.json").json()["paths"]["/v1/rollback"]["post"]["requestBody"]
    forms = body["content"]["application/json"]["schema"]["properties"]["min"]["anyOf"]
    corners = {"string": "0,-2,3", "array": [0, -2, 3], "null": None}
    assert {form["type"] for form in forms} == corners.keys()
    for corner in corners.values():
        assert roll_back(site, author="nobody", min=corner, max=corner)["changed"] == 0


def test_a_trimmed_after_is_a_410(tmp_path):
    with chunkserve.open(tmp_path, create=True, generator="classic") as world:
        world.edit([set_cell((0, 99, 0), "brick")])
    with (tmp_path / "world.toml").open("a") as config:
        config.write("\n[history]\nbytes = 1\n")
    chunkserve.open(tmp_path).close()
    with (
        closing(chunkserve.create_app(tmp_path)) as app,
        hosted(app) as url,
        closing(Site(url, tmp_path)) as site,
    ):
        assert ask(site, status=410, after=0)["trimmed"] == 1


def test_the_games_data_is_passed_through(site):
    entry = site.get("/v1/world").json()["palette"][-1]
    assert (entry["breakable"], entry["data"]) == (
        False,
        {"hardness": 9.5, "drops": ["nothing"], "since": "2027-01-02"},
    )


AT, BEDROCK, SAND, LAMP, HOLE = [20, 40, 20], [21, 40, 20], [22, 40, 20], [23, 40, 20], [20, -6, 20]
OUTSIDE = [32, 40, 20]
WEDGE = {"type": 1, "rotation": 4, "side_a": 3, "side_b": 0}


@pytest.mark.parametrize(
    ("op", "materials", "cause"),
    [
        (set_cell(AT, "sand"), None, "'sand': it moves"),
        (set_cell(AT, "sea"), None, "'sea': it moves"),
        (set_cell(AT, WEDGE | {"side_b": 8}), None, "'water': it moves"),
        (set_cell(AT, 200), None, "no entry"),
        (set_cell(AT, 200), [200], "no entry"),
        (set_cell(AT, "bedrock"), None, "not breakable"),
        (set_cell(AT, "stone"), ["brick"], "do not list it"),
        (set_cell(AT, "stone"), [], "do not list it"),
        (set_cell(BEDROCK, "air"), ["bedrock"], "cannot change 'Bedrock'"),
        (set_cell(BEDROCK, {"type": 2, "rotation": 0, "side_a": 90, "side_b": 90}), None, "cannot change"),
        ({"op": "sphere", "center": AT, "radius": 1, "cell": "air"}, None, "cannot change"),
        (fill(AT, LAMP, "stone") | {"replace": ["bedrock"]}, None, "cannot change"),
        (fill(AT, LAMP, "water") | {"replace": ["lamp"]}, None, "it moves"),
        (copy(BEDROCK, BEDROCK, AT), None, "not breakable"),
        (copy(SAND, SAND, AT), None, "it moves"),
        (copy(LAMP, LAMP, AT), ["brick"], "do not list it"),
        (copy(AT, AT, BEDROCK), None, "cannot change"),
        (copy(OUTSIDE, OUTSIDE, AT), None, "leaves this token's box"),
        (copy(AT, AT, OUTSIDE), None, "leaves this token's box"),
        (copy([0, 40, 0], [0, 40, 9], [25, 40, 0], turn=1), None, "leaves this token's box"),
        (copy([0, 0, 0], [31, 9, 31], [0, 50, 0]), None, "this token allows 4,096"),
        ({"op": "reset", "min": AT, "max": BEDROCK}, None, "cannot change"),
        ({"op": "reset", "min": HOLE, "max": HOLE}, ["brick"], "'grass'"),
        ({"op": "reset", "min": LAMP, "max": OUTSIDE}, None, "leaves this token's box"),
    ],
)
def test_no_op_lets_a_player_read_place_or_break_past_their_token(site, op, materials, cause):
    scene = [
        (AT, "air"),
        (BEDROCK, "bedrock"),
        (SAND, "sand"),
        (LAMP, "lamp"),
        (OUTSIDE, "lamp"),
        (HOLE, "air"),
    ]
    revision = edit(site, *(set_cell(at, cell) for at, cell in scene))["revision"]
    digging = set_cell((9, -7, 9), "air")
    response = post_edits(site, digging, op, headers=player(site, materials=materials))
    assert response.status_code == 403
    assert cause in response.json()["detail"]
    assert site.get("/v1/world").json()["revision"] == revision


FLOWED_SEA = {"type": 1, "rotation": 16, "side_a": Stock.SEA, "side_b": Stock.SEA}
STONE = WEDGE | {"side_b": 3}


@pytest.mark.parametrize(
    ("before", "after", "material"),
    [
        (FLOWED_SEA, FLOWED_SEA | {"rotation": 0}, "sea"),
        (FLOWED_SEA, "sea", "sea"),
        (FLOWED_SEA, FLOWED_SEA | {"side_b": 0}, "sea"),
        (STONE, STONE | {"type": 2}, "stone"),
        (STONE, WEDGE, "stone"),
        (WEDGE, WEDGE | {"rotation": 7}, "stone"),
        (WEDGE, WEDGE | {"side_a": 0, "side_b": 3}, "stone"),
    ],
)
def test_to_change_a_cell_in_any_byte_is_to_place_it(site, before, after, material):
    edit(site, fill((19, 57, 19), (21, 59, 21), "brick"), set_cell(at := (20, 58, 20), before))
    refusal = post_edits(site, set_cell(at, after), headers=player(site, materials=[]))
    assert (refusal.status_code, refusal.json().get("material")) == (403, material)
    assert edit(site, set_cell(at, after), headers=player(site, materials=[material]))["changed"] == 1


def test_a_player_may_place_what_is_listed_and_dig_anything_breakable(site):
    shore = set_cell((10, 50, 10), WEDGE | {"side_b": 8})
    edit(site, shore, fill((11, 50, 10), (12, 50, 10), "stone"), set_cell((13, 50, 10), "bedrock"))
    digging = fill((10, 50, 10), (13, 50, 10), "air") | {"replace": ["stone"]}
    assert edit(site, digging, headers=player(site, materials=[]))["removed"] == {"stone": 2.5}
    ops = [set_cell((x, 51, 10), cell) for x, cell in enumerate(["sand", "water", "bedrock"])]
    listed = player(site, materials=[" Sand", 8, "bedrock", "unheard of"])
    assert edit(site, *ops, headers=listed)["placed"] == {"sand": 1, "water": 1, "Bedrock": 1}
