"""Works out ambient occlusion at every corner of the grid, from the eight cells that meet there.

Level ground fills four of them; each further cell darkens the corner by one step, up to three, and a
wedge counts half. A corner of one of the land's ramps stays open, or each step of a slope would be a stripe.
As it depends on the corner alone, it is continuous across faces and regions.
"""

from typing import NamedTuple

import numpy as np

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.meshing.lines import (
    LINE_SHIFT,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    FlatCells,
    Layout,
    Words,
    cell_index,
    mask_length,
)
from chunkserve.meshing.masks import Masks
from chunkserve.meshing.records import field_of, position_steps
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import side_b_of
from chunkserve.voxels.faces import AO, EDGE_U, EDGE_V, HEIGHT, KIND, OFFSET, OUTLINES, WIDTH, X, Y, Z

# A small number for each cell of a line, as one word for each binary digit.
_Counts = tuple[int, int, int, int, int]
_OFFSET, _EDGE_U, _EDGE_V = position_steps(OFFSET), position_steps(EDGE_U), position_steps(EDGE_V)


class Occlusion(NamedTuple):
    """The darkness of each corner, as masks of its two binary digits.

    A cell's bit stands for the corner at its minimum. The outermost bits mean nothing.
    """

    ones: Words
    twos: Words
    level: Words  # [axis, line]: the corner is as dark as the next one along that axis


@helper
def _add_digit(a: int, b: int, carry: int) -> tuple[int, int]:
    return a ^ b ^ carry, a & b | carry & (a ^ b)


@helper
def _add(a: _Counts, b: _Counts) -> _Counts:
    ones, carry = _add_digit(a[0], b[0], word(0))
    twos, carry = _add_digit(a[1], b[1], carry)
    fours, carry = _add_digit(a[2], b[2], carry)
    eights, carry = _add_digit(a[3], b[3], carry)
    return ones, twos, fours, eights, carry


@helper
def _prisms(clear_a: Words, clear_b: Words, line: int) -> _Counts:
    """Counts the prisms of a line that hide, in the cells on either side of each corner."""
    a, b, none = ~clear_a[at(line)], ~clear_b[at(line)], word(0)
    return _add((a ^ b, a & b, none, none, none), ((a ^ b) << 1, (a & b) << 1, none, none, none))


@routine
def find_occlusion(
    cells: FlatCells, layout: Layout, masks: Masks, ramps: Words, hides: MaterialTable, wanted: bool
) -> Occlusion:
    """Returns the grid's occlusion, or empty masks unless it is `wanted`."""
    lines, ny = layout.nz * layout.ny * wanted, layout.ny
    words = np.empty((6, mask_length(layout) * wanted), np.int64)
    ones, twos, level, clear_b = words[0], words[1], words[2:5], words[5]
    for line in range(lines):
        clear_b[line] = masks.exposes[line]
    for spot in masks.splits[: len(masks.splits) * wanted]:
        is_clear = word(hides[at(side_b_of(cells[at(cell_index(layout, spot))]))] == 0)
        clear_b[at(spot >> LINE_SHIFT)] |= is_clear << field_of(spot, X)
    for line in range(ny + 1, lines):
        near = _add(_prisms(masks.clear, clear_b, line), _prisms(masks.clear, clear_b, line - 1))
        far = _add(_prisms(masks.clear, clear_b, line - ny), _prisms(masks.clear, clear_b, line - ny - 1))
        _, two, four, eight, sixteen = _add(near, far)
        ones[at(line)], twos[at(line)] = sixteen | eight & two, sixteen | eight & four
    for line in range(ny + 1, lines if len(ramps) else 0):
        four = ramps[at(line)] | ramps[at(line - 1)] | ramps[at(line - ny)] | ramps[at(line - ny - 1)]
        ones[at(line)] &= ~(four | four << 1)
        twos[at(line)] &= ~(four | four << 1)
    for line in range(lines):
        one, two, next_y, next_z = ones[line], twos[line], at(line + 1), at(line + ny)
        level[X_AXIS, line] = ~(one ^ one >> 1 | two ^ two >> 1)
        level[Y_AXIS, line] = ~(one ^ ones[next_y] | two ^ twos[next_y])
        level[Z_AXIS, line] = ~(one ^ ones[next_z] | two ^ twos[next_z])
    return Occlusion(ones, twos, level)


@helper
def _line_of(layout: Layout, position: int) -> int:
    return field_of(position, Z) * layout.ny + field_of(position, Y)


@helper
def is_level(occlusion: Occlusion, layout: Layout, spot: int, direction: int, axis: int) -> bool:
    """Whether the shading of a cell's face stays the same along its width, which runs along `axis`."""
    if len(occlusion.ones) == 0:
        return True
    level = 1
    for corner in (spot + _OFFSET[at(direction)], spot + _OFFSET[at(direction)] + _EDGE_V[at(direction)]):
        level &= occlusion.level[at(axis), at(_line_of(layout, corner))] >> field_of(corner, X)
    return level != 0


@helper
def shade_faces(occlusion: Occlusion, layout: Layout, faces: Words, count: int) -> None:
    for index in range(count):
        face = faces[index]
        direction = at(field_of(face, KIND) // OUTLINES)
        first = face + _OFFSET[direction]
        u, v = field_of(face, WIDTH) * _EDGE_U[direction], field_of(face, HEIGHT) * _EDGE_V[direction]
        darkness = 0
        for corner in (first + v, first + u + v, first + u, first):
            line, x = at(_line_of(layout, corner)), field_of(corner, X)
            darkness = darkness << 2 | occlusion.ones[line] >> x & 1 | (occlusion.twos[line] >> x & 1) << 1
        faces[index] = face | darkness << 8 * AO
