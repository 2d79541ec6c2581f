"""The regions around a player: no gap, no overlap, and finer the nearer they are."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from chunkserve.compiler.jit import helper, kernel_with_gil
from chunkserve.errors import Problem
from chunkserve.lod.ordering import stable_order
from chunkserve.lod.regions import MAX_LEVEL, REACH_CHUNKS, SPAN_CHUNKS, Regions
from chunkserve.voxels.coordinates import (
    CHUNK_SIZE,
    MAX_CELL_Y,
    MAX_CHUNK_Y,
    MIN_CELL_Y,
    MIN_CHUNK_Y,
    Box,
    Vector,
)

MAX_RADIUS = 127
MAX_NEAR = 4
MIN_DETAIL, MAX_DETAIL = 4, 24

Anchor = Literal["world", "player"]
_ByLevel = tuple[int, int, int, int]


class ViewOptions(NamedTuple):
    """How far a view reaches, and in what detail.

    Each option is a keyword of the library, a parameter of the routes and a flag of `export`.
    """

    radius: Annotated[int, Field(ge=0, le=MAX_RADIUS, description="Chunks from the player.")] = 15
    near: Annotated[int, Field(ge=0, le=MAX_NEAR, description="Chunks that level 0 reaches.")] = 1
    detail: Annotated[
        int, Field(ge=MIN_DETAIL, le=MAX_DETAIL, description="Chunks that level 1 reaches.")
    ] = 16
    anchor: Annotated[Anchor, Field(description="What the lattice of regions is centred on.")] = "world"
    caves: Annotated[
        int, Field(ge=0, le=MAX_RADIUS, description="Chunks within which ground with no sky light is sent.")
    ] = MAX_RADIUS

    @property
    def drops_caves(self) -> bool:
        return self.caves < self.radius

    @property
    def anchor_player(self) -> bool:
        return self.anchor == "player"

    def check(self) -> None:
        if self.anchor_player and self.radius > self.detail:
            raise Problem(f"anchor=player needs radius ({self.radius}) to be at most detail ({self.detail})")


def plan_view(player_chunk: Vector, options: ViewOptions) -> Regions:
    """The regions of a view, nearest first."""
    anchor = player_chunk if options.anchor_player else (0, 0, 0)
    split_within = (-1, options.near, options.detail, 3 * options.detail)
    return _subdivide(player_chunk, anchor, options.radius, split_within)


def _largest_span(options: ViewOptions) -> int:
    return SPAN_CHUNKS[1 + (options.radius > options.detail) + (options.radius > 3 * options.detail)]


def reach_chunks(options: ViewOptions) -> int:
    """A distance from the player's chunk that no region of the view reaches."""
    return options.radius + _largest_span(options)


def place_in_lattice(player_chunk: Vector, options: ViewOptions) -> tuple[int, int, int, bool]:
    """Players with the same place have the same view around them, also after the same step of one chunk."""
    (x, y, z), span = player_chunk, _largest_span(options)
    is_clipped = not MIN_CHUNK_Y < y - options.radius - span < y + options.radius + span < MAX_CHUNK_Y
    return x % span, y if is_clipped else y % span, z % span, is_clipped


def view_box(player_chunk: Vector, options: ViewOptions) -> Box:
    """A box around all that the view's meshes read.

    It has the world's whole height, so it is quick to stamp.
    """
    (x, _, z), reach = player_chunk, reach_chunks(options)
    return Box(
        ((x - reach) * CHUNK_SIZE, MIN_CELL_Y, (z - reach) * CHUNK_SIZE),
        ((x + reach + 1) * CHUNK_SIZE - 1, MAX_CELL_Y, (z + reach + 1) * CHUNK_SIZE - 1),
    )


@helper
def _centers(player: int, anchor: int, level: int, distance: int) -> tuple[int, int]:
    """Along one axis, the first and the last centre of the regions that are no further away than that."""
    span, reach = SPAN_CHUNKS[level], distance + REACH_CHUNKS[level]
    return player - reach + (anchor - player + reach) % span, player + reach - (
        player + reach - anchor
    ) % span


@helper
def _children(player: int, anchor: int, level: int, radius: int, split_within: _ByLevel) -> range:
    """Along one axis, the centres of the regions within the radius whose parents are split."""
    (first, last), span = _centers(player, anchor, level, radius), SPAN_CHUNKS[level]
    if level < MAX_LEVEL:
        first_parent, last_parent = _centers(player, anchor, level + 1, split_within[level + 1])
        first, last = max(first, first_parent - span), min(last, last_parent + span)
    return range(first, last + 1, span)


@kernel_with_gil
def _subdivide(player: Vector, anchor: Vector, radius: int, split_within: _ByLevel) -> Regions:
    """Lists the regions, sorted by Chebyshev distance and then by straight distance."""
    most = 0
    for level in range(MAX_LEVEL + 1):
        count = 1
        for axis in range(3):
            count *= len(_children(player[axis], anchor[axis], level, radius, split_within))
        most += count
    found = np.empty((most, 4), np.int64)
    distances = np.empty(most, np.int64)
    squares = np.empty(most, np.int64)
    order, count = np.empty(most, np.int64), 0
    for level in range(MAX_LEVEL + 1):
        reach = REACH_CHUNKS[level]
        xs = _children(player[0], anchor[0], level, radius, split_within)
        ys = _children(player[1], anchor[1], level, radius, split_within)
        zs = _children(player[2], anchor[2], level, radius, split_within)
        for x in xs:
            for z in zs:
                for y in ys:
                    dx = max(abs(x - player[0]) - reach, 0)
                    dy = max(abs(y - player[1]) - reach, 0)
                    dz = max(abs(z - player[2]) - reach, 0)
                    distance = max(dx, max(dy, dz))
                    # The floor of a pit dug to the bottom of the world is a face of the layer under it.
                    is_in_world = y + reach >= MIN_CHUNK_Y - 1 and y - reach <= MAX_CHUNK_Y
                    if is_in_world and distance > split_within[level]:
                        found[count, 0], found[count, 1], found[count, 2], found[count, 3] = level, x, y, z
                        order[count], distances[count] = count, distance
                        squares[count] = dx * dx + dy * dy + dz * dz
                        count += 1
    order = stable_order(stable_order(order[:count], squares, 3 * radius * radius + 1), distances, radius + 1)
    regions = np.empty((count, 4), np.int64)
    for row in range(count):
        for column in range(4):
            regions[row, column] = found[order[row], column]
    return regions
