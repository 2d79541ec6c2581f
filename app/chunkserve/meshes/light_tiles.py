"""The light of a grid, from what is dark and what shines around and above it.

That is read in tiles, each the footprint of a level-1 region at every height, and kept under the tile's
stamp. So neighbours share the reading, and a tile shares its survey with its own regions' meshes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chunkserve.lod.regions import Region
from chunkserve.meshing.bits import LANES
from chunkserve.meshing.darkness import (
    DARK,
    FIRST_LAMP_DIGIT,
    UNKNOWN_HEIGHT,
    SkyHeights,
    Slab,
    lower_sky,
    read_slab,
)
from chunkserve.meshing.flood import MARGIN, Light, flood
from chunkserve.runtime import budget
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Grid
from chunkserve.voxels.volume import Profile
from chunkserve.world.snapshot import Snapshot

_TILE_CELLS = 3 * CHUNK_SIZE
# Like a region, a tile is read with one more column on every side.
_READ_CELLS = _TILE_CELLS + 2
_LOW_Y, _HIGH_Y = MIN_CELL_Y - 2 * LANES, MAX_CELL_Y + 1 + 2 * LANES
_NO_DARK, _ALL_DARK = (
    np.full((FIRST_LAMP_DIGIT, _READ_CELLS, _READ_CELLS), bits, np.int64) for bits in (0, -1)
)


class _Span(NamedTuple):
    """Along x or z, where a tile's reading starts, and the part of it that lies in a window."""

    first_cell: int
    in_tile: slice
    in_window: slice


class _Tile:
    def __init__(self, snapshot: Snapshot, grid: Grid, stamp: bytes) -> None:
        x, _, z = grid.origin_cell
        self._snapshot, self._grid = snapshot, grid
        # All that a tile depends on is in its key, so worlds that are alike may share it.
        self._key = x % snapshot.size.cells, z % snapshot.size.cells, stamp, snapshot.fingerprint
        known = budget.LIGHT.get(self._key)
        if known is None:
            self._profile = snapshot.classify(grid)
            self.sky = self._find_sky()
            budget.LIGHT.put(self._key, (self._profile, self.sky), self.sky.nbytes + grid.shape[1] // 4)
        else:
            self._profile, self.sky = known

    def slab(self, y: int) -> Slab:
        """The heights of one word, from `y` up."""
        slab: Slab | None = budget.LIGHT.get((self._key, y))
        if slab is None:
            slab = self._read(y, self._profile.between(y - 1, y + LANES + 1))
            budget.LIGHT.put(
                (self._key, y), slab, 0 if slab is _NO_DARK or slab is _ALL_DARK else slab.nbytes
            )
        return slab

    def _read(self, y: int, profile: Profile) -> Slab:
        # A buried lamp shines only if it has a face.
        low_y, high_y = profile.with_faces(1)
        if low_y == high_y:
            return _ALL_DARK if profile.buried >> 1 & 1 else _NO_DARK
        cells, palette = (
            self._snapshot.sample_shapes(self._grid.between(low_y, high_y)),
            self._snapshot.palette,
        )
        buried = int(np.uint64(profile.between(y, y + LANES).buried).view(np.int64))
        return read_slab(cells, low_y - y, buried, palette.hides, palette.light)

    def _find_sky(self) -> SkyHeights:
        """Reads from the top down, and no deeper than the sky reaches."""
        heights = np.full((_READ_CELLS, _READ_CELLS), UNKNOWN_HEIGHT, np.int16)
        y = (self._profile.air_from_y - 1) // LANES * LANES
        while self._profile.between(y, y + LANES).is_air or lower_sky(heights, self.slab(y), y):
            y -= LANES
        return heights


def light_of(snapshot: Snapshot, region: Region, grid: Grid) -> Light:
    """`grid` is the region's padded grid, or some of its heights."""
    (x, y, z), (nx, ny, nz), _ = grid
    # A level-0 region takes the tiles of the views' own lattice.
    tile_x, _, tile_z = (region if region.level else Region(1, 0, 0, 0)).origin_cell
    spans = [(along_x, along_z) for along_x in _spans(x, nx, tile_x) for along_z in _spans(z, nz, tile_z)]
    shape = _READ_CELLS, _HIGH_Y - _LOW_Y, _READ_CELLS
    grids = [Grid((along_x.first_cell, _LOW_Y, along_z.first_cell), shape) for along_x, along_z in spans]
    stamps = snapshot.stamps(np.array([(*box.min, *box.max) for box in (each.box for each in grids)]))

    slab_ys = range((y - MARGIN + 1) // LANES * LANES, y + ny + MARGIN - 1, LANES)
    sky = np.empty((nx + 2 * MARGIN, nz + 2 * MARGIN), np.int16)
    slabs = np.empty((FIRST_LAMP_DIGIT, len(slab_ys), *sky.shape), np.int64)
    for (along_x, along_z), tile_grid, stamp in zip(spans, grids, stamps, strict=True):
        tile = _Tile(snapshot, tile_grid, stamp.tobytes())
        sky[along_x.in_window, along_z.in_window] = tile.sky[along_x.in_tile, along_z.in_tile]
        for place, slab in enumerate(map(tile.slab, slab_ys)):
            if len(slab) > len(slabs):
                slabs = np.concatenate(
                    [slabs, np.zeros((len(slab) - len(slabs), *slabs[DARK].shape), np.int64)]
                )
            part = slab[:, along_x.in_tile, along_z.in_tile]
            slabs[: len(slab), place, along_x.in_window, along_z.in_window] = part
    return flood(slabs, slab_ys.start, sky, y, ny)


def _spans(grid_cell: int, count: int, lattice_cell: int) -> Iterator[_Span]:
    first, past = grid_cell - MARGIN, grid_cell + count + MARGIN
    for start in range(first - (first - lattice_cell) % _TILE_CELLS, past, _TILE_CELLS):
        low, high = max(first, start), min(past, start + _TILE_CELLS)
        yield _Span(start - 1, slice(low - start + 1, high - start + 1), slice(low - first, high - first))
