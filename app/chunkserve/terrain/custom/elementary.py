"""Sines, exponentials, logarithms and powers that have the same bits on every CPU. Those bits are frozen.

A C library's results differ between systems. So each function here is a series in 64-bit floats, made of
sums, products and quotients alone. It is good to some 13 digits before it is rounded to 32 bits.
"""

import math

import numpy as np

from chunkserve.compiler.jit import helper
from chunkserve.terrain.custom.program import LARGEST

# 1 / 2π, in parts of 29 bits. The product of a part and a 32-bit float is exact.
_TURNS_PER_RADIAN = tuple(
    (0x28BE60DB9391054A7F09D5F47D4D3 >> 116 - bits) % 2**29 / 2**bits for bits in (29, 58, 87, 116)
)
_LOG_2, _ROOT_2 = 0.6931471805599453, 1.4142135623730951
# The terms of each series, from the highest power down.
_SINE_TERMS = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8, -1, -1))
_EXP_TERMS = tuple(1 / math.factorial(k) for k in range(11, -1, -1))
_LOG_TERMS = tuple(2 / (2 * k + 1) for k in range(8, -1, -1))
# No positive 32-bit float has a lower logarithm, and LARGEST has none as high.
MIN_LOG, _MAX_LOG = -104.0, 42.0
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023


@helper
def _series(terms: tuple[float, ...], a: float) -> float:
    total = 0.0
    for term in terms:
        total = total * a + term
    return total


@helper
def phase(radians: np.float32, quarter_turns: int) -> float:
    """The sum of both angles in turns, less whole turns: from −0.5 to 0.5."""
    turns = 0.0
    for part in _TURNS_PER_RADIAN:
        product = np.float64(radians) * part
        turns += product - np.rint(product)
        turns -= np.rint(turns)
    turns += quarter_turns / 4
    return float(turns - np.rint(turns))


@helper
def sine(turns: float) -> np.float32:
    """The sine of an angle that `phase` gave."""
    angle = max(min(turns, 0.5 - turns), -0.5 - turns) * math.tau
    return np.float32(angle * _series(_SINE_TERMS, angle * angle))


@helper
def exponential(a: float) -> np.float32:
    a = min(max(a, MIN_LOG), _MAX_LOG)
    doublings = np.rint(a * (1 / _LOG_2))
    scale = np.int64(np.int32(doublings) + _EXPONENT_BIAS << _FRACTION_BITS).view(np.float64)
    return min(np.float32(scale * _series(_EXP_TERMS, a - doublings * _LOG_2)), LARGEST)


@helper
def logarithm(a: np.float32) -> float:
    """The natural logarithm, or 0 if `a` is not positive."""
    doublings = (np.float64(np.float64(a) * _ROOT_2).view(np.int64) >> _FRACTION_BITS) - _EXPONENT_BIAS
    near_one = np.int64(np.float64(a).view(np.int64) - (doublings << _FRACTION_BITS)).view(np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    result = np.int32(doublings) * _LOG_2 + ratio * _series(_LOG_TERMS, ratio * ratio)
    return float(result) if a > 0 else 0.0


@helper
def power(a: np.float32, b: np.float32) -> np.float32:
    """`a` to the power of `b`, for an `a` that is not negative.

    If it is 0 so is the result, unless `b` is 0 too.
    """
    result = exponential(logarithm(a) * np.float64(b))
    return result if (a > 0) | (b == 0) else np.float32(0)
