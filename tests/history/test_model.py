"""Random batches and rollbacks against a plain model, on ground that lies across the wrap."""

import os
import random

import numpy as np
import pytest

from tests.support.opened import opened_by
from tests.support.plain_world import PlainWorld, changes_in, read_cells

STEPS = 600 if os.environ.get("LONG_TESTS") else 90
AUTHORS = ["ada", "bob", "çéline"]
LOW, HIGH = (2038, -10, -10), (2057, 9, 9)
MATERIALS = ["air", "air", "grass", "grass", "stone", "glass", 250]


def random_box(rng, most=9):
    """On any lap."""
    shape = [rng.randint(1, most) for _ in range(3)]
    low = [rng.randint(a, b + 1 - n) for a, b, n in zip(LOW, HIGH, shape, strict=True)]
    low[0] += 4096 * rng.randint(-2, 1)
    low[2] += 4096 * rng.choice([0, 1, -500_000])
    return {"min": low, "max": [a + n - 1 for a, n in zip(low, shape, strict=True)]}


def random_op(rng):
    sides = {side: rng.choice([0, 1, 3, 22]) for side in ("side_a", "side_b")}
    cell = rng.choice(
        [*MATERIALS, *[{"type": rng.choice([1, 9]), "rotation": rng.randrange(24), **sides}] * 4]
    )
    replace = {"replace": rng.sample(MATERIALS, rng.randint(1, 3))} if rng.random() < 0.5 else {}
    corner = [rng.randint(low, high - 8) for low, high in zip(LOW, HIGH, strict=True)]
    center, radius = [along + 4 for along in corner], rng.choice([0, 0.9, 1, 1.5, 3, 4.25])
    single = {"op": "set", "at": random_box(rng, 1)["min"], "cell": cell}
    return rng.choice(
        [
            *[single] * 3,
            {"op": "fill", "cell": cell, **random_box(rng), **replace},
            {"op": "fill", "cell": cell, **random_box(rng, 20), **replace},
            {"op": "sphere", "cell": cell, "center": center, "radius": radius, **replace},
            {
                "op": "copy",
                **random_box(rng),
                "to": corner,
                "turn": rng.randrange(4),
                "air": rng.random() < 0.6,
            },
            {"op": "reset", **random_box(rng, 14)},
        ]
    )


def random_matching(rng):
    choices = [{"author": rng.choice(AUTHORS)}, random_box(rng, rng.choice([1, 3, 20]))]
    return {
        name: value for choice in rng.sample(choices, rng.randint(1, 2)) for name, value in choice.items()
    }


def all_entries(world, limit, **matching):
    page = world.history(limit=limit, **matching)
    while page["entries"]:
        yield from page["entries"]
        page = world.history(after=page["next"], limit=limit, **matching)


def paged_cells(world, entry_id, limit, **box):
    cells, after = [], 0
    while after is not None:
        page = world.history_entry(entry_id, after=after, limit=limit, **box)
        cells, after = cells + page["cells"], page["next"]
    return changes_in(cells)


def test_batches_rollbacks_and_rollbacks_of_those_equal_the_model(either_world, store_location):
    world, rng = either_world, random.Random("://" in store_location)
    model, rollback_ids = PlainWorld(read_cells(world, LOW, HIGH)), []
    for step in range(STEPS):
        author, dice = rng.choice(AUTHORS), rng.random()
        if dice < 0.7 or step < 10:
            ops = [random_op(rng) for _ in range(rng.choice([1, 1, 4]))]
            answer, expected = world.edit(ops, author=author), model.edit(ops, author)
        else:
            matching = random_matching(rng)
            if dice > 0.85:
                ids = rng.sample(range(1, len(model.entries) + 1), 2) + rollback_ids[-2:]
                matching = {"ids": ids} | rng.choice([{}, {}, matching])
            foreseen = world.rollback(**matching, dry_run=True)
            assert foreseen["revision"] == len(model.entries)
            answer, expected = world.rollback(**matching, by=author), model.rollback(author, **matching)
            assert foreseen == expected | {"id": None, "revision": foreseen["revision"]}
            rollback_ids += filter(None, [answer["id"]])
        assert answer == expected | {"revision": len(model.entries)}
        assert read_cells(world, LOW, HIGH) == model.cells
        if step % 20 == 0:
            opened_by(world).history.upkeep.merge()
    assert len(rollback_ids) > 5

    entries = list(all_entries(world, 17))
    assert [entry["id"] for entry in entries] == list(range(1, len(model.entries) + 1))
    for entry, (author, changes) in zip(entries, model.entries, strict=True):
        assert (entry["author"], entry["changed"], entry["revision"]) == (author, len(changes), entry["id"])
        corners = [extreme(list(changes), axis=0).tolist() for extreme in (np.min, np.max)]
        assert [entry["min"], entry["max"]] == corners
        assert ("cells" in entry) == (len(changes) <= 256)
        assert (
            changes_in(entry["cells"]) if "cells" in entry else paged_cells(world, entry["id"], 700)
        ) == changes
    for _ in range(25):
        matching = random_matching(rng)
        expected = model.matching(**matching)
        assert [entry["id"] for entry in all_entries(world, 1000, **matching)] == list(expected)
        newest = world.history(newest=True, limit=3, **matching)["entries"]
        assert [entry["id"] for entry in newest] == list(expected)[-3:]
        matching.pop("author", None)
        for entry_id in list(expected)[:2]:
            assert paged_cells(world, entry_id, 37, **matching) == expected[entry_id]

    world.rollback(since="1999-01-01T00:00:00Z")
    assert read_cells(world, LOW, HIGH) == model.generated
    assert opened_by(world).read(lambda snapshot: len(snapshot.edits)) == 0


@pytest.mark.parametrize("low", [(3, 40, 5), (2044, 40, -2050), (-3, 40, 4093)])
@pytest.mark.parametrize("shift", [(0, 0, 0), (2, 1, -1), (40, 0, 0)])
def test_four_turns_of_copy_give_the_original_cells(world, low, shift):
    rng = np.random.default_rng(1)
    cells = rng.integers(0, [256, 24, 3, 3], (7, 3, 5, 4)).astype(np.uint8)
    world.write(low, cells)
    at, shape = np.array(low), np.array(cells.shape[:3])
    for turn in range(4):
        world.edit([{"op": "copy", "min": at, "max": at + shape - 1, "to": at + shift, "turn": 1}])
        at, shape = at + shift, shape[::-1]
        assert np.array_equal(world.read(at, at + shape - 1), cells) == (turn == 3)


def test_a_turned_ramp_leads_the_way_that_its_box_was_turned(world):
    ramp = {"type": 1, "rotation": 7, "side_a": 3, "side_b": 0}  # falls towards +x
    turning = {"op": "copy", "min": [0, 50, 0], "max": [0, 50, 0], "to": [5, 50, 0], "turn": 1}
    world.edit([{"op": "set", "at": [0, 50, 0], "cell": ramp}, turning])
    [hit] = world.query([{"kind": "ray", "origin": [5.5, 60, 0.5], "direction": [0, -1, 0]}])
    assert hit["normal"] == pytest.approx([0, 0.5**0.5, -(0.5**0.5)])
