"""Every generator describes a column as a few runs of cells. This paints those runs into a grid."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, helper, kernel, kernel_with_gil
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.cell import AIR, pack_cell

# A column's fields. A run goes from its low y up to, but not including, its high y; zeros mean none.
GROUND_Y = 0  # the first y above the ground
TOP_ROTATION, TOP_SIDE_A, TOP_SIDE_B = 1, 2, 3  # the cell at GROUND_Y − 1
SOIL_LOW_Y, SOIL = 4, 5
CAVE_LOW_Y, CAVE_HIGH_Y = 6, 7  # and the same for each further cave
CAVES = 2
TRUNK_HIGH_Y, TRUNK = 10, 11
CROWN_LOW_Y, CROWN_HIGH_Y, CROWN = 12, 13, 14
FIELDS = 15

_VECTOR_CELLS = 8

# Indexed [x, z, field].
Columns = Annotated[NDArray[np.int16], 3, WRITABLE]


class Strata(NamedTuple):
    """What is the same in every column."""

    rock: int
    sea: int
    sea_y: int  # the first y above the sea


@helper
def _cube(material: int) -> np.uint32:
    return np.uint32(pack_cell(0, material, material))


@helper
def _paint_run(cells: NDArray[np.uint32], low: int, high: int, cell: np.uint32) -> None:
    for y in range(max(low, 0), min(high, len(cells))):
        cells[np.uint64(y)] = cell


@helper
def _paint_ground(
    column: NDArray[np.int16],
    rock: np.uint32,
    unfilled: NDArray[np.uint32],
    y0: int,
    cells: NDArray[np.uint32],
) -> None:
    """`unfilled` is a column with no ground."""
    # Selects instead of runs: the loop then has one length for all columns, and vectorises.
    soil_from, ground_to = np.int32(column[SOIL_LOW_Y] - y0), np.int32(column[GROUND_Y] - y0)
    soil = _cube(column[SOIL])
    for index in range(len(cells)):
        y, above = np.int32(index), unfilled[index]
        below = rock if y < soil_from else soil
        cells[index] = below if y < ground_to else above
    if 0 < ground_to <= len(cells):
        cells[ground_to - 1] = pack_cell(column[TOP_ROTATION], column[TOP_SIDE_A], column[TOP_SIDE_B])


@helper
def _paint_caves_and_tree(column: NDArray[np.int16], y0: int, cells: NDArray[np.uint32]) -> None:
    root_y = column[GROUND_Y]
    for cave in range(CAVES):
        low, high = column[CAVE_LOW_Y + 2 * cave], column[CAVE_HIGH_Y + 2 * cave]
        if low < high:
            _paint_run(cells, low - y0, high - y0, _cube(AIR))
            if high >= root_y:
                root_y = min(root_y, low)  # a tree in a cave's mouth stands on its floor
    if column[CROWN] != AIR:
        low = max(column[CROWN_LOW_Y], column[GROUND_Y])
        _paint_run(cells, low - y0, column[CROWN_HIGH_Y] - y0, _cube(column[CROWN]))
    if column[TRUNK] != AIR:
        _paint_run(cells, root_y - y0, column[TRUNK_HIGH_Y] - y0, _cube(column[TRUNK]))


@kernel
def paint_columns(columns: Columns, strata: Strata, y0: int, cells: WritableCells) -> None:
    """`cells` starts at height `y0`, which fits 32 bits, and has one column for each of `columns`."""
    (nx, nz, ny), flat = cells.shape, cells.reshape(cells.size)
    # Whole vectors are quicker than a few odd cells. What spills into the next column is painted over.
    unfilled = np.empty(-(-ny // _VECTOR_CELLS) * _VECTOR_CELLS, np.uint32)
    for y in range(len(unfilled)):
        unfilled[y] = _cube(strata.sea if y0 + y < strata.sea_y else AIR)
    for i in range(nx):
        for k in range(nz):
            start = (i * nz + k) * ny
            column_cells = flat[start : start + len(unfilled)]
            _paint_ground(columns[i, k], _cube(strata.rock), unfilled, y0, column_cells)
            _paint_caves_and_tree(columns[i, k], y0, column_cells)


@kernel_with_gil
def measure_relief(columns: Columns, strata: Strata) -> tuple[int, int]:
    """The y below which all cells are whole cubes of ground, and the y from which all are air."""
    solid_below_y, air_from_y = 1 << 15, strata.sea_y
    for i in range(columns.shape[0]):
        for k in range(columns.shape[1]):
            column = columns[i, k]
            solid_below_y = min(solid_below_y, column[GROUND_Y] - 1)
            for cave in range(CAVES):
                low = column[CAVE_LOW_Y + 2 * cave]
                solid_below_y = min(solid_below_y, low if low < column[CAVE_HIGH_Y + 2 * cave] else 1 << 15)
            air_from_y = max(air_from_y, column[GROUND_Y])
            air_from_y = max(air_from_y, column[CROWN_HIGH_Y] if column[CROWN] != AIR else air_from_y)
            air_from_y = max(air_from_y, column[TRUNK_HIGH_Y] if column[TRUNK] != AIR else air_from_y)
    return solid_below_y, air_from_y
