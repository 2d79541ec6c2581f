"""Lists the boxes and wedges near a moving box, and tests the box against that list.

Positions are measured from the box's `origin`, so they are as exact at x = 2³¹ as at 0.
"""

import math
from typing import NamedTuple

import numpy as np

from chunkserve.collision.contacts import Body, Obstacle, box_contact, exit_time, touching_time
from chunkserve.collision.cubics import NEVER
from chunkserve.collision.ground import MISSING, NOTHING_TO_HIT, Ground, cell_in, find_chunk
from chunkserve.collision.hits import SKIN, corner_from
from chunkserve.collision.pieces import cut_cell, obstacle_of, piece_at
from chunkserve.collision.vectors import (
    ZERO,
    Point,
    WritableIntegers,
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

# Twice what the largest box can meet where each cell is one piece.
MAX_OBSTACLES = 1 << 15


class Obstacles(NamedTuple):
    """A reusable list of boxes and wedges, with one in each row."""

    corner: WritablePoints
    size: WritablePoints
    slope: WritablePoints
    # One number: how many pieces have been left out of any list, for lack of room.
    left_out: WritableIntegers

    @classmethod
    def empty(cls) -> "Obstacles":
        corner, size, slope = np.empty((3, MAX_OBSTACLES, 3))
        return cls(corner, size, slope, np.zeros(1, np.int64))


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
                        return MISSING
                packed = cell_in(ground, slot, (x, y, z)) if slot != NOTHING_TO_HIT else 0
                pieces = cut_cell(ground, (x, y, z), packed, mover.targets)
                if pieces == MISSING:
                    return MISSING
                if count + pieces > MAX_OBSTACLES:
                    obstacles.left_out[0] += pieces
                    continue
                for number in range(pieces):
                    corner = corner_from(mover.origin, (x, y, z))
                    obstacle = obstacle_of(piece_at(ground, packed, number), corner, packed, mover.targets)
                    store(obstacles.corner, count, obstacle.corner)
                    store(obstacles.size, count, obstacle.size)
                    store(obstacles.slope, count, obstacle.slope)
                    count += 1
    return count


@helper
def obstacle_from(obstacles: Obstacles, number: int, center: Point) -> Obstacle:
    """Returns one obstacle of the list, with its corner measured from `center`."""
    return Obstacle(
        minus(load(obstacles.corner, number), center),
        load(obstacles.size, number),
        load(obstacles.slope, number),
    )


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
