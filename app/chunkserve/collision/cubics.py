"""Polynomials a·t + b·t² + c·t³: how far a ray, an arc or a Bézier curve has moved along one direction."""

import math

from chunkserve.compiler.jit import helper, routine

Cubic = tuple[float, float, float]

NEVER = math.inf
_ROOT_STEPS = 64
_ROOT_PRECISION = 1e-15


@helper
def value_at(cubic: Cubic, time: float) -> float:
    a, b, c = cubic
    return ((c * time + b) * time + a) * time


@helper
def rate_at(cubic: Cubic, time: float) -> float:
    a, b, c = cubic
    return (3 * c * time + 2 * b) * time + a


@helper
def trend(cubic: Cubic, start: float, end: float) -> int:
    """Returns 1, 0 or −1 if the value rises, stays or falls over a span that has no turn.

    The rate has two roots at most, so three samples are enough.
    """
    rates = rate_at(cubic, start) + rate_at(cubic, (start + end) / 2) + rate_at(cubic, end)
    return 1 if rates > 0 else -1 if rates < 0 else 0


@routine
def next_turn(cubic: Cubic, start: float, end: float) -> float:
    """Returns the time of the first extremum after `start`, or `end` if that is sooner."""
    a, b, c = cubic
    discriminant = b * b - 3 * a * c
    if discriminant > 0:
        # This form of the two roots never subtracts near-equal numbers, and holds for c = 0 too.
        pivot = -(b + math.copysign(math.sqrt(discriminant), b))
        if start < a / pivot < end:
            end = a / pivot
        if start < pivot / (3 * c) < end:
            end = pivot / (3 * c)
    return end


@routine
def time_to_reach(cubic: Cubic, level: float, heading: int, start: float, end: float) -> float:
    """Returns when the value gets to `level`, in a span where its `trend` is `heading`.

    That is `start` if it is already past it, and NEVER if it does not get there.
    """
    a, b, c = cubic
    if heading == 0 or (value_at(cubic, end) - level) * heading < 0:
        return NEVER
    if (value_at(cubic, start) - level) * heading >= 0:
        return start
    if c != 0:
        return _search_root(cubic, level, heading, start, end)
    if b == 0:
        time = level / a
    else:
        rate = heading * math.sqrt(max(a * a + 4 * b * level, 0.0))
        time = 2 * level / (a + rate) if a * heading > 0 else (rate - a) / (2 * b)
    return min(max(time, start), end)


@helper
def _search_root(cubic: Cubic, level: float, heading: int, low: float, high: float) -> float:
    """Finds the time by Newton's method, but halves the span whenever a step would leave it."""
    time = (low + high) / 2
    for _ in range(_ROOT_STEPS):
        excess = value_at(cubic, time) - level
        if excess * heading < 0:
            low = time
        else:
            high = time
        guess = time - excess / rate_at(cubic, time)
        if excess == 0 or abs(guess - time) < _ROOT_PRECISION:
            break
        time = guess if low < guess < high else (low + high) / 2
    return time
