"""Finds the keys around a key. A set of neighbours is a number, with bit n for `NEIGHBOURS[n]`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from chunkserve.falling.occupancy import NEIGHBOURS
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.coordinates import MAX_CHUNK_Y, MIN_CHUNK_Y
from chunkserve.voxels.size import WorldSize
from chunkserve.voxels.wrapping import wrapped
from chunkserve_storage.keys import pack_key, unpack_key

# This stands for the key of a chunk above or under the world.
OUTSIDE = -1
NUMBERS = np.arange(len(NEIGHBOURS))
# For each neighbour, the number that the chunk has as seen from there.
OPPOSITE_NUMBERS = NUMBERS[::-1]
_DX, _DY, _DZ = np.array(NEIGHBOURS).T
_SIDE_SETS = np.array(
    [1 << NEIGHBOURS.index(side) for side in ((-1, 0, 0), (1, 0, 0), (0, 0, -1), (0, 0, 1), (0, 1, 0))]
)


def _those(is_one: Callable[[int, int, int], bool]) -> int:
    return sum(is_one(*offset) << number for number, offset in enumerate(NEIGHBOURS))


ONLY_ITSELF = _those(lambda x, y, z: x == y == z == 0)
# Where a source in a chunk can get to, and from where one can step into it. Both include the chunk itself.
DOWNSTREAM = _those(lambda x, y, z: y <= 0)
FEEDING = _those(lambda x, y, z: y >= 0 and abs(x) + y + abs(z) <= 1)


def neighbours_of(size: WorldSize, keys: Integers) -> IntegerRows:
    x, _, z = unpack_key(keys[:, None])
    y = chunk_y_of(keys)[:, None] + _DY
    neighbours = pack_key(wrapped(x + _DX, size.chunks), y & 255, wrapped(z + _DZ, size.chunks))
    return np.where((y >= MIN_CHUNK_Y) & (y <= MAX_CHUNK_Y), neighbours, OUTSIDE)


def chunk_y_of(keys: Integers) -> Integers:
    return unpack_key(keys)[1].astype(np.int8).astype(np.int64)


def feeders_beside(is_marked: NDArray[np.bool_]) -> Integers:
    """Returns for each chunk the set of feeding neighbours that one of its marked cells touches."""
    sides = is_marked[:, 0], is_marked[:, -1], is_marked[:, :, 0], is_marked[:, :, -1], is_marked[..., -1]
    return np.asarray(_SIDE_SETS @ np.array(sides).any(axis=(2, 3)))


def members_of(sets: Integers) -> NDArray[np.bool_]:
    """Returns a row for each set that says which neighbours are in it."""
    return np.asarray(sets[..., None] & 1 << NUMBERS != 0)
