"""Finds whether a character can walk a straight line, and at what height it arrives.

It follows the rules of `walking`, for a character that falls at once, and at a small part of the cost. Each
obstacle becomes a span: the stretch of the line over which it is above, below or in the way of the box, and
the heights at which it blocks the box's centre. Between two ends of spans only a ramp changes anything.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.contacts import Obstacle, passage, slope_clearance
from chunkserve.collision.cubics import NEVER
from chunkserve.collision.ground import MISSING, NOTHING_TO_HIT, Ground, chunk_around, is_target, slot_of
from chunkserve.collision.hits import SKIN
from chunkserve.collision.obstacles import MAX_OBSTACLES
from chunkserve.collision.pieces import cut_cell, obstacle_of, piece_at
from chunkserve.collision.vectors import Point, WritableIntegers, WritablePoints, dot
from chunkserve.collision.walking import LEVEL_STRIDE
from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import is_cube
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector

# With MISSING, how a walk can end.
BLOCKED, ARRIVED = 0, 1

# A span's fields: where along the line it starts and ends, and between which heights it blocks. A ramp blocks
# only up to _TOP + _RATE·distance, and an overhang only from _BOTTOM + _RATE·distance. At _BEND that changes.
_START, _END, _LOW, _HIGH, _BOTTOM, _TOP, _RATE, _BEND, _FIELDS = range(9)
# Spans are listed for this much of the line at a time, and hold while the box rises or sinks by _DRIFT.
_STRETCH, _DRIFT = 1.5, 1.0
_TOUCH = 2 * SKIN
# How far above the ground a character may be, because it has not had time to fall.
_MAX_FLIGHT = 8.0
_AT_ONCE = 0.01


class Character(NamedTuple):
    """A box that walks. Its positions are measured from the corner of the cell `base`."""

    base: Vector
    half_extents: Point
    step_height: float
    max_drop: float
    targets: MaterialTable
    # It then avoids all that would push it off a line for a moment, if it were fast.
    is_wary: bool


class Spans(NamedTuple):
    """Room to work in."""

    rows: WritablePoints
    # One number, to which each walk adds the cells and spans that it looks at.
    work: WritableIntegers

    @classmethod
    def empty(cls) -> "Spans":
        return cls(np.empty((MAX_OBSTACLES, _FIELDS)), np.zeros(1, np.int64))


class _Line(NamedTuple):
    """A level line, and the half extents of the box on it, less the skin at its sides."""

    start: Point
    direction: Point
    half_extents: Point


@helper
def level_distance(a: Point, b: Point) -> float:
    return math.sqrt((a[0] - b[0]) ** 2 + (a[2] - b[2]) ** 2)


@routine
def tread(
    ground: Ground, character: Character, spans: Spans, start: Point, end: Point
) -> tuple[int, float, bool]:
    """Walks from `start` to the x and z of `end`.

    Returns how that ends, the last y, and whether it passed something that may leave a gap within a cell.
    """
    length, (hx, hy, hz), rows = level_distance(start, end), character.half_extents, spans.rows
    scale = 1 / length if length else 0.0
    line = _Line(
        start, ((end[0] - start[0]) * scale, 0.0, (end[2] - start[2]) * scale), (hx - SKIN, hy, hz - SKIN)
    )
    y = highest = listed_y = start[1]
    distance, listed_to, ceiling, count, is_rough = 0.0, -1.0, NEVER, word(0), False
    climb_from, climbed, is_wary = -NEVER, 0.0, character.is_wary
    while True:
        if distance >= listed_to or abs(y - listed_y) > _DRIFT:
            listed_to, listed_y = min(distance + _STRETCH, length), y
            low = y - character.max_drop - _DRIFT - _STRETCH
            high = max(y + _DRIFT + _STRETCH, highest) + character.step_height
            count, has_gaps = _list_spans(
                ground, character, spans, line, (distance, listed_to), (low, y, high)
            )
            is_rough |= has_gaps
            if count == MISSING or count > len(rows):
                return MISSING if count == MISSING else BLOCKED, y, is_rough
        spans.work[0] += count
        floor = _floor_at(rows, count, distance, y)
        if floor > y + _TOUCH:
            # One stride of a move climbs one step's height.
            if distance - climb_from > (LEVEL_STRIDE - _AT_ONCE if is_wary else _AT_ONCE):
                climb_from, climbed = distance, 0.0
            climbed += floor - y
        if (
            climbed > character.step_height + _TOUCH
            or not y - character.max_drop - _TOUCH <= floor <= ceiling
        ):
            return BLOCKED, y, is_rough
        highest = min(max(highest, floor), floor + _MAX_FLIGHT)
        ahead = _next_change(rows, count, distance, listed_to)
        y, ceiling, overhead = _follow(rows, count, distance, ahead, floor, highest)
        # A character that is still falling would land on what is overhead, or be turned aside by it.
        if y > ceiling or (overhead < NEVER if is_wary else overhead <= highest + character.step_height):
            return BLOCKED, y, is_rough
        if ahead >= length:
            return ARRIVED, y, is_rough
        distance = ahead


@helper
def _is_beside(span: NDArray[np.float64], distance: float) -> bool:
    return bool((span[_START] <= distance) & (distance < span[_END]))


@helper
def _blocked_heights(span: NDArray[np.float64], distance: float) -> tuple[float, float]:
    change = span[_RATE] * distance
    return max(span[_LOW], span[_BOTTOM] + change), min(span[_HIGH], span[_TOP] + change)


@helper
def _floor_at(rows: WritablePoints, count: int, distance: float, y: float) -> float:
    """Returns the height at which the box comes to stand: on what is in its way, or else on what is below."""
    while True:
        floor = -NEVER
        for number in range(count):
            if _is_beside(rows[number], distance):
                low, high = _blocked_heights(rows[number], distance)
                floor = max(floor, high) if low < y - _TOUCH else floor
        if floor <= y + _TOUCH:
            return floor
        y = floor


@helper
def _next_change(rows: WritablePoints, count: int, distance: float, limit: float) -> float:
    for number in range(count):
        for change in (rows[number, _START], rows[number, _END], rows[number, _BEND]):
            limit = change if distance < change < limit else limit
    return limit


@helper
def _follow(
    rows: WritablePoints, count: int, distance: float, ahead: float, y: float, highest: float
) -> tuple[float, float, float]:
    """Follows the ground to `ahead`, where it returns the box's height and the most that it could have.

    Also returns the lowest top of what is overhead and would be in the way at the height `highest`.
    """
    floor, ceiling, overhead = -NEVER, NEVER, NEVER
    for number in range(count):
        span = rows[number]
        if _is_beside(span, distance):
            low, high = _blocked_heights(span, ahead)
            if _blocked_heights(span, distance)[0] < y - _TOUCH:
                floor = max(floor, high)
            else:
                ceiling = min(ceiling, low + _TOUCH)
                overhead = min(overhead, span[_HIGH]) if low < highest - _TOUCH else overhead
    return floor, ceiling, overhead


@helper
def _list_spans(
    ground: Ground, character: Character, spans: Spans, line: _Line, stretch: tuple[float, float], ys: Point
) -> tuple[int, bool]:
    """Lists the spans of a stretch. `ys` are the lowest, the present and the highest y of the box's centre.

    Returns their number, which may be MISSING or more than there is room for, and whether any leaves a gap.
    """
    (base_x, base_y, base_z), targets, rows = character.base, character.targets, spans.rows
    half_height, count, has_gaps = line.half_extents[1], word(0), False
    low_y, high_y = math.floor(ys[0] - half_height), math.floor(ys[2] + half_height)
    feet_y = math.floor(ys[1] - half_height + _TOUCH)
    for x in _columns(line, 0, stretch):
        x_start, x_end = _overlap(line, 0, float(x), 1.0, (-NEVER, NEVER))
        for z in _columns(line, 2, (max(x_start, stretch[0]), min(x_end, stretch[1]))):
            start, end = _overlap(line, 2, float(z), 1.0, (x_start, x_end))
            y, slot, last_cube_y = high_y + 1, word(MISSING), high_y + 2
            # Nothing under a cube that is under the feet can matter.
            while y > low_y and last_cube_y >= feet_y:
                y -= 1
                cell, last = (base_x + x, base_y + y, base_z + z), CHUNK_SIZE - 1
                if y == high_y or cell[1] & last == last:
                    slot = slot_of(ground, chunk_around(cell))
                    if slot == MISSING:
                        return MISSING, False
                if slot == NOTHING_TO_HIT:
                    continue
                packed = word(
                    ground.cells[at(slot), at(cell[0] & last), at(cell[2] & last), at(cell[1] & last)]
                )
                if not is_target(packed, targets):
                    continue
                if is_cube(packed) and last_cube_y == y + 1:
                    rows[at(count - 1), _LOW], last_cube_y = y - half_height, y
                    continue
                pieces = word(1) if is_cube(packed) else cut_cell(ground, cell, packed, targets)
                if pieces == MISSING or count + pieces > len(rows):
                    return MISSING if pieces == MISSING else count + pieces, False
                if is_cube(packed):
                    _set_span(rows[at(count)], start, end, y - half_height, y + 1 + half_height)
                    last_cube_y = y
                for number in range(0 if is_cube(packed) else pieces):
                    corner = float(x), float(y), float(z)
                    obstacle = obstacle_of(piece_at(ground, packed, number), corner, packed, targets)
                    _span_of(line, obstacle, rows[at(count + number)])
                    has_gaps |= _leaves_gaps(obstacle, character.step_height)
                count += pieces
            spans.work[0] += high_y + 1 - y
    return count, has_gaps


@helper
def _columns(line: _Line, axis: int, stretch: tuple[float, float]) -> range:
    first, last = line.direction[axis] * stretch[0], line.direction[axis] * stretch[1]
    low = line.start[axis] + min(first, last) - line.half_extents[axis]
    high = line.start[axis] + max(first, last) + line.half_extents[axis]
    return range(math.floor(low), math.floor(high) + 1)


@helper
def _overlap(
    line: _Line, axis: int, low: float, size: float, stretch: tuple[float, float]
) -> tuple[float, float]:
    """Narrows a stretch to where the box overlaps an obstacle along one axis."""
    low, reach = low - line.start[axis], line.half_extents[axis]
    return passage(low - reach, low + size + reach, line.direction[axis], stretch[0], stretch[1])


@helper
def _set_span(span: NDArray[np.float64], start: float, end: float, low: float, high: float) -> None:
    span[_START], span[_END], span[_LOW], span[_HIGH] = start, end, low, high
    span[_BOTTOM], span[_TOP], span[_RATE], span[_BEND] = -NEVER, NEVER, 0.0, NEVER


@helper
def _span_of(line: _Line, obstacle: Obstacle, span: NDArray[np.float64]) -> None:
    (x, y, z), (width, height, depth), slope = obstacle
    start, end = _overlap(line, 2, z, depth, _overlap(line, 0, x, width, (-NEVER, NEVER)))
    _set_span(span, start, end, y - line.half_extents[1], y + height + line.half_extents[1])
    if dot(slope, slope) == 0:
        return
    clear = slope_clearance(line.half_extents, obstacle) - slope[0] * line.start[0] - slope[2] * line.start[2]
    speed = dot(slope, line.direction)
    if slope[1] == 0:
        span[_START], span[_END] = passage(-NEVER, clear, speed, start, end)
        return
    plane, limit = (_TOP, span[_HIGH]) if slope[1] > 0 else (_BOTTOM, span[_LOW])
    span[plane], span[_RATE] = clear * slope[1], -speed * slope[1]
    if speed:
        span[_BEND] = (limit - span[plane]) / span[_RATE]


@helper
def _leaves_gaps(obstacle: Obstacle, step_height: float) -> bool:
    """Returns whether a way may lead past or onto an obstacle that misses the middle of its cell."""
    if dot(obstacle.slope, obstacle.slope) > 0:
        return obstacle.slope[1] <= 0 or step_height < 1
    return obstacle.size[0] < 1 or obstacle.size[2] < 1
