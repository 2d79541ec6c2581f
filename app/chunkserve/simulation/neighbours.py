"""The keys round a key. A set of neighbours is a number, with bit n for `NEIGHBOURS[n]`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from chunkserve.physics.occupancy import NEIGHBOURS
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import MAX_CHUNK_Y, MIN_CHUNK_Y
from chunkserve.voxels.size import WorldSize, chunk_of_key

# In place of a key above or under the world.
OUTSIDE = -1
NUMBERS = np.arange(len(NEIGHBOURS))
# For each neighbour, the number that the chunk has as seen from there.
OPPOSITE_NUMBERS = NUMBERS[::-1]


def _those(is_one: Callable[[int, int, int], bool]) -> int:
    return sum(is_one(*offset) << number for number, offset in enumerate(NEIGHBOURS))


ONLY_ITSELF = _those(lambda x, y, z: x == y == z == 0)
# Where a source in a chunk can get to, and from where one can step into it. Both include the chunk itself.
DOWNSTREAM = _those(lambda x, y, z: y <= 0)
FEEDING = _those(lambda x, y, z: y >= 0 and abs(x) + y + abs(z) <= 1)


def neighbours_of(size: WorldSize, key: int) -> list[int]:
    x, y, z = chunk_of_key(key)
    return [
        size.key_of((x + dx, y + dy, z + dz)) if MIN_CHUNK_Y <= y + dy <= MAX_CHUNK_Y else OUTSIDE
        for dx, dy, dz in NEIGHBOURS
    ]


def members_of(sets: Integers) -> NDArray[np.bool_]:
    """For each set, a row that says which neighbours are in it."""
    return np.asarray(sets[..., None] & 1 << NUMBERS != 0)
