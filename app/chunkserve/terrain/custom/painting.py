"""Paints tiles of columns from the top down, a block of heights at a time.

Bounds settle most blocks, and most steps of the others. What is left runs once for each height.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.terrain.custom.arithmetic import spread
from chunkserve.terrain.custom.blocks import (
    ALL_SOLID,
    DEEPEST,
    SHALLOWEST,
    SOLIDITY,
    BlockBounds,
    bound_block,
    bounds_of,
    forget_noise,
    new_block,
)
from chunkserve.terrain.custom.noise import bound_upright_noise, forget_tile, new_lattices
from chunkserve.terrain.custom.planning import Plan, new_plan, plan_block
from chunkserve.terrain.custom.program import (
    CODE,
    LANES,
    MAX_DEPTH,
    UPRIGHT_NOISE,
    A,
    B,
    C,
    Materials,
    Program,
)
from chunkserve.terrain.custom.running import (
    BLOCK_HEIGHT,
    Canvas,
    Machine,
    clear_rows,
    flood,
    load_rows,
    run_block,
    store_rows,
)
from chunkserve.terrain.custom.surveying import Ranges, Values
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.coordinates import MAX_CELL_Y

_PROBED_HEIGHTS_APART = 4


@helper
def _start_tile(
    program: Program, machine: Machine, block: BlockBounds, values: Values, ranges: Ranges, tile: int
) -> None:
    forget_tile(machine.lattices)
    for slot in range(len(program.kept)):
        index = program.kept[slot]
        block.bounds[index, 0], block.bounds[index, 1] = ranges[tile, slot, 0], ranges[tile, slot, 1]
        register, surveyed = machine.registers[index], values[tile, slot]
        for lane in range(len(surveyed)):
            register[lane] = surveyed[lane]


@helper
def _start_depths(program: Program, machine: Machine, block: BlockBounds) -> None:
    for number in range(program.depth_counters):
        block.counters[number, SHALLOWEST] = block.counters[number, DEEPEST] = 0
        for lane in range(LANES):
            machine.depths[number, lane] = 0


@helper
def _narrow_noise(
    program: Program, plan: Plan, length: int, machine: Machine, block: BlockBounds, count: int, first: int
) -> int:
    """Bounds the next upright noise that the plan needs from step `first` on. Returns the next step, or 0.

    One at a time, as one often settles the block: where the land leaves air, no cave is looked for.
    """
    for slot in range(length):
        index = word(plan.order[slot])
        step = program.steps[index]
        if step[CODE] == UPRIGHT_NOISE and index >= first:
            columns, ys = (machine.registers[step[A]], machine.registers[step[C]]), bounds_of(block, step[B])
            bounds = bound_upright_noise(machine.lattices, program.octaves, step, columns, ys, count)
            block.bounds[index, 0], block.bounds[index, 1] = bounds
            return index + 1
    return 0


@helper
def _ground_across(
    program: Program,
    materials: Materials,
    relief: tuple[int, int],
    plan: Plan,
    machine: Machine,
    block: BlockBounds,
    count: int,
) -> int:
    """Looks for a height at which bounds prove the whole tile to be ground. Returns a material, or AIR.

    The lowest does not count, as it may be there only to bear wedges.
    """
    for y in range(machine.low_y + 1, machine.low_y + machine.canvas.shape[1], _PROBED_HEIGHTS_APART):
        for number in range(program.depth_counters):
            block.counters[number, SHALLOWEST], block.counters[number, DEEPEST] = 0, MAX_DEPTH
        forget_noise(program, block)
        unbounded = word(1)  # step 0 is an input or a constant
        while unbounded:
            kinds, grounds = bound_block(program, materials, relief, y, y, block, program.first_by_height), 0
            for kind in block.possible[:kinds]:
                grounds += materials.ground[kind]
            if grounds == kinds:
                return word(block.possible[0])
            length = plan_block(program, block, plan, grounds > 0)
            unbounded = _narrow_noise(program, plan, length, machine, block, count, unbounded)
    return AIR


@helper
def _spread_settled(plan: Plan, block: BlockBounds, registers: NDArray[np.float32], count: int) -> None:
    for slot in range(plan.first_settled[0], len(plan.order)):
        spread(block.bounds[plan.order[slot], 0], registers[plan.order[slot]], count)


@helper
def _pass_depths(
    plan: Plan, all_depths: NDArray[np.int32], block: BlockBounds, height: int, count: int
) -> None:
    """Moves the counters that did not run to the block's bottom, and bounds them all there."""
    for number in range(len(all_depths)):
        counter, depths = block.counters[number], all_depths[number]
        most = np.int32(MAX_DEPTH if plan.counts[number] or counter[SOLIDITY] == ALL_SOLID else 0)
        added = np.int32(0 if plan.counts[number] else height)
        shallowest, deepest = np.int32(MAX_DEPTH), np.int32(0)
        for lane in range(count):
            depth = min(np.int32(depths[lane] + added), most)
            depths[lane] = depth
            shallowest, deepest = min(shallowest, depth), max(deepest, depth)
        counter[SHALLOWEST], counter[DEEPEST] = shallowest, deepest


@kernel
def paint_tiles(
    program: Program,
    materials: Materials,
    relief: tuple[int, int],
    tiles: Annotated[NDArray[np.uint32], 2],
    values: Values,
    ranges: Ranges,
    low_y: int,
    only_cover: bool,
    canvas: Canvas,
) -> None:
    """Runs the program for each tile, and writes the cells to the canvas.

    `tiles` has each lane's column of the canvas, which starts at `low_y` and is inside the world.

    A base's cells must be on the canvas, up to `program.reach_up` heights above those that are wanted.
    With `only_cover`, a tile that is all ground at some height may be filled with ground.
    """
    count = tiles.shape[1]
    shown = canvas.shape[1]
    solid = materials.solid
    has_base = len(materials.of_base) > 0
    registers = np.empty((len(program.steps), LANES), np.float32)
    rows = np.empty((BLOCK_HEIGHT, LANES), np.uint32)
    depths = np.empty((program.depth_counters, LANES), np.int32)
    in_place = has_base and program.depth_counters == 0
    everywhere, lattices = np.ones(LANES, np.float32), new_lattices(len(program.octaves))
    machine = Machine(canvas, low_y, in_place, registers, depths, rows, everywhere, lattices)
    block, plan, first_by_height = new_block(program), new_plan(program), program.first_by_height
    for index in range(first_by_height):
        spread(block.bounds[index, 0], registers[index], count)
    for tile in range(len(tiles)):
        _start_tile(program, machine, block, values, ranges, tile)
        ground = (
            _ground_across(program, materials, relief, plan, machine, block, count) if only_cover else AIR
        )
        if ground != AIR:
            flood(canvas, tiles[tile], 0, shown, ground)
            continue
        _start_depths(program, machine, block)
        # Blocks of one material are written together, when another kind comes.
        columns, flooding, flood_past = tiles[tile], AIR, shown
        # Blocks above the canvas only set the depth counters.
        past = min(shown + (0 if has_base else program.reach_up), MAX_CELL_Y + 1 - low_y)
        while past > 0:
            first, is_shown = max(past - BLOCK_HEIGHT, shown if past > shown else 0), past <= shown
            forget_noise(program, block)
            unbounded = word(0)
            while True:
                kinds = bound_block(
                    program, materials, relief, low_y + first, low_y + past - 1, block, first_by_height
                )
                is_plain = kinds == 1 and not has_base and materials.uniform[block.possible[0]]
                length = plan_block(program, block, plan, is_shown and not is_plain)
                unbounded = _narrow_noise(program, plan, length, machine, block, count, unbounded)
                if not unbounded:
                    break
            is_plain |= length == 0 and not has_base  # no layer paints here, so it is plain air
            if length:
                _spread_settled(plan, block, registers, count)
                if not has_base:
                    clear_rows(rows, count)
                elif not in_place:
                    load_rows(canvas, columns, first, past - first, rows, solid)
                run_block(program, materials, plan, length, machine, columns, first, past - first)
            _pass_depths(plan, depths, block, past - first, count)
            if is_shown and not has_base and (not is_plain or block.possible[0] != flooding):
                flood(canvas, columns, past, flood_past, flooding)
                flooding, flood_past = block.possible[0], past if is_plain else first
            if is_shown and length and not is_plain and not in_place:
                store_rows(canvas, columns, first, past - first, rows)
            past = first
        flood(canvas, columns, 0, 0 if has_base else flood_past, flooding)
