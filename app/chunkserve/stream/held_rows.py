"""The table of what a client holds, with a row for each region, and the kernels that walk it.

They keep the GIL. NumPy would give it up at each call on so long an array, and then wait to get it back.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel_with_gil
from chunkserve.lod.ordering import stable_order
from chunkserve.lod.regions import Regions
from chunkserve.lod.swaps import AT_ONCE, NOWHERE, STAYS, find_swaps
from chunkserve.meshes.density import counts_as_built
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.coordinates import Vector

Held = Annotated[NDArray[np.int64], 2, WRITABLE]
# After the region come: the stamp of what its mesh reads, in two columns; the etag of the client's entry;
# its faces; whether it was left out for those; its state; and whether the option `caves` has dropped it.
REGION = slice(0, 4)
STAMP, ETAG, FACES, IS_TOO_DENSE, STATE, IS_DROPPED = 4, 6, 7, 8, 9, 10
COLUMNS = 11
# The client lacks the region; has it as it is; or has it, but its mesh must be looked at again.
MISSING, CURRENT, STALE = 0, 1, 2
# The etag of a region that the client has no entry for. It is not told of an empty one unless it asks.
NOT_SHOWN = 0

_counts_as_built = helper(counts_as_built)


@helper
def _copy_row(source: IntegerRows, row: int, target: Held, to_row: int, columns: int) -> None:
    for column in range(columns):
        target[to_row, column] = source[row, column]


@kernel_with_gil
def carry_over(
    old: IntegerRows, view: Regions, player: Vector, anchor: Vector, reach_chunks: int
) -> tuple[Held, IntegerRows, IntegerRows]:
    """A table with the view's rows, and after them those that the client holds and must drop.

    Also gives the rows that come, over the swap of each, and the same for those that go. Both are in the
    order of their swaps.
    """
    regions, old_rows = np.empty((len(view) + len(old), 4), np.int64), np.empty(len(old), np.int64)
    for row in range(len(view)):
        _copy_row(view, row, regions, row, 4)
    count = 0
    for row in range(len(old)):
        if old[row, STATE] != MISSING:
            _copy_row(old, row, regions, len(view) + count, 4)
            old_rows[count] = row
            count += 1
    sources, swaps = find_swaps(regions[: len(view) + count], len(view), player, anchor, reach_chunks)

    leaving = 0
    for index in range(count):
        swap = swaps[len(view) + index]
        leaving += swap != STAYS and old[old_rows[index], ETAG] != NOT_SHOWN
    held, keys = np.zeros((len(view) + leaving, COLUMNS), np.int64), np.empty(len(view) + leaving, np.int64)
    changing, changing_count, to_row = np.empty(len(held), np.int64), 0, 0
    for row in range(len(view) + count):
        if row >= len(view):
            if swaps[row] == STAYS or old[old_rows[row - len(view)], ETAG] == NOT_SHOWN:
                continue
            _copy_row(old, old_rows[row - len(view)], held, to_row, COLUMNS)
            held[to_row, STATE] = STALE  # nobody watches it now, and it may yet come back
        elif sources[row] == NOWHERE:
            _copy_row(view, row, held, to_row, 4)
        else:
            _copy_row(old, old_rows[sources[row] - len(view)], held, to_row, COLUMNS)
        if swaps[row] != STAYS:
            changing[changing_count], keys[to_row] = to_row, swaps[row] - AT_ONCE
            changing_count += 1
        to_row += 1

    changing = stable_order(changing[:changing_count], keys, 2 * len(view) - AT_ONCE)
    coming, going = np.empty((2, changing_count - leaving), np.int64), np.empty((2, leaving), np.int64)
    come = gone = 0
    for index in range(changing_count):
        row = changing[index]
        if row < len(view):
            coming[0, come], coming[1, come] = row, keys[row] + AT_ONCE
            come += 1
        else:
            going[0, gone], going[1, gone] = row, keys[row] + AT_ONCE
            gone += 1
    return held, coming, going


@kernel_with_gil
def note_faces(held: Held, rows: Integers, stamps: IntegerRows, face_counts: Integers) -> Integers:
    """Notes what those rows hold now, and returns the etags that the client has for them."""
    etags = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        row = rows[index]
        held[row, STAMP], held[row, STAMP + 1] = stamps[index, 0], stamps[index, 1]
        held[row, FACES], etags[index] = face_counts[index], held[row, ETAG]
    return etags


@kernel_with_gil
def note_delivered(held: Held, rows: Integers, etags: Integers, leaving: Integers) -> Regions:
    """Notes the etags that the client now has for those rows. Returns the regions that it must drop."""
    removed, count = np.empty((len(rows) + len(leaving), 4), np.int64), 0
    for index in range(len(rows)):
        row = rows[index]
        if etags[index] == NOT_SHOWN and held[row, ETAG] != NOT_SHOWN and held[row, STATE] != MISSING:
            _copy_row(held, row, removed, count, 4)
            count += 1
        held[row, ETAG], held[row, STATE] = etags[index], CURRENT
    for row in leaving:
        _copy_row(held, row, removed, count, 4)
        held[row, STATE] = MISSING
        count += 1
    return removed[:count]


@kernel_with_gil
def restamp(held: Held, rows: Integers, stamps: IntegerRows, reached: Integers) -> bool:
    """Whether any of those rows that the client has got another stamp.

    Only those at the places in `reached` turn stale for it.
    """
    for number in range(len(reached)):
        index = reached[number]
        if held[rows[index], STATE] == CURRENT and _differs(held, rows[index], stamps, index):
            held[rows[index], STATE] = STALE
    any_differs = False
    for index in range(len(rows)):
        row = rows[index]
        any_differs |= held[row, STATE] != MISSING and _differs(held, row, stamps, index)
        held[row, STAMP], held[row, STAMP + 1] = stamps[index, 0], stamps[index, 1]
    return any_differs


@helper
def _differs(held: Held, row: int, stamps: IntegerRows, index: int) -> bool:
    return bool(held[row, STAMP] != stamps[index, 0] or held[row, STAMP + 1] != stamps[index, 1])


@kernel_with_gil
def recount(held: IntegerRows) -> tuple[Integers, Integers, int, int]:
    """The stale rows; each row's faces if it is built ground, and their sum; and how many are left out."""
    stale, built_faces = np.empty(len(held), np.int64), np.empty(len(held), np.int64)
    count = total = left_out = 0
    for row in range(len(held)):
        stale[count] = row
        count += held[row, STATE] == STALE
        is_built = _counts_as_built(held[row, FACES], held[row, STAMP] | held[row, STAMP + 1] != 0)
        built_faces[row] = held[row, FACES] * is_built
        total += built_faces[row]
        left_out += held[row, IS_TOO_DENSE]
    return stale[:count], built_faces, total, left_out
