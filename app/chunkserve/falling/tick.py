"""Plans one tick of powder, liquid and gas.

`plan_moves` decides from the planes alone. It takes layers from the bottom up, so that a column falls as one,
and in each layer straight moves go first, then diagonal ones, then sideways ones. A cell that has moved is
fixed for the rest of the tick. `cell_moves.apply_moves` then makes the moves in real cells.

Every run ends. Powder and liquid never rise except to let something heavier sink, and liquid steps sideways
only along a shortest path to a drop, so the cell nearest to one gets nearer in every tick until one falls.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel, routine
from chunkserve.falling.cell_moves import MOVE_COLUMNS, Moves, SlotCell, record_move
from chunkserve.falling.occupancy import (
    EMPTY,
    FIXED,
    GAS,
    ITSELF,
    LIQUID,
    LOOSE_WEIGHTS,
    POWDER,
    SOURCE,
    Planes,
    count_bits,
    neighbour_number,
    row_of,
)
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE, Vector

# How far liquid looks for a way down. It can be no more than a chunk's width.
FLOW_CELLS = CHUNK_SIZE
GAS_MEAN_LIFE_TICKS = 32

_STRAIGHT, _DIAGONAL, _SIDEWAYS = range(3)
_SIDES = ((1, 0), (0, 1), (-1, 0), (0, -1))
_LAST = CHUNK_SIZE - 1
# The rows of three chunks side by side, and a blank one at each end.
_WIDE_ROWS = 3 * CHUNK_SIZE + 2
_FIRST_OWN_ROW = CHUNK_SIZE + 1

_Rows = Annotated[NDArray[np.int64], 1, WRITABLE]


class Schedule(NamedTuple):
    """The chunks whose cells may move, lowest first."""

    keys: Integers
    chunk_y: Integers
    # For each, the slots of its 27 neighbours. Those out of its sight may be any slot.
    around: IntegerRows


class _Tick(NamedTuple):
    planes: Planes
    moves: Moves
    move_count: _Rows  # one number
    touched: Annotated[NDArray[np.bool_], 1, WRITABLE]


class _Layer(NamedTuple):
    """One y of one chunk. Cells are named from the chunk's corner, and may lie in a neighbour."""

    around: Integers
    y: int
    dice: int


def plan_moves(
    planes: Planes, schedule: Schedule, tick_number: int, loose_cells: int
) -> tuple[Moves, NDArray[np.int64]]:
    """Returns the moves, and the slots that they touch. Those slots' planes must then be made again.

    `loose_cells` is at least their number in the scheduled chunks.
    """
    tick = _Tick(
        planes,
        np.empty((loose_cells, MOVE_COLUMNS), np.int32),
        np.zeros(1, np.int64),
        np.zeros(len(planes), bool),
    )
    _plan(tick, schedule, tick_number)
    return tick.moves[: tick.move_count[0]], np.flatnonzero(tick.touched)


@kernel
def _plan(tick: _Tick, schedule: Schedule, tick_number: int) -> None:
    free, near_drop = np.empty(_WIDE_ROWS, np.int64), np.empty(_WIDE_ROWS, np.int64)
    first = 0
    while first < len(schedule.keys):
        last = first
        while last + 1 < len(schedule.keys) and schedule.chunk_y[last + 1] == schedule.chunk_y[first]:
            last += 1
        for y in range(CHUNK_SIZE):
            layer_dice = _roll(_roll(0, tick_number), (schedule.chunk_y[first] << CHUNK_SHIFT) + y)
            # Whichever cell is visited first wins a contested cell, so half the layers run backward.
            backward = layer_dice & 1
            for stage in range(_SIDEWAYS + 1):
                for offset in range(last - first + 1):
                    index = last - offset if backward else first + offset
                    dice = _roll(layer_dice, schedule.keys[index]) << 1 | backward
                    layer = _Layer(schedule.around[index], y, dice)
                    if stage == _SIDEWAYS:
                        _flow(tick, layer, free, near_drop)
                    else:
                        _fall(tick, layer, stage)
        first = last + 1


@helper
def _fall(tick: _Tick, layer: _Layer, stage: int) -> None:
    for weight in LOOSE_WEIGHTS:
        next_y = layer.y + (1 if weight == GAS else -1)
        for step in range(CHUNK_SIZE if _holds_any(tick.planes, layer, weight) else 0):
            x = _in_order(layer, step)
            movers = row_of(tick.planes, layer.around[ITSELF], weight, x, layer.y)
            if not movers:
                continue
            if stage == _STRAIGHT:
                _go_straight(tick, layer, weight, x, movers, next_y)
                continue
            # The cell beside must be free too, or powder would leak between cubes that share an edge.
            west = _gaps(tick.planes, layer, weight, x - 1, next_y)
            here = _gaps(tick.planes, layer, weight, x, next_y)
            east = _gaps(tick.planes, layer, weight, x + 1, next_y)
            _go_aside(tick, layer, weight, x, movers, next_y, (west, here, east))


@helper
def _go_straight(tick: _Tick, layer: _Layer, weight: int, x: int, movers: int, next_y: int) -> None:
    if weight != GAS and _drop_into_air(tick, layer, weight, x, movers) == movers:
        return
    able = row_of(tick.planes, layer.around[ITSELF], weight, x, layer.y)
    able &= _lighter(tick.planes, layer.around, weight, x, next_y) >> CHUNK_SIZE
    if weight != GAS and not able:
        return
    for z in range(CHUNK_SIZE):
        fades = weight == GAS and movers >> z & 1 and _cell_dice(layer, x, z) % GAS_MEAN_LIFE_TICKS == 0
        if fades or able >> z & 1:
            _move(tick, layer, weight, x, z, (x, layer.y if fades else next_y, z))


@helper
def _drop_into_air(tick: _Tick, layer: _Layer, weight: int, x: int, movers: int) -> int:
    """Makes the commonest move for a whole row at once. Returns the bits of the cells that made it."""
    planes, slot, y = tick.planes, layer.around[ITSELF], layer.y
    lower_slot, lower_y = _slot_at(layer, (x, y - 1, 0)), y - 1 & _LAST
    dropped = waiting = movers & int(planes[lower_slot, EMPTY, lower_y, x])
    if not dropped:
        return 0
    for plane in range(FIXED):
        planes[lower_slot, plane, lower_y, x] &= ~dropped
        planes[slot, plane, y, x] |= dropped
    while waiting:
        z = count_bits(~waiting & waiting - 1)
        _record(tick, (slot, x, y, z), (lower_slot, x, lower_y, z), weight, False)
        waiting &= waiting - 1
    return dropped


@routine
def _go_aside(
    tick: _Tick, layer: _Layer, weight: int, x: int, movers: int, next_y: int, goals: tuple[int, int, int]
) -> None:
    """Moves cells of a row one step in x or z, each to a random side that the wide rows of `goals` mark."""
    movers &= _beside(*goals) >> CHUNK_SIZE
    for step in range(CHUNK_SIZE if movers else 0):
        z = _in_order(layer, step)
        if not movers >> z & 1:
            continue
        dice = _cell_dice(layer, x, z) >> 8
        first_side, turn = dice & 3, 1 if dice & 4 else -1
        for attempt in range(len(_SIDES)):
            dx, dz = _SIDES[(first_side + turn * attempt) & 3]
            target = x + dx, next_y, z + dz
            if goals[dx + 1] >> (CHUNK_SIZE + z + dz) & 1 and _is_lighter(tick.planes, layer, weight, target):
                _move(tick, layer, weight, x, z, target)
                break


@helper
def _flow(tick: _Tick, layer: _Layer, free: _Rows, near_drop: _Rows) -> None:
    """Spreads out from every drop at once, a row of cells to a word, and draws in the liquid it meets."""
    if not (_holds_any(tick.planes, layer, LIQUID) and _has_exposed_liquid(tick.planes, layer)):
        return
    free[0] = free[-1] = near_drop[0] = near_drop[-1] = 0
    for row in range(1, _WIDE_ROWS - 1):
        free[row] = _lighter(tick.planes, layer.around, LIQUID, row - _FIRST_OWN_ROW, layer.y)
        near_drop[row] = _gaps(tick.planes, layer, LIQUID, row - _FIRST_OWN_ROW, layer.y - 1)
    for _ in range(FLOW_CELLS - 1):
        grown = west = 0
        for row in range(1, _WIDE_ROWS - 1):
            here = near_drop[row]
            near_drop[row] = here | free[row] & _beside(west, here, near_drop[row + 1])
            grown |= near_drop[row] ^ here
            west = here
        if not grown:
            return
        for step in range(CHUNK_SIZE):
            x = _in_order(layer, step)
            row = x + _FIRST_OWN_ROW
            goals = near_drop[row - 1], near_drop[row], near_drop[row + 1]
            movers = row_of(tick.planes, layer.around[ITSELF], LIQUID, x, layer.y)
            if movers & _beside(*goals) >> CHUNK_SIZE:
                _go_aside(tick, layer, LIQUID, x, movers, layer.y, goals)


@helper
def _holds_any(planes: Planes, layer: _Layer, weight: int) -> bool:
    """Returns whether a layer has a cell of this weight. With no branch, it is quicker than a search."""
    rows = 0
    for x in range(CHUNK_SIZE):
        rows |= row_of(planes, layer.around[ITSELF], weight, x, layer.y)
    return rows != 0


@helper
def _has_exposed_liquid(planes: Planes, layer: _Layer) -> bool:
    for x in range(CHUNK_SIZE):
        liquid = row_of(planes, layer.around[ITSELF], LIQUID, x, layer.y) << CHUNK_SIZE
        if liquid and liquid & _beside(
            _lighter(planes, layer.around, LIQUID, x - 1, layer.y),
            _lighter(planes, layer.around, LIQUID, x, layer.y),
            _lighter(planes, layer.around, LIQUID, x + 1, layer.y),
        ):
            return True
    return False


@helper
def _move(tick: _Tick, layer: _Layer, weight: int, x: int, z: int, target: Vector) -> None:
    planes, slot = tick.planes, layer.around[ITSELF]
    # What the cell leaves behind. What it has pushed there has had its turn.
    left = EMPTY if _is_lighter(planes, layer, GAS, target) else FIXED
    enters_source = left == FIXED and _is_source(planes, layer, target)
    if enters_source:
        left = EMPTY
        under_target = target[0], target[1] - 1, target[2]
        if weight == POWDER and layer.y < _LAST and _is_source(planes, layer, (x, layer.y + 1, z)):
            left = SOURCE if target[0] == x and target[2] == z else EMPTY
        elif weight == POWDER and _is_lighter(planes, layer, POWDER, under_target):
            target = under_target  # the top cell stays, so that even a narrow shaft fills again
    target_slot = _slot_at(layer, target)
    to_x, to_y, to_z = target[0] & _LAST, target[1] & _LAST, target[2] & _LAST
    for plane in range(FIXED):
        if weight != LIQUID or not enters_source:
            planes[target_slot, plane, to_y, to_x] &= ~(1 << to_z)
        planes[slot, plane, layer.y, x] = planes[slot, plane, layer.y, x] & ~(1 << z) | (left <= plane) << z
    _record(tick, (slot, x, layer.y, z), (target_slot, to_x, to_y, to_z), weight, left == SOURCE)


@helper
def _record(tick: _Tick, start: SlotCell, end: SlotCell, weight: int, is_submerged: bool) -> None:
    record_move(tick.moves, tick.move_count[0], start, end, weight, is_submerged)
    tick.move_count[0] += 1
    tick.touched[start[0]] = tick.touched[end[0]] = True


@helper
def _is_source(planes: Planes, layer: _Layer, cell: Vector) -> bool:
    return _is_lighter(planes, layer, SOURCE + 1, cell) and not _is_lighter(planes, layer, SOURCE, cell)


@helper
def _slot_at(layer: _Layer, cell: Vector) -> int:
    x, y, z = cell
    return int(layer.around[neighbour_number(x >> CHUNK_SHIFT, y >> CHUNK_SHIFT, z >> CHUNK_SHIFT)])


@helper
def _is_lighter(planes: Planes, layer: _Layer, weight: int, cell: Vector) -> bool:
    x, y, z = cell
    return bool(planes[_slot_at(layer, cell), weight - 1, y & _LAST, x & _LAST] >> (z & _LAST) & 1)


@helper
def _lighter(planes: Planes, around: Integers, weight: int, x: int, y: int) -> int:
    """Returns a wide row of the cells lighter than `weight`: bit 16 + z, for z from −16 to 31."""
    middle = neighbour_number(x >> CHUNK_SHIFT, y >> CHUNK_SHIFT, 0)
    row = 0
    for part in range(3):
        row |= int(planes[around[middle + part - 1], weight - 1, y & _LAST, x & _LAST]) << CHUNK_SIZE * part
    return row


@helper
def _gaps(planes: Planes, layer: _Layer, weight: int, x: int, next_y: int) -> int:
    """Returns a wide row of the cells that are free both in this layer and in the next."""
    return _lighter(planes, layer.around, weight, x, layer.y) & _lighter(
        planes, layer.around, weight, x, next_y
    )


@helper
def _beside(west: int, here: int, east: int) -> int:
    """Returns the cells of the middle row that have a set bit next to them."""
    return west | east | here << 1 | here >> 1


@helper
def _in_order(layer: _Layer, step: int) -> int:
    return _LAST - step if layer.dice & 1 else step


@helper
def _cell_dice(layer: _Layer, x: int, z: int) -> int:
    return _roll(layer.dice, x << CHUNK_SHIFT | z)


@helper
def _roll(dice: int, number: int) -> int:
    """Returns 32 random bits that depend on nothing else, so a run can be repeated."""
    bits = (dice + number * 0x1E3779B1 + 1) & 0xFFFFFFFF
    bits = (bits ^ bits >> 16) * 0x21F0AAAD & 0xFFFFFFFF
    bits = (bits ^ bits >> 15) * 0x735A2D97 & 0xFFFFFFFF
    return bits ^ bits >> 15
