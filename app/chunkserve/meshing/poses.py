"""The rectangles of every shape in every pose. docs/formats.md has the rule, which clients follow too.

A pose is a rotation, together with a set of arms if the shape is upright and has any.
"""

import functools
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import WRITABLE, helper, kernel, shared_helper
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.cell import ROTATIONS, shaped_cell
from chunkserve.voxels.faces import EDGE_U, EDGE_V, FACING, FILL, INSIDE, SIDES
from chunkserve.voxels.shape_tables import (
    SHAPE_COUNT,
    SIXTEENTHS,
    UPRIGHT_TURNS,
    ShapeTables,
    box_at,
    box_count,
)
from chunkserve.voxels.shapes import Shapes, StockShape

# The sides and the inside of the shape, and then the sides of its fill.
PARTS_IN_A_POSE = FILL + SIDES
FOOTPRINT_WORDS = SIXTEENTHS**2 // 64
CROSS_DIRECTIONS = range(10, 14)
_ARMED_POSES = ROTATIONS + UPRIGHT_TURNS * 15
_CROSS = int(StockShape.CROSS)
_FIRST_CROSS, _PAST_CROSS = CROSS_DIRECTIONS.start, CROSS_DIRECTIONS.stop
# In the flat array of a cell's sixteenths, which has one more on every side.
_PADDED = SIXTEENTHS + 2
_STRIDES = np.array([_PADDED**2, _PADDED, 1])
_FACING_STEPS, _U_STEPS, _V_STEPS = (vectors[:SIDES] @ _STRIDES for vectors in (FACING, EDGE_U, EDGE_V))


_Along = TypeVar("_Along", int, NDArray[np.int64])


class Poses(NamedTuple):
    """The rectangles of a world's shapes. Each pose of each shape has a row."""

    # By shape id: the id that clients know it by, and the row of its pose 0.
    known_ids: Integers
    first_rows: Integers
    # [row · PARTS_IN_A_POSE + part]: its first rectangle. The next item is the one past its last.
    starts: Integers
    # Words, whose bytes are the first sixteenth's x, y and z, the width, the height and the direction.
    rectangles: Integers
    # [row, side, word]: a bit for each sixteenth of that side that the shape touches. See `footprint_bit`.
    footprints: Annotated[NDArray[np.int64], 3]


@functools.lru_cache(maxsize=16)
def poses_of(shapes: Shapes, for_collider: bool) -> Poses:
    """Returns the table for a world's shapes. An id with no shape is a block."""
    known_ids, first_rows = np.full(SHAPE_COUNT, StockShape.BLOCK, np.int64), np.zeros(SHAPE_COUNT, np.int64)
    rows: list[tuple[int, int]] = []
    for shape in shapes.by_id.values():
        known_ids[shape.id], first_rows[shape.id] = shape.id, len(rows)
        rows += ((shape.id, pose) for pose in range(_ARMED_POSES if shape.arms else ROTATIONS))
    footprints = np.zeros((len(rows), SIDES, FOOTPRINT_WORDS), np.int64)
    starts, packed = _cut_all(shapes.tables, np.array(rows), for_collider, footprints)
    return Poses(known_ids, first_rows, starts, packed, footprints)


@helper
def pose_of(turn: int, arms: int) -> int:
    return ROTATIONS + UPRIGHT_TURNS * (arms - 1) + turn if arms else turn


@helper
def turn_in(pose: int) -> int:
    return pose if pose < ROTATIONS else pose % UPRIGHT_TURNS


@shared_helper
def footprint_bit(u: _Along, v: _Along, side: int) -> _Along:
    """Numbers a side's sixteenths. Opposite sides swap U and V, so this gives them the same numbers."""
    return u * SIXTEENTHS + v if side % 2 else v * SIXTEENTHS + u


@helper
def _mark(tables: ShapeTables, shape: int, pose: int, filled: NDArray[np.uint8]) -> None:
    cell = shaped_cell(shape, turn_in(pose), 1, 0)
    arms = 0 if pose < ROTATIONS else (pose - ROTATIONS) // UPRIGHT_TURNS + 1
    for number in range(box_count(tables, cell, arms)):
        x0, y0, z0, x1, y1, z1 = box_at(tables, cell, arms, number)
        for x in range(x0 + 1, x1 + 1):
            for y in range(y0 + 1, y1 + 1):
                for z in range(z0 + 1, z1 + 1):
                    filled[at((x * _PADDED + y) * _PADDED + z)] = 1


@helper
def _open_rows(filled: NDArray[np.uint8], side: int, layer: int, is_fill: bool, rows: Integers) -> None:
    """Gives each row of a layer a bit for each sixteenth that has a face."""
    ahead, u_step, v_step = _FACING_STEPS[side], _U_STEPS[side], _V_STEPS[side]
    first = _PADDED**2 + _PADDED + 1 + layer * abs(ahead)
    for v in range(SIXTEENTHS):
        rows[v] = 0
        for u in range(SIXTEENTHS):
            index = first + u * u_step + v * v_step
            rows[v] |= word((filled[at(index)] != is_fill) & (filled[at(index + ahead)] == 0)) << u


@helper
def _take_rectangle(rows: Integers, v: int, side: int, layer: int) -> int:
    """Takes the first rectangle out of row `v` and those after it, and returns it as a word."""
    u, width, height = 0, 1, 1
    while not rows[v] >> u & 1:
        u += 1
    while rows[v] >> u + width & 1:
        width += 1
    run = (1 << width) - 1 << u
    while v + height < SIXTEENTHS and rows[v + height] & run == run:
        height += 1
    for taken in range(v, v + height):
        rows[taken] &= ~run
    packed = width << 24 | height << 32 | side << 40
    for axis in range(3):
        packed |= (
            abs(FACING[side, axis]) * layer + EDGE_U[side, axis] * u + EDGE_V[side, axis] * v << 8 * axis
        )
    return packed


@kernel
def _cut_all(
    tables: ShapeTables,
    poses: Annotated[NDArray[np.int64], 2],
    for_collider: bool,
    footprints: Annotated[NDArray[np.int64], 3, WRITABLE],
) -> tuple[Integers, Integers]:
    starts, found = np.empty(len(poses) * PARTS_IN_A_POSE + 1, np.int64), [word(0) for _ in range(0)]
    filled, rows = np.empty(_PADDED**3, np.uint8), np.empty(SIXTEENTHS, np.int64)
    for row in range(len(poses)):
        is_cross = poses[row, 0] == _CROSS and not for_collider
        filled[:] = 0
        if not is_cross:
            _mark(tables, poses[row, 0], poses[row, 1], filled)
        for part in range(PARTS_IN_A_POSE):
            starts[row * PARTS_IN_A_POSE + part] = len(found)
            for direction in range(_FIRST_CROSS, _PAST_CROSS if is_cross and part == INSIDE else 0):
                found.append(SIXTEENTHS << 24 | SIXTEENTHS << 32 | direction << 40)
            for side in range(SIDES):
                outermost = 0 if side % 2 else SIXTEENTHS - 1
                for layer in range(SIXTEENTHS):
                    if part % FILL != (side if layer == outermost else INSIDE):
                        continue
                    _open_rows(filled, side, layer, part >= FILL, rows)
                    for v in range(SIXTEENTHS):
                        for u in range(SIXTEENTHS if part < SIDES else 0):
                            bit = footprint_bit(u, v, side)
                            footprints[row, side, bit >> 6] |= (rows[v] >> u & 1) << (bit & 63)
                    for v in range(SIXTEENTHS):
                        while rows[v]:
                            found.append(_take_rectangle(rows, v, side, layer))
    starts[-1], packed = len(found), np.empty(len(found), np.int64)
    for number in range(len(found)):
        packed[number] = found[number]
    return starts, packed


@helper
def rectangles_of(poses: Poses, shape: int, pose: int, part: int, is_fill: int) -> tuple[int, int]:
    """Returns the first of a part's rectangles, and the one past its last."""
    index = at((poses.first_rows[at(shape)] + pose) * PARTS_IN_A_POSE + part + FILL * is_fill)
    return poses.starts[index], poses.starts[index + at(1)]
