"""The keys round a key. A set of neighbours is a number, with bit n for `NEIGHBOURS[n]`."""

import functools
from collections.abc import Callable

from chunkserve.physics.occupancy import NEIGHBOURS
from chunkserve.voxels.coordinates import MAX_CHUNK_Y, MIN_CHUNK_Y
from chunkserve.voxels.size import WorldSize, chunk_of_key

# In place of a key above or under the world.
OUTSIDE = -1
_CACHED = 8192


def _those(is_one: Callable[[int, int, int], bool]) -> int:
    return sum(is_one(*offset) << number for number, offset in enumerate(NEIGHBOURS))


# Where a source in a chunk can get to, and from where one can step into it. Both include the chunk itself.
DOWNSTREAM = _those(lambda x, y, z: y <= 0)
FEEDING = _those(lambda x, y, z: y >= 0 and abs(x) + y + abs(z) <= 1)


@functools.lru_cache(maxsize=_CACHED)
def neighbours_of(size: WorldSize, key: int) -> tuple[int, ...]:
    x, y, z = chunk_of_key(key)
    return tuple(
        size.key_of((x + dx, y + dy, z + dz)) if MIN_CHUNK_Y <= y + dy <= MAX_CHUNK_Y else OUTSIDE
        for dx, dy, dz in NEIGHBOURS
    )


@functools.lru_cache(maxsize=_CACHED)
def some_neighbours(size: WorldSize, key: int, which: int) -> tuple[int, ...]:
    neighbours = enumerate(neighbours_of(size, key))
    return tuple(seen for number, seen in neighbours if which >> number & 1 and seen != OUTSIDE)
