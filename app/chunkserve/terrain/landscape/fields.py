"""The landscape's coarse fields, which are saved with the world, and their interpolation."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper
from chunkserve.terrain.noise import PERIOD_CELLS, Footprint, Layers, NoiseLines, whole_vectors

CONTINENT, ROUGHNESS, TEMPERATURE, MOISTURE = range(4)
FIELD_SIDE = 128
FIELDS_SHAPE = (4, FIELD_SIDE, FIELD_SIDE)
# Indexed [field, x, z]. Each field is spread evenly over the int16 range, so every seed has the same
# share of ocean, of mountains and of each climate.
Fields = Annotated[NDArray[np.int16], 3]

_SPACING = PERIOD_CELLS // FIELD_SIDE
FULL_SCALE = 32767
_PER_FULL_SCALE = np.float32(1 / FULL_SCALE)


@helper
def _spline(cell: int) -> tuple[int, np.float32, np.float32, np.float32]:
    """The first of the three knots around a cell, and their quadratic B-spline weights."""
    shifted = cell + _SPACING // 2
    t = (shifted & _SPACING - 1) / _SPACING
    before, after = (1 - t) * (1 - t) / 2, t * t / 2
    return shifted // _SPACING - 1, np.float32(before), np.float32(1 - before - after), np.float32(after)


@helper
def interpolate_fields(fields: Fields, footprint: Footprint, lines: NoiseLines, layers: Layers) -> None:
    """Writes one smooth layer for each field, in −1…1."""
    x0, z0, nx, nz, step = footprint
    mask, width = FIELD_SIDE - 1, whole_vectors(nz)
    # `values` has the last three knot lines of each field, interpolated along z, at 4·field + line mod 4.
    indices, weights, values = lines
    for k in range(width):
        knot, weights[0, k], weights[1, k], weights[2, k] = _spline(z0 + k * step)
        indices[0, k], indices[1, k], indices[2, k] = knot & mask, knot + 1 & mask, knot + 2 & mask
    next_line = x0 // _SPACING - 2
    for i in range(nx):
        first, before, middle, after = _spline(x0 + i * step)
        for field in range(len(fields)):
            for line in range(max(first, next_line), first + 3):
                knots, along = fields[field, line & mask], values[4 * field + (line & 3)]
                for k in range(width):
                    a, b, c = knots[indices[0, k]], knots[indices[1, k]], knots[indices[2, k]]
                    along[k] = (weights[0, k] * a + weights[1, k] * b + weights[2, k] * c) * _PER_FULL_SCALE
            low, mid = values[4 * field + (first & 3)], values[4 * field + (first + 1 & 3)]
            high, row = values[4 * field + (first + 2 & 3)], layers[field, i * nz :]
            for k in range(width):
                row[k] = before * low[k] + middle * mid[k] + after * high[k]
        next_line = first + 3
