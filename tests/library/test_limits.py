"""The library's limits from both sides, with the memory that each call takes."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest

import chunkserve
from tests.support.editing import set_cell

MIB = 1 << 20


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with chunkserve.open(tmp_path_factory.mktemp("limits"), create=True) as world:
        yield world


@contextmanager
def allocating_at_most(limit_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] <= limit_bytes
    finally:
        tracemalloc.stop()


def replacing(count):
    return {"op": "fill", "min": [0, 900, 0], "max": [0, 900, 0], "cell": "air", "replace": [1] * count}


def copy(min_x, max_x, max_y):
    return {"op": "copy", "min": [min_x, 512, 0], "max": [max_x, max_y, 255], "to": [0, 1024, 0]}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda world: world.read((0, 0, 0), (1023, 255, 1024)), "the limit is 268,435,456"),
        (lambda world: world.write((0, 0, 0), np.broadcast_to(np.uint8(3), (512, 512, 513))), "is 32,768"),
        (lambda world: world.edit([copy(0, 255, 576)]), "the limit is 4,194,304"),
        (lambda world: world.edit([copy(1, 256, 575)]), "copies from more than the limit of 1,024 chunks"),
        (lambda world: world.edit([replacing(257)]), "replace: List should have at most 256 items, not 257$"),
        (lambda world: world.edit([set_cell((0, 0, 0), "air")], author="a" * 257), "at most 256 characters"),
        (lambda world: world.history(limit=1001), "limit: .* 1000, not 1001"),
        (lambda world: world.history(wait=60.1), "wait: .* 60, not 60.1"),
        (lambda world: world.history_entry(1, limit=65_537), "limit: .* 65536, not 65537"),
        (lambda world: world.rollback(ids=[1] * 100_001), "ids: .* 100000 items, not 100001$"),
    ],
)
def test_a_call_just_past_a_limit_is_refused_before_it_allocates(world, call, cause):
    with allocating_at_most(4 * MIB), pytest.raises(chunkserve.Problem, match=cause):
        call(world)


def test_calls_at_their_limits_are_answered(world):
    author = "𝄞" * 256
    entry_id = world.edit([set_cell((255, 575, 255), "brick")], author=author)["id"]
    assert world.edit([copy(0, 255, 575)])["placed"] == {"brick": 1}
    assert world.edit([replacing(256)])["changed"] == 0
    assert world.history(limit=1000, wait=60)["entries"][0]["author"] == author
    assert len(world.history_entry(entry_id, limit=65_536)["cells"]) == 1
    assert world.rollback(ids=[entry_id] * 100_000)["changed"] == 1


@pytest.mark.parametrize("max_cell", [(2047, 3, 2047), (0, 3, 2**20 - 1)])
def test_a_thin_read_takes_little_more_memory_than_its_cells(world, max_cell):
    world.read((0, 3, 0), (0, 3, 0))  # loads the kernels
    with allocating_at_most(100 * MIB):
        cells = world.read((0, 3, 0), max_cell)
    x, _, z = max_cell
    assert np.array_equal(cells[-1:, :, -1999:], world.read((x, 3, z - 1998), max_cell))
