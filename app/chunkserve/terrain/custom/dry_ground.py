"""Tells dry ground from treetops and the floor of a sea. Stored worlds rely on these rules as they are."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from chunkserve.terrain.columns import CROWN, CROWN_HIGH_Y, GROUND_Y, TRUNK, TRUNK_HIGH_Y, Columns
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.coordinates import MAX_CELL_Y, Grid
from chunkserve.voxels.palette import GROUPS, Palette
from chunkserve.voxels.stock import FOLIAGE
from chunkserve.voxels.tops import STOP, STOP_Y, TOP_SIDE_A, TOP_SIDE_B, TOP_Y, look_down
from chunkserve.voxels.volume import Profile

# Water may lie on top of weeds. What is higher than this above the ground is taken for a cloud.
_HEIGHTS_OVER_GROUND = 16


class DryGround:
    """Finds dry ground with one palette. Water is all that is not solid, except air and cutout plants."""

    def __init__(self, palette: Palette) -> None:
        self._is_water = ((palette.solid == 0) & (palette.group != GROUPS.index("cutout"))).astype(np.uint8)
        self._is_water[AIR] = False

    def find(
        self, tops: NDArray[np.int32], sample: Callable[[Grid], Cells], base: Columns | None
    ) -> NDArray[np.bool_]:
        """Whether the highest solid cell of each column in a row is dry ground."""
        ys = tops[:, STOP_Y]
        is_ground = ~np.isin(tops[:, STOP], (AIR, *FOLIAGE))
        if base is not None:  # layers may have painted its trees
            ground_ys, crown_ys, trunk_ys = base[[GROUND_Y, CROWN_HIGH_Y, TRUNK_HIGH_Y], :, 0]
            tree_ys = np.maximum(
                np.where(base[CROWN, :, 0] != AIR, crown_ys, ground_ys),
                np.where(base[TRUNK, :, 0] != AIR, trunk_ys, ground_ys),
            )
            is_ground &= (ys < ground_ys) | (ys >= tree_ys)
        # A wedge's open half may be the only water.
        is_covered = (tops[:, TOP_Y] > ys) | (tops[:, TOP_SIDE_A] != tops[:, TOP_SIDE_B])
        if (doubtful := is_ground & is_covered).any():
            is_ground &= ~self._is_flooded(ys, int(ys[doubtful].min()), int(ys[doubtful].max()), sample)
        return is_ground

    def _is_flooded(
        self, ys: NDArray[np.int32], low_y: int, high_y: int, sample: Callable[[Grid], Cells]
    ) -> NDArray[np.bool_]:
        """Whether each column is under water.

        The answer holds only where its y is from `low_y` to `high_y`.
        """

        def over_ground(grid: Grid) -> Cells:
            heights = grid.origin_cell[1] + np.arange(grid.shape[1]) - ys[:, None, None]
            return sample(grid) * ((heights >= 0) & (heights <= _HEIGHTS_OVER_GROUND))

        unknown = Profile(low_y, min(high_y + _HEIGHTS_OVER_GROUND, MAX_CELL_Y) + 1 - low_y, 0, 0)
        waters = look_down(Grid((0, 0, 0), (len(ys), 0, 1)), unknown, over_ground, self._is_water)
        return np.asarray(waters[:, 0, STOP] != AIR)
