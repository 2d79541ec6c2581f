"""Finds the heights at which a program leaves only air, or only ground."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, kernel
from chunkserve.terrain.custom.blocks import (
    DEEPEST,
    MIXED,
    SHALLOWEST,
    SOLIDITY,
    bound_block,
    forget_noise,
    new_block,
    pass_block,
)
from chunkserve.terrain.custom.program import MAX_DEPTH, Materials, Program
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.coordinates import MAX_CELL_Y

UNKNOWN, ALL_AIR, ALL_BURIED = range(3)


@kernel
def classify_heights(
    program: Program,
    materials: Materials,
    relief: tuple[int, int],
    known: Annotated[NDArray[np.int32], 1],
    ranges: Annotated[NDArray[np.float32], 3],
    from_step: int,
    low_y: int,
    kinds: Annotated[NDArray[np.uint8], 1, WRITABLE],
) -> None:
    """`ranges` bound the `known` registers in each tile. `kinds` starts at `low_y`, and is inside the world.

    Many heights are tried at once. That only ever proves what each alone would, so the answer for a
    height does not depend on which others are asked for.
    """
    block = new_block(program)
    forget_noise(program, block)
    for place in range(len(known)):
        low, high = ranges[0, place, 0], ranges[0, place, 1]
        for tile in range(len(ranges)):
            low, high = min(low, ranges[tile, place, 0]), max(high, ranges[tile, place, 1])
        block.bounds[known[place], 0], block.bounds[known[place], 1] = low, high
    top_y = min(low_y + len(kinds) - 1 + MAX_DEPTH * program.depth_counters, MAX_CELL_Y)
    for counter in range(program.depth_counters):
        block.counters[counter, SHALLOWEST] = block.counters[counter, DEEPEST] = 0

    height = top_y + 1 - low_y
    while top_y >= low_y:
        height = min(height, top_y + 1 - low_y)
        count = bound_block(program, materials, relief, top_y + 1 - height, top_y, block, from_step)
        kind = ALL_AIR if count == 1 and block.possible[0] == AIR else ALL_BURIED
        for place in range(count):
            if kind == ALL_BURIED and not materials.ground[block.possible[place]]:
                kind = UNKNOWN
        is_settled = kind != UNKNOWN
        for counter in range(program.depth_counters):
            is_settled &= block.counters[counter, SOLIDITY] != MIXED
        if not is_settled and height > 1:
            height //= 2
            continue
        for counter in range(program.depth_counters):
            pass_block(block.counters[counter], height)
        for place in range(top_y + 1 - height - low_y, min(top_y + 1 - low_y, len(kinds))):
            kinds[place] = kind
        top_y -= height
        height *= 2 if is_settled else 1
