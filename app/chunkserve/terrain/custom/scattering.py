"""Where structures may stand, by a hash of each square, and the stamping of their models into cells."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel, kernel_with_gil
from chunkserve.terrain.custom.lattice import scramble, whole
from chunkserve.terrain.noise import Footprint
from chunkserve.voxels.arrays import IntegerRows, WritableCells
from chunkserve.voxels.cell import AIR, Cell
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y

# A structure's fields. Its chance is out of 2³², and its models are rows of `Scatter.models`.
SQUARES, SHIFT_X, SHIFT_Z, SALT, CHANCE, FIRST_MODEL, MODEL_COUNT, WIDEST = range(8)
# A model's fields, for one of its turns: where its cells start, and its lengths.
START, LENGTH_X, LENGTH_Z, HEIGHT = range(4)
# A site's fields. Its least corner counts from the footprint's first column along x and z.
STRUCTURE, MODEL, CORNER_X, CORNER_Z, CORNER_Y = range(5)
SITE_FIELDS = 5
# In a model, a cell that leaves the world as it is.
KEEP = Cell(255, 255, AIR, AIR).pack()


class Scatter(NamedTuple):
    """A file's structures and their models, as tables for the kernels."""

    size_cells: int
    structures: Annotated[NDArray[np.int64], 2]
    models: Annotated[NDArray[np.int64], 2]
    cells: Annotated[NDArray[np.uint32], 1]


@helper
def _columns_in(first: int, length: int, count: int, step: int) -> tuple[int, int]:
    """Which of `count` columns, `step` apart from 0 on, lie in a run of cells, the first included."""
    return max(-(-first // step), 0), min((first + length - 1) // step + 1, count)


@helper
def _meets(first: int, length: int, count: int, step: int) -> bool:
    low, past = _columns_in(first, length, count, step)
    return low < past


@helper
def _square(number: int, squares: int, size_cells: int) -> tuple[int, int]:
    """The first cell and the side of one of the squares along an axis."""
    first = number * size_cells // squares
    return first, (number + 1) * size_cells // squares - first


@helper
def _offset(side: int, length: int, dice: int) -> int:
    """Picks a model's offset in its square. It stays inside if it fits, and else its middle does."""
    return dice * (side - length + 1) >> 32 if length <= side else (dice * side >> 32) - length // 2


@helper
def _roll(dice: int) -> int:
    return whole(scramble(np.uint32(dice + 0x9E3779B9)))


@kernel
def list_sites(
    scatter: Scatter,
    footprint: Footprint,
    sites: Annotated[NDArray[np.int64], 2, WRITABLE],
) -> int:
    """Counts the sites that win their chance and reach one of the columns, and writes as many as fit."""
    x0, z0, nx, nz, step = footprint
    size, count = scatter.size_cells, 0
    for number in range(len(scatter.structures)):
        structure = scatter.structures[number]
        squares, reach = structure[SQUARES], structure[WIDEST] // 2 + 1
        x, z = x0 + structure[SHIFT_X], z0 + structure[SHIFT_Z]
        for i in range(
            (x - reach) * squares // size, (x + (nx - 1) * step + reach + 1) * squares // size + 1
        ):
            first_x, side_x = _square(i, squares, size)
            if not _meets(first_x - x - reach, side_x + 2 * reach, nx, step):
                continue
            row_dice = _roll(structure[SALT] + i % squares)
            for k in range(
                (z - reach) * squares // size, (z + (nz - 1) * step + reach + 1) * squares // size + 1
            ):
                dice = _roll(_roll(row_dice ^ k % squares))
                if dice >= structure[CHANCE]:
                    continue
                first_z, side_z = _square(k, squares, size)
                model = structure[FIRST_MODEL] + (_roll(dice) * structure[MODEL_COUNT] >> 32)
                length_x, length_z = scatter.models[model, LENGTH_X], scatter.models[model, LENGTH_Z]
                corner_x = first_x - x + _offset(side_x, length_x, _roll(dice + 1))
                corner_z = first_z - z + _offset(side_z, length_z, _roll(dice + 2))
                if _meets(corner_x, length_x, nx, step) and _meets(corner_z, length_z, nz, step):
                    if count < len(sites):
                        site = sites[count]
                        site[STRUCTURE], site[MODEL], site[CORNER_X], site[CORNER_Z] = (
                            number,
                            model,
                            corner_x,
                            corner_z,
                        )
                    count += 1
    return count


@kernel_with_gil
def columns_of_sites(
    models: IntegerRows, sites: IntegerRows, origin: tuple[int, int], corners: bool
) -> IntegerRows:
    """Rows of x and z: each site's middle, or else its four corners."""
    count = 4 if corners else 1
    columns = np.zeros((len(sites) * count, 2), np.int64)
    for index in range(len(columns)):
        site = sites[index // count]
        for axis in range(2):
            length = models[site[MODEL], LENGTH_X + axis]
            offset = (index >> axis & 1) * (length - 1) if corners else length // 2
            columns[index, axis] = origin[axis] + site[CORNER_X + axis] + offset
    return columns


@kernel_with_gil
def own_conditions(
    values: Annotated[NDArray[np.float32], 3], sites: IntegerRows
) -> Annotated[NDArray[np.bool_], 1]:
    """Whether each site's own condition holds.

    The survey has a lane for each site and a condition for each structure.
    """
    holds, lanes = np.empty(len(sites), np.bool_), values.shape[2]
    for index in range(len(sites)):
        holds[index] = values[index // lanes, sites[index, STRUCTURE], index % lanes] != 0
    return holds


@kernel_with_gil
def span_sites(models: IntegerRows, sites: IntegerRows, footprint: Footprint) -> tuple[int, int]:
    """The heights, first included, of the sites that reach one of the columns."""
    x0, z0, nx, nz, step = footprint
    low_y, high_y = MAX_CELL_Y, MIN_CELL_Y
    for site in sites:
        model = models[site[MODEL]]
        if _meets(site[CORNER_X] - x0, model[LENGTH_X], nx, step) and _meets(
            site[CORNER_Z] - z0, model[LENGTH_Z], nz, step
        ):
            low_y, high_y = min(low_y, site[CORNER_Y]), max(high_y, site[CORNER_Y] + model[HEIGHT])
    return low_y, high_y


@kernel
def stamp_sites(
    models: IntegerRows,
    cells: Annotated[NDArray[np.uint32], 1],
    sites: IntegerRows,
    footprint: Footprint,
    low_y: int,
    out: WritableCells,
) -> None:
    """Copies each site's model into the cells. Later sites show where they overlap."""
    x0, z0, _, _, step = footprint
    for site in sites:
        model = models[site[MODEL]]
        corner_x, corner_z, bottom = site[CORNER_X] - x0, site[CORNER_Z] - z0, site[CORNER_Y] - low_y
        low = max(bottom, 0, MIN_CELL_Y - low_y)
        past = min(bottom + model[HEIGHT], out.shape[2], MAX_CELL_Y + 1 - low_y)
        first_i, past_i = _columns_in(corner_x, model[LENGTH_X], out.shape[0], step)
        first_k, past_k = _columns_in(corner_z, model[LENGTH_Z], out.shape[1], step)
        for i in range(first_i, past_i if low < past else first_i):
            for k in range(first_k, past_k):
                column = (i * step - corner_x) * model[LENGTH_Z] + k * step - corner_z
                start = model[START] + column * model[HEIGHT] - bottom
                for j in range(low, past):
                    cell = cells[np.uint64(start + j)]
                    if cell != KEEP:
                        out[i, k, np.uint64(j)] = cell
