"""Finds the paths of a batch, one after the other. Each goes through stages, and can wait in any of them."""

import math
from typing import NamedTuple

import numpy as np

from chunkserve.collision.ground import MISSING, Ground, MaterialTables, chunk_around
from chunkserve.collision.hits import HIT, MISS, WAITING, Hits, await_chunk, corner_from
from chunkserve.collision.path_search import (
    FOUND,
    GOING_ON,
    MAX_PLACES,
    PATH_REACH_CELLS,
    Places,
    search,
    start_search,
    write_way,
)
from chunkserve.collision.straightening import farthest_in_line, pull_corner
from chunkserve.collision.treading import ARRIVED, Character, Spans, tread
from chunkserve.collision.vectors import (
    ZERO,
    Floats,
    Point,
    Points,
    WritableIntegers,
    WritablePoints,
    load,
    minus,
    store,
)
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import CHUNK_SIZE

# How far an origin may be above the ground, and how far a goal that can be reached may be above it or in it.
ORIGIN_FALL_CELLS, GOAL_FALL_CELLS, GOAL_RISE_CELLS = 32.0, 2.0, 1.0

# Past this a call returns with its paths still waiting, so that other batches get a turn.
_CELLS_PER_CALL = 1 << 19
_STARTING, _SEARCHING, _SKIPPING, _PULLING, _PULLING_AGAIN, _DONE = range(6)
# The items of `Workspace.state`. A stage has read the way's points up to _READ, and kept them up to _KEPT.
_STAGE, _IS_COMPLETE, _IS_GOAL_ON_GROUND, _COUNT, _READ, _KEPT = range(6)


class Trips(NamedTuple):
    """A batch of characters that look for a path, with one in each row. No origin is in the ground."""

    origin: Points
    goal: Points
    half_extents: Points
    step_height: Floats
    max_drop: Floats
    targets_row: Integers


class Workspace(NamedTuple):
    """The state of the one path that is being worked on."""

    state: WritableIntegers
    # One row: where the character would stand at its goal.
    goal: WritablePoints
    way: WritablePoints
    places: Places
    spans: Spans

    @classmethod
    def empty(cls) -> "Workspace":
        return cls(
            np.zeros(6, np.int64), np.zeros((1, 3)), np.empty((MAX_PLACES, 3)), Places.empty(), Spans.empty()
        )


@kernel
def find_paths(
    ground: Ground,
    trips: Trips,
    target_tables: MaterialTables,
    workspace: Workspace,
    hits: Hits,
    points: WritablePoints,
    point_counts: WritableIntegers,
) -> None:
    """Works on the waiting paths in order, until one needs a chunk that `ground` lacks.

    A complete path is a HIT. Those that end in this call are written to `points`, one after the other, which
    must have room for MAX_PLACES.
    """
    state, work, cells_left, written = workspace.state, workspace.spans.work, _CELLS_PER_CALL, 0
    for query in range(len(trips.origin)):
        x, y, z = load(trips.origin, query)
        base, targets = (math.floor(x), math.floor(y), math.floor(z)), target_tables[trips.targets_row[query]]
        body = base, load(trips.half_extents, query), trips.step_height[query], trips.max_drop[query], targets
        while hits.status[query] == WAITING:
            character = Character(*body, state[_STAGE] > _SEARCHING)
            # A call that only ends its turn must name some chunk too.
            store(ground.awaited_chunk, 0, chunk_around(base))
            if cells_left <= 0:
                went_on = False
            elif state[_STAGE] == _STARTING:
                went_on = _start(ground, character, workspace, (x, y, z), load(trips.goal, query))
                cells_left -= work[0]
            elif state[_STAGE] != _DONE:
                until_work = work[0] + cells_left
                if state[_STAGE] == _SEARCHING:
                    went_on = _search(ground, character, workspace, until_work)
                else:
                    went_on = _straighten(ground, character, workspace)
                cells_left = until_work - work[0]
            else:
                went_on = written + state[_COUNT] <= len(points)
                if went_on:
                    for number in range(state[_COUNT]):
                        for axis in range(3):
                            points[written + number, axis] = base[axis] + workspace.way[number, axis]
                    point_counts[query], hits.status[query] = (
                        state[_COUNT],
                        HIT if state[_IS_COMPLETE] else MISS,
                    )
                    written, state[_STAGE] = written + state[_COUNT], _STARTING
            if not went_on:
                for waiting in range(query, len(trips.origin)):
                    await_chunk(ground, hits, waiting)
                return


@helper
def _start(ground: Ground, character: Character, workspace: Workspace, origin: Point, goal: Point) -> bool:
    """Puts both ends on the ground, and starts the search. Returns False if it has to wait for a chunk."""
    base, half_extents, _, _, targets, _ = character
    start, end = minus(ZERO, corner_from(origin, base)), minus(ZERO, corner_from(goal, base))
    size = ground.size_chunks * CHUNK_SIZE
    end = _on_near_lap(end[0], start[0], size), end[1], _on_near_lap(end[2], start[2], size)
    spans, state = workspace.spans, workspace.state
    spans.work[0] = state[_IS_COMPLETE] = state[_COUNT] = 0
    falling = Character(base, half_extents, 0.0, ORIGIN_FALL_CELLS, targets, False)
    at_start, start_y, _ = tread(ground, falling, spans, start, start)
    if at_start != ARRIVED:
        state[_STAGE] = _STARTING if at_start == MISSING else _DONE
        return at_start != MISSING
    settling = Character(base, half_extents, GOAL_RISE_CELLS, GOAL_FALL_CELLS, targets, False)
    at_end, end_y, _ = tread(ground, settling, spans, end, end)
    state[_IS_GOAL_ON_GROUND] = at_end == ARRIVED
    if at_end != ARRIVED and at_end != MISSING:
        # A search for a goal in the air would use up its whole budget, so it is for the ground under that.
        at_end, end_y, _ = tread(ground, falling, spans, end, end)
    if at_end == MISSING:
        return False
    end = end[0], end_y if at_end == ARRIVED else end[1], end[2]
    store(workspace.goal, 0, end)
    start_search(workspace.places, character, (start[0], start_y, start[2]), end)
    state[_STAGE] = _SEARCHING
    return True


@helper
def _on_near_lap(goal: float, start: float, size: int) -> float:
    """Moves a goal that is out of reach by whole laps of the world, to where it is nearest."""
    return (
        goal
        if abs(goal - start) <= PATH_REACH_CELLS
        else goal - size * math.floor((goal - start) / size + 0.5)
    )


@helper
def _search(ground: Ground, character: Character, workspace: Workspace, until_work: int) -> bool:
    state, places = workspace.state, workspace.places
    outcome = search(ground, character, workspace.spans, places, load(workspace.goal, 0), until_work)
    if outcome != MISSING and outcome != GOING_ON:
        state[_IS_COMPLETE] = state[_IS_GOAL_ON_GROUND] if outcome == FOUND else 0
        state[_COUNT] = write_way(places, workspace.way)
        state[_STAGE], state[_READ], state[_KEPT] = _SKIPPING, 0, 0
    return outcome != MISSING


@helper
def _straighten(ground: Ground, character: Character, workspace: Workspace) -> bool:
    """Deals with the way's next point. Returns False if it has to wait for a chunk."""
    state, way, spans = workspace.state, workspace.way, workspace.spans
    read, kept, last = state[_READ], state[_KEPT], state[_COUNT] - 1
    if read == last:
        state[_STAGE], state[_COUNT], state[_READ], state[_KEPT] = state[_STAGE] + 1, kept + 1, 0, 0
        return True
    if state[_STAGE] == _SKIPPING:
        read = farthest_in_line(ground, character, spans, way, read, last + 1)
        if read == MISSING:
            return False
        point, is_kept = load(way, read), True
    elif read + 1 == last:
        read, point, is_kept = last, load(way, last), True
    else:
        read += 1
        outcome, point = pull_corner(
            ground, character, spans, load(way, kept), load(way, read), load(way, read + 1)
        )
        if outcome == MISSING:
            return False
        is_kept = outcome != ARRIVED
    if is_kept:
        store(way, kept + 1, point)
    state[_READ], state[_KEPT] = read, kept + is_kept
    return True
