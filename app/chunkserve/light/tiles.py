"""Reads what lights a grid: all that is dark or shines around and above it.

That is read in tiles, each the footprint of a level-1 region at every height, and kept under the tile's
stamp. So neighbours share the reading, and a tile shares its survey with its own regions' meshes.
"""

import ctypes
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS
from chunkserve.light.darkness import (
    FIRST_LAMP_DIGIT,
    PLANES,
    Optics,
    Roofs,
    Slab,
    Slabs,
    copy_heights,
    optics_of,
    read_slab,
)
from chunkserve.light.flood import MARGIN, REACH
from chunkserve.light.walls import NO_WALLS, WALL_FIELDS, ColumnCopy, Walls, copy_walls
from chunkserve.lod.regions import Region
from chunkserve.runtime import budget
from chunkserve.voxels.boxes import CellBoxes
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Grid
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.shape_tables import ShapeTables
from chunkserve.voxels.volume import Detail, Profile, Volume
from chunkserve.voxels.wrapping import wrapped
from chunkserve.world.edit_index import UNEDITED
from chunkserve.world.snapshot import Snapshot


class _Read(NamedTuple):
    """A slab, its walls, the bits at which it has shade, and the tiles around that may light that."""

    slab: Slab
    walls: Walls
    shade: int = 0
    tiles: int = 0


_OWN_TILE = 1 << 4
_TILE_CELLS = 3 * CHUNK_SIZE
# Like a region, a tile is read with one more column on every side.
_READ_CELLS = _TILE_CELLS + 2
# Slab 0 starts here, so that most ground near the sea's level is in one.
_FIRST_Y = -24
# The slabs that can hold a cell of the world.
_SLABS = range((MIN_CELL_Y - _FIRST_Y) // WORD_BITS, (MAX_CELL_Y - _FIRST_Y) // WORD_BITS + 1)
# A tile is first classified only from here up, as few reads go deeper, and caves make each height costly.
_SHALLOW_SLAB = -2
_DRAWN_OUTLINE = Detail.DRAWN | Detail.OUTLINE
_ALL_DARK = _Read(np.full((1, _READ_CELLS, _READ_CELLS), -1, np.int64), NO_WALLS)
_OPEN_SKY = _Read(np.empty((0, _READ_CELLS, _READ_CELLS), np.int64), NO_WALLS)
# The memory that a tile takes beside its slabs.
_TILE_BYTES = 4096
_NO_CELLS = np.empty((_READ_CELLS, _READ_CELLS, 0), np.uint32)
# A corner of the lattice of level-1 regions that views use. Level 0 shares its tiles.
_LATTICE_CELL = Region(1, 0, 0, 0).origin_cell[0]


class _Tile:
    """The slabs of one tile. Each is read when first needed, from any snapshot that gives the same stamp."""

    def __init__(self, snapshot: Snapshot, key: tuple[int, int, bytes, bytes]) -> None:
        self._slabs: dict[int, _Read] = {}
        self._key, self._bytes = key, _TILE_BYTES
        self._profile = self._classify(snapshot, _SHALLOW_SLAB)
        if self._profile.is_air:
            self._profile = self._classify(snapshot, _SLABS.start)
        self._top = min((self._profile.air_from_y - 1 - _FIRST_Y) // WORD_BITS, _SLABS[-1])
        # From the top down, and no deeper than the sky reaches.
        roofs = _zeros((_READ_CELLS, _READ_CELLS), np.uint8)
        for number in range(self._top, _SLABS.start - 1, -1):
            if not self._read(snapshot, number, roofs):
                break
        budget.LIGHT.put(key, self, self._bytes)

    def slab(self, snapshot: Snapshot, number: int) -> _Read:
        if number > self._top:
            return _OPEN_SKY
        if number < _SLABS.start:  # an export may reach far outside the world
            return _ALL_DARK
        if number not in self._slabs:
            self._read(snapshot, number, np.ones((_READ_CELLS, _READ_CELLS), np.uint8))
            budget.LIGHT.put(self._key, self, self._bytes)
        return self._slabs[number]

    def has_shade(self, snapshot: Snapshot, low_y: int, count: int) -> bool:
        """Returns whether any of `count` heights, at most 64, has shade."""
        number, first_bit = divmod(low_y - _FIRST_Y, WORD_BITS)
        shade = self.slab(snapshot, number).shade % (1 << WORD_BITS)
        if first_bit + count > WORD_BITS:
            shade |= self.slab(snapshot, number + 1).shade << WORD_BITS
        return shade >> first_bit & (1 << count) - 1 != 0

    def _volume(self, snapshot: Snapshot) -> Volume:
        return snapshot.generator if self._key[2] == UNEDITED else snapshot

    def _classify(self, snapshot: Snapshot, number: int) -> Profile:
        """Returns the profile from one cell under that slab to one above the top slab."""
        (x, z, _, _), low_y = self._key, _FIRST_Y + number * WORD_BITS - 1
        height = (_SLABS.stop - number) * WORD_BITS + 2
        return self._volume(snapshot).classify(Grid((x, low_y, z), (_READ_CELLS, height, _READ_CELLS)))

    def _read(self, snapshot: Snapshot, number: int, roofs: Roofs) -> bool:
        """Reads and keeps one slab. Returns whether the sky reaches through it."""
        (x, z, _, _), y, profile = self._key, _FIRST_Y + number * WORD_BITS, self._profile
        if y <= profile.low_y:
            profile = self._profile = self._classify(snapshot, _SLABS.start)
        profile = profile.between(y - 1, y + WORD_BITS + 1)
        # A buried lamp shines only if it has a face.
        low_y, high_y = profile.with_faces(1)
        if low_y < high_y:
            grid = Grid((x, low_y, z), (_READ_CELLS, high_y - low_y, _READ_CELLS))
            ground_shines = _any_shines(snapshot.palette, snapshot.generator.ground_materials)
            cells = self._volume(snapshot).sample(grid, Detail.DRAWN if ground_shines else _DRAWN_OUTLINE)
        elif profile.buried >> 1 & 1:
            self._slabs[number] = _ALL_DARK
            return False
        else:
            cells, low_y = _NO_CELLS, y
        buried = ctypes.c_int64(profile.buried >> 1).value
        optics, shapes = _tables(snapshot.palette)
        slab, walls, shade, tiles, is_open = read_slab(cells, low_y - y, buried, optics, shapes, roofs)
        # Under a high roof there are many slabs of air, all alike.
        above = self._slabs.get(number + 1) if cells is _NO_CELLS else None
        if above and np.array_equal(slab, above.slab):
            slab = above.slab
        else:
            self._bytes += slab.nbytes + walls.nbytes
        self._slabs[number] = _Read(slab, walls, shade, tiles)
        return is_open


class _Overlap(NamedTuple):
    """A tile, by the first column that it reads, and the columns that it shares with a window."""

    x: int
    z: int
    part: ColumnCopy


def slabs_around(
    snapshot: Snapshot, region: Region, grid: Grid, *, may_skip: bool
) -> tuple[Slabs, Walls] | None:
    """Returns what `flood` takes. `grid` is the region's padded grid, or some of its heights.

    With `may_skip`, open ground that is far from any lamp gives None, and only the neighbours that can light
    its shade are read.
    """
    (x, y, z), (count, ny, _), _ = grid
    first_x, first_z = x - REACH, z - REACH
    lattice_x, lattice_z = (x + 1, z + 1) if region.level else (_LATTICE_CELL, _LATTICE_CELL)
    overlaps, boxes = _overlaps(
        (first_x - lattice_x) % _TILE_CELLS, (first_z - lattice_z) % _TILE_CELLS, count + 2 * REACH
    )
    stamps = [UNEDITED] * len(overlaps)
    if len(snapshot.edits):
        stamps = [stamp.tobytes() for stamp in snapshot.stamps(boxes + np.array((first_x, 0, first_z) * 2))]
    is_generated = stamps.count(UNEDITED) == len(stamps)
    materials = snapshot.generator.ground_materials, snapshot.generator.other_materials
    (low, first_bit), heights = divmod(y - REACH - _FIRST_Y, WORD_BITS), ny + 2 * REACH
    top, layers = low + (first_bit + heights - 1) // WORD_BITS, range(-(-heights // WORD_BITS))
    needed = -1
    if may_skip and is_generated and not _any_shines(snapshot.palette, *materials):
        own_x, own_z = x - (x + 1 - lattice_x) % _TILE_CELLS, z - (z + 1 - lattice_z) % _TILE_CELLS
        own = _tile_at(snapshot, own_x, own_z, UNEDITED)
        if not own.has_shade(snapshot, y, ny):
            return None
        if region.level:
            needed = _OWN_TILE
            for number in range(low, top + 1):
                needed |= own.slab(snapshot, number).tiles

    copies, planes, wall_count = [], FIRST_LAMP_DIGIT, 0
    for number, (tile_x, tile_z, part) in enumerate(overlaps):
        if not needed >> number & 1:
            continue
        tile = _tile_at(snapshot, first_x + tile_x, first_z + tile_z, stamps[number])
        for layer in layers:
            lower = tile.slab(snapshot, low + layer)
            upper = tile.slab(snapshot, low + layer + 1) if low + layer < top else _OPEN_SKY
            copies.append((lower, upper, part, layer))
            wall_count += len(lower.walls) + len(upper.walls)
            if len(lower.slab) == PLANES or len(upper.slab) == PLANES:
                planes = PLANES
    slabs = _zeros((planes, len(layers), count + 2 * MARGIN, count + 2 * MARGIN), np.int64)
    walls, wall_count = np.empty((wall_count, WALL_FIELDS), np.int64), 0
    for lower, upper, part, layer in copies:
        copy_heights(lower.slab, upper.slab, first_bit, part, slabs, layer)
        if len(lower.walls) or len(upper.walls):
            wall_count = copy_walls(lower.walls, upper.walls, first_bit, part, layer, walls, wall_count)
    return slabs, walls[:wall_count]


def _zeros(shape: tuple[int, ...], item: type[np.generic]) -> NDArray[Any]:
    """Returns an array of zeros without releasing the GIL, as `np.zeros` would."""
    return np.ndarray(shape, item, bytearray(math.prod(shape) * np.dtype(item).itemsize))


def _tile_at(snapshot: Snapshot, x: int, z: int, stamp: bytes) -> _Tile:
    """Returns a tile from the cache, or a new one. Worlds that are alike share their tiles."""
    size_cells = snapshot.size.cells
    key = wrapped(x, size_cells), wrapped(z, size_cells), stamp, snapshot.fingerprint
    return budget.LIGHT.get(key) or _Tile(snapshot, key)


@functools.lru_cache(maxsize=16)
def _tables(palette: Palette) -> tuple[Optics, ShapeTables]:
    return optics_of(palette), palette.shapes.tables


@functools.lru_cache(maxsize=64)
def _any_shines(palette: Palette, *material_ids: frozenset[int]) -> bool:
    return any(palette.light[list(ids)].any() for ids in material_ids)


@functools.cache
def _overlaps(into_x: int, into_z: int, width: int) -> tuple[list[_Overlap], CellBoxes]:
    """Returns the tiles that a window overlaps, and the box that each reads.

    The window starts `into_x` and `into_z` cells into a tile. All results count from its start.
    """

    def spans(into: int) -> Iterator[tuple[int, int, int]]:
        for start in range(-into, width, _TILE_CELLS):
            low, high = max(start - 1, 0), min(start - 1 + _READ_CELLS, width)
            yield start - 1, low, high - low

    overlaps = [
        _Overlap(x, z, (low_x - x, low_z - z, MARGIN - REACH + low_x, MARGIN - REACH + low_z, nx, nz))
        for x, low_x, nx in spans(into_x)
        for z, low_z, nz in spans(into_z)
    ]
    last = _READ_CELLS - 1
    return overlaps, np.array([(x, MIN_CELL_Y, z, x + last, MAX_CELL_Y, z + last) for x, z, *_ in overlaps])
