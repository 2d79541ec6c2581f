"""Searches for a way on foot, by A* over places where a character can stand.

Places lie on a lattice of half cells. Among cubes it is enough to visit the aligned ones, at which the box
covers the fewest cells, so the others are tried only beside something that leaves a gap. A step is queued
before it is known to be possible, and is tried only when its turn comes.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.ground import MISSING, Ground
from chunkserve.collision.hits import SKIN
from chunkserve.collision.treading import ARRIVED, Character, Spans, level_distance, tread
from chunkserve.collision.vectors import (
    Point,
    WritableFloats,
    WritableIntegers,
    WritablePoints,
    length_of,
    load,
    minus,
    store,
)
from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, routine

# The budget of one search.
MAX_PLACES = 100_000
MAX_PATH_CELLS = 50_000_000
PATH_REACH_CELLS = 256
# With MISSING, how a turn of the search can end.
GOING_ON, FOUND, NO_WAY = range(3)

# A detour may go this far past the reach.
_MARGIN_CELLS = 32
# No way in eight directions is longer than the straight line times this. So to weigh the rest of the way by
# it costs nothing that the lattice has not cost already, and saves most of the search.
_WEIGHT = 1.0824
# A step is a place's number times _STEP_KINDS, plus one of 5 × 5 offsets in half cells, or plus _TO_GOAL.
_STEP_KINDS, _TO_GOAL = 32, 25
_NEAR_GOAL_CELLS, _SAME_HEIGHT = 1.5, 0.001
_BUCKET_BITS = 8
# The items of `Places.counts`.
_PLACES, _QUEUED, _NEAREST = range(3)

_Links = Annotated[NDArray[np.int32], 1]


class Places(NamedTuple):
    """The state of one search. Places are numbered from 1, which is the start, and 0 stands for none."""

    position: WritablePoints
    walked: WritableFloats
    previous: _Links
    has_half_steps: Annotated[NDArray[np.bool_], 1]
    # A hash table by x and z: the first place of each bucket, and the next one after each place.
    first: _Links
    next: _Links
    # A binary heap of steps, by the length that is expected of the whole way.
    expected: WritableFloats
    steps: _Links
    counts: WritableIntegers

    @classmethod
    def empty(cls) -> "Places":
        """Returns room for one search after another. Only the pages that get written take memory."""
        # Each place queues its 3 × 3 steps twice at most, and one to the goal.
        count, queued = MAX_PLACES + 1, 19 * MAX_PLACES
        return cls(
            np.empty((count, 3)),
            np.empty(count),
            np.empty(count, np.int32),
            np.empty(count, np.bool_),
            np.zeros(1 << 2 * _BUCKET_BITS, np.int32),
            np.empty(count, np.int32),
            np.empty(queued),
            np.empty(queued, np.int32),
            np.zeros(3, np.int64),
        )


@routine
def start_search(places: Places, character: Character, start: Point, goal: Point) -> None:
    for place in range(1, places.counts[_PLACES] + 1):
        places.first[_bucket_of(load(places.position, place))] = 0
    places.counts[_PLACES], places.counts[_QUEUED], places.counts[_NEAREST] = 0, 0, 1
    place = _add_place(places, start, word(0), goal)
    _queue_steps(places, character, place, goal, word(1), word(1))


@routine
def search(
    ground: Ground, character: Character, spans: Spans, places: Places, goal: Point, until_work: int
) -> int:
    """Goes on until `spans.work` is `until_work`, or a chunk is missing, or the search is over."""
    while places.counts[_QUEUED] and places.counts[_PLACES] < MAX_PLACES and spans.work[0] < MAX_PATH_CELLS:
        if spans.work[0] >= until_work:
            return GOING_ON
        place, kind = word(places.steps[0]) // _STEP_KINDS, word(places.steps[0]) % _STEP_KINDS
        start = load(places.position, place)
        end = goal if kind == _TO_GOAL else _lattice_point(start, kind // 5 - 2, kind % 5 - 2)
        if kind != _TO_GOAL and _is_visited(places, character, end):
            _drop_first_step(places)
            continue
        work = spans.work[0]
        outcome, y, is_rough = tread(ground, character, spans, start, end)
        if outcome == MISSING:
            # The budget must not depend on which chunks were held.
            spans.work[0] = work
            return MISSING
        _drop_first_step(places)
        end = end[0], y, end[2]
        if outcome == ARRIVED and kind == _TO_GOAL and abs(y - goal[1]) < _SAME_HEIGHT:
            places.counts[_NEAREST] = _add_place(places, goal, place, goal)
            return FOUND
        if is_rough and not places.has_half_steps[at(place)]:
            _queue_steps(places, character, place, goal, word(1), word(1))
        if (
            outcome == ARRIVED
            and kind != _TO_GOAL
            and not _has_place(places, end, y - _SAME_HEIGHT, y + _SAME_HEIGHT)
        ):
            place, is_aligned = _add_place(places, end, place, goal), _is_aligned(character, end)
            _queue_steps(
                places, character, place, goal, word(1 + is_aligned), word(is_rough and not is_aligned)
            )
    return NO_WAY


@routine
def write_way(places: Places, points: WritablePoints) -> int:
    """Writes the places from the start to the goal, or to the nearest one. Returns their number."""
    count, place = 0, places.counts[_NEAREST]
    while place:
        count, place = count + 1, places.previous[place]
    place = places.counts[_NEAREST]
    for number in range(count - 1, -1, -1):
        store(points, number, load(places.position, place))
        place = places.previous[place]
    return count


@helper
def _add_place(places: Places, position: Point, previous: int, goal: Point) -> int:
    """Adds a place, and queues its step to the goal if that is near."""
    place, bucket = word(places.counts[_PLACES] + 1), _bucket_of(position)
    store(places.position, place, position)
    places.counts[_PLACES], places.previous[place], places.has_half_steps[place] = place, previous, False
    places.walked[place] = places.next[place] = 0
    # The start is left out of the table, so that the place of the lattice that it is on is visited too.
    if previous:
        places.walked[place] = places.walked[previous] + level_distance(
            load(places.position, previous), position
        )
        places.next[place], places.first[bucket] = places.first[bucket], place
    nearest = load(places.position, places.counts[_NEAREST])
    if length_of(minus(position, goal)) < length_of(minus(nearest, goal)) - SKIN:
        places.counts[_NEAREST] = place
    if level_distance(position, goal) <= _NEAR_GOAL_CELLS:
        _queue(places, places.walked[place] + level_distance(position, goal), place * _STEP_KINDS + _TO_GOAL)
    return place


@helper
def _queue_steps(
    places: Places, character: Character, place: int, goal: Point, halves: int, to_all: int
) -> None:
    """Queues the steps of one or two half cells. Without `to_all`, only those to aligned places."""
    start = load(places.position, place)
    places.has_half_steps[at(place)] |= to_all != 0
    for number in range(9):
        x, z = (number // 3 - 1) * halves, (number % 3 - 1) * halves
        end = _lattice_point(start, x, z)
        is_in_reach = max(abs(end[0]), abs(end[2])) <= PATH_REACH_CELLS + _MARGIN_CELLS
        is_wanted = to_all or halves == 2 or _is_aligned(character, end)
        if is_in_reach and is_wanted and not _is_visited(places, character, end):
            expected = (
                places.walked[at(place)] + level_distance(start, end) + _WEIGHT * level_distance(end, goal)
            )
            _queue(places, expected, place * _STEP_KINDS + 5 * (x + 2) + z + 2)


@helper
def _halves(coordinate: float) -> int:
    return math.floor(2 * coordinate + 0.5)


@helper
def _lattice_point(near: Point, x: int, z: int) -> Point:
    return (_halves(near[0]) + x) / 2, near[1], (_halves(near[2]) + z) / 2


@helper
def _is_aligned(character: Character, point: Point) -> bool:
    width, _, depth = character.half_extents
    x, z = math.ceil(2 * width - SKIN) + _halves(point[0]), math.ceil(2 * depth - SKIN) + _halves(point[2])
    return (x | z) & 1 == 0


@helper
def _bucket_of(point: Point) -> int:
    last = (1 << _BUCKET_BITS) - 1
    return (_halves(point[0]) >> 1 & last) << _BUCKET_BITS | _halves(point[2]) >> 1 & last


@helper
def _has_place(places: Places, point: Point, low_y: float, high_y: float) -> bool:
    place = places.first[at(_bucket_of(point))]
    while place:
        there = places.position[at(place)]
        if there[0] == point[0] and there[2] == point[2] and low_y < there[1] <= high_y:
            return True
        place = places.next[at(place)]
    return False


@helper
def _is_visited(places: Places, character: Character, end: Point) -> bool:
    """Returns whether a step from the height of `end` can only lead to a known place.

    The box can get neither over a place that is nearly a step above it, nor under one that is at its head.
    """
    y, height, step_height = end[1], 2 * character.half_extents[1], character.step_height
    return _has_place(places, end, y + step_height - height, y + min(step_height, height) + SKIN)


@helper
def _queue(places: Places, expected: float, step: int) -> None:
    hole = word(places.counts[_QUEUED])
    places.counts[_QUEUED] += 1
    while hole and places.expected[at(hole - 1 >> 1)] > expected:
        parent = hole - 1 >> 1
        places.expected[at(hole)], places.steps[at(hole)] = (
            places.expected[at(parent)],
            places.steps[at(parent)],
        )
        hole = parent
    places.expected[at(hole)], places.steps[at(hole)] = expected, step


@helper
def _drop_first_step(places: Places) -> None:
    count = places.counts[_QUEUED] = word(places.counts[_QUEUED] - 1)
    expected, step, hole = places.expected[at(count)], places.steps[at(count)], word(0)
    while 2 * hole + 1 < count:
        child = 2 * hole + 1
        child += places.expected[at(child + 1)] < places.expected[at(child)]
        if places.expected[at(child)] >= expected:
            break
        places.expected[at(hole)], places.steps[at(hole)] = (
            places.expected[at(child)],
            places.steps[at(child)],
        )
        hole = child
    places.expected[at(hole)], places.steps[at(hole)] = expected, step
