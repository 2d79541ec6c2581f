"""The part of a world that queries have come to so far.

A kernel never reads the world. When a query comes to a chunk that is not held, it stops and names the
chunk; the caller adds it and runs the kernel again, and the query goes on from where it stopped.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.vectors import Point, WritableIntegerRows, store
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.arrays import IntegerRows, MaterialTable
from chunkserve.voxels.cell import (
    AIR_CUBE,
    ALL_NORMALS,
    MATERIAL_COUNT,
    is_shaped,
    rotation_of,
    side_a_of,
    side_b_of,
)
from chunkserve.voxels.coordinates import (
    CHUNK_SHAPE,
    CHUNK_SHIFT,
    CHUNK_SIZE,
    MAX_CHUNK_Y,
    MIN_CHUNK_Y,
    Vector,
)
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.shape_tables import MAX_BOXES, SIXTEENTHS, UPRIGHT_TURNS, ShapeTables
from chunkserve.voxels.wrapping import wrapped

# These stand for a chunk that has no slot.
MISSING, NOTHING_TO_HIT = -1, -2

# One chunk under the world stands for all that are.
BOTTOM_CHUNK_Y = MIN_CHUNK_Y - 1
_TOWER_CHUNKS = MAX_CHUNK_Y - BOTTOM_CHUNK_Y + 1

# A fill's pieces do not overlap, and after them come the boxes of the shape and of its arms.
_MAX_PIECES = SIXTEENTHS**3 + MAX_BOXES * (1 + UPRIGHT_TURNS)

_HASH_FACTOR = 0x61C88647  # from the golden ratio, which spreads a grid evenly

MaterialTables = Annotated[NDArray[np.uint8], 2]


class Ground(NamedTuple):
    """The chunks that the kernels can see.

    A slot holds one chunk, and a tower is all chunks with one x and z.
    """

    size_chunks: int  # of the world
    tower: Annotated[NDArray[np.int16], 1]  # a hash table, which is never more than a quarter full
    footprint: Annotated[NDArray[np.int64], 1]  # by tower: its wrapped chunk x·size_chunks + z
    slot: Annotated[NDArray[np.int16], 2]  # by tower and chunk y − BOTTOM_CHUNK_Y
    cells: Annotated[NDArray[np.uint32], 4]  # by slot
    materials: MaterialTables  # by slot: which ids occur
    shapes: ShapeTables
    solid: MaterialTable
    # Room to work in: the pieces of the shaped cell that was cut last.
    pieces: WritableIntegerRows
    # One row: the chunk for lack of which something last gave MISSING.
    awaited_chunk: WritableIntegerRows

    @classmethod
    def empty(cls, palette: Palette, *, size_chunks: int, towers: int, chunks: int) -> "Ground":
        """Returns ground with no chunk. Tower 0 stays empty, and stands for every unknown x and z."""
        return cls(
            size_chunks,
            np.zeros(1 << (4 * towers).bit_length(), np.int16),
            np.zeros(towers + 1, np.int64),
            np.full((towers + 1, _TOWER_CHUNKS), MISSING, np.int16),
            np.empty((chunks, *CHUNK_SHAPE), np.uint32),
            np.empty((chunks, MATERIAL_COUNT), np.uint8),
            palette.shapes.tables,
            palette.solid,
            np.empty((_MAX_PIECES, 7), np.int64),
            np.zeros((1, 3), np.int64),
        )


@kernel
def add_towers(ground: Ground, chunks_xz: IntegerRows, first_tower: int) -> None:
    """Numbers towers that are not held yet, which are given as rows of chunk x and z."""
    for row in range(len(chunks_xz)):
        footprint, tower = _footprint_of(ground, chunks_xz[row, 0], chunks_xz[row, 1]), first_tower + row
        ground.tower[_entry_of(ground, footprint)], ground.footprint[tower] = tower, footprint


@helper
def _footprint_of(ground: Ground, x: int, z: int) -> int:
    return wrapped(x, ground.size_chunks) * ground.size_chunks + wrapped(z, ground.size_chunks)


@helper
def _entry_of(ground: Ground, footprint: int) -> int:
    """Returns where the hash table has the footprint's tower, or else would put it."""
    last = len(ground.tower) - 1
    entry = (footprint * _HASH_FACTOR & 0xFFFFFFFF) * len(ground.tower) >> 32
    while ground.tower[entry] and ground.footprint[ground.tower[entry]] != footprint:
        entry = entry + 1 & last
    return entry


@helper
def slot_of(ground: Ground, chunk: Vector) -> int:
    """Returns the chunk's slot, or MISSING, or NOTHING_TO_HIT if it is known to be all air."""
    x, y, z = chunk
    if y > MAX_CHUNK_Y:
        return NOTHING_TO_HIT
    tower = ground.tower[_entry_of(ground, _footprint_of(ground, x, z))]
    slot = int(ground.slot[tower, max(y, BOTTOM_CHUNK_Y) - BOTTOM_CHUNK_Y])
    if slot == MISSING:
        store(ground.awaited_chunk, 0, chunk)
    return slot


@helper
def find_chunk(ground: Ground, chunk: Vector, targets: MaterialTable) -> int:
    """Returns the chunk's slot, or MISSING, or NOTHING_TO_HIT if it has none of the target materials."""
    slot = slot_of(ground, chunk)
    if slot < 0:
        return slot
    shared = np.uint8(0)
    for material in range(MATERIAL_COUNT):
        shared = np.uint8(shared | ground.materials[slot, material] & targets[material])
    return slot if shared else NOTHING_TO_HIT


@helper
def chunk_around(cell: Vector) -> Vector:
    return cell[0] >> CHUNK_SHIFT, cell[1] >> CHUNK_SHIFT, cell[2] >> CHUNK_SHIFT


@helper
def cell_in(ground: Ground, slot: int, cell: Vector) -> int:
    last = CHUNK_SIZE - 1
    return int(ground.cells[slot, cell[0] & last, cell[2] & last, cell[1] & last])


@helper
def cell_at(ground: Ground, cell: Vector) -> int:
    """Returns a packed cell, or MISSING."""
    slot = slot_of(ground, chunk_around(cell))
    return MISSING if slot == MISSING else AIR_CUBE if slot == NOTHING_TO_HIT else cell_in(ground, slot, cell)


@helper
def diagonal_of(packed: int) -> Point:
    """Returns the vector that points from the cell's diagonal into prism A. Its length is √2."""
    rotation = rotation_of(packed)
    return float(ALL_NORMALS[rotation, 0]), float(ALL_NORMALS[rotation, 1]), float(ALL_NORMALS[rotation, 2])


@helper
def is_target(packed: int, targets: MaterialTable) -> bool:
    return bool(targets[side_a_of(packed)] | targets[side_b_of(packed)])


@helper
def slope_of(packed: int, targets: MaterialTable) -> Point:
    """Returns the outward normal of a cell's one target prism, √2 long, or zero for a cube or a shape."""
    x, y, z = diagonal_of(packed)
    outward = (
        0.0 if is_shaped(packed) else float(targets[side_b_of(packed)]) - float(targets[side_a_of(packed)])
    )
    return x * outward, y * outward, z * outward
