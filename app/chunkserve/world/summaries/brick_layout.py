"""Where bricks lie, and where chunks lie in them. A position counts bricks, and a slot is one chunk."""

from collections.abc import Iterator

import numpy as np

from chunkserve.voxels.arrays import IntegerRows, Integers, bits_of
from chunkserve.voxels.boxes import ChunkBox
from chunkserve.voxels.coordinates import CHUNK_SIZE, Box, Grid, Vector
from chunkserve.world.summaries.summary import BRICK_CHUNKS, slot_of
from chunkserve_storage.keys import Numbers, pack_key

BRICK_CELLS = BRICK_CHUNKS * CHUNK_SIZE
_WITHIN_BRICK = pack_key(BRICK_CHUNKS - 1, BRICK_CHUNKS - 1, BRICK_CHUNKS - 1)
# For x, y and z, by a coordinate within the brick: a bit for each slot that has that one or a greater.
_SLOTS_FROM = [
    {
        first: bits_of(np.arange(BRICK_CHUNKS**3) // stride % BRICK_CHUNKS >= first)
        for first in range(BRICK_CHUNKS)
    }
    for stride in (slot_of(1, 0, 0), slot_of(0, 1, 0), slot_of(0, 0, 1))
]


def brick_key_of(key: Numbers) -> Numbers:
    """The key of the first chunk in its brick."""
    return key & ~_WITHIN_BRICK


def brick_keys_of(keys: Integers, *, min_chunks: int = 1) -> list[int]:
    """Returns the key of each brick that has at least `min_chunks` of these chunks."""
    brick_keys, counts = np.unique(brick_key_of(keys), return_counts=True)
    return list(brick_keys[counts >= min_chunks].tolist())


def box_of_brick(position: Vector) -> Box:
    x, y, z = position
    return Grid((x * BRICK_CELLS, y * BRICK_CELLS, z * BRICK_CELLS), (BRICK_CELLS,) * 3).box


def slots_of(chunks: IntegerRows) -> Integers:
    return slot_of(chunks[:, 0], chunks[:, 1], chunks[:, 2])


def chunks_of_slots(slots: int, first_chunk: Vector) -> Iterator[Vector]:
    """`slots` has a bit for each."""
    while slots:
        slots ^= 1 << (slot := slots.bit_length() - 1)
        (x, z), y = divmod(slot // BRICK_CHUNKS, BRICK_CHUNKS), slot % BRICK_CHUNKS
        yield first_chunk[0] + x, first_chunk[1] + y, first_chunk[2] + z


def slots_in(box: ChunkBox) -> int:
    """A bit for each slot in a box that counts from the brick's first chunk, and meets the brick."""
    (x0, y0, z0, x1, y1, z1), (from_x, from_y, from_z) = box, _SLOTS_FROM
    from_first = from_x.get(x0, -1) & from_y.get(y0, -1) & from_z.get(z0, -1)
    return from_first & ~(from_x.get(x1 + 1, 0) | from_y.get(y1 + 1, 0) | from_z.get(z1 + 1, 0))
