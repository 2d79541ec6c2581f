"""Periodic noise on a grid of columns, with the same bits on every CPU: no fastmath and no libm.

A value depends on its position alone, never on the grid that it was sampled in.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel, routine
from chunkserve.voxels.arrays import IntegerRows

# Indexed [lattice x, lattice z, component]; the side is a power of two.
Gradients = Annotated[NDArray[np.float32], 3]
# Indexed [layer, x · (columns along z) + z], with room to spare after the last column.
Layers = Annotated[NDArray[np.float32], 2, WRITABLE]
# Columns to sample: first x, first z, count along x, count along z, cells between them.
Footprint = tuple[int, int, int, int, int]

# An octave is a row of: lattice squares around the world, a shift in cells along x and along z, and
# an offset into the gradient table.
OCTAVE_FIELDS = 4

# The built-in generators repeat after this many cells, for good.
PERIOD_CELLS = 4096

_WRAP_MASK = PERIOD_CELLS - 1
_ONE = np.float32(1)
_PER_WRAP = np.float32(1 / PERIOD_CELLS)
# Whole vectors are quicker than a few odd columns. What spills into the next row is written over.
_VECTOR_COLUMNS = 8
_MAX_LINES = 16
_U = np.uint32


class NoiseLines(NamedTuple):
    """Scratch arrays for the noise of one row of columns. Each is indexed [any, z]."""

    indices: NDArray[np.uint32]
    weights: NDArray[np.float32]
    values: NDArray[np.float32]


@helper
def whole_vectors(count: int) -> int:
    """Rounds a count of columns up to whole vectors, unless it is very small."""
    return count + -count % _VECTOR_COLUMNS if 2 * count > _VECTOR_COLUMNS else count


@routine
def new_layers(count: int, columns: int) -> Layers:
    return np.empty((count, columns + _VECTOR_COLUMNS), np.float32)


@routine
def new_lines(nz: int) -> NoiseLines:
    width = whole_vectors(nz)
    values = np.empty((_MAX_LINES, width), np.float32)
    return NoiseLines(np.empty((3, width), np.uint32), np.empty((3, width), np.float32), values)


@helper
def mix(value: int) -> int:
    """Scrambles the low 32 bits. The casts keep vectors' lanes that narrow."""
    word = _U(value)
    word = _U(_U(word ^ word >> _U(16)) * _U(0x45D9F3B))
    word = _U(_U(word ^ word >> _U(15)) * _U(0x5BD1E995))
    return np.int64(_U(word ^ word >> _U(16)))  # type: ignore[return-value]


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
def _blend_line(gradients: NDArray[np.float32], lines: NoiseLines, slot: int, width: int) -> None:
    """Prepares one lattice line.

    At distance u from it, the noise is values[2·slot] + u·values[2·slot + 1].
    """
    squares, weights, values = lines
    for k in range(width):
        near, far = squares[0, k], squares[1, k]
        v, blend = weights[0, k], weights[1, k]
        low, high = gradients[near, 1] * v, gradients[far, 1] * (v - _ONE)
        values[2 * slot, k] = low + blend * (high - low)
        values[2 * slot + 1, k] = gradients[near, 0] + blend * (gradients[far, 0] - gradients[near, 0])


@helper
def _blend_row(values: NDArray[np.float32], slot: int, u: np.float32, row: NDArray[np.float32]) -> None:
    near, near_slope = values[2 * slot], values[2 * slot + 1]
    far, far_slope = values[2 - 2 * slot], values[3 - 2 * slot]
    blend = _fade(u)
    for k in range(len(row)):
        low = near[k] + near_slope[k] * u
        row[k] = low + blend * (far[k] + far_slope[k] * (u - _ONE) - low)


@routine
def gradient_noise(
    gradients: Gradients, octaves: IntegerRows, footprint: Footprint, lines: NoiseLines, layers: Layers
) -> None:
    """Writes one layer for each octave. Gradients are looked up once for each lattice line."""
    x0, z0, nx, nz, step = footprint
    squares, weights, values = lines
    mask, width = len(gradients) - 1, whole_vectors(nz)
    for index in range(len(octaves)):
        frequency, shift_x, shift_z = octaves[index, 0], octaves[index, 1], octaves[index, 2]
        offset = octaves[index, 3]
        for k in range(width):
            near, far, v = _locate(z0 + k * step + shift_z, frequency)
            squares[0, k], squares[1, k] = near + offset & mask, far + offset & mask
            weights[0, k], weights[1, k] = v, _fade(v)
        held_near = held_far = -1
        slot = 0
        for i in range(nx):
            near, far, u = _locate(x0 + i * step + shift_x, frequency)
            if near != held_near:
                slot ^= 1
                for side in range(1 if near == held_far else 0, 2):
                    row = (far if side else near) + (offset >> 8) & mask
                    _blend_line(gradients[row], lines, slot ^ side, width)
                held_near, held_far = near, far
            _blend_row(values, slot, u, layers[index, i * nz : i * nz + width])


def sample_noise(gradients: Gradients, octaves: IntegerRows, footprint: Footprint) -> NDArray[np.float32]:
    """The noise of each octave in the footprint, indexed [octave, x, z]."""
    nx, nz = footprint[2:4]
    return _sample_noise(gradients, octaves, footprint)[:, : nx * nz].reshape(-1, nx, nz)


@kernel
def _sample_noise(gradients: Gradients, octaves: IntegerRows, footprint: Footprint) -> Layers:
    layers = new_layers(len(octaves), footprint[2] * footprint[3])
    gradient_noise(gradients, octaves, footprint, new_lines(footprint[3]), layers)
    return layers
