"""What all generators share."""

import functools
import hashlib
from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Box, Grid
from chunkserve.voxels.volume import Volume, empty_cells


class Generator(Volume):
    """Terrain as a pure function of wrapped position. It knows no palette."""

    # What it takes for buried, which the palette must keep hiding and solid, and the others that it places.
    ground_materials: frozenset[int]
    other_materials: frozenset[int] = frozenset()
    # That it works on at once. What it keeps for a column can take far more memory than a few cells of it.
    most_columns: int

    @abstractmethod
    def fill_at_once(self, grid: Grid, out: WritableCells) -> None: ...

    def fill(self, grid: Grid, out: WritableCells) -> None:
        if parts := self.halves(grid):
            nx, _, nz = parts[0].shape
            self.fill(parts[0], out[:nx, :nz])
            self.fill(parts[1], out[nx:] if nx < len(out) else out[:, nz:])
        else:
            self.fill_at_once(grid, out)

    def halves(self, grid: Grid) -> tuple[Grid, Grid] | None:
        """Of a grid with too many columns, cut so that the cells of each stay in one piece."""
        (x, y, z), (nx, ny, nz), step = grid
        if nx * nz <= self.most_columns:
            return None
        if nx > 1:
            second = Grid((x + nx // 2 * step, y, z), (nx - nx // 2, ny, nz), step)
            return grid._replace(shape=(nx // 2, ny, nz)), second
        second = Grid((x, y, z + nz // 2 * step), (1, ny, nz - nz // 2), step)
        return grid._replace(shape=(1, ny, nz // 2)), second

    def sample_surfaces(self, grid: Grid) -> WritableCells:
        """As `sample` for a region's adjacent columns, but ground that has no face may be of any kind."""
        self.fill_at_once(grid, cells := empty_cells(grid))
        return cells

    @functools.cached_property
    def heights_with_faces(self) -> tuple[int, int]:
        """Anywhere in the world and at any level, first included."""
        last, margin = self.size.cells - 1, 2 * CHUNK_SIZE
        box = Box((0, MIN_CELL_Y - margin, 0), (last, MAX_CELL_Y + margin, last))
        return self.classify_box(box).with_faces(CHUNK_SIZE)


def seeded_bytes(seed: int, purpose: str, count: int) -> NDArray[np.uint8]:
    """Random bytes that no library upgrade can change."""
    return np.frombuffer(hashlib.shake_128(f"{purpose} {seed}".encode()).digest(count), np.uint8)


def seeded_word(seed: int, purpose: str) -> int:
    return int(seeded_bytes(seed, purpose, 4).view("<u4")[0])
