"""Lists the cubes and wedges near a moving box, and tests the box against that list.

Positions are measured from the box's `origin`, so they are as exact at x = 2³¹ as at 0.
"""

import math
from typing import NamedTuple

from chunkserve.collision.contacts import Body, Obstacle, box_contact, exit_time, touching_time
from chunkserve.collision.cubics import NEVER
from chunkserve.collision.ground import (
    MISSING,
    NOTHING_TO_HIT,
    Ground,
    cell_in,
    find_chunk,
    is_target,
    slope_of,
)
from chunkserve.collision.hits import SKIN, corner_from
from chunkserve.collision.vectors import (
    ZERO,
    Point,
    WritableIntegerRows,
    WritablePoints,
    length_of,
    load,
    minus,
    moved,
    plus_each,
    store,
)
from chunkserve.compiler.jit import helper, routine
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE


class Obstacles(NamedTuple):
    """A reusable list of cubes and wedges, with one in each row."""

    corner: WritablePoints
    slope: WritablePoints
    # One row: the chunk for lack of which the list could not be made.
    awaited_chunk: WritableIntegerRows


class Mover(NamedTuple):
    """A box that walks: where its centre starts, its size, and the materials that stop it."""

    origin: Point
    half_extents: Point
    targets: MaterialTable


@routine
def list_obstacles(ground: Ground, mover: Mover, low: Point, high: Point, obstacles: Obstacles) -> int:
    """Lists what the box can meet with its centre between `low` and `high`. Gives the count, or MISSING."""
    first = moved(mover.origin, minus(low, mover.half_extents), 1.0)
    last = moved(mover.origin, moved(high, mover.half_extents, 1.0), 1.0)
    x0, y0, z0 = math.floor(first[0]), math.floor(first[1]), math.floor(first[2])
    x1, y1, z1 = math.floor(last[0]), math.floor(last[1]), math.floor(last[2])
    count = 0
    for x in range(x0, x1 + 1):
        for z in range(z0, z1 + 1):
            slot = MISSING
            for y in range(y0, y1 + 1):
                if y == y0 or y & (CHUNK_SIZE - 1) == 0:
                    chunk = x >> CHUNK_SHIFT, y >> CHUNK_SHIFT, z >> CHUNK_SHIFT
                    slot = find_chunk(ground, chunk, mover.targets)
                    if slot == MISSING:
                        store(obstacles.awaited_chunk, 0, chunk)
                        return MISSING
                packed = cell_in(ground, slot, (x, y, z)) if slot != NOTHING_TO_HIT else 0
                if is_target(packed, mover.targets):
                    store(obstacles.corner, count, corner_from(mover.origin, (x, y, z)))
                    store(obstacles.slope, count, slope_of(packed, mover.targets))
                    count += 1
    return count


@helper
def obstacle_from(obstacles: Obstacles, number: int, center: Point) -> Obstacle:
    """Returns one obstacle of the list, with its corner measured from `center`."""
    return Obstacle(minus(load(obstacles.corner, number), center), 1.0, load(obstacles.slope, number))


@routine
def cast_box(
    obstacles: Obstacles, count: int, half_extents: Point, center: Point, motion: Point
) -> tuple[float, Point]:
    """Returns the share of the motion that is free, and the normal of what ends it, or else zero."""
    length = length_of(motion)
    if length == 0:
        return 1.0, ZERO
    direction, shrunk = moved(ZERO, motion, 1 / length), plus_each(half_extents, -SKIN)
    first_time, first_normal, first_number = NEVER, ZERO, 0
    for number in range(count):
        time, normal = box_contact(shrunk, direction, obstacle_from(obstacles, number, center), length)
        if time < first_time:
            first_time, first_normal, first_number = time, normal, number
    if first_time == NEVER:
        return 1.0, ZERO
    body, obstacle = Body(False, half_extents, direction), obstacle_from(obstacles, first_number, center)
    return touching_time(body, obstacle, max(first_time, 0.0), first_normal) / length, first_normal


@routine
def distance_to_clear(
    obstacles: Obstacles, count: int, half_extents: Point, center: Point, direction: Point
) -> float:
    """Returns how far the box must go to leave the obstacles that it is in now, or 0 if in none."""
    distance = 0.0
    for number in range(count):
        distance = max(distance, exit_time(half_extents, direction, obstacle_from(obstacles, number, center)))
    return distance
