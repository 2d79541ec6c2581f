"""Runs a block's plan, one height after another, and moves its cells from and to the canvas."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import WRITABLE, helper
from chunkserve.terrain.custom.arithmetic import ZERO, run_step, spread
from chunkserve.terrain.custom.brushes import painted_over
from chunkserve.terrain.custom.lattice import Lanes, Words, whole
from chunkserve.terrain.custom.noise import Lattices, sample_noise
from chunkserve.terrain.custom.planning import Plan
from chunkserve.terrain.custom.program import (
    ANY_MATERIAL,
    BY_HEIGHT,
    CODE,
    DEPTH,
    FIRST,
    FLAT_NOISE,
    MAX_DEPTH,
    PAINT,
    SECOND,
    SPREAD,
    VARIES,
    A,
    B,
    C,
    Materials,
    Program,
    Y,
)
from chunkserve.voxels.cell import (
    AIR,
    AIR_CUBE,
    MAX_MATERIAL,
    cube_of,
    is_cube,
    side_a_of,
    with_rotation,
    with_sides,
)

BLOCK_HEIGHT = 8
# While a cell is painted, this bit, which no rotation has, says that it is solid.
_SOLID = np.uint32(with_rotation(0, 64))

# Indexed [column, y].
Canvas = Annotated[NDArray[np.uint32], 2, WRITABLE]
Flags = NDArray[np.bool_]


class Machine(NamedTuple):
    """The registers and other scratch arrays that a program runs on, with its canvas."""

    canvas: Canvas
    low_y: int
    # Or else in `rows`.
    paints_in_place: bool
    registers: Annotated[NDArray[np.float32], 2]
    # Indexed [counter, lane].
    depths: Annotated[NDArray[np.int32], 2]
    # The block's cells, indexed [height, lane].
    rows: Annotated[NDArray[np.uint32], 2]
    # A condition that holds in every lane.
    everywhere: Annotated[NDArray[np.float32], 1]
    lattices: Lattices


@helper
def _paint_row(row: Words, where: Lanes, step: NDArray[np.int32], materials: Materials, count: int) -> None:
    new, over, solid = whole(np.uint32(step[FIRST])), step[SECOND], materials.solid
    if not is_cube(new) or materials.fills[side_a_of(new)]:
        for lane in range(count):
            if where[lane] != ZERO:
                done = painted_over(whole(row[lane] & ~_SOLID), new, over, materials.fills)
                row[lane] = done | _SOLID * solid[side_a_of(done)]
        return
    # Most layers paint plain cubes, and this loop is vectorised.
    cube = np.uint32(new | _SOLID * solid[side_a_of(new)])
    mask = np.uint32(0 if over == ANY_MATERIAL else with_sides(0, MAX_MATERIAL, AIR))
    wanted = np.uint32(with_sides(0, over, AIR) & mask)
    for lane in range(count):
        cell = row[lane]
        row[lane] = cube if (where[lane] != ZERO) & (np.uint32(cell & mask) == wanted) else cell


@helper
def _paint_cells(
    canvas: Canvas, columns: Words, j: int, where: Lanes, step: NDArray[np.int32], fills: Flags
) -> None:
    """Paints straight on the canvas.

    Ores change few cells, so that is quicker than to load and store them all.
    """
    found = np.uint32(0)
    for lane in range(len(columns)):
        found = np.uint32(found | (where[lane] != ZERO))
    new, over = whole(np.uint32(step[FIRST])), step[SECOND]
    for lane in range(len(columns) if found else 0):
        if where[lane] != ZERO:
            canvas[columns[lane], j] = painted_over(whole(canvas[columns[lane], j]), new, over, fills)


@helper
def _count_depth(row: Words, depths: NDArray[np.int32], out: Lanes, count: int) -> None:
    for lane in range(count):
        depth = depths[lane]
        out[lane] = depth
        depths[lane] = min(np.int32(depth + 1), np.int32(MAX_DEPTH)) if row[lane] & _SOLID else np.int32(0)


@helper
def run_block(
    program: Program,
    materials: Materials,
    plan: Plan,
    length: int,
    machine: Machine,
    columns: Words,
    first: int,
    height: int,
) -> None:
    """Runs the plan for each height of a block.

    A first round runs what varies with the height alone, for all heights at once.
    """
    registers, steps, count = machine.registers, program.steps, len(columns)
    split = 0
    while split < length and plan.order[split] < program.first_by_cell:
        split += 1
    for j in range(height, -1, -1):
        start, past, lanes = (0, split, BLOCK_HEIGHT) if j == height else (split, length, count)
        for slot in range(start, past):
            index = plan.order[np.uint64(slot)]
            step, out = steps[index], registers[index]
            code, a = step[CODE], plan.same_as[np.uint32(step[A])]
            if code == PAINT:
                where = machine.everywhere if steps[a, VARIES] == BY_HEIGHT else registers[a]
                if steps[a, VARIES] == BY_HEIGHT and registers[a, j] == ZERO:
                    continue
                if machine.paints_in_place:
                    _paint_cells(machine.canvas, columns, first + j, where, step, materials.fills)
                else:
                    _paint_row(machine.rows[j], where, step, materials, count)
            elif code == DEPTH:
                _count_depth(machine.rows[j], machine.depths[step[FIRST]], out, count)
            elif code == SPREAD:
                spread(registers[a, j], out, count)
            elif code == Y:
                for lane in range(BLOCK_HEIGHT):
                    out[lane] = machine.low_y + first + lane
            else:
                b, c = plan.same_as[np.uint32(step[B])], plan.same_as[np.uint32(step[C])]
                if code < FLAT_NOISE:
                    run_step(
                        step,
                        (registers[a], registers[b], registers[c]),
                        program.images,
                        program.pixels,
                        out,
                        lanes,
                    )
                else:
                    is_by_height = j < height and steps[step[B], VARIES] == BY_HEIGHT
                    is_one_height = is_by_height or steps[step[B], CODE] == SPREAD
                    coordinates = registers[a], registers[b, j if is_by_height else 0 :], registers[c]
                    sample_noise(
                        machine.lattices, program.octaves, step, coordinates, is_one_height, out, lanes
                    )


@helper
def clear_rows(rows: Words, count: int) -> None:
    for j in range(BLOCK_HEIGHT):
        for lane in range(count):
            rows[j, lane] = AIR_CUBE


@helper
def load_rows(canvas: Canvas, columns: Words, first: int, height: int, rows: Words, solid: Flags) -> None:
    for lane in range(len(columns)):
        cells = canvas[columns[lane]]
        for j in range(height):
            cell = cells[np.uint64(first + j)]
            rows[j, lane] = cell | _SOLID * solid[np.uint64(side_a_of(cell))]


@helper
def store_rows(canvas: Canvas, columns: Words, first: int, height: int, rows: Words) -> None:
    for lane in range(len(columns)):
        cells = canvas[columns[lane]]
        if height == BLOCK_HEIGHT:  # a constant length is unrolled
            for j in range(BLOCK_HEIGHT):
                cells[np.uint64(first + j)] = rows[j, lane] & ~_SOLID
        else:
            for j in range(height):
                cells[np.uint64(first + j)] = rows[j, lane] & ~_SOLID


@helper
def flood(canvas: Canvas, columns: Words, first: int, past: int, material: int) -> None:
    if first < past:
        cube = np.uint32(cube_of(material))
        for lane in range(len(columns)):
            cells = canvas[columns[lane]]
            for j in range(first, past):
                cells[np.uint64(j)] = cube
