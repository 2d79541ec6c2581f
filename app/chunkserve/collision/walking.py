"""Moves a character's box: along walls, up ramps and steps, and never down a slope by itself.

A move is cut into strides. A stride goes straight until it touches something. What is left of it is then
split: its level part slides and climbs, and its vertical part only stops, which is why a slope holds.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.escape import SEARCH_CELLS, Cases, empty_cases, find_way_out
from chunkserve.collision.ground import MISSING, Ground, MaterialTables, chunk_around
from chunkserve.collision.hits import HIT, SKIN, WAITING, Hits, await_chunk
from chunkserve.collision.obstacles import Mover, Obstacles, cast_box, distance_to_clear, list_obstacles
from chunkserve.collision.vectors import (
    ZERO,
    Floats,
    Point,
    Points,
    WritableIntegers,
    WritablePoints,
    dot,
    length_of,
    load,
    minus,
    moved,
    store,
)
from chunkserve.compiler.jit import helper, kernel, routine
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import MIN_CELL_Y

MAX_BODY_HALF_EXTENT = 8
MAX_STEP_HEIGHT = 8
# A box this near the ground stands on it.
FOOTING_CELLS = 0.001

LEVEL_STRIDE, _VERTICAL_STRIDE = 0.5, 1.0
_SLIDES = 8
# How far into a wall the box is put to find the wall's top.
_PROBE_CELLS = 8 * SKIN
# Past this a call returns with its moves still waiting, so that other batches get a turn.
_CELLS_PER_CALL = 1 << 18
_NOT_STARTED = -1
_UP = (0.0, 1.0, 0.0)


class Walks(NamedTuple):
    """A batch of boxes that walk, with one in each row."""

    origin: Points
    motion: Points
    half_extents: Points
    step_height: Floats
    targets_row: Integers
    stride_count: Integers
    # About how many cells each stride looks at.
    stride_cells: Integers

    @classmethod
    def of(
        cls, origin: Points, motion: Points, half_extents: Points, step_height: Floats, targets_row: Integers
    ) -> "Walks":
        x, y, z = np.abs(motion).T
        stride_count = np.ceil(np.maximum(np.hypot(x, z) / LEVEL_STRIDE, y / _VERTICAL_STRIDE)).clip(1)
        width, height, depth = 2 * half_extents.T + 2
        stride_cells = width * depth * (height + 2 * step_height)
        counts = stride_count.astype(np.int64), stride_cells.astype(np.int64)
        return cls(origin, motion, half_extents, step_height, targets_row, *counts)


class Strides(NamedTuple):
    """How far each walk has come, and room to work in. `Hits` holds each walk's normal."""

    taken: WritableIntegers
    # The length of each way out of the ground, rounded up.
    way_out_cells: WritableIntegers
    offset: WritablePoints
    grounded: Annotated[NDArray[np.bool_], 1]
    obstacles: Obstacles
    cases: Cases

    @classmethod
    def at_start(cls, count: int) -> "Strides":
        taken, way_out_cells = np.full(count, _NOT_STARTED), np.zeros(count, np.int64)
        return cls(
            taken,
            way_out_cells,
            np.zeros((count, 3)),
            np.zeros(count, bool),
            Obstacles.empty(),
            empty_cases(),
        )


class _Walker(NamedTuple):
    """A box, and the obstacles that one stride can meet."""

    half_extents: Point
    step_height: float
    obstacles: Obstacles
    obstacle_count: int


@kernel
def walk_boxes(
    ground: Ground, walks: Walks, target_tables: MaterialTables, strides: Strides, hits: Hits
) -> None:
    """Takes the waiting walks to their ends, in order, until one needs a chunk that `ground` lacks.

    All then wait for that chunk. A stride needs several at once, and they might not fit for all walks.
    """
    cells_left = _CELLS_PER_CALL
    for query in range(len(walks.origin)):
        targets = target_tables[walks.targets_row[query]]
        mover = Mover(load(walks.origin, query), load(walks.half_extents, query), targets)
        while hits.status[query] == WAITING:
            # A call that only ends its turn must name some chunk too.
            x, y, z = mover.origin
            store(ground.awaited_chunk, 0, chunk_around((int(x), int(y), int(z))))
            if strides.taken[query] == _NOT_STARTED:
                went_on, way = find_way_out(
                    ground, mover, strides.obstacles, strides.cases, strides.offset[query, 1]
                )
                store(strides.offset, query, way)
                # The part of a rise that is under the world is skipped, so it costs nothing.
                length = math.ceil(max(length_of(way) - max(MIN_CELL_Y - y, 0.0), 0.0))
                strides.way_out_cells[query] = length
                cells_left -= (length + SEARCH_CELLS) * walks.stride_cells[query] if length else 0
            else:
                obstacle_count = _take_stride(ground, mover, walks, strides, hits, query)
                went_on = obstacle_count != MISSING
                cells_left -= max(walks.stride_cells[query], obstacle_count)
            strides.taken[query] += went_on
            if not went_on or cells_left < 0:
                for waiting in range(query, len(walks.origin)):
                    await_chunk(ground, hits, waiting)
                return


@helper
def _take_stride(ground: Ground, mover: Mover, walks: Walks, strides: Strides, hits: Hits, query: int) -> int:
    """Takes a walk's next stride. Returns how many obstacles were near it, or MISSING."""
    motion, stride_count = load(walks.motion, query), walks.stride_count[query]
    stride, center = moved(ZERO, motion, 1 / stride_count), load(strides.offset, query)
    # A slide can turn the stride any way, and a climb can take it up a ramp, a step and another ramp.
    level = length_of((stride[0], 0.0, stride[2])) + FOOTING_CELLS
    reach = level, abs(stride[1]) + walks.step_height[query] + 2 * level, level
    count = list_obstacles(ground, mover, minus(center, reach), moved(center, reach, 1.0), strides.obstacles)
    if count == MISSING:
        return MISSING
    walker = _Walker(mover.half_extents, walks.step_height[query], strides.obstacles, count)
    center, normal = _stride(walker, center, stride)
    store(strides.offset, query, center)
    if _is_contact(normal) and normal[1] <= 0:
        store(hits.normal, query, normal)
    if strides.taken[query] + 1 == stride_count:
        _, normal = _cast(walker, center, (0.0, -FOOTING_CELLS, 0.0))
        if _is_contact(normal):
            strides.grounded[query] = True
            store(hits.normal, query, normal)
        hits.status[query] = HIT
    return count


@helper
def _stride(walker: _Walker, center: Point, stride: Point) -> tuple[Point, Point]:
    """Returns where a stride ends, and the normal of the last wall or ceiling that was in its way."""
    share, normal = _cast(walker, center, stride)
    center = moved(center, stride, share)
    if not _is_contact(normal):
        return center, ZERO
    x, y, z = moved(ZERO, stride, 1 - share)
    center, ceiling = _go_vertically(walker, center, max(y, 0.0))
    end, wall = _go_level(walker, center, (x, 0.0, z))
    # What a climb gained is given back, as far as there is nothing to stand on.
    end, _ = _go_vertically(walker, end, min(y, 0.0) - (end[1] - center[1]))
    return end, ceiling if _is_contact(ceiling) else wall


@helper
def _go_level(walker: _Walker, center: Point, wanted: Point) -> tuple[Point, Point]:
    """Returns where a level motion ends, and the last wall. A ramp takes nothing from the level speed."""
    motion, left, wall, ramp = wanted, 1.0, ZERO, ZERO
    highest_y = center[1] + walker.step_height + length_of(wanted)
    for _ in range(_SLIDES):
        share, normal = _cast(walker, center, moved(ZERO, motion, left))
        center, left = moved(center, motion, left * share), left * (1 - share)
        if not _is_contact(normal):
            break
        motion = motion[0], 0.0, motion[2]
        if normal[1] > 0:
            motion, ramp = (motion[0], -dot(normal, motion) / normal[1], motion[2]), normal
            continue
        # Under a flat ceiling it is the ramp that can be climbed no further.
        facing = _level_unit(ramp if normal[1] == -1 else normal)
        rise = _step_up(walker, center, moved(ZERO, facing, -1.0), highest_y)
        if rise == 0:
            rise = _step_up(walker, center, _level_unit(motion), highest_y)
        if rise > 0:
            center = moved(center, _UP, rise)
        else:
            motion, wall = moved(wanted, facing, -min(dot(wanted, facing), 0.0)), facing
    return center, wall


@routine
def _step_up(walker: _Walker, center: Point, ahead: Point, highest_y: float) -> float:
    """Returns how far the box must rise to go ahead, or 0 if it may not.

    The step is measured from the ground below, so a jump gains nothing by it.
    """
    fall_share, _ = _cast(walker, center, (0.0, -walker.step_height, 0.0))
    allowed = min(walker.step_height * (1 - fall_share), highest_y - center[1])
    probe, rise = moved(center, ahead, _PROBE_CELLS), 0.0
    while rise <= allowed + 2 * _PROBE_CELLS:
        lifted = moved(probe, _UP, rise)
        further = distance_to_clear(walker.obstacles, walker.obstacle_count, walker.half_extents, lifted, _UP)
        if further == 0:
            return 0.0 if _is_contact(_cast(walker, center, (0.0, rise, 0.0))[1]) else rise
        rise += further
    return 0.0


@helper
def _go_vertically(walker: _Walker, center: Point, distance: float) -> tuple[Point, Point]:
    share, normal = _cast(walker, center, (0.0, distance, 0.0))
    return moved(center, _UP, distance * share), normal


@helper
def _cast(walker: _Walker, center: Point, motion: Point) -> tuple[float, Point]:
    return cast_box(walker.obstacles, walker.obstacle_count, walker.half_extents, center, motion)


@helper
def _level_unit(vector: Point) -> Point:
    length = length_of((vector[0], 0.0, vector[2]))
    return (vector[0] / length, 0.0, vector[2] / length) if length else ZERO


@helper
def _is_contact(normal: Point) -> bool:
    return dot(normal, normal) > 0
