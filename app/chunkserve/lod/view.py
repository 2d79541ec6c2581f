"""The regions around a player: no gap, no overlap, and finer the nearer they are."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from chunkserve.errors import Problem
from chunkserve.jit import kernel
from chunkserve.lod.regions import MAX_LEVEL, REACH_CHUNKS, SPAN_CHUNKS, Regions
from chunkserve.voxels.arrays import Integers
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


class ViewOptions(NamedTuple):
    """Each is a keyword of the library, a parameter of the routes and a flag of `export`."""

    radius: Annotated[int, Field(ge=0, le=MAX_RADIUS, description="Chunks from the player.")] = 15
    near: Annotated[int, Field(ge=0, le=MAX_NEAR, description="Chunks that level 0 reaches.")] = 1
    detail: Annotated[
        int, Field(ge=MIN_DETAIL, le=MAX_DETAIL, description="Chunks that level 1 reaches.")
    ] = 16
    anchor: Annotated[Anchor, Field(description="What the lattice of regions is centred on.")] = "world"

    @property
    def anchor_player(self) -> bool:
        return self.anchor == "player"

    def check(self) -> None:
        if self.anchor_player and self.radius > self.detail:
            raise Problem(f"anchor=player needs radius ({self.radius}) to be at most detail ({self.detail})")


def plan_view(player_chunk: Vector, options: ViewOptions) -> Regions:
    """Nearest first."""
    anchor = player_chunk if options.anchor_player else (0, 0, 0)
    split_within = (-1, options.near, options.detail, 3 * options.detail)
    regions, ranks = _subdivide(player_chunk, anchor, options.radius, split_within)
    return regions[ranks.argsort(kind="stable")]


def reach_chunks(options: ViewOptions) -> int:
    """No region of the view has a chunk this far from the player's."""
    top_level = 1 + (options.radius > options.detail) + (options.radius > 3 * options.detail)
    return options.radius + SPAN_CHUNKS[top_level]


def view_box(player_chunk: Vector, options: ViewOptions) -> Box:
    """Around all that the view's meshes read. It has the world's whole height, so it is quick to stamp."""
    (x, _, z), reach = player_chunk, reach_chunks(options)
    return Box(
        ((x - reach) * CHUNK_SIZE, MIN_CELL_Y, (z - reach) * CHUNK_SIZE),
        ((x + reach + 1) * CHUNK_SIZE - 1, MAX_CELL_Y, (z + reach + 1) * CHUNK_SIZE - 1),
    )


@kernel
def _subdivide(
    player: Vector, anchor: Vector, radius: int, split_within: tuple[int, int, int, int]
) -> tuple[Regions, Integers]:
    """The regions, and a rank for each: by Chebyshev distance, then by straight distance."""
    px, py, pz = player
    span, reach = SPAN_CHUNKS[MAX_LEVEL], radius + REACH_CHUNKS[MAX_LEVEL]
    pending = [
        (int(MAX_LEVEL), x, y, z)
        for x in range(px + reach - (px + reach - anchor[0]) % span, px - reach - 1, -span)
        for y in range(py + reach - (py + reach - anchor[1]) % span, py - reach - 1, -span)
        for z in range(pz + reach - (pz + reach - anchor[2]) % span, pz - reach - 1, -span)
    ]
    kept = [(px, px, py, pz, px) for _ in range(0)]
    while pending:
        level, x, y, z = pending.pop()
        reach = REACH_CHUNKS[level]
        dx, dy, dz = max(abs(x - px) - reach, 0), max(abs(y - py) - reach, 0), max(abs(z - pz) - reach, 0)
        distance = max(dx, max(dy, dz))
        # The floor of a pit dug to the bottom of the world is a face of the layer under it.
        if distance > radius or y + reach < MIN_CHUNK_Y - 1 or y - reach > MAX_CHUNK_Y:
            continue
        if distance > split_within[level]:
            kept.append((level, x, y, z, distance << 32 | dx * dx + dy * dy + dz * dz))
            continue
        span = SPAN_CHUNKS[level - 1]
        for child in range(27):
            cx, cy, cz = child // 9 - 1, child // 3 % 3 - 1, child % 3 - 1
            pending.append((level - 1, x + cx * span, y + cy * span, z + cz * span))
    regions, ranks = np.empty((len(kept), 4), np.int64), np.empty(len(kept), np.int64)
    for row in range(len(kept)):
        regions[row, 0], regions[row, 1], regions[row, 2], regions[row, 3], ranks[row] = kept[row]
    return regions, ranks
