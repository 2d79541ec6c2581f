"""Finds when and where one moving body, which is a box or a sphere, meets one box or wedge.

The body starts at (0, 0, 0) and moves at unit speed, so times are distances. A body that only touches does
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


class Body(NamedTuple):
    """A moving box or sphere. A sphere's half extents are all its radius."""

    is_sphere: bool
    half_extents: Point
    direction: Point


class Obstacle(NamedTuple):
    """A box, or the half of a cell that is behind `slope`, which is zero or √2 long."""

    corner: Point
    size: Point
    slope: Point


class Contact(NamedTuple):
    """The moment at which a body meets an obstacle, and the normal of the surface there."""

    time: float
    normal: Point
    # Settles ties: the nearest obstacle has the normal of the surface, not that of a seam.
    center_distance: float


@routine
def first_contact(body: Body, obstacle: Obstacle, end_time: float) -> Contact:
    """Returns the first contact up to `end_time`. Its time is NEVER if there is none."""
    if body.is_sphere:
        time, normal = _sphere_contact(body.half_extents[0] - SKIN, body.direction, obstacle, end_time)
    else:
        time, normal = box_contact(plus_each(body.half_extents, -SKIN), body.direction, obstacle, end_time)
    if time == NEVER:
        return Contact(NEVER, ZERO, NEVER)
    center = moved(ZERO, body.direction, max(time, 0.0))
    return Contact(time, normal, length_of(minus(center, _nearest_point(obstacle, center))))


@helper
def passage(low: float, high: float, speed: float, enter: float, leave: float) -> tuple[float, float]:
    """Narrows a span of time to when a point that starts at 0 is strictly between `low` and `high`."""
    if speed == 0:
        return (enter, leave) if low < 0 < high else (NEVER, -NEVER)
    near, far = (low, high) if speed > 0 else (high, low)
    return max(enter, near / speed), min(leave, far / speed)


@helper
def touching_time(body: Body, obstacle: Obstacle, time: float, normal: Point) -> float:
    """Backs the body out of a contact, by the `SKIN` that it sank in, to where it only touches."""
    if body.is_sphere:
        surface = dot(normal, _nearest_point(obstacle, moved(ZERO, body.direction, time)))
    else:
        surface = _face_level(obstacle, normal)
    touch = (surface + _extent_along(body, normal)) / dot(normal, body.direction)
    return min(touch, time) if touch > 0 else 0.0


@helper
def contact_point(body: Body, obstacle: Obstacle, center: Point) -> Point:
    """Returns a point of the obstacle that is also in the body, once they meet."""
    if body.is_sphere:
        return _nearest_point(obstacle, center)
    far_corner = moved(obstacle.corner, obstacle.size, 1.0)
    low = clamped(minus(center, body.half_extents), obstacle.corner, far_corner)
    high = clamped(moved(center, body.half_extents, 1.0), obstacle.corner, far_corner)
    point = clamped(center, low, high)
    if _height_over_slope(obstacle, point) > 0:
        return clamped(moved(point, obstacle.slope, -1.0), low, high)
    return point


@helper
def way_out(body: Body, obstacle: Obstacle) -> tuple[float, Point]:
    """Returns the length and direction of the shortest move that takes a body out of an obstacle."""
    nearest = _nearest_point(obstacle, ZERO)
    distance = length_of(nearest)
    if body.is_sphere and distance > SKIN:
        return body.half_extents[0] - distance, moved(ZERO, nearest, -1 / distance)
    depth, normal = NEVER, ZERO
    if dot(obstacle.slope, obstacle.slope) > 0:
        normal = _slope_normal(obstacle)
        depth = _extent_along(body, normal) - _height_over_slope(obstacle, ZERO) * _SLOPE_TO_UNIT
    for axis in (1, 0, 2):
        for outward in (1.0, -1.0):
            face = obstacle.corner[axis] + (obstacle.size[axis] if outward > 0 else 0.0)
            if body.half_extents[axis] + face * outward < depth:
                depth, normal = body.half_extents[axis] + face * outward, along_axis(axis, outward)
    return depth, normal


@helper
def clearance_along(half_extents: Point, obstacle: Obstacle, normal: Point) -> float:
    """Returns how far a box must go along the normal of an obstacle's face to be past that face."""
    return _face_level(obstacle, normal) + _box_extent(half_extents, normal)


@helper
def exit_time(half_extents: Point, direction: Point, obstacle: Obstacle) -> float:
    """Returns when a box that starts in the obstacle has left it, or 0 if it only touches it."""
    time = NEVER
    for face in range(7 if dot(obstacle.slope, obstacle.slope) > 0 else 6):
        normal = along_axis(face >> 1, 1.0 - 2 * (face & 1)) if face < 6 else _slope_normal(obstacle)
        clearance, speed = clearance_along(half_extents, obstacle, normal), dot(normal, direction)
        if clearance <= SKIN / 2:
            return 0.0
        if speed > 0:
            time = min(time, clearance / speed)
    return time


@helper
def box_contact(
    half_extents: Point, direction: Point, obstacle: Obstacle, end_time: float
) -> tuple[float, Point]:
    """Returns the time and the normal of a box's first contact, found by separating axes.

    The edges of a wedge add no axis to x, y, z and the normal of its slope.
    """
    enter, leave, normal = -NEVER, NEVER, ZERO
    if dot(obstacle.slope, obstacle.slope) > 0:
        clear = slope_clearance(half_extents, obstacle)
        enter, leave = passage(-NEVER, clear, dot(obstacle.slope, direction), enter, leave)
        normal = _slope_normal(obstacle)
    for axis in (1, 0, 2):
        low = obstacle.corner[axis] - half_extents[axis]
        high = obstacle.corner[axis] + obstacle.size[axis] + half_extents[axis]
        latest, leave = passage(low, high, direction[axis], enter, leave)
        if latest > enter + _ROUNDING:
            enter, normal = latest, along_axis(axis, -sign_of(direction[axis]))
    if enter >= leave or leave <= 0 or enter > end_time:
        return NEVER, ZERO
    return OVERLAPPING if enter < 0 else enter, normal


@helper
def _sphere_contact(
    radius: float, direction: Point, obstacle: Obstacle, end_time: float
) -> tuple[float, Point]:
    """Returns the time and the normal of a sphere's first contact.

    The distance to a convex obstacle is convex in time, so Newton's method never passes its first root.
    """
    time, normal = 0.0, ZERO
    for _ in range(_NEWTON_STEPS):
        center = moved(ZERO, direction, time)
        away = minus(center, _nearest_point(obstacle, center))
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
def _nearest_point(obstacle: Obstacle, point: Point) -> Point:
    far_corner = moved(obstacle.corner, obstacle.size, 1.0)
    nearest = clamped(point, obstacle.corner, far_corner)
    if _height_over_slope(obstacle, nearest) <= 0:
        return nearest
    # The slope runs from edge to edge of the cube, so clamping keeps a point in its plane.
    on_plane = moved(point, obstacle.slope, -_height_over_slope(obstacle, point) / 2)
    return clamped(on_plane, obstacle.corner, far_corner)


@helper
def slope_clearance(half_extents: Point, obstacle: Obstacle) -> float:
    """Returns the least slope·p for which a box with its centre at p is clear of a wedge's slope."""
    return _box_extent(half_extents, obstacle.slope) - _height_over_slope(obstacle, ZERO)


@helper
def _middle_of(obstacle: Obstacle) -> Point:
    return moved(obstacle.corner, obstacle.size, 0.5)


@helper
def _slope_normal(obstacle: Obstacle) -> Point:
    return moved(ZERO, obstacle.slope, _SLOPE_TO_UNIT)


@helper
def _face_level(obstacle: Obstacle, normal: Point) -> float:
    """Returns normal·p for the points p of the face that has this normal."""
    is_slope = max(abs(normal[0]), abs(normal[1]), abs(normal[2])) < 1
    return dot(normal, _middle_of(obstacle)) + (0.0 if is_slope else _box_extent(obstacle.size, normal) / 2)


@helper
def _height_over_slope(obstacle: Obstacle, point: Point) -> float:
    """Returns a point's distance over the slope, times √2. It is always 0 for a box."""
    return dot(obstacle.slope, minus(point, _middle_of(obstacle)))


@helper
def _extent_along(body: Body, normal: Point) -> float:
    return body.half_extents[0] if body.is_sphere else _box_extent(body.half_extents, normal)


@helper
def _box_extent(half_extents: Point, normal: Point) -> float:
    return dot(half_extents, (abs(normal[0]), abs(normal[1]), abs(normal[2])))
