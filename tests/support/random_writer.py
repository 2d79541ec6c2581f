"""Edits and rolls back without end. A fork server imports this, so that each writer starts warm."""

import random
import sys
import tempfile

from tests.support.editing import fill, set_cell
from tests.support.opened import open_library, opened_by

# Sand that is dropped in the middle stays inside.
LOW, HIGH = (-24, -8, -24), (23, 23, 23)


def write_once(world, rng, author):
    low = [rng.randint(-8, 0), rng.randint(5, 12), rng.randint(-8, 0)]
    high = [along + rng.choice([0, 1, 7]) for along in low]
    match rng.randrange(8):
        case 0:
            return world.rollback(author=author, min=low, max=high, by=author)
        case 1:
            return world.edit([set_cell(low, "sand")], author=author)
        case 2:
            return world.edit([{"op": "reset", "min": low, "max": high}], author=author)
    return world.edit([fill(low, high, rng.choice(["air", "brick", "glass"]))], author=author)


def write_until_killed(location, seed, acknowledgements):
    rng, world = random.Random(seed), open_library(location)
    while True:
        answer = write_once(world, rng, f"writer {seed % 3}")
        if answer["id"]:
            acknowledgements.send({answer["id"]: answer["changed"]})
        if rng.random() < 0.15:  # so that kills also meet merges, and moves out of the journal
            opened_by(world).history.upkeep.merge()


def _warm_up():
    with (
        tempfile.TemporaryDirectory() as folder,
        open_library(folder, generator="classic") as world,
    ):
        for seed in range(8):
            write_once(world, random.Random(seed), "nobody")


if "pytest" not in sys.modules:
    _warm_up()
