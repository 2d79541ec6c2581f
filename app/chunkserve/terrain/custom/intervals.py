"""The least and the greatest result of a step, given those of its operands.

Rounding keeps the order of numbers, so an operation on the ends, rounded like the cells', needs no slack.
"""

import math

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, routine
from chunkserve.terrain.custom.arithmetic import ONE, WHITE, ZERO, divide, remainder, smooth
from chunkserve.terrain.custom.elementary import MIN_LOG, exponential, logarithm, phase, power, sine
from chunkserve.terrain.custom.program import (
    ABS,
    ADD,
    AT_MOST,
    BRIGHTEST,
    CODE,
    DARKEST,
    DIVIDE,
    EQUAL,
    EXP,
    FIRST,
    FLOOR,
    IMAGE,
    LARGEST,
    LESS,
    LOG,
    MAX,
    MIN,
    MULTIPLY,
    POWER,
    RANDOM,
    REMAINDER,
    ROUND,
    SELECT,
    SINE,
    SMOOTH,
    SPREAD,
    SQRT,
    SUBTRACT,
    A,
    B,
)

Interval = tuple[np.float32, np.float32]

_INFINITY = np.float32(np.inf)
_SLACK = np.float32(2.0**-20)
_GREATEST_RANDOM = np.float32(1 - 2.0**-24)


@helper
def is_true(a: Interval) -> bool:
    return bool((a[0] > ZERO) | (a[1] < ZERO))


@helper
def is_false(a: Interval) -> bool:
    return bool((a[0] == ZERO) & (a[1] == ZERO))


@helper
def _truth(always: np.bool_, sometimes: np.bool_) -> Interval:
    return ONE if always else ZERO, ONE if sometimes else ZERO


@helper
def _hull(p: np.float32, q: np.float32, r: np.float32, s: np.float32) -> Interval:
    return min(min(p, q), min(r, s)), max(max(p, q), max(r, s))


@helper
def _magnitude(a: Interval) -> Interval:
    return max(max(a[0], -a[1]), ZERO), max(-a[0], a[1])


@helper
def _quotient(a: Interval, b: Interval) -> Interval:
    if is_false(a) or is_false(b):
        return ZERO, ZERO
    if is_true(b):
        return _hull(a[0] / b[0], a[0] / b[1], a[1] / b[0], a[1] / b[1])
    may_be_positive = (a[1] > ZERO) & (b[1] > ZERO) | (a[0] < ZERO) & (b[0] < ZERO)
    may_be_negative = (a[1] > ZERO) & (b[0] < ZERO) | (a[0] < ZERO) & (b[1] > ZERO)
    return -_INFINITY if may_be_negative else ZERO, _INFINITY if may_be_positive else ZERO


@helper
def _remainder(a: Interval, b: Interval) -> Interval:
    if b[0] == b[1] and np.floor(divide(a[0], b[0])) == np.floor(divide(a[1], b[0])):
        return remainder(a[0], b[0]), remainder(a[1], b[0])
    return min(b[0], ZERO), max(b[1], ZERO)


@helper
def _smooth(a: Interval) -> Interval:
    """The bounds of SMOOTH, with a margin, as its roundings may undo the order of close numbers."""
    slack = ZERO if (a[0] == a[1]) | (a[0] >= ONE) | (a[1] <= ZERO) else _SLACK
    return max(smooth(a[0]) - slack, ZERO), min(smooth(a[1]) + slack, ONE)


@helper
def _widened(low: np.float32, high: np.float32, limit: np.float32) -> Interval:
    """Adds a margin to the results of a series, whose roundings may undo the order of close numbers."""
    return max(low - abs(low) * _SLACK, -limit), min(high + abs(high) * _SLACK, limit)


@helper
def _sine(a: Interval, quarter_turns: int) -> Interval:
    start = phase(a[0], quarter_turns)
    first, last = sine(start), sine(phase(a[1], quarter_turns))
    if a[0] == a[1]:
        return first, first
    end = start + (np.float64(a[1]) - a[0]) / math.tau
    has_trough, has_crest = np.ceil(start + 0.25) <= end + 0.25, np.ceil(start - 0.25) <= end - 0.25
    return _widened(-ONE if has_trough else min(first, last), ONE if has_crest else max(first, last), ONE)


@routine
def _series_at(code: int, a: np.float32, b: np.float32) -> np.float32:
    """The result of EXP, LOG or POWER."""
    if code == POWER:
        return power(a, b)
    return exponential(np.float64(a)) if code == EXP else np.float32(logarithm(a))


@helper
def _series(code: int, a: Interval, b: Interval) -> Interval:
    """The bounds of EXP, LOG or POWER.

    Each only rises or only falls along an operand, but for a jump to 0 where it has no value.
    """
    first, last = _series_at(code, a[0], b[0]), _series_at(code, a[1], b[1])
    if (a[0] == a[1]) & (b[0] == b[1]):
        return first, first
    if code == LOG and a[0] <= ZERO < a[1]:
        first, last = np.float32(MIN_LOG), max(last, ZERO)
    elif code == POWER and a[0] == ZERO > b[0]:
        first, last = ZERO, LARGEST
    elif code == POWER:
        first, last = _hull(first, last, _series_at(code, a[0], b[1]), _series_at(code, a[1], b[0]))
    return _widened(first, last, LARGEST)


@helper
def bound_step(
    step: NDArray[np.int32], a: Interval, b: Interval, c: Interval, images: NDArray[np.int64]
) -> Interval:
    code = step[CODE]
    if code == SPREAD:
        return a
    if code == ADD:
        return a[0] + b[0], a[1] + b[1]
    if code == SUBTRACT:
        return a[0] - b[1], a[1] - b[0]
    if code == MULTIPLY:
        if step[A] == step[B]:
            a = b = _magnitude(a)
        return _hull(a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1])
    if code == DIVIDE:
        return _quotient(a, b)
    if code == REMAINDER:
        return _remainder(a, b)
    if code == LESS:
        return _truth(a[1] < b[0], a[0] < b[1])
    if code == AT_MOST:
        return _truth(a[1] <= b[0], a[0] <= b[1])
    if code == EQUAL:
        return _truth((a[1] <= b[0]) & (b[1] <= a[0]), (a[0] <= b[1]) & (b[0] <= a[1]))
    if code == MIN:
        return min(a[0], b[0]), min(a[1], b[1])
    if code == MAX:
        return max(a[0], b[0]), max(a[1], b[1])
    if code == ABS:
        return _magnitude(a)
    if code == FLOOR:
        return np.floor(a[0]), np.floor(a[1])
    if code == ROUND:
        return np.rint(a[0]), np.rint(a[1])
    if code == SQRT:
        return np.sqrt(max(a[0], ZERO)), np.sqrt(max(a[1], ZERO))
    if code == SMOOTH:
        return _smooth(a)
    if EXP <= code <= POWER:
        return _series(code, a, b)
    if code == SINE:
        return _sine(a, step[FIRST])
    if code == SELECT:
        return b if is_true(a) else c if is_false(a) else (min(b[0], c[0]), max(b[1], c[1]))
    if code == RANDOM:
        return ZERO, _GREATEST_RANDOM
    if code == IMAGE:
        image = images[step[FIRST]]
        return np.float32(image[DARKEST] / WHITE), np.float32(image[BRIGHTEST] / WHITE)
    return -ONE, ONE
