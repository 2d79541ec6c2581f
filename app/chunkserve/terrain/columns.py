"""Paints columns into a grid of cells.

The built-in generators describe each column as a few runs of cells.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel, kernel_with_gil
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.cell import AIR, cube_of, pack_cell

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
_NO_Y = np.int16(2**15 - 1)

# Indexed [field, x, z].
Columns = Annotated[NDArray[np.int16], 3, WRITABLE]
# The same, indexed [field, column].
_Fields = NDArray[np.int16]


class Strata(NamedTuple):
    """The layers that are the same in every column."""

    rock: int
    sea: int
    sea_y: int  # the first y above the sea


@helper
def _cube(material: int) -> np.uint32:
    return np.uint32(cube_of(material))


@helper
def _paint_run(cells: NDArray[np.uint32], low: int, high: int, cell: np.uint32) -> None:
    for y in range(max(low, 0), min(high, len(cells))):
        cells[np.uint64(y)] = cell


@helper
def _paint_ground(fields: _Fields, y0: int, between: NDArray[np.uint32], cells: NDArray[np.uint32]) -> None:
    """Paints rock, soil, sea and air. One copy reaches from a column's ground to the next one's soil.

    between    sea  sea  air  air  air | rock rock rock rock rock
    cells      rock soil air  air  air | rock rock soil air  air
                         ^------- one copy ------^
    """
    ny = (len(between) - _VECTOR_CELLS) // 2
    # Up to here all is painted, and the copy goes on from this index in `between`.
    painted, source = 0, ny
    for column in range(fields.shape[1]):
        start, ground_to = column * ny, fields[GROUND_Y, column] - y0
        soil_from, soil_to = min(max(fields[SOIL_LOW_Y, column] - y0, 0), ny), min(max(ground_to, 0), ny)
        # Whole vectors are quicker than a few odd cells. What spills is painted over.
        count = min(start + soil_from - painted + _VECTOR_CELLS - 1 & -_VECTOR_CELLS, len(cells) - painted)
        for index in range(count):
            cells[np.uint64(painted + index)] = between[np.uint64(source + index)]
        soil = _cube(fields[SOIL, column])
        for index in range(start + soil_from, start + soil_to):
            cells[np.uint64(index)] = soil
        if 0 < ground_to <= ny:
            top = pack_cell(
                fields[TOP_ROTATION, column], fields[TOP_SIDE_A, column], fields[TOP_SIDE_B, column]
            )
            cells[np.uint64(start + ground_to - 1)] = top
        painted, source = start + soil_to, soil_to
    for index in range(len(cells) - painted):
        cells[np.uint64(painted + index)] = between[np.uint64(source + index)]


@helper
def _paint_caves_and_tree(fields: _Fields, column: int, y0: int, cells: NDArray[np.uint32]) -> None:
    root_y = ground_y = fields[GROUND_Y, column]
    for cave in range(CAVES):
        low, high = fields[CAVE_LOW_Y + 2 * cave, column], fields[CAVE_HIGH_Y + 2 * cave, column]
        if low < high:
            _paint_run(cells, low - y0, high - y0, _cube(AIR))
            if high >= root_y:
                root_y = min(root_y, low)  # a tree in a cave's mouth stands on its floor
    if fields[CROWN, column] != AIR:
        low = max(fields[CROWN_LOW_Y, column], ground_y)
        _paint_run(cells, low - y0, fields[CROWN_HIGH_Y, column] - y0, _cube(fields[CROWN, column]))
    if fields[TRUNK, column] != AIR:
        _paint_run(cells, root_y - y0, fields[TRUNK_HIGH_Y, column] - y0, _cube(fields[TRUNK, column]))


@kernel
def paint_columns(columns: Columns, rock: int, sea: int, sea_y: int, y0: int, cells: WritableCells) -> None:
    """Paints a column of `cells` for each of `columns`, from the height `y0`, which fits 32 bits.

    The `Strata` come one by one, as Numba takes microseconds to recognise a named tuple.
    """
    (nx, nz, ny), flat = cells.shape, cells.reshape(cells.size)
    fields = columns.reshape(FIELDS, nx * nz)
    between = np.empty(2 * ny + _VECTOR_CELLS, np.uint32)
    for y in range(len(between)):
        between[y] = _cube(rock if y >= ny else sea if y0 + y < sea_y else AIR)
    _paint_ground(fields, y0, between, flat)
    for column in range(nx * nz):
        found = fields[CROWN, column] | fields[TRUNK, column]
        for cave in range(CAVES):
            found |= fields[CAVE_LOW_Y + 2 * cave, column] ^ fields[CAVE_HIGH_Y + 2 * cave, column]
        if found:
            _paint_caves_and_tree(fields, column, y0, flat[column * ny : (column + 1) * ny])


@kernel_with_gil
def measure_relief(columns: Columns, sea_y: int) -> tuple[int, int]:
    """The y below which all cells are whole cubes of ground, and the y from which all are air."""
    fields = columns.reshape(FIELDS, columns.size // FIELDS)
    buried_below_y, air_from_y = _NO_Y, np.int16(sea_y)
    for column in range(fields.shape[1]):
        high = fields[GROUND_Y, column]
        low = np.int16(high - 1)
        for cave in range(CAVES):
            floor, roof = fields[CAVE_LOW_Y + 2 * cave, column], fields[CAVE_HIGH_Y + 2 * cave, column]
            low = min(low, floor if floor < roof else _NO_Y)
        crown_y, trunk_y = fields[CROWN_HIGH_Y, column], fields[TRUNK_HIGH_Y, column]
        high = max(high, crown_y if fields[CROWN, column] != AIR else high)
        high = max(high, trunk_y if fields[TRUNK, column] != AIR else high)
        buried_below_y, air_from_y = min(buried_below_y, low), max(air_from_y, high)
    return int(buried_below_y), int(air_from_y)
