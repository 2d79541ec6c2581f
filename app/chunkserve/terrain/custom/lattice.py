"""The lattice of the noise: triangles in x and z, stacked in planes along y. Its bits are frozen.

Each lattice point has a random gradient and also a random value. With gradients alone the noise would be
zero at every point, and the lattice would show. Triangles have no right angles to show, and every other
octave swaps x and z. A whole number of triangles goes around the world, so there is no seam.

A point is named by its row and by its distance along it, in half edges. The two add up to an even number:

    row 1       o       o       o
              /   \\   /   \\   /
    row 0   o       o       o
    along   0   1   2   3   4   5
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper
from chunkserve.terrain.custom.program import LANES

# An octave's fields. Shifts along x and z are in 2³²nds of the world, and that along y is in planes.
PER_WORLD, HALF_EDGES, ROWS, SHIFT_X, SHIFT_Z, PER_PLANE, SHIFT_Y, AMPLITUDE, SALT, SWAPPED = range(10)
OCTAVE_FIELDS = 10
ROW_HEIGHT = np.float32(0.8660254)

_F, _U = np.float32, np.uint32
# Beside gradients of 1, these make the noise as strong at a lattice point as between them.
_VALUE, _SLOPE = _F(0.42), _F(1.08)
_STRENGTH = _F(1.2 * 2.0**-31)
_PER_WORD = _F(2.0**-32)

Lanes = NDArray[np.float32]
Words = NDArray[np.uint32]


@helper
def whole(number: Any) -> int:
    """Converts to 64 bits, so that a helper is compiled for one type only."""
    return np.int64(number)  # type: ignore[return-value]


@helper
def scramble(word: np.uint32) -> np.uint32:
    word = _U(word * _U(0x7FEB352D))
    word = _U(_U(word ^ word >> _U(15)) * _U(0x846CA68B))
    return _U(word ^ word >> _U(16))


@helper
def _around_world(cell: np.float32, per_world: np.float32) -> np.uint32:
    """A position in 2³²nds of the way around the world, so that integers do the wrapping."""
    turns = cell * per_world
    return _U(np.int32((turns - np.rint(turns)) * _F(2.0**31)) << 1)


@helper
def _split(position: np.uint32, count: np.uint32) -> tuple[np.uint32, np.float32]:
    """Which of `count` equal parts of the world it is in, and how far into that."""
    return _U(np.uint64(position) * np.uint64(count) >> np.uint64(32)), _F(_U(position * count)) * _PER_WORD


@helper
def _wrapped(index: np.uint32, count: np.uint32) -> np.uint32:
    """Wraps an index that is under twice the count.

    Below the count the difference overflows, and is the greater.
    """
    return min(index, _U(index - count))


@helper
def _hash(half_edge: np.uint32, row_key: np.uint32) -> np.uint32:
    word = _U(_U(half_edge * _U(0x7FEB352D)) ^ row_key)
    return _U(word ^ word >> _U(15))


@helper
def _falloff(offset_x: np.float32, offset_z: np.float32) -> np.float32:
    """A lattice point's weight at an offset. It is zero from the far side of its triangles on."""
    nearness = max(_F(0.75) - offset_x * offset_x - offset_z * offset_z, _F(0))
    return nearness * nearness


@helper
def _put_corner(
    weights: Lanes, at: int, weight: np.float32, offset_x: np.float32, offset_z: np.float32
) -> None:
    weights[at], weights[at + LANES], weights[at + 2 * LANES] = (
        weight * _VALUE,
        weight * offset_x,
        weight * offset_z,
    )


@helper
def locate(
    octave: NDArray[np.float64], xs: Lanes, zs: Lanes, weights: Lanes, hashes: Words, count: int
) -> None:
    """Writes each lane's three corners: their hashes, and their weights for a value and a gradient."""
    along, across = (zs, xs) if octave[SWAPPED] else (xs, zs)
    per_world, half_edges, rows = _F(octave[PER_WORLD]), _U(octave[HALF_EDGES]), _U(octave[ROWS])
    shift_x, shift_z, salt = _U(octave[SHIFT_X]), _U(octave[SHIFT_Z]), _U(octave[SALT])
    amplitude = _F(octave[AMPLITUDE]) * _STRENGTH
    for lane in range(min(count, LANES)):
        half_edge, part_x = _split(_U(_around_world(along[lane], per_world) + shift_x), half_edges)
        row, part_z = _split(_U(_around_world(across[lane], per_world) + shift_z), rows)
        # An edge crosses this half-edge box, from a point on its left to one on its right.
        rises = _U(half_edge + row) & _U(1) == 0
        low_key = _U(_U(row + salt) * _U(0x846CA68B))
        high_key = _U(_U(_wrapped(_U(row + _U(1)), rows) + salt) * _U(0x846CA68B))
        left_key, right_key = (low_key, high_key) if rises else (high_key, low_key)
        x, low_z = part_x * _F(0.5), part_z * ROW_HEIGHT
        left_z, right_z = (low_z, low_z - ROW_HEIGHT) if rises else (low_z - ROW_HEIGHT, low_z)
        # The third corner is further right in the left one's row, or further left in the right one's.
        is_right = abs(left_z) < part_x * ROW_HEIGHT
        third_x, third_z = x + (_F(-1) if is_right else _F(0.5)), left_z if is_right else right_z
        third_half_edge = _wrapped(
            _U(half_edge + (_U(2) if is_right else _U(half_edges - _U(1)))), half_edges
        )
        hashes[lane] = _hash(half_edge, left_key)
        hashes[lane + LANES] = _hash(_wrapped(_U(half_edge + _U(1)), half_edges), right_key)
        hashes[lane + 2 * LANES] = _hash(third_half_edge, left_key if is_right else right_key)

        left, right, third = _falloff(x, left_z), _falloff(x - _F(0.5), right_z), _falloff(third_x, third_z)
        scale = amplitude / (left + right + third)
        _put_corner(weights, lane, left * scale, x, left_z)
        _put_corner(weights, lane + 3 * LANES, right * scale, x - _F(0.5), right_z)
        _put_corner(weights, lane + 6 * LANES, third * scale, third_x, third_z)


@helper
def _corner(weights: Lanes, at: int, hashed: np.uint32) -> tuple[np.float32, np.float32]:
    """One corner's share of the value and the slope.

    Each of the hash's four bytes leads one random number.
    """
    word = _U(hashed * _U(0x9E3779B1))
    word = _U(word ^ word >> _U(16))
    value = weights[at] * _F(np.int32(word)) + weights[at + LANES] * _F(np.int32(word << _U(8)))
    value += weights[at + 2 * LANES] * _F(np.int32(word << _U(16)))
    return value, weights[at] * _F(np.int32(word << _U(24)))


@helper
def plane_at(weights: Lanes, hashes: Words, lane: int, key: np.uint32) -> tuple[np.float32, np.float32]:
    """The value and the slope along y of the plane whose scrambled number is `key`."""
    left = _corner(weights, lane, _U(hashes[lane] ^ key))
    right = _corner(weights, lane + 3 * LANES, _U(hashes[lane + LANES] ^ key))
    third = _corner(weights, lane + 6 * LANES, _U(hashes[lane + 2 * LANES] ^ key))
    return left[0] + right[0] + third[0], (left[1] + right[1] + third[1]) * (_SLOPE / _VALUE)
