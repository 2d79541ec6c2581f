"""What each step computes, for all lanes of a tile."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper
from chunkserve.terrain.custom.elementary import exponential, logarithm, phase, power, sine
from chunkserve.terrain.custom.lattice import Lanes, scramble, whole
from chunkserve.terrain.custom.program import (
    ABS,
    ADD,
    AT_MOST,
    CODE,
    DIVIDE,
    EQUAL,
    EXP,
    FIRST,
    FLOOR,
    HEIGHT,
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
    SQRT,
    START,
    SUBTRACT,
    WIDTH,
)

ZERO, ONE = np.float32(0), np.float32(1)
WHITE = 65_535

_PER_RANDOM = np.float32(2.0**-24)


@helper
def divide(a: np.float32, b: np.float32) -> np.float32:
    quotient = a / b
    return quotient if b != ZERO else ZERO


@helper
def remainder(a: np.float32, b: np.float32) -> np.float32:
    """The remainder of a divided by b. It has the sign of b, as in Python."""
    left = np.float32(np.float64(a) - np.float64(b) * np.float64(np.floor(divide(a, b))))
    return min(max(left, min(b, ZERO)), max(b, ZERO))


@helper
def smooth(a: np.float32) -> np.float32:
    t = min(max(a, ZERO), ONE)
    return min(t * t * (np.float32(3) - np.float32(2) * t), ONE)


@helper
def _bits(number: np.float32) -> np.uint32:
    return np.float32(number + ZERO).view(np.uint32)  # the sum makes −0 into 0


@helper
def _random(a: np.float32, b: np.float32, salt: np.uint32) -> np.float32:
    """Hashes two floats.

    Whole numbers differ in their high bits only, which a product alone would not spread.
    """
    word = np.uint32(_bits(a) ^ salt)
    word = np.uint32(np.uint32(np.uint32(word ^ word >> np.uint32(15)) * np.uint32(0x9E3779B1)) ^ _bits(b))
    word = scramble(np.uint32(word ^ word >> np.uint32(16)))
    return np.float32(np.int32(word >> np.uint32(8))) * _PER_RANDOM


@helper
def _between_pixels(position: np.float32, side: int) -> tuple[int, int, float]:
    pixel = np.floor(np.float64(position))
    first = whole(pixel) % side
    return first, first + 1 if first + 1 < side else 0, position - pixel


@helper
def _brightness(pixels: NDArray[np.uint16], image: NDArray[np.int64], x: np.float32, z: np.float32) -> float:
    left, right, across = _between_pixels(x, image[WIDTH])
    top, bottom, down = _between_pixels(z, image[HEIGHT])
    top, bottom = image[START] + top * image[WIDTH], image[START] + bottom * image[WIDTH]
    upper = pixels[top + left] + (np.float64(pixels[top + right]) - pixels[top + left]) * across
    lower = pixels[bottom + left] + (np.float64(pixels[bottom + right]) - pixels[bottom + left]) * across
    return float(upper + (lower - upper) * down) / WHITE


@helper
def run_step(
    step: NDArray[np.int32],
    operands: tuple[Lanes, Lanes, Lanes],
    images: NDArray[np.int64],
    pixels: NDArray[np.uint16],
    out: Lanes,
    count: int,
) -> None:
    """Runs any step from ADD to IMAGE, for `count` lanes."""
    code, (a, b, c) = step[CODE], operands
    if code == ADD:
        for lane in range(count):
            out[lane] = a[lane] + b[lane]
    elif code == SUBTRACT:
        for lane in range(count):
            out[lane] = a[lane] - b[lane]
    elif code == MULTIPLY:
        for lane in range(count):
            out[lane] = a[lane] * b[lane]
    elif code == DIVIDE:
        for lane in range(count):
            out[lane] = divide(a[lane], b[lane])
    elif code == REMAINDER:
        for lane in range(count):
            out[lane] = remainder(a[lane], b[lane])
    elif code == LESS:
        for lane in range(count):
            out[lane] = ONE if a[lane] < b[lane] else ZERO
    elif code == AT_MOST:
        for lane in range(count):
            out[lane] = ONE if a[lane] <= b[lane] else ZERO
    elif code == EQUAL:
        for lane in range(count):
            out[lane] = ONE if a[lane] == b[lane] else ZERO
    elif code == MIN:
        for lane in range(count):
            out[lane] = min(a[lane], b[lane])
    elif code == MAX:
        for lane in range(count):
            out[lane] = max(a[lane], b[lane])
    elif code == ABS:
        for lane in range(count):
            out[lane] = abs(a[lane])
    elif code == FLOOR:
        for lane in range(count):
            out[lane] = np.floor(a[lane])
    elif code == ROUND:
        for lane in range(count):
            out[lane] = np.rint(a[lane])
    elif code == SQRT:
        for lane in range(count):
            out[lane] = np.sqrt(max(a[lane], ZERO))
    elif code == SMOOTH:
        for lane in range(count):
            out[lane] = smooth(a[lane])
    elif code == EXP:
        for lane in range(count):
            out[lane] = exponential(np.float64(a[lane]))
    elif code == LOG:
        for lane in range(count):
            out[lane] = logarithm(a[lane])
    elif code == POWER:
        for lane in range(count):
            out[lane] = power(a[lane], b[lane])
    elif code == SINE:
        quarter_turns = step[FIRST]
        for lane in range(count):
            out[lane] = sine(phase(a[lane], quarter_turns))
    elif code == SELECT:
        for lane in range(count):
            chosen, other = b[lane], c[lane]
            out[lane] = chosen if a[lane] != ZERO else other
    elif code == RANDOM:
        salt = np.uint32(step[FIRST])
        for lane in range(count):
            out[lane] = _random(a[lane], b[lane], salt)
    else:
        for lane in range(count):
            out[lane] = _brightness(pixels, images[step[FIRST]], a[lane], c[lane])


@helper
def spread(value: np.float32, out: Lanes, count: int) -> None:
    for lane in range(count):
        out[lane] = value


@helper
def constant_of(step: NDArray[np.int32]) -> np.float32:
    return np.int32(step[FIRST]).view(np.float32)
