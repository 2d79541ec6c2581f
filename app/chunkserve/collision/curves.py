"""Traces rays, arcs and Bézier curves: points that move along a polynomial of degree three at most.

A curve is cut at its extrema into legs. Along a leg each coordinate only grows or only shrinks, so the leg's
ends give its bounding box, and the time at which it leaves a chunk or a cell is one root. The trace leaps
over chunks that hold nothing to hit, and goes from cell to cell in the others. It has no time step.

It crosses one border at a time, x before y before z on a tie, so it cannot slip between two cells that
share only an edge.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.cubics import NEVER, Cubic, next_turn, rate_at, time_to_reach, trend, value_at
from chunkserve.collision.ground import (
    MISSING,
    NOTHING_TO_HIT,
    Ground,
    MaterialTables,
    cell_at,
    cell_in,
    chunk_around,
    find_chunk,
    is_target,
    slope_of,
)
from chunkserve.collision.hits import MISS, SIDE_A, SKIN, WAITING, Hits, await_chunk, corner_from, record_part
from chunkserve.collision.pieces import SIDE, Piece, cut_cell, piece_at
from chunkserve.collision.vectors import (
    ZERO,
    Floats,
    Point,
    Points,
    WritableFloats,
    WritableIntegers,
    along_axis,
    dot,
    length_of,
    load,
    minus,
    moved,
    plus_each,
    store,
)
from chunkserve.compiler.bits import word
from chunkserve.compiler.jit import helper, kernel, routine
from chunkserve.voxels.arrays import Integers, MaterialTable
from chunkserve.voxels.cell import is_shaped
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve.voxels.shape_tables import SIXTEENTHS

# In place of the axis across which a curve came into its cell.
_NOT_STARTED, _NO_BORDER = -2, -1
_ROUNDING = 1e-11
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)

Course = tuple[Cubic, Cubic, Cubic]


class Curves(NamedTuple):
    """A batch of curves. Curve i is at origin + Σ terms[i, k]·t^(k+1), for t from 0 to `end_time`."""

    origin: Points
    terms: Annotated[NDArray[np.float64], 3]
    end_time: Floats
    targets_row: Integers


class Progress(NamedTuple):
    """How far each curve has been traced. `Hits` holds the rest of that: its time, distance and cell."""

    leg_start: WritableFloats
    entry_axis: WritableIntegers

    @classmethod
    def at_start(cls, count: int) -> "Progress":
        return cls(np.zeros(count), np.full(count, _NOT_STARTED))


class _Leg(NamedTuple):
    origin: Point
    course: Course
    start: float
    end: float
    heading: Vector


@kernel
def trace_curves(
    ground: Ground, curves: Curves, target_tables: MaterialTables, progress: Progress, hits: Hits
) -> None:
    """Takes each waiting curve to its hit, its end, or the next chunk that `ground` lacks."""
    for query in range(len(curves.end_time)):
        targets = target_tables[curves.targets_row[query]]
        while hits.status[query] == WAITING:
            leg = _leg_from(curves, query, progress.leg_start[query])
            if progress.entry_axis[query] == _NOT_STARTED:
                progress.entry_axis[query] = _NO_BORDER
                store(hits.cell, query, _cell_toward(leg.origin, leg.heading, SKIN))
            if not _follow_leg(ground, leg, targets, progress, hits, query):
                await_chunk(ground, hits, query)
                break
            hits.distance[query] += _length_until(leg, hits.time[query])
            progress.leg_start[query] = leg.end
            progress.entry_axis[query] = _NO_BORDER
            if hits.status[query] == WAITING and leg.end >= curves.end_time[query]:
                hits.status[query] = MISS


@helper
def _leg_from(curves: Curves, query: int, start: float) -> _Leg:
    terms = curves.terms[query]
    x = terms[0, 0], terms[1, 0], terms[2, 0]
    y = terms[0, 1], terms[1, 1], terms[2, 1]
    z = terms[0, 2], terms[1, 2], terms[2, 2]
    end = next_turn(x, start, next_turn(y, start, next_turn(z, start, curves.end_time[query])))
    heading = trend(x, start, end), trend(y, start, end), trend(z, start, end)
    return _Leg(load(curves.origin, query), (x, y, z), start, end, heading)


@helper
def _follow_leg(
    ground: Ground, leg: _Leg, targets: MaterialTable, progress: Progress, hits: Hits, query: int
) -> bool:
    """Goes to a hit or to the leg's end. Returns False if it has to wait for a chunk first."""
    while True:
        cell = load(hits.cell, query)
        chunk = chunk_around(cell)
        slot = find_chunk(ground, chunk, targets)
        if slot == MISSING:
            return False
        if slot == NOTHING_TO_HIT:
            cell = _leap(leg, cell)
        exits = _exit_times(leg, cell, 1)
        time, entry_axis = hits.time[query], progress.entry_axis[query]
        while _same_chunk(cell, chunk):
            axis = _soonest(exits)
            packed = cell_in(ground, slot, cell) if slot != NOTHING_TO_HIT else 0
            if is_target(packed, targets):
                corner, slope = corner_from(leg.origin, cell), slope_of(packed, targets)
                if is_shaped(packed):
                    pieces = cut_cell(ground, cell, packed, targets)
                    if pieces == MISSING:
                        return False
                    contact, normal, side = _meet_pieces(ground, leg, cell, packed, pieces)
                else:
                    contact, normal = _meet(leg, corner, slope, entry_axis, time, min(exits[axis], leg.end))
                    side = SIDE_A
                if contact != NEVER:
                    if contact == 0 and dot(normal, normal) == 0:
                        known, normal = _surface_at_start(ground, leg, targets)
                        if not known:
                            return False
                    _record(hits, query, leg, cell, contact, normal)
                    record_part(hits, query, packed, targets, minus(_offset_at(leg, contact), corner), side)
                    return True
            if exits[axis] == NEVER:
                hits.time[query] = leg.end
                store(hits.cell, query, cell)
                return True
            time, entry_axis = max(time, exits[axis]), axis
            cell = _with_index(cell, axis, cell[axis] + leg.heading[axis])
            exits = _with_time(exits, axis, _exit_time(leg, axis, cell[axis], 1))
        hits.time[query], progress.entry_axis[query] = time, entry_axis
        store(hits.cell, query, cell)


@helper
def _exit_time(leg: _Leg, axis: int, index: int, size: int) -> float:
    """Returns when the leg leaves the aligned run of `size` cells around `index`."""
    border = (index & -size) + (size if leg.heading[axis] > 0 else 0)
    return time_to_reach(leg.course[axis], border - leg.origin[axis], leg.heading[axis], leg.start, leg.end)


@helper
def _exit_times(leg: _Leg, cell: Vector, size: int) -> Point:
    times = ZERO
    for axis in range(3):
        times = _with_time(times, axis, _exit_time(leg, axis, cell[axis], size))
    return times


@helper
def _leap(leg: _Leg, cell: Vector) -> Vector:
    """Returns a cell just before the leg leaves this chunk, so that ties fall as they do cell by cell."""
    exits = _exit_times(leg, cell, CHUNK_SIZE)
    offset = _offset_at(leg, min(exits[_soonest(exits)], leg.end))
    ahead = _cell_toward(moved(leg.origin, offset, 1.0), leg.heading, -SKIN)
    for axis in range(3):
        heading = leg.heading[axis]
        room = ~cell[axis] & (CHUNK_SIZE - 1) if heading > 0 else cell[axis] & (CHUNK_SIZE - 1)
        steps = min(max((ahead[axis] - cell[axis]) * heading, 0), room)
        cell = _with_index(cell, axis, cell[axis] + steps * heading)
    return cell


@helper
def _meet(
    leg: _Leg, corner: Point, slope: Point, entry_axis: int, start: float, end: float
) -> tuple[float, Point]:
    """Returns when and with what normal the leg meets a cube or a wedge while it is in its cell."""
    entered = entry_axis != _NO_BORDER
    face = along_axis(entry_axis, -float(leg.heading[entry_axis])) if entered else ZERO
    if dot(slope, slope) == 0:
        return start, face
    x, y, z = leg.course
    rise = moved(moved(moved(ZERO, x, slope[0]), y, slope[1]), z, slope[2])
    level = dot(slope, plus_each(corner, 0.5))
    gap = value_at(rise, start) - level
    if gap < (-_ROUNDING if entered else -2 * SKIN):
        return start, face
    while True:
        turn = next_turn(rise, start, end)
        heading = trend(rise, start, turn)
        if entered and heading >= 0 and gap <= _ROUNDING:
            return start, face
        gap = value_at(rise, turn) - level
        if heading <= 0 and gap <= _ROUNDING:
            return min(time_to_reach(rise, level, -1, start, turn), turn), moved(ZERO, slope, math.sqrt(0.5))
        if turn >= end:
            return NEVER, ZERO
        start = turn


@helper
def _meet_pieces(
    ground: Ground, leg: _Leg, cell: Vector, packed: int, pieces: int
) -> tuple[float, Point, int]:
    """Returns when, with what normal and on which side the leg first meets the pieces of a shaped cell."""
    first, side = (NEVER, word(0)), word(SIDE_A)
    for number in range(pieces):
        piece = piece_at(ground, packed, number)
        entry = _entry_into(leg, cell, piece)
        if entry < first:
            first, side = entry, piece[SIDE]
    time, axis = first
    if time < leg.start == 0:
        return 0.0, ZERO, side
    return max(time, leg.start), along_axis(axis, -float(leg.heading[axis])), side


@routine
def _entry_into(leg: _Leg, cell: Vector, piece: Piece) -> tuple[float, int]:
    """Returns the time and the axis at which the leg enters a piece. Such pairs order ties as cells do.

    The time is NEVER if it does not, and before the leg's start if it starts inside.
    """
    enter, leave = (-NEVER, word(0)), (NEVER, word(0))
    for axis in range(3):
        low = cell[axis] + piece[axis] / SIXTEENTHS - leg.origin[axis]
        high = cell[axis] + piece[axis + 3] / SIXTEENTHS - leg.origin[axis]
        if leg.heading[axis]:
            near, far = (low, high) if leg.heading[axis] > 0 else (high, low)
            entry, exit_ = (_crossing_time(leg, axis, near), axis), (_crossing_time(leg, axis, far), axis)
            enter, leave = entry if entry > enter else enter, exit_ if exit_ < leave else leave
        elif not low <= value_at(leg.course[axis], leg.start) < high:
            return NEVER, word(0)
    return enter if enter < leave and leave[0] >= leg.start else (NEVER, word(0))


@helper
def _crossing_time(leg: _Leg, axis: int, level: float) -> float:
    """Returns when the leg crosses a plane. One that it starts past counts as crossed just before."""
    past = (value_at(leg.course[axis], leg.start) - level) * leg.heading[axis]
    if past > (0.0 if leg.start else -SKIN):
        return leg.start - 1 - past
    return time_to_reach(leg.course[axis], level, leg.heading[axis], leg.start, leg.end)


@routine
def _surface_at_start(ground: Ground, leg: _Leg, targets: MaterialTable) -> tuple[bool, Point]:
    """Returns whether the normal at the origin is known, and that normal.

    It points to open space that the origin borders, and is zero if the origin is buried. It is not known
    while a chunk is missing.
    """
    x, y, z = leg.heading
    back = -1 if x >= 0 else 1, -1 if y >= 0 else 1, -1 if z >= 0 else 1
    # In sixteenths, as the faces of shapes lie between those.
    origin, nudge = moved(ZERO, leg.origin, SIXTEENTHS), SKIN * SIXTEENTHS
    ahead, behind = _cell_toward(origin, leg.heading, nudge), _cell_toward(origin, back, nudge)
    # Neighbours across a face come first, floors before walls; then those across an edge or the corner.
    for x, y, z in ((0, 1, 0), (1, 0, 0), (0, 0, 1), (1, 1, 0), (0, 1, 1), (1, 0, 1), (1, 1, 1)):
        probe = behind[0] if x else ahead[0], behind[1] if y else ahead[1], behind[2] if z else ahead[2]
        cell = probe[0] // SIXTEENTHS, probe[1] // SIXTEENTHS, probe[2] // SIXTEENTHS
        packed = cell_at(ground, cell)
        pieces = MISSING if packed == MISSING else cut_cell(ground, cell, packed, targets)
        if pieces == MISSING:
            return False, ZERO
        slope = slope_of(packed, targets)
        gap = -dot(slope, plus_each(corner_from(leg.origin, cell), 0.5))
        if not _is_in_pieces(ground, packed, pieces, probe) or (dot(slope, slope) > 0 and gap >= -2 * SKIN):
            axis = 1 if probe[1] != ahead[1] else 0 if probe[0] != ahead[0] else 2
            if probe[axis] != ahead[axis]:
                return True, along_axis(axis, float(back[axis]))
    return True, ZERO


@helper
def _is_in_pieces(ground: Ground, packed: int, pieces: int, sixteenth: Vector) -> bool:
    x, y, z = sixteenth[0] % SIXTEENTHS, sixteenth[1] % SIXTEENTHS, sixteenth[2] % SIXTEENTHS
    for number in range(pieces):
        x0, y0, z0, x1, y1, z1, _ = piece_at(ground, packed, number)
        if x0 <= x < x1 and y0 <= y < y1 and z0 <= z < z1:
            return True
    return False


@helper
def _record(hits: Hits, query: int, leg: _Leg, cell: Vector, time: float, normal: Point) -> None:
    hits.time[query] = time
    store(hits.cell, query, cell)
    store(hits.normal, query, normal)
    store(hits.point, query, moved(leg.origin, _offset_at(leg, time), 1.0))
    for axis in range(3):
        # Exactly on the face, whatever was rounded on the way.
        if abs(normal[axis]) == 1:
            hits.point[query, axis] = np.rint(hits.point[query, axis] * SIXTEENTHS) / SIXTEENTHS


@helper
def _offset_at(leg: _Leg, time: float) -> Point:
    x, y, z = leg.course
    return value_at(x, time), value_at(y, time), value_at(z, time)


@helper
def _length_until(leg: _Leg, time: float) -> float:
    """Returns the leg's length up to a time, by Gauss-Legendre quadrature, as a leg has no cusp."""
    x, y, z = leg.course
    if x[1] == y[1] == z[1] == x[2] == y[2] == z[2] == 0:
        return length_of((x[0], y[0], z[0])) * time
    half_span = (time - leg.start) / 2
    length = 0.0
    for node in range(len(_NODES)):
        at = leg.start + half_span * (1 + _NODES[node])
        length += half_span * _WEIGHTS[node] * length_of((rate_at(x, at), rate_at(y, at), rate_at(z, at)))
    return length


@helper
def _cell_toward(point: Point, heading: Vector, nudge: float) -> Vector:
    return (
        math.floor(point[0] + heading[0] * nudge),
        math.floor(point[1] + heading[1] * nudge),
        math.floor(point[2] + heading[2] * nudge),
    )


@helper
def _same_chunk(cell: Vector, chunk: Vector) -> bool:
    x, y, z = chunk_around(cell)
    return x == chunk[0] and y == chunk[1] and z == chunk[2]


@helper
def _soonest(times: Point) -> int:
    return 0 if times[0] <= times[1] and times[0] <= times[2] else 1 if times[1] <= times[2] else 2


@helper
def _with_index(cell: Vector, axis: int, index: int) -> Vector:
    return index if axis == 0 else cell[0], index if axis == 1 else cell[1], index if axis == 2 else cell[2]


@helper
def _with_time(times: Point, axis: int, time: float) -> Point:
    return time if axis == 0 else times[0], time if axis == 1 else times[1], time if axis == 2 else times[2]
