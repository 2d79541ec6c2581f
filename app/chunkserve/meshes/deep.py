"""Finds the regions that lie so deep under cover that they have no sky light, without reading their cells.

Only a few heights above a region are read. Under the ground nearly every column is closed within those.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import word
from chunkserve.compiler.jit import WRITABLE, kernel
from chunkserve.light.walls import BOTTOM, TOP
from chunkserve.lod.boxes import PADDED, placed_boxes, within_heights
from chunkserve.lod.regions import REACH_CHUNKS, SPAN_CHUNKS, STEP, Region, Regions
from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.region_faces import classify_columns, padded_grid
from chunkserve.runtime import budget
from chunkserve.runtime.builds import BUILDS
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Box, Grid, Vector
from chunkserve.voxels.faces import FULL_LIGHT
from chunkserve.voxels.shape_tables import ShapeTables, covered_sides
from chunkserve.voxels.volume import Detail
from chunkserve.voxels.wrapping import wrapped
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

# A glance reads every ninth column, which is enough to find most ground that is not deep.
_GLANCE_STEP = 9
_FIRST_HEIGHTS, _MAX_HEIGHTS = 8, 64
_STACK_BYTES = 2500
# A level, and the x and z of a centre chunk.
_Footprint = tuple[int, int, int]
_Key = tuple[int, int, int, bytes, bytes]
# By level, for the region at the origin: its columns and those that sky light can come from.
_AROUND = np.array(
    [
        [-cells] * 3 + [CHUNK_SIZE - 1 + cells] * 3
        for cells in np.multiply(REACH_CHUNKS, CHUNK_SIZE) + FULL_LIGHT
    ]
)


async def dropped_regions(
    snapshot: Snapshot, regions: Regions, player_chunk: Vector, view: ViewOptions
) -> NDArray[np.bool_]:
    """Marks those of a view's regions that the option `caves` drops."""
    is_dropped = np.zeros(len(regions), bool)
    if not view.drops_caves or snapshot.palette.least_sky:
        return is_dropped
    distances = abs(regions[:, 1:] - player_chunk).max(axis=1) - np.take(REACH_CHUNKS, regions[:, 0])
    stamps = snapshot.stamps(placed_boxes(regions, PADDED))
    rows, _ = within_heights(regions, stamps, *snapshot.generator.heights_with_faces)
    rows = rows[distances[rows] > view.caves]
    # For each footprint, the row of each region by its y. The player's own chunk comes first.
    stacks: dict[_Footprint, dict[int, int]] = {(0, player_chunk[0], player_chunk[2]): {}}
    for row, (level, x, y, z) in zip(rows.tolist(), regions[rows].tolist(), strict=True):
        stacks.setdefault((level, x, z), {})[y] = row
    keys = _keys_of(snapshot, list(stacks))
    if await BUILDS.run(lambda: _stack_at(snapshot, keys[0]).is_deep(snapshot, player_chunk[1])):
        return is_dropped

    def mark(item: tuple[_Key, dict[int, int]]) -> None:
        stack = _stack_at(snapshot, item[0])
        # From the top down, as all that lies under a deep region is deep too.
        for y, row in sorted(item[1].items(), reverse=True):
            is_dropped[row] = stack.may_have_faces(y) and stack.is_deep(snapshot, y)

    new_count = sum(budget.LIGHT.get(key) is None for key in keys)
    await BUILDS.map(mark, list(zip(keys, stacks.values(), strict=True)), cost=1 + new_count)
    return is_dropped


class _Stack:
    """The regions of one level that lie above each other, and what is known so far of their cover."""

    def __init__(self, snapshot: Snapshot, level: int, x: int, z: int) -> None:
        step, self._reach = STEP[level], REACH_CHUNKS[level]
        x0, _, z0, x1, _, z1 = (_AROUND[level] + np.array((x, 0, z) * 2) * CHUNK_SIZE).tolist()
        self._profile = snapshot.classify_box(Box((x0, MIN_CELL_Y, z0), (x1, MAX_CELL_Y, z1)))
        self._air_from_y = self._profile.air_from_y
        self._buried_y = MIN_CELL_Y + self._profile.buried.bit_length() - 1
        # These are the columns that the meshes read, so they share the generator's survey.
        own = classify_columns(
            snapshot, padded_grid(Region(level, x, 0, z)).between(MIN_CELL_Y, MAX_CELL_Y + 1)
        )
        self._buried_under_y = MIN_CELL_Y + (own.buried ^ own.buried + 1).bit_length() - 1 - step
        # A coarse mesh is made of the columns in the middle of its samples, so only those count.
        margin = math.ceil(FULL_LIGHT / step)
        count = SPAN_CHUNKS[level] * CHUNK_SIZE // step + 2 * margin
        into = FULL_LIGHT - margin * step + step // 2
        self._columns = Grid((x0 + into, 0, z0 + into), (count, 0, count), step)
        count = (count - 1) * step // _GLANCE_STEP + 1
        self._glance = Grid(self._columns.origin_cell, (count, 0, count), _GLANCE_STEP)
        # As the y of regions' centres.
        self._highest_deep = -math.inf
        self._lowest_open = (own.air_from_y - FULL_LIGHT) / CHUNK_SIZE - self._reach - 1

    def may_have_faces(self, y: int) -> bool:
        return (y + self._reach + 1) * CHUNK_SIZE > self._buried_under_y

    def is_deep(self, snapshot: Snapshot, y: int) -> bool:
        if not self._highest_deep < y < self._lowest_open:
            return y <= self._highest_deep
        low_y = max((y + self._reach + 1) * CHUNK_SIZE + FULL_LIGHT, MIN_CELL_Y)
        try:
            is_deep = low_y <= self._buried_y or all(
                self._is_covered(snapshot, grid, low_y)
                for grid in dict.fromkeys((self._glance, self._columns))
            )
        except Damaged:
            return False
        if is_deep:
            self._highest_deep = y
        else:
            self._lowest_open = y
        return is_deep

    def _is_covered(self, snapshot: Snapshot, grid: Grid, low_y: int) -> bool:
        """Returns whether each column has a closed side at `low_y` or above."""
        if low_y >= self._air_from_y:
            return False
        palette, heights = snapshot.palette, _FIRST_HEIGHTS
        is_closed = np.zeros(grid.shape[::2], np.uint8)
        while low_y < self._air_from_y:
            high_y = min(low_y + heights, self._air_from_y)
            if not self._profile.between(low_y, high_y).is_air:
                cells = snapshot.sample(grid.between(low_y, high_y), Detail.DRAWN)
                if _close_columns(cells, palette.shapes.tables, palette.hides, is_closed):
                    return True
            low_y, heights = high_y, min(2 * heights, _MAX_HEIGHTS)
        return False


def _keys_of(snapshot: Snapshot, footprints: list[_Footprint]) -> list[_Key]:
    """A stack is kept under the stamp of its columns."""
    boxes = placed_boxes(np.array([(level, x, 0, z) for level, x, z in footprints]), _AROUND)
    boxes[:, 1], boxes[:, 4], size = MIN_CELL_Y, MAX_CELL_Y, snapshot.size.chunks
    return [
        (level, wrapped(x, size), wrapped(z, size), stamp.tobytes(), snapshot.fingerprint)
        for (level, x, z), stamp in zip(footprints, snapshot.stamps(boxes), strict=True)
    ]


def _stack_at(snapshot: Snapshot, key: _Key) -> _Stack:
    stack: _Stack | None = budget.LIGHT.get(key)
    if stack is None:
        budget.LIGHT.put(key, stack := _Stack(snapshot, *key[:3]), _STACK_BYTES)
    return stack


@kernel
def _close_columns(
    cells: Cells,
    shapes: ShapeTables,
    hides: MaterialTable,
    is_closed: Annotated[NDArray[np.uint8], 2, WRITABLE],
) -> bool:
    """Marks the columns in which a cell stops the sky. Returns whether all are marked."""
    are_all_closed = True
    for x in range(cells.shape[0]):
        for z in range(cells.shape[1]):
            y = 0
            while not is_closed[x, z] and y < cells.shape[2]:
                closed = covered_sides(shapes, hides, word(cells[x, z, y]))
                is_closed[x, z], y = closed & (1 << TOP | 1 << BOTTOM) != 0, y + 1
            are_all_closed &= is_closed[x, z] != 0
    return are_all_closed
