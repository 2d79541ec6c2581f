"""How high the cover that stops the sky lies over the columns of a region's footprint.

These are the columns that the region's meshes read, so both share the generator's survey. A coarse mesh is
made of the columns in the middle of its samples, so only those count.
"""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import WRITABLE, kernel
from chunkserve.light.walls import BOTTOM, TOP
from chunkserve.lod.regions import Region
from chunkserve.meshes.region_faces import padded_grid
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import AIR_CUBE
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y
from chunkserve.voxels.faces import FULL_LIGHT
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.shape_tables import ShapeTables, covered_sides
from chunkserve.voxels.volume import Detail, Profile, Volume

COVER_BYTES = 6500
_BAND_HEIGHT = 48
_ONLY_COVER = Detail.DRAWN | Detail.OUTLINE | Detail.COVER
_OPEN = MIN_CELL_Y - 1
# Indexed [x, z]: the y of each column's highest cell with a closed top or bottom.
_Heights = Annotated[NDArray[np.int16], 2, WRITABLE]


@dataclass(slots=True)
class _Reading:
    """What is known of the cover above one height. It is exact only for heights at which a band starts."""

    # Bands start at the heights that leave this remainder. Regions on top of each other ask about those.
    phase: int = 0
    low_y: int = MAX_CELL_Y + 1
    heights: _Heights | None = None
    # By `lowest_covers`.
    lowest: Sequence[Sequence[int]] = ((_OPEN,) * 3,) * 3


class Cover:
    """It is read in bands from the top down, only as far as is asked, from any volume with the same cells."""

    def __init__(self, level: int, x: int, z: int) -> None:
        self._grid = padded_grid(Region(level, x, 0, z))
        self._profile = Profile(MAX_CELL_Y + 1, 0, 0, 0)
        self._reading = _Reading()
        self._lock = threading.Lock()

    def profile(self, volume: Volume, low_y: int) -> Profile:
        """From that height, or from a lower one, to the top of the world."""
        if low_y < (profile := self._profile).low_y:
            profile = self._profile = volume.classify(self._grid.between(low_y, MAX_CELL_Y + 1))
        return profile

    def closes(self, volume: Volume, palette: Palette, low_y: int, dx: int, dz: int) -> bool:
        """Whether the columns that could light a footprint have cover at `low_y` or above.

        That footprint is this one, or its neighbour in the direction of `dx` and `dz`.
        """
        if (reading := self._reading).phase != low_y % _BAND_HEIGHT:
            reading = self._reading = _Reading(low_y % _BAND_HEIGHT)
        if low_y >= reading.low_y:  # which another thread lowers only after it has set `lowest`
            return reading.lowest[1 + dx][1 + dz] >= low_y
        profile = self.profile(volume, low_y)
        if profile.buried >> low_y - profile.low_y:
            return True
        with self._lock:
            reading.low_y = min(reading.low_y, profile.air_from_y)
            while reading.lowest[1 + dx][1 + dz] < low_y < reading.low_y:
                self._read_band(volume, palette, reading)
            return reading.lowest[1 + dx][1 + dz] >= low_y

    def _read_band(self, volume: Volume, palette: Palette, reading: _Reading) -> None:
        low_y = reading.low_y - 1 - (reading.low_y - 1 - reading.phase) % _BAND_HEIGHT
        cells = volume.sample(self._grid.between(low_y, reading.low_y), _ONLY_COVER)
        if reading.heights is None:
            reading.heights = np.full(cells.shape[:2], _OPEN, np.int16)
        margin, shapes = math.ceil(FULL_LIGHT / self._grid.step), palette.shapes.tables
        reading.lowest = lowest_covers(cells, low_y, margin, shapes, palette.hides, reading.heights).tolist()
        reading.low_y = low_y


@kernel
def lowest_covers(
    cells: Cells, low_y: int, margin: int, shapes: ShapeTables, hides: MaterialTable, heights: _Heights
) -> NDArray[np.int64]:
    """Notes the cover that `cells` have for the columns that are still open. The outer ones do not count.

    Returns the lowest cover, [x, z], in the first `margin` columns, in all, and in the last `margin`.
    """
    (nx, nz, ny), lowest = cells.shape, np.full((3, 3), MAX_CELL_Y)
    for x in range(1, nx - 1):
        in_first = in_all = in_last = word(MAX_CELL_Y)
        for z in range(1, nz - 1):
            for y in range(ny - 1 if heights[x, z] == _OPEN else -1, -1, -1):
                cell = word(cells[x, z, at(y)])
                if cell != AIR_CUBE and covered_sides(shapes, hides, cell) & (1 << TOP | 1 << BOTTOM):
                    heights[x, z] = low_y + y
                    break
            height = word(heights[x, z])
            in_first, in_all = min(in_first, height if z <= margin else in_first), min(in_all, height)
            in_last = min(in_last, height if z >= nz - 1 - margin else in_last)
        for part in range(0 if x <= margin else 1, 3 if x >= nx - 1 - margin else 2):
            for side, height in enumerate((in_first, in_all, in_last)):
                lowest[part, side] = min(lowest[part, side], height)
    return lowest
