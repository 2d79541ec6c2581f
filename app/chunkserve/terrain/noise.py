"""Periodic noise on a grid of columns, with the same bits on every CPU: no fastmath and no libm.

A value depends on its position alone, never on the grid that it was sampled in.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, helper, kernel, routine
from chunkserve.voxels.arrays import IntegerRows

# Indexed [lattice x, lattice z, component]; the side is a power of two.
Gradients = Annotated[NDArray[np.float32], 3]
# Indexed [layer, x, z].
Layers = Annotated[NDArray[np.float32], 3, WRITABLE]
# Columns to sample: first x, first z, count along x, count along z, cells between them.
Footprint = tuple[int, int, int, int, int]

# An octave is a row of: lattice squares around the world, a shift in cells along x and along z, and
# an offset into the gradient table.
OCTAVE_FIELDS = 4

# The built-in generators repeat after this many cells, for good.
PERIOD_CELLS = 4096

_WRAP_MASK = PERIOD_CELLS - 1
_WORD = 0xFFFFFFFF
_ONE = np.float32(1)
_PER_WRAP = np.float32(1 / PERIOD_CELLS)


@helper
def mix(value: int) -> int:
    """Scrambles 32 bits. The factors are below 2³¹, so no product overflows."""
    value &= _WORD
    value = (value ^ value >> 16) * 0x45D9F3B & _WORD
    value = (value ^ value >> 15) * 0x5BD1E995 & _WORD
    return value ^ value >> 16


@helper
def hash_column(salt: int, x: int, z: int) -> int:
    return mix(salt ^ ((x & _WRAP_MASK) * PERIOD_CELLS + (z & _WRAP_MASK)))


@helper
def _fade(w: np.float32) -> np.float32:
    return w * w * w * (w * (w * np.float32(6) - np.float32(15)) + np.float32(10))


@helper
def _locate(cell: int, frequency: int) -> tuple[int, int, np.float32]:
    """The lattice lines on either side of a cell, and how far it is from the first."""
    position = (cell & _WRAP_MASK) * frequency
    line = position // PERIOD_CELLS
    return line, line + 1 if line + 1 < frequency else 0, np.float32(position & _WRAP_MASK) * _PER_WRAP


@helper
def _blend_line(
    gradients: NDArray[np.float32],
    squares: NDArray[np.uint32],
    weights: NDArray[np.float32],
    line: NDArray[np.float32],
) -> None:
    """Along one lattice line the noise at distance u from it is line[0] + u·line[1]."""
    for k in range(line.shape[1]):
        near, far = squares[0, k], squares[1, k]
        v, blend = weights[0, k], weights[1, k]
        low, high = gradients[near, 1] * v, gradients[far, 1] * (v - _ONE)
        line[0, k] = low + blend * (high - low)
        line[1, k] = gradients[near, 0] + blend * (gradients[far, 0] - gradients[near, 0])


@routine
def gradient_noise(gradients: Gradients, octaves: IntegerRows, footprint: Footprint) -> Layers:
    """One layer for each octave. Gradients are looked up once for each lattice line, not each sample."""
    x0, z0, nx, nz, step = footprint
    layers = np.empty((len(octaves), nx, nz), np.float32)
    squares = np.empty((2, nz), np.uint32)
    weights = np.empty((2, nz), np.float32)
    lines = np.empty((2, 2, nz), np.float32)
    mask = len(gradients) - 1
    for index in range(len(octaves)):
        frequency, offset = octaves[index, 0], octaves[index, 3]
        for k in range(nz):
            near, far, v = _locate(z0 + k * step + octaves[index, 2], frequency)
            squares[0, k], squares[1, k] = near + offset & mask, far + offset & mask
            weights[0, k], weights[1, k] = v, _fade(v)
        held_near = held_far = -1
        slot = 0
        for i in range(nx):
            near, far, u = _locate(x0 + i * step + octaves[index, 1], frequency)
            if near != held_near:
                slot ^= 1
                for side in range(1 if near == held_far else 0, 2):
                    row = (far if side else near) + (offset >> 8) & mask
                    _blend_line(gradients[row], squares, weights, lines[slot ^ side])
                held_near, held_far = near, far
            _blend_row(lines[slot], lines[slot ^ 1], u, layers[index, i])
    return layers


@helper
def _blend_row(
    near: NDArray[np.float32], far: NDArray[np.float32], u: np.float32, row: NDArray[np.float32]
) -> None:
    blend = _fade(u)
    for k in range(len(row)):
        low = near[0, k] + near[1, k] * u
        row[k] = low + blend * (far[0, k] + far[1, k] * (u - _ONE) - low)


@kernel
def sample_noise(gradients: Gradients, octaves: IntegerRows, footprint: Footprint) -> Layers:
    return gradient_noise(gradients, octaves, footprint)
