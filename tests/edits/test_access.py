import re
import subprocess
import sys
import time

import jwt
import pytest

from tests.support.editing import bearer, edit, fill, post_edits, read_cell, set_cell
from tests.support.programs import ROOT
from tests.support.server import chunkserve

SECRET = "a secret that is shared with the game's backend"
BOX = {"min": [-10, 500, 1000], "max": [9, 519, 1019]}


def player(name, **claims):
    return {"role": "player", "sub": name, "exp": time.time() + 3600, "box": BOX, "rate": 1000} | claims


def without(claims, name):
    return {key: value for key, value in claims.items() if key != name}


def assert_refused(server, response, status, cause):
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert read_cell(server, (0, 519, 1000))["side_a"] == 0


@pytest.mark.parametrize(
    ("authorization", "cause"),
    [
        (None, "chunkserve token"),
        ("Basic YTpi", "Bearer"),
        ("Bearer", "not a JWT"),
        ("Bearer rubbish", "not a JWT"),
        (f"Bearer {jwt.encode({'role': 'admin'}, SECRET)}", "not signed with this world's secret"),
        (f"Bearer {jwt.encode({'role': 'admin'}, None, 'none')}", "not valid"),
    ],
)
@pytest.mark.slow
def test_edit_without_a_token_of_this_world_is_a_401(server, authorization, cause):
    headers = {"Authorization": authorization} if authorization else {}
    response = server.http.post("/v1/edits", json={"ops": [set_cell((0, 519, 1000), 3)]}, headers=headers)
    assert_refused(server, response, 401, cause)
    assert response.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("claims", "status", "cause"),
    [
        (player("a", exp=1), 401, "expired"),
        ({"role": "admin", "exp": 1}, 401, "expired"),
        (without(player("a"), "exp"), 401, "exp is missing"),
        (without(player("a"), "role"), 401, "role"),
        (player("a", aud="the shop"), 401, "another service"),
        (player("a", rate=0), 401, "rate"),
        *((player(name), 401, "keeps this name") for name in ("admin", "import", "verify", ":falling")),
        *(
            ({"role": "admin", "sub": name}, 401, "keeps this name")
            for name in ("import", "verify", ":falling")
        ),
        (without(player("a"), "box"), 403, "may only read"),
        (player("a", max_cells=3), 403, "covers 4 cells, and this token allows 3"),
    ],
)
def test_token_whose_claims_do_not_allow_the_batch_is_refused(server, claims, status, cause):
    response = post_edits(
        server, *[fill((0, 519, 1000), (1, 519, 1000), 3)] * 2, headers=bearer(server, claims)
    )
    assert_refused(server, response, status, cause)


def test_token_that_was_accepted_still_expires(server):
    claims = player("brief", exp=time.time() + 1)
    headers = bearer(server, claims)
    assert post_edits(server, headers=headers).status_code == 200 or time.time() > claims["exp"]
    time.sleep(max(0, claims["exp"] - time.time()))
    assert post_edits(server, headers=headers).status_code == 401


@pytest.mark.parametrize(
    ("op", "status"),
    [
        (fill((-10, 500, 1000), (9, 500, 1019), 3), 200),
        (fill((4086, 518, 1000 - 4096), (4105, 518, 1019 - 4096), 3), 200),
        ({"op": "sphere", "center": [0, 505, 1010], "radius": 5, "cell": 3}, 200),
        ({"op": "sphere", "center": [0, 505, 1010], "radius": 6, "cell": 3}, 403),
        *(
            (set_cell(at, 3), 403)
            for at in [(-11, 500, 1000), (10, 500, 1000), (0, 499, 1000), (0, 520, 1000)]
        ),
        *((set_cell(at, 3), 403) for at in [(0, 500, 999), (0, 500, 1020), (0, 500 - 4096, 1000)]),
        (fill((9, 500, 1000), (4086, 500, 1000), 3), 403),
    ],
)
def test_player_edits_inside_their_box_on_any_lap_and_nowhere_else(server, op, status):
    response = post_edits(server, set_cell((0, 500, 1000), 3), op, headers=bearer(server, player("builder")))
    assert response.status_code == status


def test_players_do_not_share_idempotency_keys(server):
    for x, name in enumerate(("ada", "bob", "mod")):
        headers = bearer(server, player(name)) | {"Idempotency-Key": "1"}
        assert edit(server, set_cell((x, 517, 1019), 3), headers=headers)["changed"] == 1
    headers = bearer(server, {"role": "admin", "sub": "mod"}) | {"Idempotency-Key": "1"}
    assert edit(server, set_cell((5, 517, 1019), 3), headers=headers)["changed"] == 1


def test_rate_is_shared_by_servers_and_spares_other_players(server, start_server):
    other = start_server(location=server.location)
    slow = bearer(server, player("slow", rate=0.002))
    assert post_edits(server, headers=slow).status_code == 200
    for either in (server, other):
        response = post_edits(either, set_cell((0, 519, 1000), 3), headers=slow)
        assert_refused(server, response, 429, "0.002 batches a second")
        assert 300 < int(response.headers["Retry-After"]) <= 500
    assert post_edits(server, headers=bearer(server, player("other", rate=0.002))).status_code == 200


def test_player_gets_a_burst_and_then_their_rate(server):
    headers, statuses, start = bearer(server, player("eager", rate=5)), [], time.time()
    while statuses.count(200) < 7:
        statuses.append(post_edits(server, headers=headers).status_code)
        assert statuses.count(200) <= 5 + 5 * (time.time() - start)
        assert time.time() < start + 60
    assert statuses[:5] == [200] * 5


def test_token_verb_prints_one_token_that_works(server):
    flags = (
        "--player",
        "ada",
        "--box",
        "9,516,1019,-10,516,1000",
        "--max-cells",
        20,
        "--rate",
        50,
        "--expires",
        "2h",
    )
    [token] = chunkserve("token", *server.place, *flags).stdout.splitlines()
    claims = jwt.decode(token, options={"verify_signature": False})
    assert claims.pop("exp") == pytest.approx(time.time() + 7200, abs=300)
    box = {"min": [-10, 516, 1000], "max": [9, 516, 1019]}
    assert claims == {"role": "player", "sub": "ada", "box": box, "max_cells": 20, "rate": 50}
    assert (
        edit(server, set_cell((9, 516, 1000), 3), headers={"Authorization": f"Bearer {token}"})["changed"]
        == 1
    )


@pytest.mark.parametrize(
    ("flags", "secret", "cause"),
    [
        ((), "", "no world"),
        ((), "short", "at least 32"),
        (("--rate", 5), SECRET, "need --player"),
        (("--player", "ada", "--box", "1,2,3"), SECRET, "six whole numbers"),
        (("--player", "admin"), SECRET, "keeps this name"),
        (("--expires", "soon"), SECRET, "such as 90s"),
    ],
)
def test_token_verb_names_what_is_wrong(tmp_path, flags, secret, cause):
    run = chunkserve("token", *flags, env={"CHUNKSERVE_SECRET": secret}, cwd=tmp_path)
    assert (run.returncode, run.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert cause in run.stderr and "Traceback" not in run.stderr


def test_private_server_with_a_given_secret_admits_its_tokens_only_and_logs_none(start_server, tmp_path):
    variables = {"CHUNKSERVE_SECRET": SECRET}
    server = start_server("--private", "--generator", "classic", "--log-format", "json", env=variables)
    recipe = re.search(r"```python\n(.*?)```", (ROOT / "docs/access.md").read_text(), re.DOTALL)[1]
    minted = subprocess.check_output([sys.executable, "-c", recipe], env=variables, text=True).strip()
    admin = chunkserve("token", env=variables, cwd=tmp_path).stdout.strip()
    for token in (minted, admin):
        headers = {"Authorization": f"bearer {token}"}
        edit(server, set_cell((0, 100, 0), 3), headers=headers)
        for path in ("/v1/world", "/v1/cells/0/100/0", "/v1/chunks/0/6/0.bytes", "/v1/lod/0/0/0?radius=1"):
            response = server.http.get(path, headers=headers)
            assert response.status_code == 200 and "private" in response.headers["Cache-Control"]
            assert (
                server.http.get(path, headers={"If-None-Match": response.headers["ETag"]}).status_code == 401
            )
            assert server.http.get(path, headers=bearer(server)).status_code == 401
        assert token not in post_edits(server, headers={"Authorization": f"Bearer {token}x"}).text
        server.http.get(f"/v1/world?token={token}")
    assert server.stop() == 0
    signatures = [token.rpartition(".")[2] for token in (minted, admin)]
    for hidden in (SECRET, *signatures, (tmp_path / "world/secret").read_text().strip()):
        assert hidden not in server.log
