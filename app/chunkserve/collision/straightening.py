"""Shortens a way over the lattice: leaves out points, and then pulls its corners tight."""

import math

from chunkserve.collision.ground import MISSING, Ground
from chunkserve.collision.treading import ARRIVED, BLOCKED, Character, Spans, level_distance, tread
from chunkserve.collision.vectors import Point, WritablePoints, load
from chunkserve.compiler.jit import helper, routine

# A character that is this far off a shortcut must not fall from it.
_SWAY_CELLS = 0.1
_SAME_HEIGHT, _ANY_HEIGHT = 0.001, math.inf
_MAX_SKIPPED = 32
# How far a corner is moved at each try, and what share of its two lines' length that must save.
_PULLS, _LEAST_SAVING = (0.5, 0.17, 0.17), 0.01


@helper
def farthest_in_line(
    ground: Ground, character: Character, spans: Spans, points: WritablePoints, first: int, count: int
) -> int:
    """Returns the number of a late point to which a shortcut leads from point `first`, or MISSING."""
    good, bad, leap = first + 1, min(first + _MAX_SKIPPED + 1, count), 4
    while good + 1 < bad:
        tried = min(good + leap, bad - 1) if leap else (good + bad) // 2
        outcome, _ = _shortcut(ground, character, spans, load(points, first), load(points, tried))
        if outcome == MISSING:
            return MISSING
        good, bad, leap = (tried, bad, 3 * leap) if outcome == ARRIVED else (good, tried, 0)
    return good


@helper
def pull_corner(
    ground: Ground, character: Character, spans: Spans, before: Point, corner: Point, after: Point
) -> tuple[int, Point]:
    """Returns ARRIVED if the corner can be left out, or MISSING, and else the best place found for it."""
    outcome = BLOCKED
    if level_distance(before, after) <= _MAX_SKIPPED:
        outcome, _ = _shortcut(ground, character, spans, before, after)
    for number in range(9 * len(_PULLS) if outcome == BLOCKED else 0):
        # Diagonals come first, as the corners of boxes lie that way.
        pull, (x, z) = _PULLS[number // 9], divmod((0, 2, 6, 8, 1, 3, 5, 7, 4)[number % 9], 3)
        tried = corner[0] + pull * (x - 1), _ANY_HEIGHT, corner[2] + pull * (z - 1)
        if _length_by(before, tried, after) > (1 - _LEAST_SAVING) * _length_by(before, corner, after):
            continue
        result, y = _shortcut(ground, character, spans, before, tried)
        if result == ARRIVED:
            result, _ = _shortcut(ground, character, spans, (tried[0], y, tried[2]), after)
        if result == MISSING:
            return MISSING, corner
        if result == ARRIVED:
            corner = tried[0], y, tried[2]
    return outcome, corner


@helper
def _length_by(before: Point, corner: Point, after: Point) -> float:
    return level_distance(before, corner) + level_distance(corner, after)


@routine
def _shortcut(
    ground: Ground, character: Character, spans: Spans, start: Point, end: Point
) -> tuple[int, float]:
    """Walks a line with the box, and again with a narrower one, so that no mere edge carries it.

    It must arrive at the y of `end`, unless that is _ANY_HEIGHT.
    """
    outcome, y, _ = tread(ground, character, spans, start, end)
    if outcome != ARRIVED or _SAME_HEIGHT < abs(y - end[1]) < _ANY_HEIGHT:
        return BLOCKED if outcome == ARRIVED else outcome, y
    base, (width, height, depth), step_height, max_drop, targets, is_wary = character
    half_extents = width - min(_SWAY_CELLS, width / 2), height, depth - min(_SWAY_CELLS, depth / 2)
    narrow = Character(base, half_extents, step_height, max_drop, targets, is_wary)
    outcome, narrow_y, _ = tread(ground, narrow, spans, start, end)
    return BLOCKED if outcome == ARRIVED and abs(narrow_y - y) > _SWAY_CELLS + _SAME_HEIGHT else outcome, y
