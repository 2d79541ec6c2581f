"""A player pays for a batch by the work that it makes. The rates are so low that time plays no part."""

import json
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import jwt
import pytest

import chunkserve
from chunkserve.world.edits.batch import EditBatch
from tests.support.editing import bearer, edit, fill, post_edits, read_cell, set_cell
from tests.support.host import Site, hosted

BOX = {"min": [-2000, 1200, -2000], "max": [2000, 1400, 2000]}
SCATTERED = [set_cell((16 * x, 1200, 16 * z), "brick") for x in range(32) for z in range(32)]
# One batch takes this long to pay for.
BATCH_SECONDS = 1000


def claims(name, **more):
    return {
        "role": "player",
        "sub": name,
        "exp": time.time() + 600,
        "box": BOX,
        "rate": 1 / BATCH_SECONDS,
    } | more


def owed_batches(response):
    assert response.status_code == 429
    return int(response.headers["Retry-After"]) / BATCH_SECONDS


def copy(low, high, to):
    return {"op": "copy", "min": low, "max": high, "to": to}


@pytest.mark.parametrize(
    ("name", "ops", "more_claims", "batches"),
    [
        ("floor", [fill((1, 1216, 1), (64, 1216, 64), "brick")], {}, 1),
        ("scattered", SCATTERED, {}, 34),
        ("trusted", SCATTERED, {"max_cells": 65_536}, 2),
        ("line", [fill((-1600, 1232, 0), (1599, 1232, 0), "brick")], {}, 6),
        ("copy", [copy((-1600, 1232, 0), (1599, 1232, 0), (-1600, 1248, 0))], {}, 12.5),
        ("wordy", [set_cell((0, 1264, 0), "brick")] * 4096, {}, 6),
        ("conflict", [*SCATTERED[1:], set_cell((0, 1200, 0), "air", expect="lamp")], {}, 34),
    ],
)
@pytest.mark.slow
def test_a_batch_counts_as_several_by_its_chunks_and_bytes(server, name, ops, more_claims, batches):
    headers = bearer(server, claims(name, **more_claims))
    assert post_edits(server, *ops, headers=headers).status_code == (409 if name == "conflict" else 200)
    assert owed_batches(post_edits(server, headers=headers)) == pytest.approx(batches, abs=0.6)


def test_following_spills_counts(server):
    holes = [(16 * x, 1300, 64) for x in range(32)]
    edit(
        server,
        fill((-2, 1299, 62), (520, 1301, 70), "stone"),
        *(set_cell((x, y, 68), "sand") for x, y, _ in holes),
    )
    headers = bearer(server, claims("digger"))
    edit(server, *(set_cell(hole, "air") for hole in holes), headers=headers)
    assert owed_batches(post_edits(server, headers=headers)) == pytest.approx(32 * (1 + 3) / 32, abs=0.6)


@pytest.mark.slow
def test_of_ten_scattered_batches_at_once_on_two_servers_one_is_applied(store_location, start_server):
    secret = "s" * 32
    flags = {"location": store_location, "env": {"CHUNKSERVE_SECRET": secret}}
    servers = [start_server("--generator", "classic", **flags) for _ in range(2)]

    def send(number, name="mallory"):
        headers = {"Authorization": f"Bearer {jwt.encode(claims(name), secret)}"}
        body = json.dumps({"ops": SCATTERED})
        return servers[number % 2].http.post("/v1/edits", content=body, headers=headers)

    with ThreadPoolExecutor(10) as pool:
        assert sorted(answer.status_code for answer in pool.map(send, range(10))) == [200] + [429] * 9
    assert min(owed_batches(send(number)) for number in range(2)) > 33
    assert send(0, "ada").status_code == 200


@pytest.mark.parametrize(("meanwhile", "runs_under_lock"), [((9, 1300, 900), 0), ((0, 1300, 0), 1)])
def test_a_long_batch_runs_under_the_write_lock_only_if_its_ground_has_changed(
    tmp_path, monkeypatch, meanwhile, runs_under_lock
):
    apply, runs = EditBatch.apply, []

    def overtaken_apply(batch, draft):
        apply(batch, draft)
        if len(batch.ops) > 1:
            # Only a change that runs under the lock is called from there.
            runs.append(any(frame.name == "commit" for frame in traceback.extract_stack()))
            if len(runs) == 1:
                edit(site, set_cell(meanwhile, "lamp"))

    with (
        closing(chunkserve.create_app(tmp_path, generator="classic")) as application,
        hosted(application) as url,
        closing(Site(url, tmp_path)) as site,
    ):
        edit(site, set_cell((0, 1300, 0), "brick"))
        monkeypatch.setattr(EditBatch, "apply", overtaken_apply)
        ops = [copy((0, 1300, 0), (0, 1300, 0), (x, 1320, 0)) for x in range(-300, 300)]
        assert edit(site, *ops, headers=bearer(site, claims("ada")))["changed"] == 600
        assert (
            read_cell(site, (-300, 1320, 0))
            == read_cell(site, (299, 1320, 0))
            == read_cell(site, (0, 1300, 0))
        )
    assert sum(runs) == runs_under_lock
