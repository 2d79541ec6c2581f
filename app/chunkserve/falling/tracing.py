"""Finds the cause of each move and each flooded cell of a tick.

A cell that has changed has a mark. A mark is a number that stands for a cause, and later changes have higher
marks. A move takes the cause of the latest change among the cells that made it possible, and marks both
its ends. So in one tick no cell has two causes, and the cells of a cause only change places among themselves.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import WRITABLE, helper, kernel, routine
from chunkserve.falling.cell_moves import Moves, ends_of, is_made
from chunkserve.falling.occupancy import ITSELF, neighbour_number
from chunkserve.falling.tick import FLOW_CELLS
from chunkserve.voxels.arrays import Cells, IntegerRows, Integers
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE, Vector

NO_MARK = 0
# What a tick has left in a chunk, if not one mark.
SEVERAL_MARKS = -1
# Further causes of one tick count as the last of these.
MAX_TICK_CAUSES = 1024

_LAST = CHUNK_SIZE - 1
_SIDES = ((1, 0), (0, 1), (-1, 0), (0, -1))
_WIDTH = 2 * FLOW_CELLS + 1

_Numbers = Annotated[NDArray[np.int64], 1, WRITABLE]
# [slot, y, x], and bit z: the cells that liquid could enter when the tick began.
FreeCells = Annotated[NDArray[np.uint16], 3]


class Trace(NamedTuple):
    """The marks that one tick reads and adds to."""

    # [row, place in the chunk's flat array]. Row 0 has no marks, and stands for all chunks with no row.
    marks: Annotated[NDArray[np.uint32], 2, WRITABLE]
    # By mark. It has room for this tick's.
    causes: _Numbers
    # For each chunk of the tick: the rows of its 27 neighbours, and the mark that the tick has left in it.
    around: IntegerRows
    chunk_marks: _Numbers
    # The first mark of the last tick, and that of this one.
    fresh_mark: int
    first_mark: int
    next_mark: _Numbers  # one number


@kernel
def trace_flood(trace: Trace, number: int, before: Cells, after: Cells) -> None:
    """Marks the cells that a source has changed in the tick's chunk of this number."""
    for x in range(CHUNK_SIZE):
        for z in range(CHUNK_SIZE):
            for y in range(CHUNK_SIZE):
                if before[x, z, y] != after[x, z, y]:
                    latest = max(_mark_at(trace, number, (x, y, z)), _mark_at(trace, number, (x, y + 1, z)))
                    for dx, dz in _SIDES:
                        latest = max(latest, _mark_at(trace, number, (x + dx, y, z + dz)))
                    mark = _own_mark(trace, latest)
                    trace.marks[trace.around[number, ITSELF], _index_of((x, y, z))] = mark
                    _note_mark(trace, number, mark)


@kernel
def trace_moves(
    trace: Trace, moves: Moves, slots: Integers, around_slots: IntegerRows, free: FreeCells
) -> None:
    """Marks the moves that were made. `slots` are those of the tick's first chunks, in their order."""
    number_by_slot, rows = np.empty(slots[-1] + 1, np.int64), trace.around[:, ITSELF].copy()
    for number in range(len(slots)):
        number_by_slot[slots[number]] = number
    queue, seen_by = np.empty((_WIDTH**2, 3), np.int64), np.full((_WIDTH, _WIDTH), -1, np.int64)
    marks, last_mark, last_own_mark = trace.marks, word(-1), word(NO_MARK)
    for move in range(len(moves)):
        if not is_made(moves, move):
            continue
        (slot, index), (end_slot, end_index) = ends_of(moves, move)
        number, end_number = number_by_slot[at(slot)], number_by_slot[at(end_slot)]
        start, end = (at(rows[at(number)]), at(index)), (at(rows[at(end_number)]), at(end_index))
        mark = word(marks[end])
        if mark < trace.first_mark:
            mark = max(mark, word(marks[start]))
            # Most moves go one cell down, and rest on no other cell.
            if end_index != index & ~_LAST | index - 1 & _LAST:
                (x, y, z), (end_x, end_y, end_z) = _cell_at(index), _cell_at(end_index)
                to_x, to_y, to_z = _nearest(end_x, x), _nearest(end_y, y), _nearest(end_z, z)
                if to_y != y:
                    mark = max(mark, _mark_at(trace, number, (to_x, y, to_z)))
                    if to_y < y - 1:
                        mark = max(mark, _mark_at(trace, number, (to_x, y - 1, to_z)))
                elif index != end_index and mark < trace.fresh_mark:
                    search = queue, seen_by, move
                    mark = max(mark, _mark_ahead(trace, number, (x, y, z), around_slots[slot], free, search))
            if mark != last_mark:
                last_mark, last_own_mark = mark, _own_mark(trace, mark)
            mark = last_own_mark
        marks[start] = marks[end] = mark
        _note_mark(trace, number, mark)
        _note_mark(trace, end_number, mark)


@routine
def _mark_ahead(
    trace: Trace,
    number: int,
    start: Vector,
    around_slots: Integers,
    free: FreeCells,
    search: tuple[IntegerRows, IntegerRows, int],
) -> int:
    """Returns the first fresh mark on or under the ways that liquid could flow, or else the latest there."""
    (start_x, y, start_z), (queue, seen_by, move) = start, search
    queue[0, 0] = queue[0, 1] = queue[0, 2] = 0
    seen_by[FLOW_CELLS, FLOW_CELLS] = move
    latest, done, count = word(NO_MARK), 0, 1
    while done < count and queue[done, 2] < FLOW_CELLS:
        for side_x, side_z in _SIDES:
            dx, dz = queue[done, 0] + side_x, queue[done, 1] + side_z
            if seen_by[dx + FLOW_CELLS, dz + FLOW_CELLS] == move:
                continue
            seen_by[dx + FLOW_CELLS, dz + FLOW_CELLS] = move
            x, z = start_x + dx, start_z + dz
            slot = around_slots[neighbour_number(x >> CHUNK_SHIFT, 0, z >> CHUNK_SHIFT)]
            mark = _mark_at(trace, number, (x, y, z))
            if mark >= trace.first_mark or (slot < len(free) and free[slot, y, x & _LAST] >> (z & _LAST) & 1):
                latest = max(latest, mark, _mark_at(trace, number, (x, y - 1, z)))
                if latest >= trace.fresh_mark:
                    return latest
                queue[count, 0], queue[count, 1], queue[count, 2] = dx, dz, queue[done, 2] + 1
                count += 1
        done += 1
    return latest


@helper
def _nearest(coordinate: int, origin: int) -> int:
    """Returns the number nearest to `origin` that has this coordinate within its chunk."""
    return origin + (coordinate - origin + CHUNK_SIZE // 2 & _LAST) - CHUNK_SIZE // 2


@helper
def _cell_at(index: int) -> Vector:
    return index >> 2 * CHUNK_SHIFT, index & _LAST, index >> CHUNK_SHIFT & _LAST


@helper
def _index_of(cell: Vector) -> int:
    x, y, z = cell
    return ((x & _LAST) << CHUNK_SHIFT | z & _LAST) << CHUNK_SHIFT | y & _LAST


@helper
def _mark_at(trace: Trace, number: int, cell: Vector) -> int:
    neighbour = neighbour_number(cell[0] >> CHUNK_SHIFT, cell[1] >> CHUNK_SHIFT, cell[2] >> CHUNK_SHIFT)
    return word(trace.marks[at(trace.around[at(number), at(neighbour)]), at(_index_of(cell))])


@helper
def _note_mark(trace: Trace, number: int, mark: int) -> None:
    earlier = trace.chunk_marks[at(number)]
    if earlier != mark:
        trace.chunk_marks[at(number)] = mark if earlier == NO_MARK else SEVERAL_MARKS


@helper
def _own_mark(trace: Trace, mark: int) -> int:
    """Returns this tick's mark for the same cause."""
    cause, end = trace.causes[at(mark)], trace.next_mark[0]
    for own in range(end - 1, trace.first_mark - 1, -1):
        if trace.causes[at(own)] == cause:
            return own
    if end == trace.first_mark + MAX_TICK_CAUSES:
        return int(end - 1)
    trace.causes[at(end)], trace.next_mark[0] = cause, end + 1
    return int(end)
