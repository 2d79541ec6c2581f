"""Cuts a cell into the pieces that a query can hit.

A cube or a wedge is one piece, as large as the cell. A shaped cell has one for each box of its shape and of
its arms, and some more for the fill around them.
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.contacts import Obstacle
from chunkserve.collision.ground import MISSING, Ground, cell_at, is_target, slope_of
from chunkserve.collision.hits import SIDE_A, SIDE_B
from chunkserve.collision.vectors import Point, moved
from chunkserve.compiler.bits import word
from chunkserve.compiler.jit import helper, routine
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import is_shaped, side_a_of, side_b_of
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.faces import FACING
from chunkserve.voxels.shape_tables import (
    ARM_SIDES,
    SIXTEENTHS,
    UPRIGHT_TURNS,
    ShapeBox,
    box_at,
    box_count,
    draws_arm,
    has_arms,
)

# A `ShapeBox`, and then which of the cell's two materials it is of.
Piece = tuple[int, int, int, int, int, int, int]
SIDE = 6


@helper
def cut_cell(ground: Ground, cell: Vector, packed: int, targets: MaterialTable) -> int:
    """Returns how many pieces of a cell are targets, or MISSING. `piece_at` has them until the next call."""
    if not is_target(packed, targets):
        return 0
    return _cut_shape(ground, cell, packed, targets) if is_shaped(packed) else 1


@helper
def piece_at(ground: Ground, packed: int, number: int) -> Piece:
    if is_shaped(packed):
        return load_piece(ground.pieces, number)
    low, high = word(0), word(SIXTEENTHS)
    return low, low, low, high, high, high, word(SIDE_A)


@helper
def load_piece(rows: NDArray[np.int64], number: int) -> Piece:
    row = rows[number]
    return row[0], row[1], row[2], row[3], row[4], row[5], row[SIDE]


@helper
def obstacle_of(piece: Piece, cell_corner: Point, packed: int, targets: MaterialTable) -> Obstacle:
    x0, y0, z0, x1, y1, z1, _ = piece
    size = (x1 - x0) / SIXTEENTHS, (y1 - y0) / SIXTEENTHS, (z1 - z0) / SIXTEENTHS
    corner = moved(cell_corner, (float(x0), float(y0), float(z0)), 1 / SIXTEENTHS)
    return Obstacle(corner, size, slope_of(packed, targets))


@routine
def _cut_shape(ground: Ground, cell: Vector, packed: int, targets: MaterialTable) -> int:
    arms = _arms_of(ground, cell, packed)
    if arms == MISSING:
        return MISSING
    pieces, boxes, count = ground.pieces, box_count(ground.shapes, packed, arms), word(0)
    if targets[side_b_of(packed)]:
        for axis in range(3):
            pieces[0, axis], pieces[0, axis + 3] = 0, SIXTEENTHS
        pieces[0, SIDE], count = SIDE_B, 1
        for number in range(boxes):
            count = _subtract(box_at(ground.shapes, packed, arms, number), pieces, count)
    for number in range(boxes if targets[side_a_of(packed)] else 0):
        box = box_at(ground.shapes, packed, arms, number)
        for field in range(SIDE):
            pieces[count, field] = box[field]
        pieces[count, SIDE] = SIDE_A
        count += 1
    return count


@helper
def _arms_of(ground: Ground, cell: Vector, packed: int) -> int:
    arms = 0
    for arm in range(UPRIGHT_TURNS if has_arms(ground.shapes, packed) else 0):
        step = FACING[ARM_SIDES[arm]]
        neighbour = cell_at(ground, (cell[0] + step[0], cell[1], cell[2] + step[2]))
        if neighbour == MISSING:
            return MISSING
        arms |= draws_arm(ground.shapes, ground.solid, neighbour, arm) << arm
    return arms


@helper
def _subtract(box: ShapeBox, pieces: NDArray[np.int64], count: int) -> int:
    """Takes a box out of `count` pieces that do not overlap, and returns how many there are then."""
    for number in range(count - 1, -1, -1):
        piece, overlaps = pieces[number], True
        for axis in range(3):
            overlaps &= piece[axis] < box[axis + 3] and box[axis] < piece[axis + 3]
        if not overlaps:
            continue
        # Cut off what lies past each side of the box. What then remains is inside it.
        for field in range(SIDE):
            if piece[field] < box[field] if field < 3 else piece[field] > box[field]:
                _copy(piece, pieces[count])
                pieces[count, (field + 3) % SIDE] = piece[field] = box[field]
                count += 1
        count -= 1
        _copy(pieces[count], piece)
    return count


@helper
def _copy(source: NDArray[np.int64], target: NDArray[np.int64]) -> None:
    for field in range(len(source)):
        target[field] = source[field]
