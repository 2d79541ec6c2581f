"""Finds the shortest way out of the ground for a box that is in it.

Straight ways along the axes give a first answer. A branch-and-bound search then looks for a shorter one: the
box is clear of an obstacle if it is past one of its faces, so a position that is still in an obstacle splits
into one case for each face. A case is a set of half-spaces, and its best position is their point nearest
to 0.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.contacts import clearance_along
from chunkserve.collision.cubics import NEVER
from chunkserve.collision.ground import MISSING, Ground
from chunkserve.collision.hits import SKIN
from chunkserve.collision.obstacles import Mover, Obstacles, distance_to_clear, list_obstacles, obstacle_from
from chunkserve.collision.vectors import ZERO, Point, WritableFloats, dot, length_of, load, moved
from chunkserve.compiler.jit import WRITABLE, helper, routine
from chunkserve.voxels.coordinates import MIN_CELL_Y

# A box that has no way out along an axis within this many cells goes straight up.
SEARCH_CELLS = 16
# The search ends after it has looked at this many obstacles, with the best way so far.
_MAX_OBSTACLES_SEEN = 100_000
_MAX_OPEN_CASES = 512
_PROJECTION_ROUNDS = 64
_ROUNDING = 1e-10

# The unit normals that a face can have, the axes first and up before all. Number n ^ 1 is opposite to n.
_HALF_OF_THEM = [
    (0, 1, 0),
    (1, 0, 0),
    (0, 0, 1),
    (1, 1, 0),
    (-1, 1, 0),
    (0, 1, 1),
    (0, 1, -1),
    (1, 0, 1),
    (1, 0, -1),
]
_NORMALS = np.array([np.multiply(n, sign) / np.linalg.norm(n) for n in _HALF_OF_THEM for sign in (1, -1)])
_AXES, _FACES = 6, len(_NORMALS)

# A row is a case: for each normal n, the least n·position.
Cases = Annotated[NDArray[np.float64], 2, WRITABLE]


def empty_cases() -> Cases:
    """Returns room for the open cases of a search. The last row is scratch."""
    return np.empty((_MAX_OPEN_CASES + 1, _FACES))


@routine
def find_way_out(
    ground: Ground, mover: Mover, obstacles: Obstacles, cases: Cases, risen: float
) -> tuple[bool, Point]:
    """Returns whether the way out is known, and the way, which is zero if the box is not in the ground.

    If it is not, call again with the y of that way as `risen`: a rise from the deep goes on from there.
    """
    best, best_length = ZERO, NEVER
    for axis in range(0 if risen else _AXES):
        direction, limit = load(_NORMALS, axis), min(best_length - SKIN, SEARCH_CELLS)
        is_known, length = _straight_way_out(ground, mover, obstacles, direction, 0.0, limit)
        if not is_known or length == 0:
            return is_known, ZERO
        if length <= limit:
            best, best_length = moved(ZERO, direction, length), length
    if best_length == NEVER:
        # Under the world all is solid.
        start = max(risen, MIN_CELL_Y - mover.origin[1], float(SEARCH_CELLS))
        is_known, length = _straight_way_out(ground, mover, obstacles, load(_NORMALS, 0), start, NEVER)
        return is_known, (0.0, length, 0.0)
    return _search(ground, mover, obstacles, cases, best)


@routine
def _straight_way_out(
    ground: Ground, mover: Mover, obstacles: Obstacles, direction: Point, length: float, limit: float
) -> tuple[bool, float]:
    """Goes on from `length` until the box is clear, or past `limit`.

    Returns False if a chunk is missing first, and the length that it came to.
    """
    while length <= limit:
        center = moved(ZERO, direction, length)
        count = list_obstacles(ground, mover, center, center, obstacles)
        if count == MISSING:
            return False, length
        further = distance_to_clear(obstacles, count, mover.half_extents, center, direction)
        if further == 0:
            break
        length += further
    return True, length


@helper
def _search(
    ground: Ground, mover: Mover, obstacles: Obstacles, cases: Cases, best: Point
) -> tuple[bool, Point]:
    for face in range(_FACES):
        cases[0, face] = -NEVER
    open_cases, obstacles_seen = 1, 0
    while open_cases and obstacles_seen < _MAX_OBSTACLES_SEEN:
        open_cases -= 1
        position = _nearest_position(cases[open_cases], cases[-1], length_of(best) - SKIN)
        if position[0] == NEVER:
            continue
        count = list_obstacles(ground, mover, position, position, obstacles)
        if count == MISSING:
            return False, ZERO
        obstacles_seen += count + 1
        deepest = _deepest_obstacle(mover, obstacles, count, position)
        if deepest < 0:
            best = position
        elif open_cases + _AXES + 2 < _MAX_OPEN_CASES:
            open_cases = _split(mover, obstacles, deepest, cases, open_cases)
    return True, best


@helper
def _is_face(face: int, slope: Point) -> bool:
    return face < _AXES or dot(load(_NORMALS, face), slope) > 1.1


@helper
def _deepest_obstacle(mover: Mover, obstacles: Obstacles, count: int, position: Point) -> int:
    """Returns the number of the obstacle that the box is deepest in, or −1 if it is in none."""
    deepest, greatest_depth = -1, SKIN / 2
    for number in range(count):
        obstacle, depth = obstacle_from(obstacles, number, position), NEVER
        for face in range(_FACES):
            if _is_face(face, obstacle.slope):
                depth = min(depth, clearance_along(mover.half_extents, obstacle, load(_NORMALS, face)))
        if depth > greatest_depth:
            deepest, greatest_depth = number, depth
    return deepest


@helper
def _split(mover: Mover, obstacles: Obstacles, number: int, cases: Cases, top: int) -> int:
    """Replaces case `top` by one for each face: past it, and past none before it. Gives the new count."""
    obstacle = obstacle_from(obstacles, number, ZERO)
    for face in range(_FACES):
        if _is_face(face, obstacle.slope):
            for other in range(_FACES):
                cases[top + 1, other] = cases[top, other]
            clearance = clearance_along(mover.half_extents, obstacle, load(_NORMALS, face))
            cases[top, face] = max(cases[top, face], clearance)
            cases[top + 1, face ^ 1] = max(cases[top + 1, face ^ 1], -clearance)
            top += 1
    return top


@helper
def _nearest_position(least: WritableFloats, pushes: WritableFloats, limit: float) -> Point:
    """Returns the point of a case that is nearest to 0, by Hildreth's method.

    Its x is NEVER if there is none within `limit`.
    """
    for face in range(_FACES):
        pushes[face] = 0
        if least[face] > limit or least[face] + least[face ^ 1] > _ROUNDING:
            return NEVER, NEVER, NEVER
    position = ZERO
    for _ in range(_PROJECTION_ROUNDS):
        largest_change = 0.0
        for face in range(_FACES):
            normal = load(_NORMALS, face)
            change = max(least[face] - dot(normal, position), -pushes[face])
            pushes[face] += change
            position = moved(position, normal, change)
            largest_change = max(largest_change, abs(change))
        if largest_change < _ROUNDING and length_of(position) < limit:
            return position
        if largest_change < _ROUNDING:
            break
    return NEVER, NEVER, NEVER
