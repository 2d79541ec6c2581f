"""The results that all query kernels write."""

from typing import NamedTuple

import numpy as np

from chunkserve.collision.ground import Ground, diagonal_of
from chunkserve.collision.vectors import (
    Point,
    WritableFloats,
    WritableIntegerRows,
    WritableIntegers,
    WritablePoints,
    dot,
    load,
    plus_each,
    store,
)
from chunkserve.compiler.jit import helper
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import is_shaped, side_a_of, side_b_of
from chunkserve.voxels.coordinates import Vector

# Closer to a surface than this is on it. Floats near 2³¹ are a quarter of this apart, so an answer's
# position can be the next query's start anywhere in the world.
SKIN = 2.0**-20

WAITING, MISS, HIT = 0, 1, 2
SIDE_A, SIDE_B = 0, 1


class Hits(NamedTuple):
    """The results of a batch, with a row for each query. Until a hit, a kernel keeps its state there."""

    status: WritableIntegers
    awaited_chunk: WritableIntegerRows
    time: WritableFloats
    distance: WritableFloats
    depth: WritableFloats
    point: WritablePoints
    normal: WritablePoints
    cell: WritableIntegerRows
    side: WritableIntegers
    material: WritableIntegers
    packed_cell: WritableIntegers

    @classmethod
    def empty(cls, count: int) -> "Hits":
        status, side, material, packed_cell = np.zeros((4, count), np.int64)
        awaited_chunk, cell = np.zeros((2, count, 3), np.int64)
        time, distance, depth = np.zeros((3, count))
        point, normal = np.zeros((2, count, 3))
        return cls(
            status, awaited_chunk, time, distance, depth, point, normal, cell, side, material, packed_cell
        )


@helper
def await_chunk(ground: Ground, hits: Hits, query: int) -> None:
    """Lets a query wait for the chunk for lack of which something last gave MISSING."""
    store(hits.awaited_chunk, query, load(ground.awaited_chunk, 0))


@helper
def corner_from(origin: Point, cell: Vector) -> Point:
    """Returns a cell's corner as seen from a query's origin, which is as exact at x = 2³¹ as at 0."""
    return cell[0] - origin[0], cell[1] - origin[1], cell[2] - origin[2]


@helper
def record_part(
    hits: Hits, query: int, packed: int, targets: MaterialTable, from_corner: Point, piece_side: int
) -> None:
    """Marks the query a hit on the target prism at a point of the cell, or on a shaped cell's piece."""
    if is_shaped(packed):
        is_a = piece_side == SIDE_A
    else:
        in_a = dot(diagonal_of(packed), plus_each(from_corner, -0.5)) >= 0
        is_a = targets[side_a_of(packed)] != 0 and (in_a or targets[side_b_of(packed)] == 0)
    hits.status[query] = HIT
    hits.packed_cell[query] = packed
    hits.side[query] = SIDE_A if is_a else SIDE_B
    hits.material[query] = side_a_of(packed) if is_a else side_b_of(packed)
