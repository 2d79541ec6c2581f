"""Vertices that faces share, for a plain `.glb`. Each piece of a primitive is welded by itself."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at
from chunkserve.compiler.jit import helper, kernel, kernel_with_gil
from chunkserve.formats.mesh import FACES_PER_PIECE
from chunkserve.formats.primitives import START, STOP
from chunkserve.formats.triangles import Keys, widen_bounds, write_indices, write_keys
from chunkserve.formats.vertex_rows import AS_FLOATS, Indices, Paints, Vertices, row_words, write_rows
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.faces import Faces

_MAX_KEYS = 4 * FACES_PER_PIECE
_SLOT_BITS = 12
_SCATTER = 0x1E3779B97F4A7C15


@helper
def _weld(
    keys: Keys, count: int, slots: NDArray[np.uint16], numbers: NDArray[np.int64], first_number: int
) -> int:
    """Moves the distinct keys to the front and counts them. `numbers` gets each given one's among those.

    A slot of the table remembers one key. So a few equal ones stay apart, which costs only their bytes.
    """
    for slot in range(len(slots)):
        slots[slot] = 0
    kept = 0
    for index in range(count):
        key = keys[index]
        home = at(key) * at(_SCATTER) >> at(WORD_BITS - _SLOT_BITS)
        earlier = slots[home]
        is_new = (keys[earlier] != key) | (index == 0)
        number = kept if is_new else earlier
        keys[at(kept)], slots[home], numbers[index] = key, number, first_number + number
        kept += is_new
    return kept


@kernel
def measure_welded(faces: Faces, primitives: IntegerRows, uv: int) -> IntegerRows:
    """Gives each primitive's number of vertices, their least x, y and z, and the greatest, in halves."""
    keys, numbers = np.empty(_MAX_KEYS + 1, np.int64), np.empty(_MAX_KEYS, np.int64)
    slots, measures = np.empty(1 << _SLOT_BITS, np.uint16), np.empty((len(primitives), 7), np.int64)
    for row in range(len(primitives)):
        for column in range(7):
            measures[row, column] = 255 * (0 < column <= 3)
        for start in range(primitives[row, START], primitives[row, STOP], FACES_PER_PIECE):
            count = write_keys(faces, start, min(start + FACES_PER_PIECE, primitives[row, STOP]), uv, keys)
            count = _weld(keys, count, slots, numbers, count)
            measures[row, 0] += count
            widen_bounds(keys, count, measures[row, 1:])
    return measures


@kernel_with_gil
def make_welded(
    faces: Faces, start: int, stop: int, paints: Paints, uv: int, step: int, first_number: int
) -> tuple[Vertices, Indices]:
    """A piece's vertices, as floats, and its indices, which count from `first_number`."""
    keys, numbers = np.empty(4 * (stop - start), np.int64), np.empty(4 * (stop - start), np.int64)
    count = write_keys(faces, start, stop, uv, keys)
    count = _weld(keys, count, np.empty(1 << _SLOT_BITS, np.uint16), numbers, first_number)
    rows, indices = (
        np.empty((count, row_words(faces, uv, AS_FLOATS)), np.uint32),
        np.empty(6 * (stop - start), np.uint32),
    )
    write_rows(keys, paints, uv, step, AS_FLOATS, rows)
    return rows, indices[: write_indices(faces, start, stop, numbers, indices)]
