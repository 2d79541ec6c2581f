"""The records of shapes as vertices, in the rows of floats that `vertex_rows` describes.

An item names one rectangle of one record: the record's number times 2³², plus the rectangle's in `Poses`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.formats.primitives import MaterialNumbers
from chunkserve.formats.vertex_rows import (
    AS_FLOATS,
    BYTE_PER_LEVEL,
    FLOAT_NORMAL,
    FLOAT_POSITION,
    FLOAT_SHIFT,
    MATERIAL_ID,
    PAINT,
    UV,
    Indices,
    Paints,
    Vertices,
    row_words,
)
from chunkserve.meshing.poses import CROSS_DIRECTIONS, Poses, rectangles_of, turn_in
from chunkserve.meshing.records import field_of
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.cell import MATRICES
from chunkserve.voxels.faces import (
    AO,
    CORNERS,
    EDGE_U,
    EDGE_V,
    FACING,
    FILL,
    FIRST_POSE,
    FULL_LIGHT,
    HEIGHT,
    INSIDE,
    KIND,
    LAMP,
    LIGHT_BITS,
    MATERIAL,
    OFFSET,
    PARTS,
    SHAPE,
    SIDES,
    SKY,
    TEXTURE_RIGHT,
    TEXTURE_UP,
    WIDTH,
    Faces,
    X,
)
from chunkserve.voxels.shape_tables import SIXTEENTHS

_MIDDLE = SIXTEENTHS // 2
_TRIANGLE_CORNERS = np.array([0, 1, 2, 0, 2, 3], np.uint32)


def _frames() -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]]:
    """Returns four tables by [turn, direction] of a rectangle.

    They hold the matrix that places it, the direction whose texture it shows, its normal, and what a 16th
    along each axis of the world adds to u and to v. Only the planes of a cross are not yet turned.
    """
    shape = len(MATRICES), len(FACING)
    placing, shown = np.zeros((*shape, 3, 3), np.int64), np.zeros(shape, np.int64)
    normals, uv_axes = np.zeros((*shape, 3), np.float32), np.zeros((*shape, 2, 3), np.float32)
    for turn, matrix in enumerate(MATRICES):
        for direction in (*range(SIDES), *CROSS_DIRECTIONS):
            if direction < SIDES:
                placing[turn, direction], normal = np.eye(3), FACING[direction]
                own = FACING.tolist().index((matrix.T @ normal).tolist())
            else:
                placing[turn, direction], own = matrix, direction
                # Lit like the ground that it grows from.
                normal = matrix @ (np.array([0, 1, 0]) + FACING[direction] / np.sqrt(2) / 8)
            right = TEXTURE_RIGHT[own] / (TEXTURE_RIGHT[own] ** 2).sum()
            shown[turn, direction], normals[turn, direction] = own, normal / np.linalg.norm(normal) + 0
            uv_axes[turn, direction] = np.array([matrix @ right, matrix @ -TEXTURE_UP[own]]) / SIXTEENTHS
    return placing, shown, normals, uv_axes


_PLACING, _SHOWN, _NORMALS, _UV_AXES = _frames()


class _Rectangle(NamedTuple):
    record: int
    fields: int
    turn: int
    direction: int


@helper
def _rectangle_of(records: Faces, poses: Poses, item: int) -> _Rectangle:
    record, fields = item >> 32, poses.rectangles[at(item & 0xFFFFFFFF)]
    is_fill = records[PARTS, at(record)] >> FILL
    turn = 0 if is_fill else turn_in(word(records[KIND, at(record)]) - FIRST_POSE)
    return _Rectangle(record, fields, turn, field_of(fields, KIND))


@helper
def _corner(rectangle: _Rectangle, corner: int, axis: int) -> int:
    """Returns one coordinate of a corner, in sixteenths from the middle of its cell."""
    _, fields, turn, direction = rectangle
    placed = 0
    for own in range(3):
        along = (
            field_of(fields, X + own)
            + OFFSET[direction, own] * (1 if direction < SIDES else SIXTEENTHS)
            - _MIDDLE
        )
        along += CORNERS[corner, 0] * field_of(fields, WIDTH) * EDGE_U[direction, own]
        along += CORNERS[corner, 1] * field_of(fields, HEIGHT) * EDGE_V[direction, own]
        placed += _PLACING[turn, direction, axis, own] * along
    return placed


@helper
def _walk(records: Faces, poses: Poses, numbers: MaterialNumbers, cursors: Integers, items: Integers) -> None:
    """Advances each rectangle's cursor, and writes its item there unless `items` is empty."""
    for record in range(records.shape[1]):
        parts, pose = word(records[PARTS, record]), word(records[KIND, record]) - FIRST_POSE
        for part in range(INSIDE + 1):
            if parts >> part & 1:
                first, past = rectangles_of(poses, word(records[SHAPE, record]), pose, part, parts >> FILL)
                for item in range(record << 32 | first, record << 32 | past):
                    _, _, turn, direction = _rectangle_of(records, poses, item)
                    number = numbers[records[MATERIAL, record], _SHOWN[turn, direction]]
                    if len(items):
                        items[cursors[number]] = item
                    cursors[number] += 1


@kernel
def list_rectangles(records: Faces, poses: Poses, numbers: MaterialNumbers) -> tuple[Integers, IntegerRows]:
    """Returns the items in the order of their glTF materials, and a row for each material that has any.

    A row has the material's number, its first item and the one past its last, and then the least x, y and z
    of their corners and the greatest, in sixteenths.
    """
    cursors, total = np.zeros(word(numbers.max()) + 1, np.int64), 0
    _walk(records, poses, numbers, cursors, cursors[:0])
    rows, count = np.empty((len(cursors), 9), np.int64), 0
    for number in range(len(cursors)):
        rows[count, 0], rows[count, 1], rows[count, 2] = number, total, total + cursors[number]
        cursors[number], total, count = total, total + cursors[number], count + (cursors[number] > 0)
    items = np.empty(total, np.int64)
    _walk(records, poses, numbers, cursors, items)
    for row in rows[:count]:
        row[3:6], row[6:] = 1 << 30, 0
        for item in items[row[1] : row[2]]:
            rectangle = _rectangle_of(records, poses, item)
            for axis in range(3):
                middle = word(records[X + axis, rectangle.record]) * SIXTEENTHS + _MIDDLE
                for corner in (0, 2):
                    along = middle + _corner(rectangle, corner, axis)
                    row[3 + axis], row[6 + axis] = min(row[3 + axis], along), max(row[6 + axis], along)
    return items, rows[:count]


@helper
def _blend(corners: int, bits: int, scale: int, u: int, v: int) -> int:
    """Returns the value at (u, v) of a side, from those of its four corners."""
    total = 0
    for corner in range(4):
        weight = (u if CORNERS[corner, 0] else SIXTEENTHS - u) * (v if CORNERS[corner, 1] else SIXTEENTHS - v)
        total += weight * scale * (corners >> bits * corner & (1 << bits) - 1)
    return total + 128 >> 8


@helper
def _light_at(records: Faces, record: int, plane: int, u: int, v: int) -> int:
    return _blend(word(records[plane, record]) | word(records[plane + 1, record]) << 8, LIGHT_BITS, 1, u, v)


@kernel
def make_shape_rows(
    records: Faces, items: Integers, poses: Poses, paints: Paints, uv: int, units_per_cell: int
) -> Vertices:
    """Returns four vertices for each item."""
    rows = np.empty((4 * len(items), row_words(records, uv, AS_FLOATS)), np.uint32)
    floats = rows.view(np.float32)
    for vertex in range(len(rows)):
        rectangle = _rectangle_of(records, poses, items[vertex >> 2])
        record, _, turn, direction = rectangle
        u, v, texture_u, texture_v, dimming = _MIDDLE, _MIDDLE, 0.5, 0.5, 0
        for axis in range(3):
            along = _corner(rectangle, vertex & 3, axis)
            in_cells = records[X + axis, record] + (along + _MIDDLE) / SIXTEENTHS
            floats[vertex, FLOAT_POSITION + axis] = in_cells * units_per_cell
            floats[vertex, FLOAT_NORMAL + axis] = _NORMALS[turn, direction, axis]
            texture_u += along * _UV_AXES[turn, direction, 0, axis]
            texture_v += along * _UV_AXES[turn, direction, 1, axis]
            if direction < SIDES:
                u, v = u + along * EDGE_U[direction, axis], v + along * EDGE_V[direction, axis]
        material, quarter_steps = records[MATERIAL, record], _blend(word(records[AO, record]), 2, 4, u, v)
        if len(records) > SKY:
            sky, lamp = _light_at(records, record, SKY, u, v), _light_at(records, record, LAMP, u, v)
            rows[vertex, -1], dimming = (sky | lamp << 8) * BYTE_PER_LEVEL, FULL_LIGHT - max(sky, lamp)
        for half in range(2):
            rows[vertex, FLOAT_SHIFT + PAINT + half] = paints[material, dimming, quarter_steps, half]
        if uv:
            floats[vertex, FLOAT_SHIFT + UV], floats[vertex, FLOAT_SHIFT + UV + 1] = texture_u, texture_v
            floats[vertex, FLOAT_SHIFT + MATERIAL_ID], floats[vertex, FLOAT_SHIFT + MATERIAL_ID + 1] = (
                material,
                0,
            )
    return rows


def rectangle_indices(start: int, stop: int, first_number: int = 0) -> Indices:
    """Returns the indices of some rectangles, whose vertices count from `first_number`."""
    firsts = np.arange(first_number + 4 * start, first_number + 4 * stop, 4, dtype=np.uint32)
    return (firsts[:, None] + _TRIANGLE_CORNERS).ravel()
