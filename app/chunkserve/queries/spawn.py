"""Where a new player should stand."""

import itertools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Grid, Vector
from chunkserve.world.snapshot import Snapshot

_TILE = 64
_CLEARING = 7
_MOST_UNEVENNESS = 2
_REACH_TILES = 32
_TILES_FROM_ORIGIN = sorted(
    itertools.product(range(-_REACH_TILES, _REACH_TILES), repeat=2),
    key=lambda tile: math.hypot(*tile),
)


def find_spawn(snapshot: Snapshot) -> Vector:
    """An air cell on level, dry ground under open sky, near the origin.

    In a world with no such place, the air just above all that is near the origin.
    """
    for x, z in _TILES_FROM_ORIGIN:
        if cell := _spawn_in(snapshot, _tile_grid(x, z)):
            return cell
    return 0, snapshot.classify(_tile_grid(0, 0)).air_from_y, 0


def _tile_grid(x: int, z: int) -> Grid:
    corner = x * _TILE - _TILE // 2, MIN_CELL_Y, z * _TILE - _TILE // 2
    return Grid(corner, (_TILE, MAX_CELL_Y - MIN_CELL_Y + 1, _TILE))


def _spawn_in(snapshot: Snapshot, tile: Grid) -> Vector | None:
    low_y, high_y = snapshot.classify(tile).seen_from_above()
    cells = snapshot.sample_shapes(tile.between(low_y - 1, high_y))
    depth = (cells[..., ::-1] >> 16 != 0).argmax(axis=2)
    sides = np.take_along_axis(cells[..., ::-1], depth[..., None], axis=2)[..., 0] >> 16
    ground = snapshot.palette.solid.astype(bool)
    ground[list(snapshot.generator.other_materials)] = False
    # Anything but dry ground counts as a great height, and so spoils every clearing that it is in.
    surface_y = np.where(ground[sides & 255] | ground[sides >> 8], high_y - depth, 2 * MAX_CELL_Y)
    if surface_y.min() >= MAX_CELL_Y:
        return None
    clearings = sliding_window_view(surface_y, (_CLEARING, _CLEARING))
    highest, lowest = clearings.max(axis=(2, 3)), clearings.min(axis=(2, 3))
    places = np.argwhere((highest - lowest <= _MOST_UNEVENNESS) & (highest < MAX_CELL_Y)) + _CLEARING // 2
    places = places[(sides & 255 == sides >> 8)[tuple(places.T)]]
    if not len(places):
        return None
    x0, _, z0 = tile.origin_cell
    i, k = places[np.hypot(places[:, 0] + x0, places[:, 1] + z0).argmin()].tolist()
    return x0 + i, int(surface_y[i, k]), z0 + k
