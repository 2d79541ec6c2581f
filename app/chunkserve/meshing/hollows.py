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

# So many samples are ruled out at once, as vectors.
_BLOCK = 64

_Column = NDArray[np.uint32]


@helper
def _is_built(cell: int, hides: MaterialTable, built: MaterialTable) -> bool:
    return bool(built[at(main_material(cell, hides))])


@helper
def _fill_room(
    columns: WritableCells, i: int, k: int, centre: int, hides: MaterialTable, built: MaterialTable
) -> None:
    column, floor, roof = columns[i, k], centre - 1, centre + 1
    while is_air(column[at(floor)]):
        floor -= 1
    if not _is_built(column[at(floor)], hides, built):
        return
    last = min(floor + _HIGHEST_ROOM_CELLS + 1, len(column) - 1)
    while roof < last and is_air(column[at(roof)]):
        roof += 1
    if roof > last or not _is_built(column[at(roof)], hides, built):
        return
    wall = column[at(floor)]
    for near in columns[max(i - 1, 0) : i + 2]:
        for cell in near[max(k - 1, 0) : k + 2, at(centre)]:
            wall = cell if _is_built(cell, hides, built) else wall
    for y in range(floor + 1, roof):
        column[at(y)] = cube_of(main_material(wall, hides))


@helper
def _fill_rooms(columns: WritableCells, step: int, hides: MaterialTable, built: MaterialTable) -> None:
    for i in range(columns.shape[0]):
        for k in range(columns.shape[1]):
            column, is_over_air = columns[i, k], True
            for centre in range(0, len(column), step):
                if is_air(column[at(centre)]) and not is_over_air:
                    _fill_room(columns, i, k, centre, hides, built)
                is_over_air = is_air(column[at(centre)])


@kernel
def fill_rooms(columns: WritableCells, step: int, hides: MaterialTable, built: MaterialTable) -> None:
    """Fills the air between a floor and a roof, which are both `built`.

    It takes the material of a wall in a column beside it, or else the floor's. `columns` start at a sample's
    centre, and only air that holds a centre is filled.
    """
    _fill_rooms(columns, step, hides, built)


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


@helper
def _next_hovering(flat: _Column, ny: int, start: int, most: int, in_crowns: MaterialTable) -> int:
    """Returns the next sample of `in_crowns` that is just over the ground, or 0 if there is none."""
    air = np.uint32(AIR_CUBE)
    for first in range(start, len(flat), _BLOCK):
        past, found = min(first + _BLOCK, len(flat)), np.uint32(0)
        for index in range(first, past):
            is_over_air = (flat[at(index - 1)] == air) & (flat[at(index)] != air)
            found = np.uint32(found + is_over_air)
        # Most columns start with ground, after the air at the top of the one before.
        for index in range(first + -first % ny, past, ny):
            found = np.uint32(found - ((flat[at(index - 1)] == air) & (flat[at(index)] != air)))
        for index in range(first, past if found else first):
            cell = flat[at(index)]
            is_hovering = flat[at(index - 1)] == air and in_crowns[at(side_b_of(cell))]
            if is_hovering and _gap_under(flat, index, index % ny, most):
                return index
    return 0


@helper
def _settle(
    samples: WritableCells,
    flat: _Column,
    index: int,
    most: int,
    in_crowns: MaterialTable,
    wood: int,
    visits: NDArray[np.int32],
    crown: NDArray[np.int64],
) -> None:
    while index:
        crown[0] = index
        count = 0 if visits[at(index)] else _list_crown(samples, flat, in_crowns, visits, crown)
        if count and most > 1:
            _add_trunk(samples, flat, crown[:count], most, wood)
        for number in range(count if most == 1 else 0):
            flat[at(crown[number])] = AIR_CUBE
        index = _next_hovering(flat, samples.shape[2], index + 1, most, in_crowns)


@kernel
def settle_crowns(samples: WritableCells, step: int, in_crowns: MaterialTable, wood: int) -> None:
    """Gives a trunk of `wood` to each small piece of `in_crowns` that hovers just over the ground.

    Where a sample is as high as a whole tree, the piece is left out instead.
    """
    flat, most = samples.reshape(samples.size), _HIGHEST_GAP_CELLS // step
    first = _next_hovering(flat, samples.shape[2], word(1), most, in_crowns)
    # For each sample, the first one of the search that reached it.
    visits = np.zeros(len(flat) if first else 0, np.int32)
    _settle(samples, flat, first, most, in_crowns, wood, visits, np.empty(_LARGEST_CROWN, np.int64))
