"""Finds where a new player should stand."""

import functools
import itertools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT
from chunkserve.voxels.cell_bytes import sides_in
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Box, Grid, Vector
from chunkserve.voxels.materials import material_table
from chunkserve.voxels.tops import TOP_SIDE_A, TOP_SIDE_B, TOP_Y, Tops, look_down
from chunkserve.voxels.volume import Detail
from chunkserve.world.edits.fields import Position
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.reading import TooLarge
from chunkserve_storage.store import Store

# A cell as JSON. If a world has this document, new players start there.
SPAWN = "spawn.json"

_TILE = 64
_CLEARING = 7
_MAX_UNEVENNESS = 2
_REACH_TILES = 32
_TILES_FROM_ORIGIN = sorted(
    itertools.product(range(-_REACH_TILES, _REACH_TILES), repeat=2),
    key=lambda tile: math.hypot(*tile),
)
# Further out a tile is first tried with columns this far apart, which miss no clearing.
_NEAR_TILES, _GLANCE_STEP = 25, 4
# Before that, a group with this many tiles a side is tried at once: a void is searched after every edit.
_GROUP_TILES = 8
# After so many tiles whose ground is all too rough, any of it will do.
_MAX_ROUGH_TILES = 128
# Counts for the height of all but dry ground, and so spoils every clearing that it is in.
_NO_GROUND_Y = 2 * MAX_CELL_Y
_CELL: TypeAdapter[Vector] = TypeAdapter(Position)
_ANYTHING = material_table(range(AIR + 1, MATERIAL_COUNT))


def stored_spawn(store: Store) -> Vector | None:
    """Returns the spawn that came with a Minecraft save, unless its document is missing or damaged."""
    try:
        return _CELL.validate_json(store.document(SPAWN) or b"")
    except (ValidationError, TooLarge):
        return None


def find_spawn(snapshot: Snapshot) -> Vector:
    """Returns an air cell on level, dry ground under open sky, near the origin.

    Failing that, one on top of anything solid; else one above all at the origin, which in a void is y = 0.
    """

    @functools.cache
    def is_void(group_x: int, group_z: int) -> bool:
        first, last = (
            _tile_grid(group_x * _GROUP_TILES + end, group_z * _GROUP_TILES + end)
            for end in (0, _GROUP_TILES - 1)
        )
        return snapshot.classify_box(Box(first.box.min, last.box.max)).is_air

    ground = snapshot.palette.solid.astype(bool)
    ground[list(snapshot.generator.other_materials)] = False
    foothold, rough_tiles = None, 0
    for number, (x, z) in enumerate(_TILES_FROM_ORIGIN):
        if max(abs(x), abs(z)) * _TILE > snapshot.size.cells // 2:
            continue
        if number >= _NEAR_TILES and (
            is_void(x // _GROUP_TILES, z // _GROUP_TILES)
            or not _has(ground, _tops(snapshot, _tile_grid(x, z, _GLANCE_STEP))).any()
        ):
            continue
        tops = _tops(snapshot, tile := _tile_grid(x, z))
        if cell := _nearest(tile, tops, _clearings(tops, ground)):
            return cell
        foothold = foothold or _nearest(tile, tops, np.argwhere(_has(snapshot.palette.solid != 0, tops)))
        rough_tiles += bool(_has(ground, tops).any())
        if rough_tiles == _MAX_ROUGH_TILES:
            break
    tops = _tops(snapshot, tile := _tile_grid(0, 0))
    return foothold or _nearest(tile, tops, np.argwhere(_has(_ANYTHING != 0, tops))) or (0, 0, 0)


def _tile_grid(x: int, z: int, step: int = 1) -> Grid:
    corner = x * _TILE - _TILE // 2, MIN_CELL_Y, z * _TILE - _TILE // 2
    return Grid(corner, (_TILE // step, MAX_CELL_Y - MIN_CELL_Y + 1, _TILE // step), step)


def _tops(snapshot: Snapshot, tile: Grid) -> Tops:
    is_airy = snapshot.palette.is_airy

    def read(grid: Grid) -> Cells:
        cells = snapshot.sample(grid, detail=Detail.DRAWN)
        if not is_airy.any():
            return cells
        # A player may start among plants.
        sides = sides_in(cells)
        np.copyto(sides[..., 0], sides[..., 1], where=is_airy[sides[..., 0]])
        return cells

    return look_down(tile, snapshot.classify(tile), read, _ANYTHING)


def _has(materials: NDArray[np.bool_], tops: Tops) -> NDArray[np.bool_]:
    return np.asarray(materials[tops[..., TOP_SIDE_A]] | materials[tops[..., TOP_SIDE_B]])


def _clearings(tops: Tops, ground: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Returns the middle column of each level clearing, if a whole cube tops that column."""
    surface_y = np.where(_has(ground, tops), tops[..., TOP_Y], _NO_GROUND_Y)
    windows = sliding_window_view(surface_y, (_CLEARING, _CLEARING))
    highest, lowest = windows.max(axis=(2, 3)), windows.min(axis=(2, 3))
    columns = np.argwhere((highest - lowest <= _MAX_UNEVENNESS) & (highest < _NO_GROUND_Y)) + _CLEARING // 2
    return np.asarray(columns[(tops[..., TOP_SIDE_A] == tops[..., TOP_SIDE_B])[tuple(columns.T)]])


def _nearest(tile: Grid, tops: Tops, columns: NDArray[np.int64]) -> Vector | None:
    """Returns the cell above the column that is nearest to the origin, or None if there are no columns."""
    if not len(columns):
        return None
    x0, _, z0 = tile.origin_cell
    i, k = columns[np.hypot(columns[:, 0] + x0, columns[:, 1] + z0).argmin()].tolist()
    return x0 + i, int(tops[i, k, TOP_Y]) + 1, z0 + k
