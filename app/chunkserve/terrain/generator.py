"""What all generators share."""

import functools
import hashlib
from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Box, Grid
from chunkserve.voxels.volume import Volume

# A fill takes several times its cells in scratch memory, so it works on pieces of at most this height, and of
# at most so many cells for each of `max_columns`.
_MAX_HEIGHT, _CELLS_PER_COLUMN = 1 << 16, 128


class Generator(Volume):
    """Terrain as a pure function of wrapped position. It knows no palette."""

    # What it takes for buried, which the palette must keep hiding and solid, and the others that it places.
    ground_materials: frozenset[int]
    other_materials: frozenset[int] = frozenset()
    # The ids of the shapes that it places, stock ones and the world's own. Without any, no cell is shaped.
    shape_ids: frozenset[int] = frozenset()
    # That it works on at once. What it keeps for a column can take far more memory than a few cells of it.
    max_columns: int

    @abstractmethod
    def fill_at_once(self, grid: Grid, out: WritableCells) -> None: ...

    def fill(self, grid: Grid, out: WritableCells) -> None:
        nx, ny, nz = grid.shape
        if ny <= _MAX_HEIGHT and nx * nz * max(ny, _CELLS_PER_COLUMN) <= self.max_columns * _CELLS_PER_COLUMN:
            self.fill_at_once(grid, out)
            return
        first, second = halves(grid)
        nx, ny, nz = first.shape
        self.fill(first, out[:nx, :nz, :ny])
        nx, ny, nz = second.shape
        self.fill(second, out[-nx:, -nz:, -ny:])

    @functools.cached_property
    def heights_with_faces(self) -> tuple[int, int]:
        """The heights, first included, that can have a face anywhere in the world and at any level."""
        last, margin = self.size.cells - 1, 2 * CHUNK_SIZE
        box = Box((0, MIN_CELL_Y - margin, 0), (last, MAX_CELL_Y + margin, last))
        return self.classify_box(box).with_faces(CHUNK_SIZE)


def halves(grid: Grid) -> tuple[Grid, Grid]:
    """Cuts a grid so that the cells of each half lie in one piece of memory."""
    (x, y, z), (nx, ny, nz), step = grid
    if nx > 1:
        second = Grid((x + nx // 2 * step, y, z), (nx - nx // 2, ny, nz), step)
        return grid._replace(shape=(nx // 2, ny, nz)), second
    if nz > 1:
        second = Grid((x, y, z + nz // 2 * step), (1, ny, nz - nz // 2), step)
        return grid._replace(shape=(1, ny, nz // 2)), second
    return grid.between(y, y + ny // 2), grid.between(y + ny // 2, y + ny)


def seeded_bytes(seed: int, purpose: str, count: int) -> NDArray[np.uint8]:
    """Random bytes that no library upgrade can change."""
    return np.frombuffer(hashlib.shake_128(f"{purpose} {seed}".encode()).digest(count), np.uint8)


def seeded_word(seed: int, purpose: str) -> int:
    """A random number of 32 bits that no library upgrade can change."""
    return int(seeded_bytes(seed, purpose, 4).view("<u4")[0])
