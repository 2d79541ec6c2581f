"""Rollbacks that are too large for one commit."""

import tracemalloc
from contextlib import closing

import numpy as np
import pytest

import chunkserve
from chunkserve.world.history import rollback
from tests.support.editing import bearer, fill, set_cell
from tests.support.host import Site, hosted
from tests.support.server import chunkserve as run

LAYERS = range(320, 400, 16)


def scatter(world):
    """One brick in each of 5,120 chunks, of which Ada then changes one."""
    for y in LAYERS:
        world.edit(
            [set_cell((16 * x, y, 16 * z), "brick") for x in range(32) for z in range(32)], author="mal"
        )
    world.edit([set_cell((0, LAYERS[0], 0), "lamp")], author="ada")


def count_scattered(world):
    return sum(np.count_nonzero(world.read((0, y, 0), (511, y, 511))[..., 2]) for y in LAYERS)


@pytest.mark.slow
def test_the_library_undoes_scattered_edits_in_parts_and_can_undo_that(either_world):
    scatter(either_world)
    foreseen, answer = (either_world.rollback(author="mal", dry_run=dry_run) for dry_run in (True, False))
    assert (foreseen["changed"], foreseen["kept"]) == (answer["changed"], answer["kept"]) == (5119, 1)
    assert (answer["ids"], answer["id"], count_scattered(either_world)) == (list(range(7, 17)), 16, 1)
    assert either_world.rollback(ids=answer["ids"])["changed"] == 5119
    assert count_scattered(either_world) == 5120


@pytest.mark.slow
def test_the_command_shows_and_undoes_all_the_parts(world, tmp_path):
    scatter(world)
    printed = run("rollback", "--author", "mal", "--yes", "--world", tmp_path / "world").stdout
    assert "Would change 5,119 cells, in 0,320,0 to 496,384,496\n  removing 5,119 brick\n" in printed
    assert "kept 1; `chunkserve rollback 7 8 9 10 11 12 13 14 15 16` undoes this" in printed
    assert count_scattered(world) == 1


@pytest.mark.slow
def test_a_rollback_over_http_that_stops_part_way_says_so_and_can_be_sent_again(world, tmp_path):
    checked = []

    def check(_author, cells):
        checked.append(len(cells))
        if len(checked) == 3:
            raise chunkserve.Refused("not now")

    scatter(world)
    with (
        closing(chunkserve.create_app(tmp_path / "world", check=check)) as application,
        hosted(application) as url,
        closing(Site(url, tmp_path / "world")) as site,
    ):
        stopped, again = (
            site.http.post("/v1/rollback", json={"author": "mal"}, headers=bearer(site)).json()
            for _ in range(2)
        )
    assert (stopped["status"], stopped.get("ids")) == (403, [7, 8])
    assert "after 1,023 cells" in stopped["detail"]
    assert (again["changed"], count_scattered(world)) == (5119 - 1023, 1)


@pytest.mark.slow
def test_many_changes_of_the_same_cells_are_undone_without_holding_them_all(world):
    box = (-64, 320, -64), (63, 351, 63)
    for number in range(40):
        world.edit([fill(*box, 1 + number % 2)], author="mal")
    tracemalloc.start()
    try:
        answer = world.rollback(author="mal")
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (answer["changed"], answer["kept"], world.read(*box)[..., 2:].any()) == (128 * 128 * 32, 0, False)
    assert peak_bytes < 40 * answer["changed"]  # under a byte for each cell of each entry


@pytest.mark.parametrize("limits", [(2, 999, 9999), (999, 9, 9999), (999, 999, 50)])
def test_parts_leave_the_cells_that_one_commit_would(tmp_path, monkeypatch, limits):
    def outcome(name):
        rng = np.random.default_rng(1)
        with chunkserve.open(tmp_path / name, create=True, generator="classic") as world:
            for low in rng.integers(-20, 12, (40, 3)).tolist():
                ops = [fill(low, [each + 8 for each in low], int(rng.integers(4)))]
                world.edit(ops, author="ada" if rng.random() < 0.3 else "mal")
            answer = world.rollback(author="mal")
            return (
                "ids" in answer,
                answer["changed"],
                answer["kept"],
                world.read([-20] * 3, [20] * 3).tobytes(),
            )

    is_split, *whole = outcome("whole")
    monkeypatch.setattr(rollback, "WHOLE_LIMITS", limits)
    monkeypatch.setattr(rollback, "PART_LIMITS", limits)
    assert not is_split and outcome("parts") == (True, *whole)
