"""Gradient noise on a lattice of triangles in x and z, stacked in planes along y. Its bits are frozen.

Each lattice point has a random gradient and also a random value. With gradients alone the noise would be
zero at every point, and the lattice would show. Triangles have no right angles to show, and every other
octave swaps x and z. A whole number of triangles goes around the world, so there is no seam.

In one column, a plane's share of the noise is `value + slope * distance`, and two planes blend into each
cell. So planes are laid once for a tile, which leaves little to do for a cell, and bounds it closely.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, routine
from chunkserve.terrain.custom.program import FLAT_NOISE, LANES, UPRIGHT_NOISE

# An octave's fields. Shifts along x and z are shares of the world, and that along y is in planes.
PER_WORLD, POINTS, ROWS, SHIFT_X, SHIFT_Z, PER_PLANE, SHIFT_Y, AMPLITUDE, SALT, SWAPPED = range(10)
OCTAVE_FIELDS = 10
ROW_HEIGHT = np.float32(0.8660254)

_F = np.float32
_U = np.uint32
_VALUE, _GRADIENT, _SLOPE = _F(0.5), _F(1.2), _F(1.3)
_PER_WORD = _F(2.0**-31)
_FARTHEST_PLANE = _F(2.0**22)
_RING = 8
_NO_PLANE = 1 << 30
# A plane's bounds are found as integers, since only their minimum and maximum are vectorised.
_FIXED_POINT = _F(2.0**16)
_SLACK = _F(2.0**-14)

Lanes = NDArray[np.float32]


class Lattices(NamedTuple):
    """What each octave has worked out for the current tile. The last row is scratch."""

    is_located: Annotated[NDArray[np.bool_], 1]
    # For each of a triangle's corners: the lanes' weights, and those times their offsets along x and z.
    weights: Annotated[NDArray[np.float32], 2]
    hashes: Annotated[NDArray[np.uint32], 2]
    # A ring of planes for each octave: their numbers, their values and slopes, and the bounds of both.
    plane_numbers: Annotated[NDArray[np.int64], 2]
    planes: Annotated[NDArray[np.float32], 3]
    plane_bounds: Annotated[NDArray[np.float32], 3]


@routine
def new_lattices(octave_count: int) -> Lattices:
    rows = octave_count + 1
    return Lattices(
        np.empty(rows, np.bool_),
        np.empty((rows, 9 * LANES), np.float32),
        np.empty((rows, 3 * LANES), np.uint32),
        np.empty((rows, _RING), np.int64),
        np.empty((rows, _RING, 2 * LANES), np.float32),
        np.empty((rows, _RING, 4), np.float32),
    )


@helper
def forget_tile(lattices: Lattices) -> None:
    for row in range(len(lattices.is_located)):
        lattices.is_located[row] = False


@helper
def whole(number: Any) -> int:
    """As 64 bits, so that a routine is compiled for one type only."""
    return np.int64(number)  # type: ignore[return-value]


@helper
def scramble(word: np.uint32) -> np.uint32:
    word = _U(word * _U(0x7FEB352D))
    word = _U(_U(word ^ word >> _U(15)) * _U(0x846CA68B))
    return _U(word ^ word >> _U(16))


@helper
def _place_corner(
    weights: Lanes, at: int, weight: np.float32, offset_x: np.float32, offset_z: np.float32
) -> None:
    weights[at] = weight
    weights[at + LANES] = weight * offset_x * _GRADIENT
    weights[at + 2 * LANES] = weight * offset_z * _GRADIENT


@helper
def _falloff(offset_x: np.float32, offset_z: np.float32) -> np.float32:
    """Zero from the far side of the point's triangles on."""
    nearness = max(_F(0.75) - offset_x * offset_x - offset_z * offset_z, _F(0))
    return nearness * nearness


@helper
def _wrapped(index: np.int32, count: np.int32) -> np.uint32:
    return _U(index + count if index < 0 else index - count if index >= count else index)


@routine
def _locate(
    lattices: Lattices, row: int, octave: NDArray[np.float64], xs: Lanes, zs: Lanes, count: int
) -> None:
    """Finds each lane's triangle. A point is named by its row, and by its place in half edges along it."""
    weights, hashes = lattices.weights[row], lattices.hashes[row]
    along, across = (zs, xs) if octave[SWAPPED] else (xs, zs)
    per_world, points, rows = octave[PER_WORLD], octave[POINTS], octave[ROWS]
    shift_x, shift_z, amplitude = octave[SHIFT_X], octave[SHIFT_Z], _F(octave[AMPLITUDE]) * _PER_WORD
    places, row_count, salt = np.int32(2 * points), np.int32(rows), _U(octave[SALT])
    for lane in range(min(count, LANES)):
        u, v = along[lane] * per_world + shift_x, across[lane] * per_world + shift_z
        v = (v - np.floor(v)) * rows
        u = (u - np.floor(u)) * points - 0.5 * v
        whole_u, whole_v = np.floor(u), np.floor(v)
        part_u, part_v = _F(u - whole_u), _F(v - whole_v)
        place, low_row = np.int32(2 * whole_u + whole_v), np.int32(whole_v)
        low_key = scramble(_U(_wrapped(low_row, row_count) + salt))
        high_key = scramble(_U(_wrapped(np.int32(low_row + 1), row_count) + salt))
        is_upper = part_u + part_v > _F(1)
        third_place = _wrapped(np.int32(place + 3 if is_upper else place), places)
        hashes[lane] = scramble(_U(_wrapped(np.int32(place + 2), places) ^ low_key))
        hashes[lane + LANES] = scramble(_U(_wrapped(np.int32(place + 1), places) ^ high_key))
        hashes[lane + 2 * LANES] = scramble(_U(third_place ^ (high_key if is_upper else low_key)))

        x, z = part_u + _F(0.5) * part_v, ROW_HEIGHT * part_v
        third_x, third_z = x - (_F(1.5) if is_upper else _F(0)), z - (ROW_HEIGHT if is_upper else _F(0))
        first, second = _falloff(x - _F(1), z), _falloff(x - _F(0.5), z - ROW_HEIGHT)
        third = _falloff(third_x, third_z)
        scale = amplitude / (first + second + third)
        _place_corner(weights, lane, first * scale, x - _F(1), z)
        _place_corner(weights, lane + 3 * LANES, second * scale, x - _F(0.5), z - ROW_HEIGHT)
        _place_corner(weights, lane + 6 * LANES, third * scale, third_x, third_z)
    lattices.is_located[row] = True
    for slot in range(_RING):
        lattices.plane_numbers[row, slot] = _NO_PLANE


@helper
def _corner(weights: Lanes, at: int, hashed: np.uint32) -> tuple[np.float32, np.float32]:
    """Each of the hash's four bytes leads one random number."""
    word = _U(hashed * _U(0x9E3779B1))
    word = _U(word ^ word >> _U(16))
    along, across = _F(np.int32(word << _U(8))), _F(np.int32(word << _U(16)))
    value = weights[at] * _F(np.int32(word)) * _VALUE + weights[at + LANES] * along
    return value + weights[at + 2 * LANES] * across, weights[at] * _F(np.int32(word << _U(24)))


@helper
def _plane(
    weights: Lanes, hashes: NDArray[np.uint32], lane: int, key: np.uint32
) -> tuple[np.float32, np.float32]:
    """The value and the slope along y."""
    first = _corner(weights, lane, _U(hashes[lane] ^ key))
    second = _corner(weights, lane + 3 * LANES, _U(hashes[lane + LANES] ^ key))
    third = _corner(weights, lane + 6 * LANES, _U(hashes[lane + 2 * LANES] ^ key))
    return first[0] + second[0] + third[0], (first[1] + second[1] + third[1]) * _SLOPE


@routine
def _lay_plane(lattices: Lattices, row: int, number: int, count: int) -> None:
    slot, key = number & _RING - 1, scramble(_U(number))
    weights, hashes, plane = lattices.weights[row], lattices.hashes[row], lattices.planes[row, slot]
    least_value = least_slope = np.int32(1 << 30)
    most_value = most_slope = np.int32(-1 << 30)
    for lane in range(min(count, LANES)):
        value, slope = _plane(weights, hashes, lane, key)
        plane[lane], plane[lane + LANES] = value, slope
        fixed_value, fixed_slope = np.int32(value * _FIXED_POINT), np.int32(slope * _FIXED_POINT)
        least_value, most_value = min(least_value, fixed_value), max(most_value, fixed_value)
        least_slope, most_slope = min(least_slope, fixed_slope), max(most_slope, fixed_slope)
    lattices.plane_numbers[row, slot] = number
    for index, fixed in enumerate((least_value, most_value, least_slope, most_slope)):
        lattices.plane_bounds[row, slot, index] = _F(fixed) / _FIXED_POINT


@helper
def _held_plane(lattices: Lattices, row: int, number: int, count: int) -> int:
    """Its slot in the ring."""
    slot = number & _RING - 1
    if lattices.plane_numbers[row, slot] != number:
        _lay_plane(lattices, row, number, count)
    return slot


@helper
def _between_planes(y: np.float32, per_plane: np.float32, shift: np.float32) -> tuple[np.int32, np.float32]:
    """The plane under a height, and the share of the way to the next."""
    position = min(max(y * per_plane + shift, -_FARTHEST_PLANE), _FARTHEST_PLANE)
    return np.int32(np.floor(position)), position - np.floor(position)


@helper
def _blend(low: np.float32, high: np.float32, part: np.float32) -> np.float32:
    return low + (high - low) * (part * part * (_F(3) - _F(2) * part))


@routine
def sample_noise(
    lattices: Lattices,
    octaves: NDArray[np.float64],
    first: int,
    past: int,
    code: int,
    is_one_height: bool,
    xs: Lanes,
    ys: Lanes,
    zs: Lanes,
    out: Lanes,
    count: int,
) -> None:
    for lane in range(count):
        out[lane] = 0
    for index in range(first, past):
        row = index if code == UPRIGHT_NOISE else len(octaves)
        if code != UPRIGHT_NOISE or not lattices.is_located[row]:
            _locate(lattices, row, octaves[index], xs, zs, count)
        weights, hashes = lattices.weights[row], lattices.hashes[row]
        per_plane, shift = _F(octaves[index, PER_PLANE]), _F(octaves[index, SHIFT_Y])
        if code == FLAT_NOISE:
            for lane in range(count):
                out[lane] += _plane(weights, hashes, lane, _U(0))[0]
        elif code == UPRIGHT_NOISE and is_one_height:
            lowest, part = _between_planes(ys[0], per_plane, shift)
            below = lattices.planes[row, _held_plane(lattices, row, whole(lowest), count)]
            above = lattices.planes[row, _held_plane(lattices, row, whole(lowest) + 1, count)]
            for lane in range(count):
                low = below[lane] + below[lane + LANES] * part
                out[lane] += _blend(low, above[lane] + above[lane + LANES] * (part - _F(1)), part)
        else:
            for lane in range(count):
                number, part = _between_planes(ys[lane], per_plane, shift)
                low, low_slope = _plane(weights, hashes, lane, scramble(_U(number)))
                high, high_slope = _plane(weights, hashes, lane, scramble(_U(number + 1)))
                out[lane] += _blend(low + low_slope * part, high + high_slope * (part - _F(1)), part)
    for lane in range(count):
        out[lane] = min(max(out[lane], _F(-1)), _F(1))


@helper
def _line_bounds(bounds: Lanes, near: np.float32, far: np.float32) -> tuple[np.float32, np.float32]:
    """Of a plane's `value + slope * distance` in all lanes, between two distances."""
    ends = bounds[2] * near, bounds[2] * far, bounds[3] * near, bounds[3] * far
    least, most = min(ends[0], ends[1], ends[2], ends[3]), max(ends[0], ends[1], ends[2], ends[3])
    return bounds[0] + least, bounds[1] + most


@routine
def bound_upright_noise(
    lattices: Lattices,
    octaves: NDArray[np.float64],
    first: int,
    past: int,
    xs: Lanes,
    zs: Lanes,
    low_y: np.float32,
    high_y: np.float32,
    count: int,
) -> tuple[np.float32, np.float32]:
    """Holds for the tile's lanes, from one y to the other."""
    low = high = _F(0)
    for row in range(first, past):
        per_plane, shift = _F(octaves[row, PER_PLANE]), _F(octaves[row, SHIFT_Y])
        lowest, from_part = _between_planes(low_y, per_plane, shift)
        highest, to_part = _between_planes(high_y, per_plane, shift)
        if highest - lowest > _RING - 2:
            return _F(-1), _F(1)
        if not lattices.is_located[row]:
            _locate(lattices, row, octaves[row], xs, zs, count)
        least, most = _F(np.inf), _F(-np.inf)
        for number in range(whole(highest), whole(lowest) - 1, -1):
            near, far = from_part if number == lowest else _F(0), to_part if number == highest else _F(1)
            below = lattices.plane_bounds[row, _held_plane(lattices, row, number, count)]
            above = lattices.plane_bounds[row, _held_plane(lattices, row, number + 1, count)]
            under, over = _line_bounds(below, near, far), _line_bounds(above, near - _F(1), far - _F(1))
            least = min(least, _blend(under[0], over[0], near), _blend(under[0], over[0], far))
            most = max(most, _blend(under[1], over[1], near), _blend(under[1], over[1], far))
        low, high = low + least - _SLACK, high + most + _SLACK
    return min(max(low, _F(-1)), _F(1)), min(max(high, _F(-1)), _F(1))
