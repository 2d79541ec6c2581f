"""The landscape's coarse fields: made once with OpenSimplex, saved with the world, and interpolated."""

import functools
import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import cache_root, helper, numba_setting, routine
from chunkserve.terrain.generator import seeded_word
from chunkserve.terrain.noise import PERIOD_CELLS, Footprint, Layers

CONTINENT, ROUGHNESS, TEMPERATURE, MOISTURE = range(4)
FIELD_SIDE = 128
FIELDS_SHAPE = (4, FIELD_SIDE, FIELD_SIDE)
# Indexed [field, x, z]. Each field is spread evenly over the int16 range, so every seed has the same
# share of ocean, of mountains and of each climate.
Fields = Annotated[NDArray[np.int16], 3]

_SPACING = PERIOD_CELLS // FIELD_SIDE
_FULL_SCALE = 32767
_PER_FULL_SCALE = np.float32(1 / _FULL_SCALE)
# For each field, its octaves as (radius of the torus, weight).
_OCTAVES = (
    ((0.7, 1.0), (1.5, 0.5), (3.3, 0.22)),
    ((0.9, 1.0), (2.0, 0.25)),
    ((0.8, 1.0), (2.0, 0.3)),
    ((1.4, 1.0), (3.2, 0.4)),
)
# A world starts on a mild, green coast: the fields are shifted to put the best match at the origin.
_START = np.array([-0.08, 0.35, 0.0, 0.05])


@functools.lru_cache(maxsize=1)  # a preview makes world after world with one seed
def make_fields(seed: int) -> Fields:
    # Imported here because it compiles on first use, into the folder that is set when it is imported.
    with numba_setting("CACHE_DIR", str(cache_root() / "opensimplex")):
        from opensimplex import OpenSimplex

    # Rounded, so that the last bit of a platform's libm does not matter.
    angles = [math.tau * index / FIELD_SIDE for index in range(FIELD_SIDE)]
    circle = [(round(math.cos(angle), 6), round(math.sin(angle), 6)) for angle in angles]
    fields = np.zeros((len(_OCTAVES), FIELD_SIDE**2))
    for index, octaves in enumerate(_OCTAVES):
        for radius, weight in octaves:
            noise = OpenSimplex(seeded_word(seed, f"field {index} {radius}")).noise4
            ring = [(radius * cos, radius * sin) for cos, sin in circle]
            fields[index] += weight * np.array([noise(*x, *z) for x in ring for z in ring])
    ranks = fields.argsort(kind="stable").argsort(kind="stable") * (2 / (FIELD_SIDE**2 - 1)) - 1
    x, z = divmod(int(np.abs(ranks - _START[:, None]).max(axis=0).argmin()), FIELD_SIDE)
    quantised: Fields = np.rint(ranks * _FULL_SCALE).astype(np.int16).reshape(FIELDS_SHAPE)
    return np.roll(quantised, (-x, -z), axis=(1, 2))


@helper
def _spline(cell: int) -> tuple[int, np.float32, np.float32, np.float32]:
    """The first of the three knots around a cell, and their quadratic B-spline weights."""
    shifted = cell + _SPACING // 2
    t = (shifted & _SPACING - 1) / _SPACING
    before, after = (1 - t) * (1 - t) / 2, t * t / 2
    return shifted // _SPACING - 1, np.float32(before), np.float32(1 - before - after), np.float32(after)


@routine
def interpolate_fields(fields: Fields, footprint: Footprint) -> Layers:
    """One smooth layer for each field, in −1…1."""
    x0, z0, nx, nz, step = footprint
    mask = FIELD_SIDE - 1
    layers = np.empty((len(fields), nx, nz), np.float32)
    # The last three knot lines, interpolated along z; a line lives in the slot of its number mod 4.
    lines = np.empty((4, len(fields), nz), np.float32)
    next_line = x0 // _SPACING - 2
    for i in range(nx):
        first, before, middle, after = _spline(x0 + i * step)
        for line in range(max(first, next_line), first + 3):
            for k in range(nz):
                knot, a, b, c = _spline(z0 + k * step)
                for field in range(len(fields)):
                    knots = fields[field, line & mask]
                    value = a * knots[knot & mask] + b * knots[knot + 1 & mask] + c * knots[knot + 2 & mask]
                    lines[line & 3, field, k] = value * _PER_FULL_SCALE
        next_line = first + 3
        for field in range(len(fields)):
            low, mid, high = lines[first & 3, field], lines[first + 1 & 3, field], lines[first + 2 & 3, field]
            for k in range(nz):
                layers[field, i, k] = before * low[k] + middle * mid[k] + after * high[k]
    return layers
