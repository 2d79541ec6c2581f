"""`create_app(check=…)`."""

import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing

import httpx
import jwt
import pytest

import chunkserve
from chunkserve.http.access import checks
from chunkserve.http.edit_requests import MAX_WAITING_BYTES
from chunkserve.world.edits.batch import MAX_BATCH_BYTES
from tests.support.daemons import eventually
from tests.support.editing import bearer, edit, fill, post_edits, read_cell, set_cell
from tests.support.host import Site, hosted


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its `rules` has the check for each author."""
    folder, rules = tmp_path_factory.mktemp("checked"), {}

    def check(author, cells):
        return rules[author](cells) if author in rules else None

    with (
        closing(chunkserve.create_app(folder, generator="classic", check=check)) as application,
        hosted(application) as url,
        closing(Site(url, folder)) as site,
    ):
        site.rules = rules
        yield site


def as_author(site, name):
    return bearer(site, {"role": "admin", "sub": name})


def refuse(_cells):
    raise chunkserve.Refused("not on Sundays", day="Sunday")


async def refuse_later(cells):
    await asyncio.sleep(0)
    refuse(cells)


def test_the_check_sees_the_cells_that_history_then_has_and_a_replay_is_not_checked(site):
    seen = []
    site.rules["ada"] = seen.append
    headers = as_author(site, "ada") | {"Idempotency-Key": "once"}
    [answer, _] = [edit(site, fill((14, 90, 0), (17, 90, 0), "brick"), headers=headers) for _ in range(2)]
    [cells] = seen
    listed = site.http.get(f"/v1/history/{answer['id']}", headers=headers).json()["cells"]
    assert list(cells) == cells[:] == listed
    assert (len(cells), cells[-1]["at"], cells[2]["after"]["side_a"]) == (4, [17, 90, 0], 22)


@pytest.mark.parametrize(
    ("rule", "status", "detail"),
    [
        (refuse, 403, "not on Sundays"),
        (refuse_later, 403, "not on Sundays"),
        (lambda cells: cells[0]["password"], 500, "the game's check failed"),
        (lambda cells: next(iter([])), 500, "the game's check failed"),
        (lambda cells: sys.exit(), 500, "the game's check failed"),
        (lambda cells: False, 500, "the game's check failed"),
    ],
)
def test_a_check_that_raises_fails_its_batch_or_rollback(site, rule, status, detail):
    site.rules["bob"] = rule
    entry_id = edit(site, set_cell((0, 91, 0), 1 + read_cell(site, (0, 91, 0))["side_a"] % 2))["id"]
    before, headers = read_cell(site, (0, 91, 0)), as_author(site, "bob")
    for response in (
        post_edits(site, set_cell((0, 91, 0), "lamp"), headers=headers),
        site.http.post("/v1/rollback", json={"ids": [entry_id]}, headers=headers),
    ):
        assert (response.status_code, response.json()["detail"][: len(detail)]) == (status, detail)
    assert read_cell(site, (0, 91, 0)) == before


def test_checks_that_hang_fail_their_own_batches_and_hold_up_no_other_author(site, monkeypatch):
    release = threading.Event()
    site.rules["eve"] = lambda _: release.wait(60)
    send = lambda x: post_edits(site, set_cell((x, 92, 0), "lamp"), headers=as_author(site, "eve"))  # noqa: E731
    monkeypatch.setattr(checks, "CHECK_SECONDS", 0.01)
    assert all("took over 0.01 s" in send(0).json()["detail"] for _ in range(checks.MAX_OVERDUE_CHECKS))
    monkeypatch.undo()
    assert "still hangs" in send(0).json()["detail"]
    assert edit(site, set_cell((0, 92, 0), "brick"))["changed"] == 1
    release.set()
    eventually(lambda: send(99).is_success)
    assert [read_cell(site, (x, 92, 0))["side_a"] for x in range(2)] == [22, 0]


def test_batches_that_wait_for_their_authors_slow_check_take_no_room_from_others(site, monkeypatch):
    release, fitting = threading.Event(), MAX_WAITING_BYTES // MAX_BATCH_BYTES
    monkeypatch.setattr(checks, "CHECK_SECONDS", 60)
    site.rules["sloth"] = lambda _: release.wait(60)

    def send(x):
        body = json.dumps({"ops": [set_cell((x, 95, 0), "lamp")]}).ljust(MAX_BATCH_BYTES)
        return site.http.post("/v1/edits", content=body, headers=as_author(site, "sloth")).status_code

    with ThreadPoolExecutor(fitting + 1) as pool:
        sending = [pool.submit(send, x) for x in range(fitting + 1)]
        first_status = next(as_completed(sending)).result()
        other = post_edits(site, set_cell((0, 96, 0), "brick"))
        release.set()
    assert (first_status, other.status_code) == (503, 200)
    assert [future.result() for future in sending].count(200) == fitting


def test_a_batch_gives_up_waiting_for_its_turn(site, monkeypatch):
    monkeypatch.setattr("chunkserve.http.access.turns.TURN_SECONDS", 0.01)
    headers, answers = as_author(site, "twice"), []
    site.rules["twice"] = lambda _: answers.append(post_edits(site, set_cell((1, 97, 0), 3), headers=headers))
    edit(site, set_cell((0, 97, 0), 3), headers=headers)
    assert [(answer.status_code, "earlier batches" in answer.text) for answer in answers] == [(503, True)]


def test_a_check_sees_every_earlier_batch_of_its_author_on_any_server(either_world, store_location):
    """Ada may have three entries. Her first two checks run at once, and a program adds one during them."""
    secret, overlap = (
        "s" * 32,
        threading.Barrier(2, lambda: either_world.edit([set_cell((0, 98, 0), 3)], author="ada")),
    )

    def check(author, _cells):
        if (count := len(either_world.history(author=author)["entries"])) >= 3:
            raise chunkserve.Refused("no lamps left")
        if count == 0:
            overlap.wait(60)

    with ExitStack() as stack, ThreadPoolExecutor(10) as pool:
        urls = []
        for _ in range(2):
            application = chunkserve.create_app(store_location, secret=secret, check=check)
            urls.append(stack.enter_context(hosted(stack.enter_context(closing(application)))))
        headers = {"Authorization": f"Bearer {jwt.encode({'role': 'admin', 'sub': 'ada'}, secret)}"}

        def place(x):
            body = {"ops": [set_cell((x, 99, 0), "lamp")]}
            return httpx.post(
                f"{urls[x % 2]}/v1/edits", json=body, headers=headers, timeout=60, trust_env=False
            )

        statuses = sorted(answer.status_code for answer in pool.map(place, range(10)))
    assert statuses == [200] * 2 + [403] * 8


def test_an_async_check_runs_on_the_hosts_loop_and_is_cancelled_when_overdue(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "CHECK_SECONDS", 0.1)
    cancelled_on = []

    async def check(_author, _cells):
        try:
            await asyncio.sleep(60)
        finally:
            cancelled_on.append(threading.current_thread().name)

    application = chunkserve.create_app(tmp_path, generator="classic", check=check)
    with closing(application), hosted(application) as url, closing(Site(url, tmp_path)) as site:
        assert post_edits(site, set_cell((0, 99, 0), "lamp")).status_code == 503
        assert "(run)" in eventually(lambda: cancelled_on)[0]


def test_what_commits_is_what_was_approved_even_if_the_cells_change_during_the_check(site):
    seen = []

    def protect_lamps(cells):
        seen.append([cell["before"]["side_a"] for cell in cells])
        if len(seen) == 1:
            edit(site, set_cell((1, 93, 0), "lamp"))
        if 24 in seen[-1]:
            raise chunkserve.Refused("a lamp")

    site.rules["mallory"] = protect_lamps
    edit(site, set_cell((0, 93, 0), "brick"))
    response = post_edits(site, fill((0, 93, 0), (1, 93, 0), "air"), headers=as_author(site, "mallory"))
    assert (response.status_code, seen) == (403, [[22], [22, 24]])
    assert [read_cell(site, (x, 93, 0))["side_a"] for x in range(2)] == [22, 24]


def test_only_changes_to_its_own_cells_have_a_batch_checked_again_and_in_the_end_refused(site):
    calls = []

    def meddle(cells):
        calls.append(cells)
        edit(site, set_cell((0, 94, 0), len(calls)))

    site.rules["slow"] = meddle
    for x, status, call_count in ((1, 200, 1), (0, 503, 6)):
        response = post_edits(site, set_cell((x, 94, 0), "lamp"), headers=as_author(site, "slow"))
        assert (response.status_code, len(calls)) == (status, call_count)
