"""Keeps houses and trees whole from afar. A sample's centre mostly misses their thin walls and trunks."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.meshing.coarse import main_material
from chunkserve.voxels.arrays import MaterialTable, WritableCells
from chunkserve.voxels.cell import AIR_CUBE, cube_of, is_air, side_b_of

_HIGHEST_ROOM_CELLS = 10
# A crown is at most this far over the ground, and has at most so many samples.
_HIGHEST_GAP_CELLS, _LARGEST_CROWN = 9, 64

_Column = NDArray[np.uint32]


@helper
def _is_built(cell: int, hides: MaterialTable, ground: MaterialTable) -> bool:
    material = at(main_material(cell, hides))
    return bool(hides[material] > ground[material])


@helper
def _fill_room(
    columns: WritableCells, i: int, k: int, centre: int, hides: MaterialTable, ground: MaterialTable
) -> None:
    column, floor, roof = columns[i, k], centre - 1, centre + 1
    while is_air(column[at(floor)]):
        floor -= 1
    if not _is_built(column[at(floor)], hides, ground):
        return
    last = min(floor + _HIGHEST_ROOM_CELLS + 1, len(column) - 1)
    while roof < last and is_air(column[at(roof)]):
        roof += 1
    if roof > last or not _is_built(column[at(roof)], hides, ground):
        return
    wall = column[at(floor)]
    for near in columns[max(i - 1, 0) : i + 2]:
        for cell in near[max(k - 1, 0) : k + 2, at(centre)]:
            wall = cell if _is_built(cell, hides, ground) else wall
    for y in range(floor + 1, roof):
        column[at(y)] = cube_of(main_material(wall, hides))


@kernel
def fill_rooms(columns: WritableCells, step: int, hides: MaterialTable, ground: MaterialTable) -> None:
    """Fills the air between a floor and a roof, neither of which is `ground`.

    It takes the material of a wall in a column beside it, or else the floor's. `columns` start at a sample's
    centre, and only air that holds a centre is filled.
    """
    for i in range(columns.shape[0]):
        for k in range(columns.shape[1]):
            column = columns[i, k]
            for centre in range(step, len(column), step):
                if is_air(column[at(centre)]) and not is_air(column[at(centre - step)]):
                    _fill_room(columns, i, k, centre, hides, ground)


@helper
def _gap_under(flat: _Column, index: int, y: int, most: int) -> int:
    """Counts the samples of air under one at height y. It gives 0 unless they end within `most`."""
    for gap in range(min(most + 1, y)):
        if flat[at(index - gap - 1)] != AIR_CUBE:
            return gap
    return 0


@helper
def _list_crown(
    samples: WritableCells,
    flat: _Column,
    in_crowns: MaterialTable,
    visits: NDArray[np.int32],
    crown: NDArray[np.int64],
) -> int:
    """Lists the samples joined to the first of `crown`. It gives 0 unless they are few, and hover."""
    (nx, nz, ny), first, count, done = samples.shape, crown[0], 1, 0
    visits[at(first)] = first
    while done < count:
        index, done = crown[at(done)], done + 1
        i, k, y = index // (nz * ny), index // ny % nz, index % ny
        ways = (i > 0, i < nx - 1, k > 0, k < nz - 1, y > 0, y < ny - 1)
        for way, offset in enumerate((-nz * ny, nz * ny, -ny, ny, -1, 1)):
            beside = at(index + offset)
            if not ways[way] or flat[beside] == AIR_CUBE or visits[beside] == first:
                continue
            if visits[beside] or not in_crowns[at(side_b_of(flat[beside]))] or count == len(crown):
                return 0
            visits[beside], crown[at(count)], count = first, beside, count + 1
    return count


@helper
def _add_trunk(samples: WritableCells, flat: _Column, crown: NDArray[np.int64], most: int, wood: int) -> None:
    """Props a crown under the sample that is nearest to its middle."""
    (_, nz, ny), sum_i, sum_k = samples.shape, 0, 0
    for index in crown:
        sum_i, sum_k = sum_i + index // (nz * ny), sum_k + index // ny % nz
    nearest, least = crown[0], 1 << 30
    for index in crown:
        off = abs(index // (nz * ny) * len(crown) - sum_i) + abs(index // ny % nz * len(crown) - sum_k)
        if off < least and _gap_under(flat, index, index % ny, most):
            nearest, least = index, off
    for gap in range(_gap_under(flat, nearest, nearest % ny, most)):
        flat[at(nearest - gap - 1)] = cube_of(wood)


@kernel
def settle_crowns(samples: WritableCells, step: int, in_crowns: MaterialTable, wood: int) -> None:
    """Gives a trunk of `wood` to each small piece of `in_crowns` that hovers just over the ground.

    Where a sample is as high as a whole tree, the piece is left out instead.
    """
    flat, ny, most = samples.reshape(samples.size), samples.shape[2], _HIGHEST_GAP_CELLS // step
    # For each sample, the first one of the search that reached it.
    visits, crown = np.empty(0, np.int32), np.empty(_LARGEST_CROWN, np.int64)
    for index in range(1, len(flat)):
        if (flat[at(index - 1)] != AIR_CUBE) | (flat[at(index)] == AIR_CUBE):
            continue
        if in_crowns[at(side_b_of(flat[at(index)]))] and _gap_under(flat, word(index), index % ny, most):
            visits, crown[0] = visits if len(visits) else np.zeros(len(flat), np.int32), index
            count = 0 if visits[index] else _list_crown(samples, flat, in_crowns, visits, crown)
            if count and most > 1:
                _add_trunk(samples, flat, crown[:count], most, wood)
            for number in range(count if most == 1 else 0):
                flat[at(crown[number])] = AIR_CUBE
