"""Ambient occlusion at every corner of the grid, from the eight cells that meet there.

Level ground fills four of them; each further cell darkens the corner by one step, up to three, and a
wedge counts half. As it depends on the corner alone, it is continuous across faces and regions.
"""

from typing import NamedTuple

import numpy as np

from chunkserve.jit import helper, routine
from chunkserve.meshing.bits import at, word
from chunkserve.meshing.masks import X_AXIS, Y_AXIS, Z_AXIS, Layout, Masks, Words

# A small number for each of 64 heights, as one word for each binary digit.
_Counts = tuple[int, int, int, int, int]


class Occlusion(NamedTuple):
    """Bit y of a column's word is the corner at the minimum of that cell."""

    ones: Words
    twos: Words
    level: Words  # [axis, column]: the corner is as dark as the next one along that axis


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
def _prisms(masks: Masks, column: int) -> _Counts:
    """How many prisms hide in the cells above and below each corner."""
    whole, part, none = masks.hides_whole[at(column)], masks.hides_part[at(column)], word(0)
    return _add((whole ^ part, whole, none, none, none), ((whole ^ part) << 1, whole << 1, none, none, none))


@routine
def find_occlusion(masks: Masks, layout: Layout) -> Occlusion:
    columns, nz = layout.nx * layout.nz, layout.nz
    words = np.zeros((5, columns), np.int64)
    ones, twos, level = words[0], words[1], words[2:]
    for column in range(nz + 1, columns):
        near = _add(_prisms(masks, column), _prisms(masks, column - 1))
        far = _add(_prisms(masks, column - nz), _prisms(masks, column - nz - 1))
        _, two, four, eight, sixteen = _add(near, far)
        ones[at(column)], twos[at(column)] = sixteen | eight & two, sixteen | eight & four
    for column in range(columns):
        one, two = ones[at(column)], twos[at(column)]
        next_x, next_z = at(min(column + nz, columns - 1)), at(min(column + 1, columns - 1))
        level[X_AXIS, at(column)] = ~(one ^ ones[next_x] | two ^ twos[next_x])
        level[Y_AXIS, at(column)] = ~(one ^ one >> 1 | two ^ two >> 1)
        level[Z_AXIS, at(column)] = ~(one ^ ones[next_z] | two ^ twos[next_z])
    return Occlusion(ones, twos, level)


@routine
def no_occlusion() -> Occlusion:
    words = np.empty((5, 0), np.int64)
    return Occlusion(words[0], words[1], words[2:])


@helper
def darkness_at(occlusion: Occlusion, column: int, y: int) -> int:
    return int(occlusion.ones[at(column)] >> y & 1 | (occlusion.twos[at(column)] >> y & 1) << 1)
