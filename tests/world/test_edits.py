import tracemalloc
from contextlib import closing

import pytest
from pydantic import ValidationError

from chunkserve.errors import Conflict, Problem
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.world import open_world

WEDGE = {"type": 200, "rotation": 23, "side_a": 3, "side_b": 0}


@pytest.fixture
def world(tmp_path):
    with closing(open_world(str(tmp_path), WorldOptions(generator="classic"))) as world:
        yield world


def checked(*ops):
    batch = EditBatch.model_validate({"ops": ops})
    batch.check_limits()
    return batch


def fill(low, high):
    return {"op": "fill", "min": low, "max": high, "cell": 3}


@pytest.mark.parametrize(
    ("cell", "expect", "matches"),
    [
        (WEDGE, WEDGE, True),
        (WEDGE, WEDGE | {"rotation": 0}, False),
        (WEDGE, WEDGE | {"type": 1}, False),
        (WEDGE, "stone", False),
        (WEDGE | {"side_b": 3}, "Stone", True),
        (WEDGE | {"side_a": 0}, 0, True),
        ("stone", 0, False),
    ],
)
def test_expect_sees_earlier_ops_and_compares_only_sides_for_a_material(world, cell, expect, matches):
    at = {"op": "set", "at": [-1, 50, 3]}
    batch = checked(at | {"cell": cell}, at | {"cell": "glass", "expect": expect})
    if matches:
        assert world.transact(batch.apply) == (1, 1)
    else:
        with pytest.raises(Problem) as refusal:
            world.transact(batch.apply)
        assert (type(refusal.value), refusal.value.members["op"], world.snapshot().revision) == (
            Conflict,
            1,
            0,
        )


def test_fill_longer_than_the_world_counts_each_cell_once(world):
    assert world.transact(checked(fill([-5, 100, 0], [5000, 100, 0])).apply).result == 4096


def test_largest_batches_are_allowed():
    assert checked(fill([0, 0, 0], [255, 63, 255])).cell_count() == 4 << 20
    assert checked(*[fill([0, 0, 0], [0, 0, 0])] * 4096).cell_count() == 4096


@pytest.mark.parametrize(
    ("ops", "cause"),
    [
        ([fill([0, -2048, 0], [4095, 2047, 4095])], "4,194,304"),
        ([fill([-(2**31)] * 3, [2**31] * 3)], "4,194,304"),
        ([fill([0, 0, 0], [127, 127, 127])] * 3, "4,194,304"),
        ([{"op": "sphere", "center": [0, 0, 0], "radius": 2e9, "cell": 0}], "4,194,304"),
        ([fill([0, 0, 0], [527, 0, 511])], "1,024 chunks"),
        ([fill([0, 0, 0], [4_000_000, 0, 0])], "1,024 chunks"),
        ([fill([0, 16 * y, 0], [4095, 16 * y, 0]) for y in range(5)], "1,024 chunks"),
        ([{"op": "sphere", "center": [0, 2045, 0], "radius": 3, "cell": 0}], "y = 2048"),
        ([fill([0, -2049, 0], [0, 0, 0])], "y = -2049"),
    ],
)
def test_batch_past_a_limit_is_refused_before_any_cells_are_allocated(ops, cause):
    tracemalloc.start()
    try:
        with pytest.raises(Problem) as refusal:
            checked(*ops)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert cause in refusal.value.detail
    assert peak_bytes < 256 << 10


def test_whole_numbers_may_be_written_as_floats():
    assert checked(fill([1.0, 2.0, -3.0], [1, 2, 3e0]) | {"cell": 3.0}) == checked(
        fill([1, 2, -3], [1, 2, 3])
    )


@pytest.mark.parametrize("value", [1.5, "1", True, None, 2**31 + 1, float("nan"), float("inf")])
def test_coordinate_that_is_not_a_whole_number_in_range_is_refused(value):
    with pytest.raises(ValidationError):
        checked({"op": "set", "at": [value, 0, 0], "cell": 1})
