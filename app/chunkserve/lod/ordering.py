"""A sort for small whole numbers. It is quicker than NumPy's here, and far quicker to compile."""

import numpy as np

from chunkserve.compiler.jit import routine
from chunkserve.voxels.arrays import Integers


@routine
def stable_order(rows: Integers, keys: Integers, key_count: int) -> Integers:
    """`rows`, sorted by `keys[row]`, which are from 0 and under `key_count`."""
    starts, ordered = np.zeros(key_count + 1, np.int64), np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        starts[keys[rows[index]] + 1] += 1
    for key in range(key_count):
        starts[key + 1] += starts[key]
    for index in range(len(rows)):
        key = keys[rows[index]]
        ordered[starts[key]] = rows[index]
        starts[key] += 1
    return ordered
