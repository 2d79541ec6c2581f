import itertools

import numpy as np
import pytest

from chunkserve.voxels.cell_bytes import pack_cells, unpack_cells
from chunkserve.voxels.turning import turn_cells
from tests.support.prisms import DIAGONALS

SHAPE = (5, 3, 8)


def random_cells():
    return np.random.default_rng(1).integers(0, (256, 24, 3, 3), (*SHAPE, 4), np.uint8)


def contents_at(cell_bytes, point):
    tag, rotation, side_a, side_b = cell_bytes[tuple(np.floor(point).astype(int))]
    return tag, side_a if DIAGONALS[rotation] @ (point % 1 - 0.5) >= 0 else side_b


@pytest.mark.parametrize("turns", range(4))
def test_every_point_of_a_turned_box_holds_what_it_held(turns):
    before = random_cells()
    after = unpack_cells(turn_cells(pack_cells(before), turns))
    for point in np.random.default_rng(2).random((2000, 3)) * SHAPE:
        (x, y, z), (width, _, depth) = point, SHAPE
        for _ in range(turns):
            x, z, width, depth = z, width - x, depth, width
        assert contents_at(after, np.array([x, y, z])) == contents_at(before, point)


def test_turns_add_up_and_four_give_the_same_bytes():
    cells = pack_cells(random_cells())
    for first, second in itertools.product(range(4), repeat=2):
        assert np.array_equal(turn_cells(turn_cells(cells, first), second), turn_cells(cells, first + second))
    assert np.array_equal(turn_cells(cells, 4), cells)
    assert np.array_equal(cells, pack_cells(random_cells()))


def test_cubes_and_air_keep_their_bytes():
    cell_bytes = np.array([[[(1, 0, 0, 0), (7, 5, 3, 3)]]], np.uint8)
    assert unpack_cells(turn_cells(pack_cells(cell_bytes), 1)).tolist() == [
        [[[1, 0, 0, 0]]],
        [[[7, 5, 3, 3]]],
    ]


def test_a_rotation_past_the_last_turns_as_the_mesher_reads_it():
    """A chunk file that was copied in may hold one."""
    wedges = np.array([[[1 | rotation << 8 | 3 << 16 for rotation in (7, 7 + 24)]]], np.uint32)
    first, second = turn_cells(wedges, 1).ravel()
    assert first == second != wedges[0, 0, 0]
