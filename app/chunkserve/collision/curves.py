"""Traces rays, arcs and Bézier curves: points that move along a polynomial of degree three at most.

A path is cut at its extrema into legs. Along a leg each coordinate only grows or only shrinks, so the leg's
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
    cell_in,
    chunk_around,
    find_chunk,
    is_target,
    slope_of,
)
from chunkserve.collision.hits import MISS, SKIN, WAITING, Hits, corner_from, record_prism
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
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.arrays import Integers, MaterialTable
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector

# In place of the axis across which a path came into its cell.
_NOT_STARTED, _NO_BORDER = -2, -1
_ROUNDING = 1e-11
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)

Course = tuple[Cubic, Cubic, Cubic]


class Paths(NamedTuple):
    """A batch of paths. Path i is at origin + Σ terms[i, k]·t^(k+1), for t from 0 to `end_time`."""

    origin: Points
    terms: Annotated[NDArray[np.float64], 3]
    end_time: Floats
    targets_row: Integers


class Progress(NamedTuple):
    """How far each path has been traced. `Hits` holds the rest of that: its time, distance and cell."""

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
def trace_paths(
    ground: Ground, paths: Paths, target_tables: MaterialTables, progress: Progress, hits: Hits
) -> None:
    """Takes each waiting path to its hit, its end, or the next chunk that `ground` lacks."""
    for query in range(len(paths.end_time)):
        targets = target_tables[paths.targets_row[query]]
        while hits.status[query] == WAITING:
            leg = _leg_from(paths, query, progress.leg_start[query])
            if progress.entry_axis[query] == _NOT_STARTED:
                progress.entry_axis[query] = _NO_BORDER
                store(hits.cell, query, _cell_toward(leg.origin, leg.heading, SKIN))
            if not _follow_leg(ground, leg, targets, progress, hits, query):
                break
            hits.distance[query] += _length_until(leg, hits.time[query])
            progress.leg_start[query] = leg.end
            progress.entry_axis[query] = _NO_BORDER
            if hits.status[query] == WAITING and leg.end >= paths.end_time[query]:
                hits.status[query] = MISS


@helper
def _leg_from(paths: Paths, query: int, start: float) -> _Leg:
    terms = paths.terms[query]
    x = terms[0, 0], terms[1, 0], terms[2, 0]
    y = terms[0, 1], terms[1, 1], terms[2, 1]
    z = terms[0, 2], terms[1, 2], terms[2, 2]
    end = next_turn(x, start, next_turn(y, start, next_turn(z, start, paths.end_time[query])))
    heading = trend(x, start, end), trend(y, start, end), trend(z, start, end)
    return _Leg(load(paths.origin, query), (x, y, z), start, end, heading)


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
            store(hits.awaited_chunk, query, chunk)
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
                contact, normal = _meet(leg, corner, slope, entry_axis, time, min(exits[axis], leg.end))
                if contact != NEVER:
                    if contact == 0 and dot(normal, normal) == 0:
                        known, normal = _surface_at_start(ground, leg, targets, hits, query)
                        if not known:
                            return False
                    _record(hits, query, leg, cell, contact, normal)
                    record_prism(hits, query, packed, targets, minus(_offset_at(leg, contact), corner))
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
def _surface_at_start(
    ground: Ground, leg: _Leg, targets: MaterialTable, hits: Hits, query: int
) -> tuple[bool, Point]:
    """Returns whether the normal at the origin is known, and that normal.

    It points to open space that the origin borders, and is zero if the origin is buried. It is not known
    while a chunk is missing.
    """
    ahead = _cell_toward(leg.origin, leg.heading, SKIN)
    x, y, z = leg.heading
    back = -1 if x >= 0 else 1, -1 if y >= 0 else 1, -1 if z >= 0 else 1
    behind = _cell_toward(leg.origin, back, SKIN)
    # Neighbours across a face come first, floors before walls; then those across an edge or the corner.
    for x, y, z in ((0, 1, 0), (1, 0, 0), (0, 0, 1), (1, 1, 0), (0, 1, 1), (1, 0, 1), (1, 1, 1)):
        cell = behind[0] if x else ahead[0], behind[1] if y else ahead[1], behind[2] if z else ahead[2]
        slot = find_chunk(ground, chunk_around(cell), targets)
        if slot == MISSING:
            store(hits.awaited_chunk, query, chunk_around(cell))
            return False, ZERO
        packed = cell_in(ground, slot, cell) if slot != NOTHING_TO_HIT else 0
        slope = slope_of(packed, targets)
        gap = -dot(slope, plus_each(corner_from(leg.origin, cell), 0.5))
        if not is_target(packed, targets) or (dot(slope, slope) > 0 and gap >= -2 * SKIN):
            axis = 1 if cell[1] != ahead[1] else 0 if cell[0] != ahead[0] else 2
            if cell[axis] != ahead[axis]:
                return True, along_axis(axis, float(back[axis]))
    return True, ZERO


@helper
def _record(hits: Hits, query: int, leg: _Leg, cell: Vector, time: float, normal: Point) -> None:
    hits.time[query] = time
    store(hits.cell, query, cell)
    store(hits.normal, query, normal)
    store(hits.point, query, moved(leg.origin, _offset_at(leg, time), 1.0))
    for axis in range(3):
        # Exactly on the face, whatever was rounded on the way.
        if abs(normal[axis]) == 1:
            hits.point[query, axis] = cell[axis] + (normal[axis] > 0)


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
