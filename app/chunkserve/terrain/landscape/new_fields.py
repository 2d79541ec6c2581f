"""Makes a new landscape's fields, with OpenSimplex."""

import functools
import math
from collections.abc import Callable

import numpy as np

from chunkserve.compiler.jit import cache_root, numba_setting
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
    noise_of = _simplex_noise()
    # Rounded, so that the last bit of a platform's libm does not matter.
    angles = [math.tau * index / FIELD_SIDE for index in range(FIELD_SIDE)]
    circle = [(round(math.cos(angle), 6), round(math.sin(angle), 6)) for angle in angles]
    fields = np.zeros((len(_OCTAVES), FIELD_SIDE**2))
    for index, octaves in enumerate(_OCTAVES):
        for radius, weight in octaves:
            noise = noise_of(seeded_word(seed, f"field {index} {radius}"))
            ring = [(radius * cos, radius * sin) for cos, sin in circle]
            fields[index] += weight * np.array([noise(*x, *z) for x in ring for z in ring])
    ranks = fields.argsort(kind="stable").argsort(kind="stable") * (2 / (FIELD_SIDE**2 - 1)) - 1
    x, z = divmod(int(np.abs(ranks - _START[:, None]).max(axis=0).argmin()), FIELD_SIDE)
    quantised: Fields = np.rint(ranks * FULL_SCALE).astype(np.int16).reshape(FIELDS_SHAPE)
    return np.roll(quantised, (-x, -z), axis=(1, 2))


def _simplex_noise() -> Callable[[int], Callable[..., float]]:
    """From a seed to its noise in four dimensions.

    Compiling it takes three times as long as interpreting it for one world, and would hold up the very first
    view. So that is left to the second world.
    """
    folder = cache_root() / "opensimplex"
    is_first_world = not folder.exists()
    folder.mkdir(exist_ok=True)
    # It compiles into the folder that is set when it is imported.
    with numba_setting("CACHE_DIR", str(folder)):
        from opensimplex import OpenSimplex, internals

    if is_first_world:
        return lambda seed: functools.partial(internals._noise4.py_func, perm=OpenSimplex(seed)._perm)
    return lambda seed: OpenSimplex(seed).noise4
