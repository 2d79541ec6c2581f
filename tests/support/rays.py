"""Casts rays against a soup of triangles, from both sides."""

import numba
import numpy as np

_FANOUT = 24


def _bounds(lows, highs):
    starts = np.arange(0, len(lows), _FANOUT)
    return np.minimum.reduceat(lows, starts), np.maximum.reduceat(highs, starts)


def first_hits(triangles, origins, directions):
    """The distance to the nearest triangle (inf for none), and whether it faces the ray."""
    return first_triangles(triangles, origins, directions)[:2]


def first_triangles(triangles, origins, directions):
    """As `first_hits`, and also the triangle's number, which means nothing where there is none."""
    centres = (triangles.mean(axis=1) - triangles.min(axis=(0, 1))).astype(np.int64)
    morton = sum((centres[:, axis] >> bit & 1) << 3 * bit + axis for axis in range(3) for bit in range(13))
    order = morton.argsort()
    triangles = np.ascontiguousarray(triangles[order], float)
    leaves = _bounds(triangles.min(axis=1), triangles.max(axis=1))
    distances, fronts, numbers = _cast(triangles, *leaves, *_bounds(*leaves), origins, directions)
    return distances, fronts, order[numbers]


@numba.njit(error_model="numpy")
def _crosses(lows, highs, box, origin, direction):
    near, far = 0.0, np.inf
    for axis in range(3):
        a = (lows[box, axis] - 1e-6 - origin[axis]) / direction[axis]
        b = (highs[box, axis] + 1e-6 - origin[axis]) / direction[axis]
        near, far = max(near, min(a, b)), min(far, max(a, b))
    return near <= far


@numba.njit
def _volume(a, b, c):
    return (
        a[0] * (b[1] * c[2] - b[2] * c[1])
        + a[1] * (b[2] * c[0] - b[0] * c[2])
        + a[2] * (b[0] * c[1] - b[1] * c[0])
    )


@numba.njit
def _minus(a, b):
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@numba.njit(error_model="numpy")
def _cast(triangles, lows, highs, group_lows, group_highs, origins, directions):
    distances, fronts = np.full(len(origins), np.inf), np.ones(len(origins), np.bool_)
    numbers = np.zeros(len(origins), np.int64)
    for ray in range(len(origins)):
        origin, direction = origins[ray], directions[ray]
        for group in range(len(group_lows)):
            if not _crosses(group_lows, group_highs, group, origin, direction):
                continue
            for leaf in range(group * _FANOUT, min((group + 1) * _FANOUT, len(lows))):
                if not _crosses(lows, highs, leaf, origin, direction):
                    continue
                for number in range(leaf * _FANOUT, min((leaf + 1) * _FANOUT, len(triangles))):
                    triangle = triangles[number]
                    u, v = _minus(triangle[1], triangle[0]), _minus(triangle[2], triangle[0])
                    offset, facing = _minus(origin, triangle[0]), -_volume(direction, u, v)
                    s, t = -_volume(direction, offset, v) / facing, -_volume(direction, u, offset) / facing
                    # Where a front and a back coincide, the front is what a renderer shows.
                    distance = _volume(offset, u, v) / facing - (1e-7 if facing > 0 else 0)
                    if s >= 0 and t >= 0 and s + t <= 1 and 0 < distance < distances[ray]:
                        distances[ray], fronts[ray], numbers[ray] = distance, facing > 0, number
    return distances, fronts, numbers
