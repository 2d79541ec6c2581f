"""Makes a new landscape's fields, with OpenSimplex."""

import functools
import math

import numpy as np

from chunkserve.compiler.jit import import_with_cache
from chunkserve.terrain.generator import seeded_word
from chunkserve.terrain.landscape.fields import FIELD_SIDE, FIELDS_SHAPE, FULL_SCALE, Fields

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
    """The coarse fields of a new world with this seed."""
    opensimplex = import_with_cache("opensimplex")
    # Rounded, so that the last bit of a platform's libm does not matter.
    angles = [math.tau * index / FIELD_SIDE for index in range(FIELD_SIDE)]
    circle = [(round(math.cos(angle), 6), round(math.sin(angle), 6)) for angle in angles]
    fields = np.zeros((len(_OCTAVES), FIELD_SIDE**2))
    for index, octaves in enumerate(_OCTAVES):
        for radius, weight in octaves:
            noise = opensimplex.OpenSimplex(seeded_word(seed, f"field {index} {radius}")).noise4
            ring = [(radius * cos, radius * sin) for cos, sin in circle]
            fields[index] += weight * np.array([noise(*x, *z) for x in ring for z in ring])
    ranks = fields.argsort(kind="stable").argsort(kind="stable") * (2 / (FIELD_SIDE**2 - 1)) - 1
    x, z = divmod(int(np.abs(ranks - _START[:, None]).max(axis=0).argmin()), FIELD_SIDE)
    quantised: Fields = np.rint(ranks * FULL_SCALE).astype(np.int16).reshape(FIELDS_SHAPE)
    return np.roll(quantised, (-x, -z), axis=(1, 2))
