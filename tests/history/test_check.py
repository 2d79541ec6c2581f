"""`create_app(check=…)`."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import chunkserve
from chunkserve.http import checks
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


def test_checks_that_hang_fail_their_own_batches_and_hold_up_no_other(site, monkeypatch):
    count, waiting, release = 40, [], threading.Event()
    monkeypatch.setattr(checks, "CHECK_SECONDS", 3)
    site.rules["eve"] = lambda cells: waiting.append(cells) or release.wait(60)
    send = lambda x: post_edits(site, set_cell((x, 92, 0), "lamp"), headers=as_author(site, "eve"))  # noqa: E731
    with ThreadPoolExecutor(count) as pool:
        hung = [pool.submit(send, x) for x in range(count)]
        eventually(lambda: len(waiting) == count)
        assert edit(site, set_cell((0, 92, 0), "brick"))["changed"] == 1
        assert all("took over 3 s" in future.result().json()["detail"] for future in hung)
    assert "still hangs" in send(0).json()["detail"]
    assert edit(site, set_cell((1, 92, 0), "brick"))["changed"] == 1
    release.set()
    eventually(lambda: send(99).is_success)
    assert [read_cell(site, (x, 92, 0))["side_a"] for x in range(3)] == [22, 22, 0]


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
