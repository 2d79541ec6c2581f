"""Finds the heights at which a program leaves only air, or only ground."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper, kernel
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
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y

ALL_AIR, ALL_BURIED, UNKNOWN = range(3)
# Indexed [ALL_AIR or ALL_BURIED, byte], with a bit for each height.
Bits = Annotated[NDArray[np.uint8], 2, WRITABLE]


@helper
def _mark(bits: Bits, kind: int, first: int, past: int) -> None:
    for slot in range(first, past):
        bits[kind, slot >> 3] |= 1 << (slot & 7)


@kernel
def classify_heights(
    program: Program,
    materials: Materials,
    relief: tuple[int, int],
    known: Annotated[NDArray[np.int32], 1],
    ranges: Annotated[NDArray[np.float32], 3],
    from_step: int,
    low_y: int,
    high_y: int,
    bits: Bits,
) -> None:
    """Sets the bits of the heights that are all air or all buried.

    `ranges` bound the `known` registers in each tile. `bits` are zeros, from `low_y` up to `high_y`.

    Many heights are tried at once. That only ever proves what each alone would, so the answer for a
    height does not depend on which others are asked for.
    """
    block = new_block(program)
    top_y = min(high_y - 1 + MAX_DEPTH * program.depth_counters, MAX_CELL_Y)
    _mark(bits, ALL_BURIED, 0, min(MIN_CELL_Y, high_y) - low_y)
    _mark(bits, ALL_AIR, max(MAX_CELL_Y + 1 - low_y, 0), high_y - low_y)
    forget_noise(program, block)
    for slot in range(len(known)):
        low, high = ranges[0, slot, 0], ranges[0, slot, 1]
        for tile in range(len(ranges)):
            low, high = min(low, ranges[tile, slot, 0]), max(high, ranges[tile, slot, 1])
        block.bounds[known[slot], 0], block.bounds[known[slot], 1] = low, high
    for counter in range(program.depth_counters):
        block.counters[counter, SHALLOWEST] = block.counters[counter, DEEPEST] = 0

    bottom_y = max(low_y, MIN_CELL_Y)
    height = top_y + 1 - bottom_y
    while top_y >= bottom_y:
        height = min(height, top_y + 1 - bottom_y)
        count = bound_block(program, materials, relief, top_y + 1 - height, top_y, block, from_step)
        kind = ALL_AIR if count == 1 and block.possible[0] == AIR else ALL_BURIED
        for slot in range(count):
            if kind == ALL_BURIED and not materials.ground[block.possible[slot]]:
                kind = UNKNOWN
        is_settled = kind != UNKNOWN
        for counter in range(program.depth_counters):
            is_settled &= block.counters[counter, SOLIDITY] != MIXED
        if not is_settled and height > 1:
            height //= 2
            continue
        for counter in range(program.depth_counters):
            pass_block(block.counters[counter], height)
        if kind != UNKNOWN:
            _mark(bits, kind, top_y + 1 - height - low_y, min(top_y + 1, high_y) - low_y)
        top_y -= height
        height *= 2 if is_settled else 1
