"""What history holds, for how long and in how many bytes."""

import random
import threading
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import chunkserve
from chunkserve.simulation.simulator import Simulator
from chunkserve.world.config.accepting import Proposal
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.history import segments, upkeep
from chunkserve.world.history.reading import Selection
from tests.support.daemons import eventually
from tests.support.editing import fill, set_cell
from tests.support.opened import open_library, opened_by

DAY_MS = 86_400_000


def configure(world, more):
    inner = opened_by(world)
    inner.replace_config(Proposal(inner.store.document("world.toml") + more.encode()))


def tidy(world):
    opened_by(world).history.upkeep.merge()
    opened_by(world).history.upkeep.trim()


def ids(world, **matching):
    return [entry["id"] for entry in world.history(limit=1000, **matching)["entries"]]


def settle(world):
    simulator = Simulator(opened_by(world))
    while not simulator.is_idle:
        simulator.tick()


@pytest.fixture
def edit_at(monkeypatch):
    """Makes an entry so many days ago."""

    def edit(world, days_ago, *ops, **options):
        with monkeypatch.context() as patch:
            patch.setattr(segments, "now_ms", lambda: int(time.time() * 1000 - days_ago * DAY_MS))
            return world.edit(ops, **options)

    return edit


def test_an_entry_says_who_changed_what_and_when(world):
    before = world.read((4, 9, -2), (4, 9, -2)).ravel().tolist()
    world.edit([set_cell((4100, 9, -2), "lamp")], author="ada")
    [entry] = world.history()["entries"]
    text = entry.pop("time")
    assert len(text) == len("2027-01-02T09:00:00.123Z")
    assert timedelta(0) <= datetime.now(UTC) - datetime.fromisoformat(text) < timedelta(minutes=5)
    lamp = {"type": 1, "rotation": 0, "side_a": 24, "side_b": 24}
    assert entry == {
        "id": 1, "revision": 1, "author": "ada", "changed": 1, "min": [4, 9, -2], "max": [4, 9, -2],
        "cells": [{"at": [4, 9, -2], "before": dict(zip(lamp, before, strict=True)), "after": lamp}],
    }  # fmt: skip
    assert ids(world, since=text) == [1]
    assert ids(world, since=datetime.fromisoformat(text) + timedelta(milliseconds=1)) == []


def test_batches_of_one_commit_are_an_entry_each_even_if_they_cancel_out(world):
    inner = opened_by(world)
    batches = [EditBatch(ops=[set_cell((0, 99, 0), cell)]) for cell in ("brick", "no such", "air", "air")]
    waiting = inner.transact(lambda _: [inner.submit(batch.apply) for batch in batches]).result
    assert [future.exception() is None for future in waiting] == [True, False, True, True]
    assert [(entry["id"], entry["revision"]) for entry in world.history()["entries"]] == [(1, 1), (2, 1)]
    assert (world.revision, len(inner.snapshot().edits)) == (1, 0)


def test_entries_past_their_days_go_and_whoever_reaches_for_them_is_told(either_world, edit_at):
    world = either_world
    for number, days_ago in enumerate([33, 31, 29, 0]):
        edit_at(world, days_ago, set_cell((number, 99, 0), "brick"), author="ada")
    tidy(world)
    assert ids(world) == ids(world, after=2) == [3, 4]
    for call in (
        lambda: ids(world, after=1),
        lambda: world.history_entry(2),
        lambda: world.rollback(ids=[2, 3]),
    ):
        with pytest.raises(chunkserve.Trimmed, match="entry 2"):
            call()
    with pytest.raises(chunkserve.Trimmed, match="Give `since` as") as refusal:
        world.rollback(author="ada")
    assert world.revision == 4
    assert world.rollback(author="ada", since=refusal.value.members["since"])["changed"] == 2
    configure(world, "\n[history]\ndays = 7\n")
    eventually(lambda: ids(world) == [4, 5])


def test_ids_go_on_after_all_is_trimmed(either_world):
    configure(either_world, "\n[history]\nbytes = 1\n")
    for number in (1, 2):
        assert either_world.edit([set_cell((number, 99, 0), "brick")])["id"] == number
        tidy(either_world)
        assert either_world.history() == {"entries": [], "next": number}


def test_falling_cells_are_logged_but_push_out_no_entry_of_an_author(world):
    for x in range(3):
        world.edit([fill((20 * x, 60, 0), (20 * x + 7, 63, 7), "sand")], author="ada")
        settle(world)
    authors_ids, falling_ids = ids(world, author="ada"), ids(world, author=":falling")
    assert len(authors_ids) == 3
    assert len(falling_ids) > 50
    configure(world, "\n[history]\nbytes = 6000\n")
    tidy(world)
    page = world.history(after=0)
    assert [entry["id"] for entry in page["entries"] if entry["author"] == "ada"] == authors_ids
    assert page["falling_trimmed"] >= falling_ids[0]
    with pytest.raises(chunkserve.Trimmed):
        world.history(after=0, author=":falling")
    with pytest.raises(chunkserve.Trimmed, match="or an author"):
        world.rollback(min=(0, 0, 0), max=(9, 99, 9))
    assert world.rollback(author="ada")["kept"] == 3 * 256


def test_rollback_by_box_takes_back_sand_that_has_fallen(world):
    world.edit([fill((0, 30, 0), (2, 33, 2), "sand")], author="ada")
    settle(world)
    assert world.rollback(min=(-50, -50, -50), max=(50, 50, 50))["kept"] == 0
    assert opened_by(world).read(lambda snapshot: len(snapshot.edits)) == 0


def test_a_trench_that_the_sea_has_flooded_is_rolled_back(tmp_path):
    low, high = (120, -2, -60), (126, -2, -60)
    with open_library(tmp_path, seed=0) as world:
        generated = world.read(low, high)
        dug = world.edit([fill(low, high, "air")], author="ada")
        settle(world)
        assert (world.read(low, high)[..., 2] == 5).all()
        assert "sea" not in dug["placed"]
        assert world.rollback(author="ada")["kept"] == 0
        assert np.array_equal(world.read(low, high), generated)


def test_an_id_stays_in_use_for_as_long_as_an_entry_has_it(world):
    original = opened_by(world).store.document("world.toml")
    configure(world, '\n[[palette]]\nid = 90\nname = "gold"\ncolor = "#e8c547"\n')
    for cell in ("gold", "air"):
        world.edit([set_cell((0, 99, 0), cell)])
    with pytest.raises(chunkserve.Problem, match="gold"):
        opened_by(world).replace_config(Proposal(original))
    configure(world, "\n[history]\nbytes = 1\n")
    tidy(world)
    opened_by(world).replace_config(Proposal(original))
    assert "gold" not in [material["name"] for material in world.palette]


def test_a_search_that_merges_overtake_misses_and_repeats_nothing(either_world, monkeypatch):
    monkeypatch.setattr(upkeep, "MERGED_RECORDS", 7)
    monkeypatch.setattr(upkeep, "MERGE_AFTER_SEGMENTS", 1000)
    tidy(either_world)
    history = opened_by(either_world).history
    for x in range(30):
        either_world.edit([set_cell((x, 99, 0), "brick")], author="ab"[x % 2])
    searches = [history.entries(Selection(author=author)) for author in (None, "b")]
    found = [[next(search).id for _ in range(2)] for search in searches]
    history.upkeep.merge()
    assert len(list(opened_by(either_world).store.history.all_labels(0))) < 8
    for first, search, step in zip(found, searches, (1, 2), strict=True):
        assert first + [entry.id for entry in search] == list(range(step, 31, step))


def test_one_cell_of_an_entry_that_spans_many_reads_is_found(either_world):
    cells = np.random.default_rng(1).integers(1, 24, (64, 32, 64, 4)).astype(np.uint8)
    either_world.write((0, 100, 0), cells)
    [cell] = either_world.history_entry(1, min=(63, 130, 62), max=(63, 130, 62))["cells"]
    assert list(cell["after"].values()) == cells[63, 30, 62].tolist()
    assert either_world.rollback(ids=[1])["changed"] == cells.size // 4


def test_history_takes_under_100_bytes_an_edit_and_a_byte_a_filled_cell(tmp_path):
    rng, path = random.Random(1), tmp_path / "history.sqlite"
    with open_library(tmp_path, generator="classic") as world:
        world.edit([fill((0, -32, 0), (127, 31, 127), "brick")])  # over cells of random rotations
    assert (filled_bytes := path.stat().st_size) <= 128 * 64 * 128
    with open_library(tmp_path) as world:
        batches = (
            EditBatch(ops=[set_cell([rng.randrange(-40, 0) for _ in "xyz"], 9 + n % 200)])
            for n in range(1000)
        )
        for future in [
            opened_by(world).submit(batch.apply, author=f"player {rng.randrange(50)}") for batch in batches
        ]:
            future.result()
    assert path.stat().st_size - filled_bytes <= 100 * 1000


def test_a_wait_ends_with_the_first_matching_entry_or_with_the_world(world):
    def edit_later():
        for x, author in enumerate(["bob", "ada"]):
            time.sleep(0.05)
            world.edit([set_cell((x, 99, 0), "brick")], author=author)
        time.sleep(0.3)
        world.close()

    assert world.history(wait=0.02) == {"entries": [], "next": 0}
    (editing := threading.Thread(target=edit_later)).start()
    assert ids(world, author="ada", wait=60) == [2]
    assert world.history(after=2, wait=60) == {"entries": [], "next": 2}
    editing.join()


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        ("history", {"min": (0, 0, 0)}, "min and max go together"),
        ("history", {"min": (1, 0, 0), "max": (0, 0, 0)}, "x runs from 1 to 0"),
        ("history", {"since": datetime(2027, 1, 1)}, "timezone"),
        ("history", {"limit": 1001}, "limit"),
        ("history", {"after": 1}, "last entry is 0"),
        ("history", {"author": "\ud800"}, "author"),
        ("history_entry", {"id": 1}, "no entry 1"),
        ("history_entry", {"id": 0}, "no entry 0"),
        ("rollback", {"ids": [0]}, "no entry 0"),
        ("rollback", {}, "say what to roll back"),
        ("rollback", {"ids": []}, "ids"),
        ("rollback", {"ids": [7]}, "no entry 7"),
        ("rollback", {"author": "ada", "by": ":falling"}, "falling cells"),
        ("edit", {"ops": [], "author": ":falling"}, "falling cells"),
        *(("edit", {"ops": [], "author": name}, "keeps this name") for name in ("admin", "import", "verify")),
        ("write", {"origin": (0, 0, 0), "cells": [[[1]]], "author": "admin"}, "keeps this name"),
        ("rollback", {"author": "ada", "by": "import"}, "keeps this name"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(world, call, arguments, cause):
    with pytest.raises(chunkserve.Problem, match=cause):
        getattr(world, call)(**arguments)
