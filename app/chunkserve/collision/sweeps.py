"""Sweeps boxes and spheres through the ground. An overlap test is a sweep that does not move.

A sweep meets a chunk no later than any cell in it. So its chunks are listed in the order that it meets them,
before any is read, and the search ends at the first that cannot beat the best contact so far.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.contacts import (
    OVERLAPPING,
    Body,
    Obstacle,
    contact_point,
    first_contact,
    passage,
    touching_time,
    way_out,
)
from chunkserve.collision.cubics import NEVER
from chunkserve.collision.ground import MISSING, NOTHING_TO_HIT, Ground, MaterialTables, cell_in, find_chunk
from chunkserve.collision.hits import MISS, WAITING, Hits, await_chunk, corner_from, record_part
from chunkserve.collision.pieces import SIDE, cut_cell, load_piece, obstacle_of, piece_at
from chunkserve.collision.vectors import (
    ZERO,
    Floats,
    Point,
    Points,
    WritableFloats,
    WritableIntegerRows,
    WritableIntegers,
    length_of,
    load,
    minus,
    moved,
    plus_each,
    store,
)
from chunkserve.compiler.jit import helper, kernel, routine
from chunkserve.voxels.arrays import Integers, MaterialTable
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE, Vector

# Past this a call returns with its sweeps still waiting, so that other batches get a turn.
_CELLS_PER_CALL = 1 << 17
_CHUNK_EDGES = (float(CHUNK_SIZE),) * 3
_SAME_TIME = 1e-10
# Among obstacles equally near, the cell whose middle is nearest wins: a slope, not the cube under its edge.
_MIDDLE_WEIGHT = 1e-7


class Sweeps(NamedTuple):
    """A batch of boxes and spheres that move in straight lines, with one in each row."""

    origin: Points
    direction: Points  # of unit length, or zero
    max_distance: Floats
    half_extents: Points
    is_sphere: Annotated[NDArray[np.bool_], 1]
    targets_row: Integers


class Stops(NamedTuple):
    """The chunks that sweeps pass through, each with its `Contact`."""

    query: WritableIntegers
    chunk: WritableIntegerRows
    time: WritableFloats
    center_distance: WritableFloats


class Search(NamedTuple):
    """The state of a batch of sweeps: the best contact of each so far. `Hits` holds its cell and normal."""

    stops: Stops
    next_stop: WritableIntegers
    time: WritableFloats
    center_distance: WritableFloats
    packed_cell: WritableIntegers
    piece: WritableIntegerRows


def plan_search(sweeps: Sweeps, max_chunks: int) -> Search | None:
    """Returns a search at its start, or None if the sweeps pass through more than `max_chunks` in all."""
    stops = Stops(
        np.empty(max_chunks, np.int64), np.empty((max_chunks, 3), np.int64), *np.empty((2, max_chunks))
    )
    count = _list_stops(sweeps, stops)
    if count > max_chunks:
        return None
    order = np.lexsort((stops.center_distance[:count], stops.time[:count], stops.query[:count]))
    stops = Stops(stops.query[order], stops.chunk[order], stops.time[order], stops.center_distance[order])
    queries = len(sweeps.origin)
    first_stop = np.searchsorted(stops.query, np.arange(queries))
    time, center_distance = np.full((2, queries), NEVER)
    packed_cell, piece = np.zeros(queries, np.int64), np.zeros((queries, SIDE + 1), np.int64)
    return Search(stops, first_stop, time, center_distance, packed_cell, piece)


@kernel
def _list_stops(sweeps: Sweeps, stops: Stops) -> int:
    """Fills `stops`. Returns their number, or one more than there is room for."""
    count = 0
    for query in range(len(sweeps.origin)):
        body, origin, end = _body_of(sweeps, query), load(sweeps.origin, query), sweeps.max_distance[query]
        for x in _indices(body, origin, 0, (0.0, end), CHUNK_SHIFT):
            x_span = _span_at(body, origin, 0, (0.0, end), CHUNK_SHIFT, x)
            for z in _indices(body, origin, 2, x_span, CHUNK_SHIFT):
                z_span = _span_at(body, origin, 2, x_span, CHUNK_SHIFT, z)
                for y in _indices(body, origin, 1, z_span, CHUNK_SHIFT):
                    corner = corner_from(origin, (x << CHUNK_SHIFT, y << CHUNK_SHIFT, z << CHUNK_SHIFT))
                    contact = first_contact(body, Obstacle(corner, _CHUNK_EDGES, ZERO), end)
                    if contact.time == NEVER:
                        continue
                    if count == len(stops.query):
                        return count + 1
                    stops.query[count] = query
                    stops.time[count] = contact.time
                    stops.center_distance[count] = contact.center_distance
                    store(stops.chunk, count, (x, y, z))
                    count += 1
    return count


@kernel
def search_sweeps(
    ground: Ground, sweeps: Sweeps, target_tables: MaterialTables, search: Search, hits: Hits
) -> None:
    """Takes each waiting sweep to its first contact, its end, or the next chunk that `ground` lacks."""
    stops, cells_left = search.stops, _CELLS_PER_CALL
    for query in range(len(sweeps.origin)):
        targets = target_tables[sweeps.targets_row[query]]
        while hits.status[query] == WAITING:
            stop = search.next_stop[query]
            if stop == len(stops.query) or stops.query[stop] != query:
                _finish(sweeps, targets, search, hits, query)
            elif _beats(search, query, stops.time[stop], stops.center_distance[stop]):
                chunk = load(stops.chunk, stop)
                slot = find_chunk(ground, chunk, targets)
                if slot == MISSING or (slot != NOTHING_TO_HIT and cells_left < 0):
                    store(hits.awaited_chunk, query, chunk)
                    break
                if slot != NOTHING_TO_HIT:
                    visited = _search_chunk(ground, slot, chunk, sweeps, targets, search, hits, query)
                    if visited == MISSING:
                        await_chunk(ground, hits, query)
                        break
                    cells_left -= visited
            search.next_stop[query] += 1


@helper
def _search_chunk(
    ground: Ground,
    slot: int,
    chunk: Vector,
    sweeps: Sweeps,
    targets: MaterialTable,
    search: Search,
    hits: Hits,
    query: int,
) -> int:
    """Looks for a better contact in one chunk. Returns how many cells and pieces it saw, or MISSING."""
    body, origin = _body_of(sweeps, query), load(sweeps.origin, query)
    end, visited = _end_time(sweeps, search, query), 0
    for x in _cells_within(chunk[0], _indices(body, origin, 0, (0.0, end), 0)):
        x_span = _span_at(body, origin, 0, (0.0, end), 0, x)
        for z in _cells_within(chunk[2], _indices(body, origin, 2, x_span, 0)):
            z_span = _span_at(body, origin, 2, x_span, 0, z)
            for y in _cells_within(chunk[1], _indices(body, origin, 1, z_span, 0)):
                packed = cell_in(ground, slot, (x, y, z))
                pieces = cut_cell(ground, (x, y, z), packed, targets)
                if pieces == MISSING:
                    return MISSING
                visited += max(pieces, 1)
                for number in range(pieces):
                    piece, corner = piece_at(ground, packed, number), corner_from(origin, (x, y, z))
                    time, normal, distance = first_contact(
                        body, obstacle_of(piece, corner, packed, targets), end
                    )
                    if time == NEVER:
                        continue
                    from_middle = moved(plus_each(corner, 0.5), body.direction, -max(time, 0.0))
                    distance += _MIDDLE_WEIGHT * length_of(from_middle)
                    if _beats(search, query, time, distance):
                        search.time[query] = time
                        search.center_distance[query] = distance
                        search.packed_cell[query] = packed
                        for field in range(len(piece)):
                            search.piece[query, field] = piece[field]
                        store(hits.cell, query, (x, y, z))
                        store(hits.normal, query, normal)
                        end = _end_time(sweeps, search, query)
    return visited


@helper
def _finish(sweeps: Sweeps, targets: MaterialTable, search: Search, hits: Hits, query: int) -> None:
    time, packed = search.time[query], search.packed_cell[query]
    if time == NEVER:
        hits.status[query] = MISS
        return
    body, origin = _body_of(sweeps, query), load(sweeps.origin, query)
    piece, corner = load_piece(search.piece, query), corner_from(origin, load(hits.cell, query))
    obstacle = obstacle_of(piece, corner, packed, targets)
    if time == OVERLAPPING:
        hits.depth[query], normal = way_out(body, obstacle)
        store(hits.normal, query, normal)
    else:
        hits.distance[query] = touching_time(body, obstacle, time, load(hits.normal, query))
    point = contact_point(body, obstacle, moved(ZERO, body.direction, hits.distance[query]))
    store(hits.point, query, moved(origin, point, 1.0))
    record_part(hits, query, packed, targets, minus(point, corner), piece[SIDE])


@helper
def _body_of(sweeps: Sweeps, query: int) -> Body:
    return Body(sweeps.is_sphere[query], load(sweeps.half_extents, query), load(sweeps.direction, query))


@helper
def _beats(search: Search, query: int, time: float, center_distance: float) -> bool:
    if abs(time - search.time[query]) <= _SAME_TIME:
        return bool(center_distance < search.center_distance[query])
    return bool(time < search.time[query])


@helper
def _end_time(sweeps: Sweeps, search: Search, query: int) -> float:
    return float(min(sweeps.max_distance[query], max(search.time[query] + _SAME_TIME, 0.0)))


@routine
def _indices(body: Body, origin: Point, axis: int, span: tuple[float, float], shift: int) -> range:
    """Returns the slabs, 2^shift cells thick, that the body's bounding box crosses in a span of time."""
    enter, leave = span
    if enter > leave:
        return range(0, 0)
    first, last = body.direction[axis] * enter, body.direction[axis] * leave
    low = math.floor(origin[axis] + (min(first, last) - body.half_extents[axis]))
    high = math.floor(origin[axis] + (max(first, last) + body.half_extents[axis]))
    return range(low >> shift, (high >> shift) + 1)


@routine
def _span_at(
    body: Body, origin: Point, axis: int, span: tuple[float, float], shift: int, index: int
) -> tuple[float, float]:
    """Returns the part of a span of time in which the body's bounding box is in one slab."""
    low = (index << shift) - origin[axis] - body.half_extents[axis]
    high = ((index + 1) << shift) - origin[axis] + body.half_extents[axis]
    return passage(low, high, body.direction[axis], span[0], span[1])


@helper
def _cells_within(chunk_index: int, cells: range) -> range:
    return range(
        max(cells.start, chunk_index << CHUNK_SHIFT), min(cells.stop, (chunk_index + 1) << CHUNK_SHIFT)
    )
