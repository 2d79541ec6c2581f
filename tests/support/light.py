"""Light as the manual defines it, worked out slowly, cell by cell."""

import functools
import itertools

import numpy as np

from tests.support.cell_points import covered
from tests.support.surfaces import DIRECTIONS

REACH_CELLS = 16


def flood(cells, hides, shines, roofed):
    """Levels [x, y, z, sky or lamp] and each cell's closed sides. `roofed` [x, z] tells of one higher up."""
    closed = covered(cells, hides)
    own = np.maximum(shines[cells[..., 2]], shines[cells[..., 3]]).astype(np.int8)
    over = closed[..., 2].copy()
    over[:, :-1] |= closed[:, 1:, :, 3]
    over[:, -1] |= roofed
    shaded = np.logical_or.accumulate(over[:, ::-1], axis=1)[:, ::-1]
    levels, crossings = np.stack([15 * ~shaded, own]).astype(np.int8), []
    for side in range(6):
        lower, upper = ((..., part) + (slice(None),) * (2 - side // 2) for part in (np.s_[:-1], np.s_[1:]))
        source, target = (upper, lower) if side % 2 else (lower, upper)
        may_enter = ~closed[..., side ^ 1][target]
        levels[1][target] = np.maximum(levels[1][target], (own[source] - 1) * may_enter)
        crossings.append((source, target, (may_enter & ~closed[..., side][source]).astype(np.int8)))
    for _ in range(15):
        for source, target, is_open in crossings:
            levels[target] = np.maximum(levels[target], (levels[source] - 1) * is_open)
    return np.moveaxis(levels, 0, -1), closed


class TrueLight:
    """Around a cube of a library's world, which has nothing but air from `top_y` up."""

    def __init__(self, world, origin, size, top_y, least_sky=0):
        hides, shines = np.ones(256, bool), np.zeros(256, int)
        hides[0] = False
        for entry in world.palette:
            hides[entry["id"]], shines[entry["id"]] = entry["group"] in ("opaque", "emissive"), entry["light"]
        self.low, high = np.subtract(origin, REACH_CELLS), np.add(origin, size + REACH_CELLS - 1)
        roofed = np.zeros((size + 2 * REACH_CELLS,) * 2, bool)
        for y in range(high[1] + 1, top_y, 256):
            above = world.read((self.low[0], y, self.low[2]), (high[0], min(y + 255, top_y), high[2]))
            roofed |= covered(above, hides)[..., 2:4].any(axis=(1, 3))
        self.levels, closed = flood(world.read(self.low, high), hides, shines, roofed)
        self.levels, self.closed = np.maximum(self.levels, (least_sky, 0)), closed @ (1 << np.arange(6))

    def of_cells(self, cells):
        return self.levels[tuple(np.moveaxis(cells - self.low, -1, 0))]

    def of_corners(self, corners, faced):
        eight = corners[:, None] - 1 + _EIGHT
        closed = self.closed[tuple(np.moveaxis(eight - self.low, -1, 0))]
        starts = (faced - corners + 1) @ (4, 2, 1)
        open_to = np.array(list(map(_open_to, map(tuple, closed.tolist()), starts.tolist())))
        means = (self.of_cells(eight) * open_to[..., None]).sum(axis=1) / open_to.sum(axis=1)[:, None]
        return np.floor(means + 0.5)


_EIGHT = np.array(list(itertools.product((0, 1), repeat=3)))


@functools.cache
def _open_to(closed, start):
    found = [start]
    for cell in found:
        for axis, bit in enumerate((4, 2, 1)):
            beside, side = cell ^ bit, 2 * axis + bool(cell & bit)
            if not (closed[cell] >> side & 1 or closed[beside] >> (side ^ 1) & 1 or beside in found):
                found.append(beside)
    return [cell in found for cell in range(8)]


def corner_levels(planes):
    """[face, corner, sky or lamp]"""
    nibbles = [[planes[first + j // 2] >> 4 * (j % 2) & 15 for first in (9, 11)] for j in range(4)]
    return np.array(nibbles, int).transpose(2, 0, 1)


def check_light(region, truth, smooth):
    """At every corner of every cell of every face, what a renderer would interpolate is the true light."""
    planes = region.planes.astype(int)
    planes, records = planes[:, planes[5] < 162], planes[:, planes[5] >= 162]
    inside = records[:, records[4] & 64 != 0]
    assert (corner_levels(inside) == truth.of_cells(inside[:3].T + region.origin)[:, None]).all()
    for side in range(6):
        as_faces = records[:, records[4] >> side & 1 != 0]
        as_faces[3:6] = [[1], [1], [9 * side]]
        planes = np.concatenate([planes, as_faces], axis=1)
    width, height, direction = planes[3] & 63, planes[4], planes[5] // 9
    face = np.repeat(np.arange(len(width)), width * height)
    j, i = np.divmod(np.arange(len(face)) - (np.cumsum(width * height) - width * height)[face], width[face])
    normal, offset, u, v = DIRECTIONS[direction[face]].transpose(1, 0, 2)
    cell = planes[:3].T[face] + region.origin + i[:, None] * u + j[:, None] * v
    faced = cell + normal * (direction[face] < 6)[:, None]
    c0, c1, c2, c3 = corner_levels(planes)[face].transpose(1, 0, 2)
    for di, dj in itertools.product((0, 1), repeat=2) if len(face) else ():
        s, t = ((i + di) / width[face])[:, None], ((j + dj) / height[face])[:, None]
        drawn = (1 - t) * ((1 - s) * c0 + s * c1) + t * ((1 - s) * c3 + s * c2)
        expected = (
            truth.of_corners(cell + offset + di * u + dj * v, faced) if smooth else truth.of_cells(faced)
        )
        np.testing.assert_allclose(drawn, expected, atol=1e-9)
