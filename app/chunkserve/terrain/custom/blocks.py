"""What is known of a block of cells before any is computed: each step's bounds, and the materials."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, routine
from chunkserve.terrain.custom.arithmetic import constant_of
from chunkserve.terrain.custom.intervals import Interval, bound_step, is_false, is_true
from chunkserve.terrain.custom.lattice import whole
from chunkserve.terrain.custom.program import (
    ANY_MATERIAL,
    CODE,
    CONSTANT,
    DEPTH,
    FIRST,
    KIND_COUNT,
    MAX_DEPTH,
    PAINT,
    SECOND,
    SPLIT,
    UPRIGHT_NOISE,
    WEDGES,
    A,
    B,
    C,
    Materials,
    Program,
    Y,
)
from chunkserve.voxels.cell import AIR, is_cube, side_a_of

# A depth counter's fields: its least and greatest value at the block's top, and what the block is to it.
SHALLOWEST, DEEPEST, SOLIDITY = range(3)
ALL_OPEN, ALL_SOLID, MIXED = range(3)


class BlockBounds(NamedTuple):
    """What is known of a block of cells, which is some heights of one tile."""

    # Indexed [step, least or greatest]. A PAINT's are 0 and 0 if it changes no cell.
    bounds: Annotated[NDArray[np.float32], 2]
    # The kinds that its cells may have come first.
    possible: Annotated[NDArray[np.int64], 1]
    counters: Annotated[NDArray[np.int64], 2]


@routine
def new_block(program: Program) -> BlockBounds:
    block = BlockBounds(
        np.empty((len(program.steps), 2), np.float32),
        np.empty(KIND_COUNT, np.int64),
        np.empty((program.depth_counters, 3), np.int64),
    )
    for index in range(len(program.steps)):
        step = program.steps[index]
        value = constant_of(step) if step[CODE] == CONSTANT else np.float32(0)
        block.bounds[index, 0] = block.bounds[index, 1] = value
    return block


@helper
def forget_noise(program: Program, block: BlockBounds) -> None:
    for index in range(len(program.steps)):
        if program.steps[index, CODE] == UPRIGHT_NOISE:
            block.bounds[index, 0], block.bounds[index, 1] = -1, 1


@helper
def bounds_of(block: BlockBounds, index: int) -> Interval:
    return block.bounds[np.uint32(index), 0], block.bounds[np.uint32(index), 1]


@helper
def _list_base(
    materials: Materials, relief: tuple[int, int], low_y: int, high_y: int, block: BlockBounds
) -> int:
    buried_below_y, air_from_y = relief
    if low_y >= air_from_y:
        block.possible[0] = AIR
        return 1
    count = 0
    for slot in range(len(materials.of_base)):
        material = materials.of_base[slot]
        if high_y >= buried_below_y or materials.ground[material]:
            block.possible[count] = material
            count += 1
    return count


@helper
def _paint(
    block: BlockBounds, count: int, index: int, step: NDArray[np.int32], fills: NDArray[np.bool_]
) -> int:
    """Updates the list of possible kinds, and returns its new length."""
    where, over, cell = bounds_of(block, step[A]), step[SECOND], whole(step[FIRST])
    block.bounds[index, 1] = 0
    if is_false(where):
        return count
    new = side_a_of(cell) + (0 if is_cube(cell) else SPLIT)
    kept, replaces, refills, is_listed = 0, False, False, False
    for slot in range(count):
        kind = block.possible[slot]
        is_over = over == ANY_MATERIAL or (kind != WEDGES and kind % SPLIT == over)
        replaces |= is_over
        refills |= kind > WEDGES and fills[new]
        if not (is_over and is_true(where)):
            block.possible[kept] = kind
            kept, is_listed = kept + 1, is_listed or kind == new
    block.bounds[index, 1] = replaces or refills
    if is_listed or not (replaces or refills):
        return kept
    block.possible[kept] = new
    return kept + 1


@helper
def _bound_depth(
    block: BlockBounds, count: int, counter: NDArray[np.int64], solid: NDArray[np.bool_], height: int
) -> Interval:
    solids = 0
    for slot in range(count):
        solids += solid[block.possible[slot]]
    counter[SOLIDITY] = ALL_OPEN if solids == 0 else ALL_SOLID if solids == count else MIXED
    shallowest = counter[SHALLOWEST] if solids == count or height == 1 else 0
    deepest = min(counter[DEEPEST] + (height - 1 if solids else 0), MAX_DEPTH)
    return np.float32(shallowest), np.float32(deepest)


@helper
def bound_block(
    program: Program,
    materials: Materials,
    relief: tuple[int, int],
    low_y: int,
    high_y: int,
    block: BlockBounds,
    from_step: int,
) -> int:
    """Counts the possible materials from `low_y` to `high_y`, both included.

    `relief` is the base's: the y below which it is buried, and that from which it is air. The caller sets
    the bounds of the inputs but y, of the steps before `from_step`, and of upright noise.
    """
    count = _list_base(materials, relief, low_y, high_y, block)
    for index in range(from_step, len(program.steps)):
        step = program.steps[index]
        code = step[CODE]
        if code == PAINT:
            count = _paint(block, count, index, step, materials.fills)
            continue
        if code == Y:
            low, high = np.float32(low_y), np.float32(high_y)
        elif code == DEPTH:
            counter = block.counters[step[FIRST]]
            low, high = _bound_depth(block, count, counter, materials.solid, high_y + 1 - low_y)
        elif code <= CONSTANT or code == UPRIGHT_NOISE:
            continue
        else:
            a, b, c = bounds_of(block, step[A]), bounds_of(block, step[B]), bounds_of(block, step[C])
            low, high = bound_step(step, a, b, c, program.images)
        block.bounds[index, 0], block.bounds[index, 1] = low, high
    return count


@helper
def pass_block(counter: NDArray[np.int64], height: int) -> None:
    """Moves a depth counter's bounds from the block's top to that of the next one down."""
    solidity = counter[SOLIDITY]
    counter[SHALLOWEST] = min(counter[SHALLOWEST] + height, MAX_DEPTH) if solidity == ALL_SOLID else 0
    counter[DEEPEST] = 0 if solidity == ALL_OPEN else min(counter[DEEPEST] + height, MAX_DEPTH)
