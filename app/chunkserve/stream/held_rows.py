"""The table of what a client holds, with a row for each region, and the kernels that walk it.

They keep the GIL. NumPy would give it up at each call on so long an array, and then wait to get it back.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at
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
        target[at(to_row), column] = source[at(row), column]


class Change(NamedTuple):
    """How a table turns into that of a new view."""

    # For each row of the view, the row that holds it already, or NOWHERE.
    sources: Integers
    # The view's rows that come, over the swap of each, and the same for the table's rows that go. Both are in
    # the order of their swaps.
    coming: IntegerRows
    going: IntegerRows
    # Of the rows that come, counted from the player's chunk.
    regions: Regions


@kernel_with_gil
def find_change(
    old: IntegerRows, view: Regions, player: Vector, anchor: Vector, reach_chunks: int
) -> tuple[Integers, IntegerRows, IntegerRows, Regions]:
    """Returns the fields of a `Change`. Of the table, only which regions the client has counts."""
    regions, old_rows = np.empty((len(view) + len(old), 4), np.int64), np.empty(len(old), np.int64)
    for row in range(len(view)):
        _copy_row(view, row, regions, row, 4)
    count = len(view)
    for row in range(len(old)):
        if old[row, STATE] != MISSING:
            _copy_row(old, row, regions, count, 4)
            old_rows[count - len(view)] = row
            count += 1
    sources, swaps = find_swaps(regions[:count], len(view), player, anchor, reach_chunks)

    changing, keys, changing_count, come = np.empty(count, np.int64), np.empty(count, np.int64), 0, 0
    for row in range(count):
        if swaps[row] != STAYS:
            changing[changing_count], keys[row] = row, swaps[row] - AT_ONCE
            changing_count, come = changing_count + 1, come + (row < len(view))
        elif row < len(view):
            sources[row] = old_rows[sources[row] - len(view)]
    changing = stable_order(changing[:changing_count], keys, 2 * len(view) - AT_ONCE)
    coming, going = np.empty((2, come), np.int64), np.empty((2, changing_count - come), np.int64)
    relative = np.empty((come, 4), np.int64)
    come = gone = 0
    for index in range(changing_count):
        row = changing[index]
        if row < len(view):
            coming[0, come], coming[1, come], relative[come, 0] = row, swaps[row], view[row, 0]
            for axis in range(3):
                relative[come, 1 + axis] = view[row, 1 + axis] - player[axis]
            come += 1
        else:
            going[0, gone], going[1, gone] = old_rows[row - len(view)], swaps[row]
            gone += 1
    return sources, coming, going, relative


@kernel_with_gil
def carry_over(
    old: IntegerRows,
    player: Vector,
    sources: Integers,
    coming: IntegerRows,
    going: IntegerRows,
    relative: Regions,
) -> tuple[Held, Regions, IntegerRows]:
    """Applies a `Change`. The new table has the view's rows, and after them those that the client must drop.

    Returns that table, the view, and the rows to drop over the swap of each.
    """
    count = 0
    for index in range(going.shape[1]):
        count += old[going[0, index], ETAG] != NOT_SHOWN
    held, view = np.empty((len(sources) + count, COLUMNS), np.int64), np.empty((len(sources), 4), np.int64)
    for index in range(len(relative)):
        row = coming[0, index]
        for column in range(COLUMNS):
            held[row, column] = 0
        held[row, 0] = relative[index, 0]
        for axis in range(3):
            held[row, 1 + axis] = relative[index, 1 + axis] + player[axis]
    for row in range(len(sources)):
        if sources[row] != NOWHERE:
            _copy_row(old, sources[row], held, row, COLUMNS)
        _copy_row(held, row, view, row, 4)
    leaving, count = np.empty((2, count), np.int64), 0
    for index in range(going.shape[1]):
        if old[going[0, index], ETAG] != NOT_SHOWN:
            row = len(sources) + count
            _copy_row(old, going[0, index], held, row, COLUMNS)
            held[row, STATE] = STALE  # nobody watches it now, and it may yet come back
            leaving[0, count], leaving[1, count] = row, going[1, index]
            count += 1
    return held, view, leaving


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
