"""How to get from the regions that a client holds to a new view, with no hole or overlap on the way.

A *swap* is a set of regions that enter the view with those that they overlap, which leave it. It must happen
at once. Swaps are numbered by their nearest row of the view. Those that bring no region of level 0 come after
all that do: the view's length is added to their numbers.
"""

import numpy as np

from chunkserve.compiler.jit import helper, routine
from chunkserve.lod.regions import MAX_LEVEL, REACH_CHUNKS, SPAN_CHUNKS, Regions
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import Vector

NOWHERE = -1
# The swap of a region that leaves with nothing in its place, and of one that does not leave.
AT_ONCE, STAYS = -1, -2


@helper
def _slot(table: Integers, regions: Regions, level: int, x: int, y: int, z: int) -> int:
    """Where an open-addressed table of rows has that region, or has room for it."""
    first = (x * 73856093) ^ (y * 19349663) ^ (z * 83492791) ^ level
    for probe in range(len(table)):
        slot = (first + probe) & (len(table) - 1)
        row = table[slot]
        if row == NOWHERE or (regions[row, 0], regions[row, 1], regions[row, 2], regions[row, 3]) == (
            level,
            x,
            y,
            z,
        ):
            return slot
    return 0  # never, as the table is at most half full


@helper
def _nearest_center(chunk: int, anchor: int, level: int) -> int:
    span = SPAN_CHUNKS[level]
    return (chunk - anchor + REACH_CHUNKS[level]) // span * span + anchor


@helper
def _outermost(table: Integers, regions: Regions, row: int, anchor: Vector) -> int:
    """The row of the largest region in the table that holds this one, which may be itself."""
    for level in range(MAX_LEVEL, regions[row, 0], -1):
        x = _nearest_center(regions[row, 1], anchor[0], level)
        y = _nearest_center(regions[row, 2], anchor[1], level)
        z = _nearest_center(regions[row, 3], anchor[2], level)
        holder = table[_slot(table, regions, level, x, y, z)]
        if holder != NOWHERE:
            return int(holder)
    return row


@helper
def _is_stray(regions: Regions, row: int, player: Vector, anchor: Vector, reach_chunks: int) -> bool:
    """Whether the region is of another lattice, and near enough to overlap the view."""
    level, is_off = regions[row, 0], False
    for axis in range(3):
        center = regions[row, 1 + axis]
        if abs(center - player[axis]) > reach_chunks + REACH_CHUNKS[level]:
            return False
        is_off |= center != _nearest_center(center, anchor[axis], level)
    return is_off


@routine
def find_swaps(
    regions: Regions, view_count: int, player: Vector, anchor: Vector, reach_chunks: int
) -> tuple[Integers, Integers]:
    """`regions` is the view, which reaches that far from the player, and then the regions that are held.

    Returns the row that holds each row of the view already, or NOWHERE, and the swap of every row.
    """
    size = 2
    while size < 2 * len(regions):
        size *= 2
    table, sources = np.empty(size, np.int64), np.empty(view_count, np.int64)
    swaps, swap_of_outermost = np.empty(len(regions), np.int64), np.empty(len(regions), np.int64)
    table[:] = sources[:] = NOWHERE
    swaps[:] = swap_of_outermost[:] = AT_ONCE

    is_one_swap = False  # two lattices overlap in chains
    for row in range(len(regions)):
        slot = _slot(table, regions, regions[row, 0], regions[row, 1], regions[row, 2], regions[row, 3])
        twin = table[slot]
        if twin == NOWHERE:
            table[slot] = row
            is_one_swap |= _is_stray(regions, row, player, anchor, reach_chunks)
        elif twin < view_count:
            sources[twin] = row
            swaps[twin] = swaps[row] = STAYS

    for row in range(len(regions)):
        if swaps[row] != STAYS:
            swaps[row] = outermost = 0 if is_one_swap else _outermost(table, regions, row, anchor)
            number, so_far = row + view_count * (regions[row, 0] > 0), swap_of_outermost[outermost]
            if row < view_count and (so_far == AT_ONCE or number < so_far):
                swap_of_outermost[outermost] = number
    for row in range(len(regions)):
        if swaps[row] != STAYS:
            swaps[row] = swap_of_outermost[swaps[row]]
    return sources, swaps
