"""The light of a grid, from what is dark and what shines around and above it.

That is read in tiles, each the footprint of a level-1 region at every height, and kept under the tile's
stamp. So neighbours share the reading, and a tile shares its survey with its own regions' meshes.
"""

import ctypes
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chunkserve.lod.regions import Region
from chunkserve.meshing.bits import LANES
from chunkserve.meshing.darkness import (
    FIRST_LAMP_DIGIT,
    LAMP_DIGITS,
    UNKNOWN_HEIGHT,
    Part,
    Slab,
    copy_sky,
    copy_slab,
    lower_sky,
    read_slab,
    shaded_heights,
)
from chunkserve.meshing.flood import MARGIN, Light, flood
from chunkserve.runtime import budget
from chunkserve.terrain.generator import Generator
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Grid
from chunkserve.voxels.palette import Palette
from chunkserve.world.edit_index import UNEDITED
from chunkserve.world.snapshot import Snapshot

_TILE_CELLS = 3 * CHUNK_SIZE
# Like a region, a tile is read with one more column on every side.
_READ_CELLS = _TILE_CELLS + 2
_LOW_Y, _HIGH_Y = MIN_CELL_Y - 2 * LANES, MAX_CELL_Y + 1 + 2 * LANES
_ALL_DARK = np.full((FIRST_LAMP_DIGIT, _READ_CELLS, _READ_CELLS), -1, np.int64)
_NO_DARK = ~_ALL_DARK
# Of the lattice that views use, whose tiles serve level 0.
_LATTICE_CELL = Region(1, 0, 0, 0).origin_cell[0]


class _Tile:
    """Its slabs are read when first needed, from any snapshot that gives it the same stamp."""

    def __init__(self, snapshot: Snapshot, key: tuple[int, int, bytes, bytes]) -> None:
        # By the height of their first bit.
        self._slabs: dict[int, Slab] = {}
        self._key = key
        self._grid = Grid((key[0], _LOW_Y, key[1]), (_READ_CELLS, _HIGH_Y - _LOW_Y, _READ_CELLS))
        self._profile = snapshot.classify(self._grid)
        self.sky = np.full((_READ_CELLS, _READ_CELLS), UNKNOWN_HEIGHT, np.int16)
        # From the top down, and no deeper than the sky reaches.
        for y in range((self._profile.air_from_y - 1) // LANES * LANES, _LOW_Y - 1, -LANES):
            slab = self._slabs[y] = self._read(snapshot, y)
            if slab is not _NO_DARK and not lower_sky(self.sky, slab, y):
                break
        self._keep()

    def slab(self, snapshot: Snapshot, y: int) -> Slab:
        if y not in self._slabs:
            slab = self._slabs[y] = self._read(snapshot, y)
            if slab is not _NO_DARK and slab is not _ALL_DARK:
                self._keep()
        return self._slabs[y]

    def has_shade(self, snapshot: Snapshot, low_y: int, high_y: int) -> bool:
        for y in range(low_y // LANES * LANES, high_y, LANES):
            shaded = shaded_heights(self.sky, self.slab(snapshot, y), y)
            if (shaded & (1 << min(high_y - y, LANES)) - 1) >> max(low_y - y, 0):
                return True
        return False

    def _read(self, snapshot: Snapshot, y: int) -> Slab:
        if not _LOW_Y < y < _HIGH_Y - LANES:  # an export may reach far outside the world
            return _ALL_DARK if y < 0 else _NO_DARK
        profile = self._profile.between(y - 1, y + LANES + 1)
        # A buried lamp shines only if it has a face.
        low_y, high_y = profile.with_faces(1)
        if low_y == high_y:
            return _ALL_DARK if profile.buried >> 1 & 1 else _NO_DARK
        cells, palette = snapshot.sample_shapes(self._grid.between(low_y, high_y)), snapshot.palette
        buried = ctypes.c_int64(profile.buried >> 1).value
        return read_slab(cells, low_y - y, buried, palette.hides, palette.light)

    def _keep(self) -> None:
        slabs = (
            slab for slab in list(self._slabs.values()) if slab is not _NO_DARK and slab is not _ALL_DARK
        )
        budget.LIGHT.put(self._key, self, 2 * self.sky.nbytes + sum(slab.nbytes for slab in slabs))


class _Overlap(NamedTuple):
    """A tile, by the first column that it reads, and the columns that it shares with a window."""

    x: int
    z: int
    part: Part


def light_of(snapshot: Snapshot, region: Region, grid: Grid, *, may_skip: bool) -> Light | None:
    """`grid` is the region's padded grid, or some of its heights.

    With `may_skip`, open ground that is far from any lamp gives None, and its neighbours are not read.
    """
    (x, y, z), (count, ny, _), _ = grid
    first_x, first_z, width = x - MARGIN, z - MARGIN, count + 2 * MARGIN
    lattice_x, lattice_z = (x + 1, z + 1) if region.level else (_LATTICE_CELL, _LATTICE_CELL)
    overlaps, boxes = _overlaps(
        (first_x - lattice_x) % _TILE_CELLS, (first_z - lattice_z) % _TILE_CELLS, width
    )
    stamps = snapshot.stamps(boxes + np.array((first_x, 0, first_z) * 2)).tobytes()
    stamp_bytes = len(stamps) // len(overlaps)
    if may_skip and not any(stamps) and not _generates_light(snapshot.generator, snapshot.palette):
        own_x, own_z = x - (x + 1 - lattice_x) % _TILE_CELLS, z - (z + 1 - lattice_z) % _TILE_CELLS
        if not _tile_at(snapshot, own_x, own_z, UNEDITED).has_shade(snapshot, y, y + ny):
            return None

    slab_ys = range((y - MARGIN + 1) // LANES * LANES, y + ny + MARGIN - 1, LANES)
    sky = np.empty((width, width), np.int16)
    slabs = np.zeros((FIRST_LAMP_DIGIT, len(slab_ys), width, width), np.int64)
    for number, (tile_x, tile_z, part) in enumerate(overlaps):
        stamp = stamps[number * stamp_bytes : (number + 1) * stamp_bytes]
        tile = _tile_at(snapshot, first_x + tile_x, first_z + tile_z, stamp)
        copy_sky(tile.sky, part, sky)
        for place, slab_y in enumerate(slab_ys):
            slab = tile.slab(snapshot, slab_y)
            if slab is _NO_DARK:
                continue
            if len(slab) > len(slabs):
                slabs = np.concatenate([slabs, np.zeros((LAMP_DIGITS, *slabs.shape[1:]), np.int64)])
            copy_slab(slab, part, slabs, place)
    return flood(slabs, slab_ys.start, sky, y, ny)


def _tile_at(snapshot: Snapshot, x: int, z: int, stamp: bytes) -> _Tile:
    """All that a tile depends on is in its key, so worlds that are alike may share it."""
    key = x % snapshot.size.cells, z % snapshot.size.cells, stamp, snapshot.fingerprint
    return budget.LIGHT.get(key) or _Tile(snapshot, key)


def _generates_light(generator: Generator, palette: Palette) -> bool:
    return bool(palette.light[list(generator.ground_materials | generator.other_materials)].any())


@functools.cache
def _overlaps(into_x: int, into_z: int, width: int) -> tuple[list[_Overlap], IntegerRows]:
    """Of a window that starts so far into a tile, and the box that each tile reads. All from its start."""

    def spans(into: int) -> Iterator[tuple[int, int, int]]:
        for start in range(-into, width, _TILE_CELLS):
            low, high = max(start, 0), min(start + _TILE_CELLS, width)
            yield start - 1, low, high - low

    overlaps = [
        _Overlap(x, z, (low_x - x, low_z - z, low_x, low_z, nx, nz))
        for x, low_x, nx in spans(into_x)
        for z, low_z, nz in spans(into_z)
    ]
    last = _READ_CELLS - 1
    return overlaps, np.array([(x, MIN_CELL_Y, z, x + last, MAX_CELL_Y, z + last) for x, z, *_ in overlaps])
