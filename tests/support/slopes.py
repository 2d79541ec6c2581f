"""Slopes as `world.write` takes them."""

import numpy as np

FALLS_TO_X = 7


def terraces(material, tops, is_ramp):
    """`tops` is the highest cell of each column [x, z]."""
    y = np.arange(tops.max() + 1)[:, None]
    cells = np.zeros((tops.shape[0], len(y), tops.shape[1], 4), np.uint8)
    cells[..., 1] = FALLS_TO_X
    cells[..., 2] = material * (y <= tops[:, None])
    cells[..., 3] = material * (y <= (tops - is_ramp)[:, None])
    return cells


def diagonal_slope(material, size):
    """It falls towards +x and +z, by one cell in six."""
    x, z = np.indices((size, size))
    from_foot = 2 * size - x - z
    return terraces(material, from_foot // 6, from_foot % 6 == 0)
