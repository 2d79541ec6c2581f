"""Records a tick's moves, and makes them in cells that may have been edited since they were planned.

Cells only change places, so matter is conserved whatever happened to them, except in a source.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel
from chunkserve.falling.occupancy import FIXED, LIQUID, SOURCE, weight_of
from chunkserve.voxels.arrays import Integers, MaterialTable
from chunkserve.voxels.cell import AIR_CUBE
from chunkserve.voxels.coordinates import CHUNK_CELLS, CHUNK_SHIFT, CHUNK_SIZE

# A move is a row of these. An address is slot·4096 + index in the chunk. Gas that fades ends at its start.
MOVE_COLUMNS = 4
_START, _END, _WEIGHT, _IS_SUBMERGED = range(MOVE_COLUMNS)
Moves = Annotated[NDArray[np.int32], 2, WRITABLE]

# A slot, and x, y and z in its chunk.
SlotCell = tuple[int, int, int, int]

_SLOT_SHIFT = 3 * CHUNK_SHIFT


@helper
def _address_of(cell: SlotCell) -> int:
    slot, x, y, z = cell
    return ((slot << CHUNK_SHIFT | x) << CHUNK_SHIFT | z) << CHUNK_SHIFT | y


@helper
def record_move(
    moves: Moves, row: int, start: SlotCell, end: SlotCell, weight: int, is_submerged: bool
) -> None:
    moves[row, _START], moves[row, _END] = _address_of(start), _address_of(end)
    moves[row, _WEIGHT], moves[row, _IS_SUBMERGED] = weight, is_submerged


@helper
def ends_of(moves: Moves, row: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Returns a move's start and end, each as a slot and an index in that chunk."""
    start, end = int(moves[row, _START]), int(moves[row, _END])
    return (start >> _SLOT_SHIFT, start & CHUNK_CELLS - 1), (end >> _SLOT_SHIFT, end & CHUNK_CELLS - 1)


@helper
def is_made(moves: Moves, row: int) -> bool:
    """Returns false for a move that `apply_moves` has left out."""
    return bool(moves[row, _WEIGHT] != FIXED)


def only_straight_from(moves: Moves, slots: Integers) -> Moves:
    """Returns the moves without those that start in these slots and end in another column."""
    starts, ends = moves[:, _START], moves[:, _END]
    is_straight = (starts ^ ends) & (1 << _SLOT_SHIFT) - CHUNK_SIZE == 0
    return np.asarray(moves[is_straight | ~np.isin(starts >> _SLOT_SHIFT, slots)])


@kernel
def apply_moves(
    moves: Moves, slots: Integers, weights: MaterialTable, chunks: Annotated[NDArray[np.uint32], 4, WRITABLE]
) -> int:
    """Makes the moves in the cells of `slots`, but for those that an edit has overtaken. Returns how many."""
    row_by_slot = np.empty(slots[-1] + 1, np.int64)
    for row in range(len(slots)):
        row_by_slot[slots[row]] = row
    cells = chunks.flat
    made = 0
    for move in range(len(moves)):
        start, end = _index_of(moves[move, _START], row_by_slot), _index_of(moves[move, _END], row_by_slot)
        weight, end_weight = weight_of(int(cells[start]), weights), weight_of(int(cells[end]), weights)
        if weight != moves[move, _WEIGHT] or (start != end and end_weight >= weight):
            moves[move, _WEIGHT] = FIXED
            continue
        if start == end or (end_weight == SOURCE and weight == LIQUID):
            cells[start] = AIR_CUBE
        elif end_weight == SOURCE and not moves[move, _IS_SUBMERGED]:
            # A source that was lifted above its level would spread from there.
            cells[start], cells[end] = AIR_CUBE, cells[start]
        else:
            cells[start], cells[end] = cells[end], cells[start]
        made += 1
    return made


@helper
def _index_of(address: int, row_by_slot: Integers) -> int:
    return int(row_by_slot[address >> _SLOT_SHIFT] << _SLOT_SHIFT | address & ((1 << _SLOT_SHIFT) - 1))
