"""Gradient noise for the lanes of a tile, and its bounds there.

In one column, a plane's share of the noise is `value + slope * distance`, and two planes blend into each
cell. So planes are laid once for a tile, which leaves little to do for a cell, and bounds it closely.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, routine
from chunkserve.terrain.custom.lattice import (
    PER_PLANE,
    SHIFT_Y,
    Lanes,
    Words,
    locate,
    plane_at,
    scramble,
    whole,
)
from chunkserve.terrain.custom.program import CODE, FIRST, FLAT_NOISE, LANES, SECOND, UPRIGHT_NOISE

_F, _U = np.float32, np.uint32
_FARTHEST_PLANE = _F(2.0**22)
_RING = 8
_NO_PLANE = 1 << 30
# A plane's bounds are found as integers, since only their minimum and maximum are vectorised.
_FIXED_POINT = _F(2.0**16)
_SLACK = _F(2.0**-14)

ProgramStep = NDArray[np.int32]
Octaves = NDArray[np.float64]


class Lattices(NamedTuple):
    """What each octave of upright noise has worked out for the current tile. The last row is for others."""

    is_located: Annotated[NDArray[np.bool_], 1]
    weights: Annotated[NDArray[np.float32], 2]
    hashes: Annotated[NDArray[np.uint32], 2]
    # A ring of planes for each octave: their numbers, their values and slopes, and the bounds of both.
    plane_numbers: Annotated[NDArray[np.int64], 2]
    planes: Annotated[NDArray[np.float32], 3]
    plane_bounds: Annotated[NDArray[np.float32], 3]


@routine
def new_lattices(octave_count: int) -> Lattices:
    return Lattices(
        np.empty(octave_count, np.bool_),
        np.empty((octave_count + 1, 9 * LANES), np.float32),
        np.empty((octave_count + 1, 3 * LANES), np.uint32),
        np.empty((octave_count, _RING), np.int64),
        np.empty((octave_count, _RING, 2 * LANES), np.float32),
        np.empty((octave_count, _RING, 4), np.float32),
    )


@helper
def forget_tile(lattices: Lattices) -> None:
    for row in range(len(lattices.is_located)):
        lattices.is_located[row] = False
        for slot in range(_RING):
            lattices.plane_numbers[row, slot] = _NO_PLANE


@helper
def _between_planes(y: np.float32, octave: Octaves) -> tuple[np.int32, np.float32]:
    """The plane under a height, and the share of the way to the next."""
    position = y * _F(octave[PER_PLANE]) + _F(octave[SHIFT_Y])
    position = min(max(position, -_FARTHEST_PLANE), _FARTHEST_PLANE)
    return np.int32(np.floor(position)), position - np.floor(position)


@helper
def _blend(low: np.float32, high: np.float32, part: np.float32) -> np.float32:
    return low + (high - low) * (part * part * (_F(3) - _F(2) * part))


@helper
def _within_one(value: np.float32) -> np.float32:
    return min(max(value, _F(-1)), _F(1))


@helper
def _between(weights: Lanes, hashes: Words, lane: int, number: np.int32, part: np.float32) -> np.float32:
    """An octave in one lane, from the plane of this number and the next."""
    low, low_slope = plane_at(weights, hashes, lane, scramble(_U(number)))
    high, high_slope = plane_at(weights, hashes, lane, scramble(_U(number + 1)))
    return _blend(low + low_slope * part, high + high_slope * (part - _F(1)), part)


@helper
def _lay_planes(lattices: Lattices, row: int, lowest: int, highest: int, count: int) -> None:
    weights, hashes = lattices.weights[row], lattices.hashes[row]
    for number in range(lowest, highest + 1):
        slot, key = number & _RING - 1, scramble(_U(number))
        if lattices.plane_numbers[row, slot] == number:
            continue
        plane, bounds = lattices.planes[row, slot], lattices.plane_bounds[row, slot]
        least_value = least_slope = np.int32(1 << 30)
        most_value = most_slope = np.int32(-1 << 30)
        for lane in range(min(count, LANES)):
            value, slope = plane_at(weights, hashes, lane, key)
            plane[lane], plane[lane + LANES] = value, slope
            fixed_value, fixed_slope = np.int32(value * _FIXED_POINT), np.int32(slope * _FIXED_POINT)
            least_value, most_value = min(least_value, fixed_value), max(most_value, fixed_value)
            least_slope, most_slope = min(least_slope, fixed_slope), max(most_slope, fixed_slope)
        lattices.plane_numbers[row, slot] = number
        bounds[0], bounds[1] = _F(least_value) / _FIXED_POINT, _F(most_value) / _FIXED_POINT
        bounds[2], bounds[3] = _F(least_slope) / _FIXED_POINT, _F(most_slope) / _FIXED_POINT


@helper
def sample_noise(
    lattices: Lattices,
    octaves: Octaves,
    step: ProgramStep,
    coordinates: tuple[Lanes, Lanes, Lanes],
    is_one_height: bool,
    out: Lanes,
    count: int,
) -> None:
    """Runs a step of noise for `count` lanes. `is_one_height` says that the first y holds for all."""
    (xs, ys, zs), is_upright = coordinates, step[CODE] == UPRIGHT_NOISE
    for lane in range(count):
        out[lane] = 0
    for index in range(whole(step[FIRST]), whole(step[SECOND])):
        octave, row = octaves[index], index if is_upright else len(octaves)
        weights, hashes = lattices.weights[row], lattices.hashes[row]
        if not lattices.is_located[index]:
            locate(octave, xs, zs, weights, hashes, count)
            lattices.is_located[index] = is_upright
        if step[CODE] == FLAT_NOISE:
            for lane in range(count):
                out[lane] += plane_at(weights, hashes, lane, _U(0))[0]
        elif is_upright and is_one_height:
            number, part = _between_planes(ys[0], octave)
            _lay_planes(lattices, row, whole(number), whole(number) + 1, count)
            below = lattices.planes[row, number & _RING - 1]
            above = lattices.planes[row, number + 1 & _RING - 1]
            for lane in range(count):
                low = below[lane] + below[lane + LANES] * part
                out[lane] += _blend(low, above[lane] + above[lane + LANES] * (part - _F(1)), part)
        elif is_one_height:
            number, part = _between_planes(ys[0], octave)
            for lane in range(count):
                out[lane] += _between(weights, hashes, lane, number, part)
        else:
            for lane in range(count):
                number, part = _between_planes(ys[lane], octave)
                out[lane] += _between(weights, hashes, lane, number, part)
    for lane in range(count):
        out[lane] = _within_one(out[lane])


@helper
def _line_bounds(bounds: Lanes, near: np.float32, far: np.float32) -> tuple[np.float32, np.float32]:
    """The bounds of a plane's `value + slope * distance` in all lanes, between two distances."""
    ends = bounds[2] * near, bounds[2] * far, bounds[3] * near, bounds[3] * far
    least, most = min(ends[0], ends[1], ends[2], ends[3]), max(ends[0], ends[1], ends[2], ends[3])
    return bounds[0] + least, bounds[1] + most


@helper
def bound_upright_noise(
    lattices: Lattices,
    octaves: Octaves,
    step: ProgramStep,
    columns: tuple[Lanes, Lanes],
    ys: tuple[np.float32, np.float32],
    count: int,
) -> tuple[np.float32, np.float32]:
    """The bounds of a step of upright noise in the tile's lanes, from one y to the other."""
    low = high = _F(0)
    for row in range(whole(step[FIRST]), whole(step[SECOND])):
        octave, ring = octaves[row], lattices.plane_bounds[row]
        lowest, from_part = _between_planes(ys[0], octave)
        highest, to_part = _between_planes(ys[1], octave)
        if highest - lowest > _RING - 2:
            return _F(-1), _F(1)
        if not lattices.is_located[row]:
            locate(octave, columns[0], columns[1], lattices.weights[row], lattices.hashes[row], count)
            lattices.is_located[row] = True
        _lay_planes(lattices, row, whole(lowest), whole(highest) + 1, count)
        least, most = _F(np.inf), _F(-np.inf)
        for number in range(whole(lowest), whole(highest) + 1):
            near, far = from_part if number == lowest else _F(0), to_part if number == highest else _F(1)
            under = _line_bounds(ring[number & _RING - 1], near, far)
            over = _line_bounds(ring[number + 1 & _RING - 1], near - _F(1), far - _F(1))
            least = min(least, _blend(under[0], over[0], near), _blend(under[0], over[0], far))
            most = max(most, _blend(under[1], over[1], near), _blend(under[1], over[1], far))
        low, high = low + least - _SLACK, high + most + _SLACK
    return _within_one(low), _within_one(high)
