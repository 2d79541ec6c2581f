"""Paints tiles of columns from the top down, a block of heights at a time.

Bounds settle most blocks, and most steps of the others. What is left runs once for each height.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, helper, kernel, routine
from chunkserve.terrain.custom.arithmetic import ZERO, run_step, spread
from chunkserve.terrain.custom.blocks import (
    ALL_SOLID,
    DEEPEST,
    SHALLOWEST,
    SOLIDITY,
    Block,
    bound_block,
    bounds_of,
    new_block,
)
from chunkserve.terrain.custom.noise import (
    Lanes,
    Lattices,
    bound_upright_noise,
    forget_tile,
    new_lattices,
    whole,
)
from chunkserve.terrain.custom.planning import Plan, new_plan, plan_block
from chunkserve.terrain.custom.program import (
    ANY_MATERIAL,
    BY_HEIGHT,
    CODE,
    DEPTH,
    FIRST,
    LANES,
    MAX_DEPTH,
    PAINT,
    RANDOM,
    SECOND,
    UPRIGHT_NOISE,
    VARIES,
    A,
    B,
    C,
    Materials,
    Program,
    Y,
)
from chunkserve.terrain.custom.surveying import Ranges, Values
from chunkserve.voxels.cell import AIR, pack_cell, side_a_of
from chunkserve.voxels.coordinates import MAX_CELL_Y

_BLOCK_HEIGHT = 8
# While a cell is painted, this bit of its type says that it is solid.
_SOLID = np.uint32(2)

Row = NDArray[np.uint32]
# Indexed [column, y].
Canvas = Annotated[NDArray[np.uint32], 2, WRITABLE]


class _Machine(NamedTuple):
    registers: Annotated[NDArray[np.float32], 2]
    # Indexed [counter, lane].
    depths: Annotated[NDArray[np.int32], 2]
    # The block's cells, indexed [height, lane].
    rows: Annotated[NDArray[np.uint32], 2]
    lattices: Lattices


@helper
def _cube(material: int, solid: NDArray[np.bool_]) -> np.uint32:
    return np.uint32(pack_cell(0, material, material) | _SOLID * solid[material])


@helper
def _paint_row(row: Row, where: Lanes, cube: np.uint32, over: int, count: int) -> None:
    mask = np.uint32(0 if over == ANY_MATERIAL else 255 << 16)
    wanted = np.uint32(over << 16 & mask)
    for lane in range(count):
        cell = row[lane]
        row[lane] = cube if (where[lane] != ZERO) & (np.uint32(cell & mask) == wanted) else cell


@helper
def _count_depth(row: Row, depths: NDArray[np.int32], out: Lanes, count: int) -> None:
    for lane in range(count):
        depth = depths[lane]
        out[lane] = depth
        depths[lane] = min(np.int32(depth + 1), np.int32(MAX_DEPTH)) if row[lane] & _SOLID else np.int32(0)


@helper
def _run_height(
    program: Program,
    materials: Materials,
    plan: Plan,
    length: int,
    machine: _Machine,
    y: int,
    row: Row,
    count: int,
) -> None:
    registers = machine.registers
    for place in range(length):
        index = plan.order[place]
        step, out = program.steps[index], registers[index]
        a = registers[plan.same_as[np.uint32(step[A])]]
        if step[CODE] == PAINT:
            _paint_row(row, a, _cube(step[FIRST], materials.solid), step[SECOND], count)
        elif step[CODE] == DEPTH:
            _count_depth(row, machine.depths[step[FIRST]], out, count)
        elif step[CODE] == Y:
            spread(np.float32(y), out, count)
        else:
            b, c = plan.same_as[np.uint32(step[B])], plan.same_as[np.uint32(step[C])]
            lanes = 1 if step[CODE] >= RANDOM and step[VARIES] == BY_HEIGHT else count
            is_one_height = program.steps[b, VARIES] == BY_HEIGHT
            run_step(
                program, step, (a, registers[b], registers[c]), out, lanes, machine.lattices, is_one_height
            )
            if lanes < count:
                spread(out[0], out, count)


@helper
def _narrow_noise(
    program: Program, plan: Plan, length: int, machine: _Machine, block: Block, count: int
) -> bool:
    """Bounds the upright noise that the plan needs, and says whether there is any."""
    found = False
    for place in range(length):
        index = plan.order[place]
        step = program.steps[index]
        if step[CODE] == UPRIGHT_NOISE:
            xs, zs, (low, high) = (
                machine.registers[step[A]],
                machine.registers[step[C]],
                bounds_of(block, step[B]),
            )
            first, past = whole(step[FIRST]), whole(step[SECOND])
            block.bounds[index, 0], block.bounds[index, 1] = bound_upright_noise(
                machine.lattices, program.octaves, first, past, xs, zs, low, high, count
            )
            found = True
    return found


@helper
def _pass_depths(
    program: Program, plan: Plan, machine: _Machine, block: Block, height: int, count: int
) -> None:
    """Moves the counters that did not run to the block's bottom, and bounds them all there."""
    for number in range(program.depth_counters):
        counter, depths = block.counters[number], machine.depths[number]
        kept = np.int32(MAX_DEPTH if plan.counts[number] or counter[SOLIDITY] == ALL_SOLID else 0)
        added = np.int32(0 if plan.counts[number] else height)
        shallowest, deepest = np.int32(MAX_DEPTH), np.int32(0)
        for lane in range(count):
            depth = min(np.int32(depths[lane] + added), kept)
            depths[lane] = depth
            shallowest, deepest = min(shallowest, depth), max(deepest, depth)
        counter[SHALLOWEST], counter[DEEPEST] = shallowest, deepest


@helper
def _load(
    canvas: Canvas, columns: NDArray[np.uint32], first: int, height: int, rows: Row, solid: NDArray[np.bool_]
) -> None:
    for lane in range(len(columns)):
        cells = canvas[columns[lane]]
        for j in range(height):
            cell = cells[np.uint64(first + j)]
            rows[j, lane] = cell | _SOLID * solid[np.uint64(side_a_of(cell))]


@helper
def _store(canvas: Canvas, columns: NDArray[np.uint32], first: int, height: int, rows: Row) -> None:
    for lane in range(len(columns)):
        cells = canvas[columns[lane]]
        if height == _BLOCK_HEIGHT:  # a constant length is unrolled
            for j in range(_BLOCK_HEIGHT):
                cells[np.uint64(first + j)] = rows[j, lane] & ~_SOLID
        else:
            for j in range(height):
                cells[np.uint64(first + j)] = rows[j, lane] & ~_SOLID


@helper
def _flood(canvas: Canvas, columns: NDArray[np.uint32], first: int, past: int, material: int) -> None:
    if first < past:
        cube = np.uint32(pack_cell(0, material, material))
        for column in columns:
            cells = canvas[column]
            for j in range(first, past):
                cells[np.uint64(j)] = cube


@routine
def _paint_tile(
    program: Program,
    materials: Materials,
    relief: tuple[int, int],
    scratch: tuple[_Machine, Block, Plan],
    columns: NDArray[np.uint32],
    low_y: int,
    top_y: int,
    canvas: Canvas,
) -> None:
    machine, block, plan = scratch
    count, has_base = len(columns), len(materials.of_base) > 0
    # Blocks of one material are written together, when another kind comes.
    flooding, flood_past = AIR, canvas.shape[1]
    past = top_y + 1 - low_y
    while past > 0:
        # No block straddles the canvas's top. Those above it only set the depth counters.
        first = max(past - _BLOCK_HEIGHT, canvas.shape[1] if past > canvas.shape[1] else 0)
        height, is_shown = past - first, past <= canvas.shape[1]
        for index in range(program.first_by_height, len(program.steps)):
            if program.steps[index, CODE] == UPRIGHT_NOISE:
                block.bounds[index, 0], block.bounds[index, 1] = -1, 1
        length = 0
        for attempt in range(2):
            kinds = bound_block(
                program, materials, relief, low_y + first, low_y + past - 1, block, program.first_by_height
            )
            is_plain = kinds == 1 and not has_base
            length = plan_block(program, block, plan, is_shown and not is_plain)
            if attempt or not _narrow_noise(program, plan, length, machine, block, count):
                break
        if length:
            for place in range(len(program.steps) - 1, plan.first_settled[0] - 1, -1):
                index = plan.order[place]
                spread(block.bounds[index, 0], machine.registers[index], count)
            if has_base:
                _load(canvas, columns, first, height, machine.rows, materials.solid)
            for j in range(height - 1, -1, -1):
                row = machine.rows[j]
                if not has_base:
                    for lane in range(count):
                        row[lane] = pack_cell(0, AIR, AIR)
                _run_height(program, materials, plan, length, machine, low_y + first + j, row, count)
        _pass_depths(program, plan, machine, block, height, count)
        if is_shown and not has_base and (not is_plain or block.possible[0] != flooding):
            _flood(canvas, columns, past, flood_past, flooding)
            flooding, flood_past = block.possible[0], past if is_plain else first
        if is_shown and length and not is_plain:
            _store(canvas, columns, first, height, machine.rows)
        past = first
    if not has_base:
        _flood(canvas, columns, 0, flood_past, flooding)


@kernel
def paint_tiles(
    program: Program,
    materials: Materials,
    relief: tuple[int, int],
    columns: Annotated[NDArray[np.uint32], 2],
    values: Values,
    ranges: Ranges,
    low_y: int,
    canvas: Canvas,
) -> None:
    """`columns` has each lane's column of the canvas, which starts at `low_y` and is inside the world.

    A base's cells must be on the canvas, up to `program.reach_up` heights above those that are wanted.
    """
    count = columns.shape[1]
    machine = _Machine(
        np.empty((len(program.steps), LANES), np.float32),
        np.empty((program.depth_counters, LANES), np.int32),
        np.empty((_BLOCK_HEIGHT, LANES), np.uint32),
        new_lattices(len(program.octaves)),
    )
    block, plan = new_block(program), new_plan(program)
    for index in range(program.first_by_height):
        spread(block.bounds[index, 0], machine.registers[index], count)
    top_y = min(low_y + canvas.shape[1] - 1 + (0 if len(materials.of_base) else program.reach_up), MAX_CELL_Y)
    for tile in range(len(columns)):
        forget_tile(machine.lattices)
        for place in range(len(program.kept)):
            index = program.kept[place]
            block.bounds[index, 0], block.bounds[index, 1] = ranges[tile, place, 0], ranges[tile, place, 1]
            register, surveyed = machine.registers[index], values[tile, place]
            for lane in range(count):
                register[lane] = surveyed[lane]
        for number in range(program.depth_counters):
            block.counters[number, SHALLOWEST] = block.counters[number, DEEPEST] = 0
            for lane in range(count):
                machine.depths[number, lane] = 0
        _paint_tile(program, materials, relief, (machine, block, plan), columns[tile], low_y, top_y, canvas)
