"""Shapes as kernels read them. Sides are numbered as the directions of `faces`: +x, −x, +y, −y, +z, −z.

A set of arms has bit t for the arm that rotation t turns the shape's own arm into.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import (
    ALL_NORMALS,
    MATRICES,
    ROTATIONS,
    is_shaped,
    rotation_of,
    shape_of,
    side_a_of,
    side_b_of,
    turn_of,
)
from chunkserve.voxels.faces import FACING, SIDES

SHAPE_COUNT = 256
SIXTEENTHS = 16
MAX_BOXES = 16
# Rotations below this leave a shape upright. There are as many arms.
UPRIGHT_TURNS = 4
# The side that each arm points to: −z, −x, +z, +x.
ARM_SIDES = np.array([5, 1, 4, 0])
ALL_SIDES = (1 << SIDES) - 1

# In sixteenths: the least x, y and z, and then the ones past the box.
ShapeBox = tuple[int, int, int, int, int, int]

_WHOLE_CELL = [[0, 0, 0, SIXTEENTHS, SIXTEENTHS, SIXTEENTHS]]
_SIDE_BITS = 1 << np.arange(SIDES)
# By rotation: the sides of a wedge that are all prism A, and those that are all prism B.
_ALL_A, _ALL_B = ((sign * ALL_NORMALS @ FACING[:SIDES].T > 0) @ _SIDE_BITS for sign in (1, -1))


class ShapeTables(NamedTuple):
    """The boxes of every shape id in every rotation. An id with no shape fills its cell."""

    boxes: Annotated[NDArray[np.uint8], 4]  # [shape, rotation, box, six numbers]
    arms: Annotated[NDArray[np.uint8], 4]  # [shape, arm, box, six numbers]
    box_counts: Annotated[NDArray[np.uint8], 1]
    arm_counts: Annotated[NDArray[np.uint8], 1]  # the boxes of one arm
    # [shape, rotation]: a bit for each side that the boxes cover whole, and for each that they touch.
    covers: Annotated[NDArray[np.uint8], 2]
    touches: Annotated[NDArray[np.uint8], 2]
    # By shape: how many of a cell's 16³ sixteenths its boxes fill.
    volumes: Annotated[NDArray[np.uint16], 1]


def make_tables(shapes: Mapping[int, tuple[Sequence[Sequence[int]], Sequence[Sequence[int]]]]) -> ShapeTables:
    """`shapes` has the boxes and the arms of each id."""
    tables = ShapeTables(
        np.zeros((SHAPE_COUNT, ROTATIONS, MAX_BOXES, 6), np.uint8),
        np.zeros((SHAPE_COUNT, UPRIGHT_TURNS, MAX_BOXES, 6), np.uint8),
        box_counts=np.zeros(SHAPE_COUNT, np.uint8),
        arm_counts=np.zeros(SHAPE_COUNT, np.uint8),
        covers=np.zeros((SHAPE_COUNT, ROTATIONS), np.uint8),
        touches=np.zeros((SHAPE_COUNT, ROTATIONS), np.uint8),
        volumes=np.zeros(SHAPE_COUNT, np.uint16),
    )
    # [rotation, side]: the side that it is turned to.
    turned_sides = np.einsum("rij,sj,ti->rst", MATRICES, FACING[:SIDES], FACING[:SIDES]).argmax(axis=2)
    rows = ((slice(number, number + 1), shape) for number, shape in shapes.items())
    for ids, (boxes, arms) in [(slice(0, SHAPE_COUNT), (_WHOLE_CELL, [])), *rows]:
        tables.boxes[ids, :, : len(boxes)], tables.box_counts[ids] = _turned(boxes), len(boxes)
        tables.arms[ids, :, : len(arms)], tables.arm_counts[ids] = _turned(arms)[:UPRIGHT_TURNS], len(arms)
        filled = np.zeros((SIXTEENTHS,) * 3, bool)
        for x0, y0, z0, x1, y1, z1 in boxes:
            filled[x0:x1, y0:y1, z0:z1] = True
        sides = np.array([filled.take(-(~side & 1), side // 2).ravel() for side in range(SIDES)])
        tables.covers[ids] = (1 << turned_sides) @ sides.all(axis=1)
        tables.touches[ids] = (1 << turned_sides) @ sides.any(axis=1)
        tables.volumes[ids] = filled.sum()
    return tables


def _turned(boxes: Sequence[Sequence[int]]) -> NDArray[np.int64]:
    """Returns the boxes in every rotation."""
    middle = SIXTEENTHS // 2
    corners = np.einsum("rij,bcj->rbci", MATRICES, np.array(boxes, np.int64).reshape(-1, 2, 3) - middle)
    return np.asarray(np.concatenate([corners.min(axis=2), corners.max(axis=2)], axis=2) + middle)


@helper
def has_arms(tables: ShapeTables, cell: int) -> bool:
    """Returns whether a cell is an upright shape that has arms towards fitting neighbours."""
    return bool(
        is_shaped(cell) & (turn_of(cell) < UPRIGHT_TURNS) & (tables.arm_counts[at(shape_of(cell))] != 0)
    )


@helper
def draws_arm(tables: ShapeTables, solid: MaterialTable, neighbour: int, arm: int) -> bool:
    """Returns whether a shape that `has_arms` has one towards `neighbour`, which lies on that arm's side."""
    side = ARM_SIDES[at(arm)] ^ 1
    return has_arms(tables, neighbour) or covered_sides(tables, solid, neighbour) >> side & 1 != 0


@helper
def box_count(tables: ShapeTables, cell: int, arms: int) -> int:
    shape, arm_count = at(shape_of(cell)), (arms & 1) + (arms >> 1 & 1) + (arms >> 2 & 1) + (arms >> 3 & 1)
    return word(tables.box_counts[shape]) + arm_count * word(tables.arm_counts[shape])


@helper
def box_at(tables: ShapeTables, cell: int, arms: int, number: int) -> ShapeBox:
    """Returns one of a shaped cell's `box_count` boxes, turned as the cell is."""
    shape, boxes, row = at(shape_of(cell)), tables.boxes, word(turn_of(cell))
    if number >= tables.box_counts[shape]:
        boxes, row, number = tables.arms, word(0), number - tables.box_counts[shape]
        while not arms >> row & 1 or number >= tables.arm_counts[shape]:
            number -= tables.arm_counts[shape] * (arms >> row & 1)
            row += 1
    box = boxes[shape, at(row), at(number)]
    return word(box[0]), word(box[1]), word(box[2]), word(box[3]), word(box[4]), word(box[5])


@helper
def covered_sides(tables: ShapeTables, table: MaterialTable, cell: int) -> int:
    """Returns a bit for each side of any cell that materials of `table` cover whole. Arms never count."""
    a, b = word(table[at(side_a_of(cell))]), word(table[at(side_b_of(cell))])
    if a == b:
        return ALL_SIDES * a
    if is_shaped(cell):
        shape, turn = at(shape_of(cell)), at(turn_of(cell))
        return word(tables.covers[shape, turn]) if a else ALL_SIDES ^ word(tables.touches[shape, turn])
    return word(_ALL_A[at(rotation_of(cell))] if a else _ALL_B[at(rotation_of(cell))])
