"""When and where one moving box or sphere meets one cube or wedge.

The shape starts at (0, 0, 0) and moves at unit speed, so times are distances. A shape that only touches does
not meet: it must sink in by `SKIN`. So one that slides along a floor never catches on its seams.
"""

import math
from typing import NamedTuple

from chunkserve.collision.cubics import NEVER
from chunkserve.collision.hits import SKIN
from chunkserve.collision.vectors import (
    ZERO,
    Point,
    along_axis,
    clamped,
    dot,
    length_of,
    minus,
    moved,
    plus_each,
    sign_of,
)
from chunkserve.compiler.jit import helper, routine

# The time of a contact that is there from the start.
OVERLAPPING = -1.0

_NEWTON_STEPS = 64
_ROUNDING = 1e-11
_SLOPE_TO_UNIT = math.sqrt(0.5)


class Shape(NamedTuple):
    """A sphere's half extents are all its radius."""

    is_sphere: bool
    half_extents: Point
    direction: Point


class Block(NamedTuple):
    """A cube, or the half of it behind `slope`, which is zero or √2 long."""

    corner: Point
    size: float
    slope: Point


class Contact(NamedTuple):
    time: float
    normal: Point
    # Settles ties: the nearest block has the normal of the surface, not that of a seam.
    center_distance: float


@routine
def first_contact(shape: Shape, block: Block, end_time: float) -> Contact:
    if shape.is_sphere:
        time, normal = _sphere_contact(shape.half_extents[0] - SKIN, shape.direction, block, end_time)
    else:
        time, normal = box_contact(plus_each(shape.half_extents, -SKIN), shape.direction, block, end_time)
    if time == NEVER:
        return Contact(NEVER, ZERO, NEVER)
    center = moved(ZERO, shape.direction, max(time, 0.0))
    return Contact(time, normal, length_of(minus(center, _nearest_point(block, center))))


@helper
def passage(low: float, high: float, speed: float, enter: float, leave: float) -> tuple[float, float]:
    """Narrows a span of time to when a point that starts at 0 is strictly between `low` and `high`."""
    if speed == 0:
        return (enter, leave) if low < 0 < high else (NEVER, -NEVER)
    near, far = (low, high) if speed > 0 else (high, low)
    return max(enter, near / speed), min(leave, far / speed)


@helper
def touching_time(shape: Shape, block: Block, time: float, normal: Point) -> float:
    """Backs the shape out of a contact, by the `SKIN` that it sank in, to where it only touches."""
    if shape.is_sphere:
        surface = dot(normal, _nearest_point(block, moved(ZERO, shape.direction, time)))
    else:
        surface = _face_level(block, normal)
    touch = (surface + _extent_along(shape, normal)) / dot(normal, shape.direction)
    return min(touch, time) if touch > 0 else 0.0


@helper
def contact_point(shape: Shape, block: Block, center: Point) -> Point:
    """A point of the block that is also in the shape, once they meet."""
    if shape.is_sphere:
        return _nearest_point(block, center)
    far_corner = plus_each(block.corner, block.size)
    low = clamped(minus(center, shape.half_extents), block.corner, far_corner)
    high = clamped(moved(center, shape.half_extents, 1.0), block.corner, far_corner)
    point = clamped(center, low, high)
    if _height_over_slope(block, point) > 0:
        return clamped(moved(point, block.slope, -block.size), low, high)
    return point


@helper
def way_out(shape: Shape, block: Block) -> tuple[float, Point]:
    """The length and direction of the shortest move that parts an overlapping shape from the block."""
    nearest = _nearest_point(block, ZERO)
    distance = length_of(nearest)
    if shape.is_sphere and distance > SKIN:
        return shape.half_extents[0] - distance, moved(ZERO, nearest, -1 / distance)
    depth, normal = NEVER, ZERO
    if dot(block.slope, block.slope) > 0:
        normal = _slope_normal(block)
        depth = _extent_along(shape, normal) - _height_over_slope(block, ZERO) * _SLOPE_TO_UNIT
    for axis in (1, 0, 2):
        for outward in (1.0, -1.0):
            face = block.corner[axis] + (block.size if outward > 0 else 0.0)
            if shape.half_extents[axis] + face * outward < depth:
                depth, normal = shape.half_extents[axis] + face * outward, along_axis(axis, outward)
    return depth, normal


@helper
def clearance_along(half_extents: Point, block: Block, normal: Point) -> float:
    """How far a box must go along the normal of one of the block's faces to be past that face."""
    return _face_level(block, normal) + _box_extent(half_extents, normal)


@helper
def exit_time(half_extents: Point, direction: Point, block: Block) -> float:
    """When a box that starts in the block has left it; 0 if it is in by no more than rounding."""
    time = NEVER
    for face in range(7 if dot(block.slope, block.slope) > 0 else 6):
        normal = along_axis(face >> 1, 1.0 - 2 * (face & 1)) if face < 6 else _slope_normal(block)
        clearance, speed = clearance_along(half_extents, block, normal), dot(normal, direction)
        if clearance <= SKIN / 2:
            return 0.0
        if speed > 0:
            time = min(time, clearance / speed)
    return time


@helper
def box_contact(half_extents: Point, direction: Point, block: Block, end_time: float) -> tuple[float, Point]:
    """Separating axes. The edges of a wedge add none to x, y, z and the normal of its slope."""
    enter, leave, normal = -NEVER, NEVER, ZERO
    if dot(block.slope, block.slope) > 0:
        clear = _box_extent(half_extents, block.slope) - _height_over_slope(block, ZERO)
        enter, leave = passage(-NEVER, clear, dot(block.slope, direction), enter, leave)
        normal = _slope_normal(block)
    for axis in (1, 0, 2):
        low = block.corner[axis] - half_extents[axis]
        high = block.corner[axis] + block.size + half_extents[axis]
        latest, leave = passage(low, high, direction[axis], enter, leave)
        if latest > enter + _ROUNDING:
            enter, normal = latest, along_axis(axis, -sign_of(direction[axis]))
    if enter >= leave or leave <= 0 or enter > end_time:
        return NEVER, ZERO
    return OVERLAPPING if enter < 0 else enter, normal


@helper
def _sphere_contact(radius: float, direction: Point, block: Block, end_time: float) -> tuple[float, Point]:
    """The distance to a convex block is convex in time, so Newton's method never passes its first root."""
    time, normal = 0.0, ZERO
    for _ in range(_NEWTON_STEPS):
        center = moved(ZERO, direction, time)
        away = minus(center, _nearest_point(block, center))
        distance = length_of(away)
        if time == 0 and distance < radius:
            return OVERLAPPING, ZERO
        normal = away[0] / distance, away[1] / distance, away[2] / distance
        closing_speed = -dot(normal, direction)
        if closing_speed <= 0:
            return NEVER, ZERO
        if distance - radius < _ROUNDING:
            break
        time += (distance - radius) / closing_speed
        if time > end_time:
            return NEVER, ZERO
    return time, normal


@helper
def _nearest_point(block: Block, point: Point) -> Point:
    far_corner = plus_each(block.corner, block.size)
    nearest = clamped(point, block.corner, far_corner)
    if _height_over_slope(block, nearest) <= 0:
        return nearest
    # The slope runs from edge to edge of the cube, so clamping keeps a point in its plane.
    on_plane = moved(point, block.slope, -_height_over_slope(block, point) / 2)
    return clamped(on_plane, block.corner, far_corner)


@helper
def _slope_normal(block: Block) -> Point:
    return moved(ZERO, block.slope, _SLOPE_TO_UNIT)


@helper
def _face_level(block: Block, normal: Point) -> float:
    """normal·p for the points p of the face that has this normal."""
    is_slope = max(abs(normal[0]), abs(normal[1]), abs(normal[2])) < 1
    return dot(normal, plus_each(block.corner, block.size / 2)) + (0.0 if is_slope else block.size / 2)


@helper
def _height_over_slope(block: Block, point: Point) -> float:
    """Times √2. Always 0 for a cube."""
    return dot(block.slope, minus(point, plus_each(block.corner, block.size / 2)))


@helper
def _extent_along(shape: Shape, normal: Point) -> float:
    return shape.half_extents[0] if shape.is_sphere else _box_extent(shape.half_extents, normal)


@helper
def _box_extent(half_extents: Point, normal: Point) -> float:
    return dot(half_extents, (abs(normal[0]), abs(normal[1]), abs(normal[2])))
