"""Runs the steps that need no cells, for tiles of columns."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, kernel
from chunkserve.terrain.custom.arithmetic import constant_of, run_step, spread
from chunkserve.terrain.custom.noise import forget_tile, new_lattices
from chunkserve.terrain.custom.program import CODE, CONSTANT, LANES, A, B, C, Program

# Indexed [X, Y, Z or GROUND, tile, lane].
Inputs = Annotated[NDArray[np.float32], 3]
# Indexed [tile, kept register, lane].
Values = Annotated[NDArray[np.float32], 3]
# Indexed [tile, kept register, least or greatest].
Ranges = Annotated[NDArray[np.float32], 3]


@kernel
def survey_tiles(
    program: Program,
    inputs: Inputs,
    values: Annotated[NDArray[np.float32], 3, WRITABLE],
    ranges: Annotated[NDArray[np.float32], 3, WRITABLE],
) -> None:
    count = inputs.shape[2]
    registers = np.empty((program.first_by_height, LANES), np.float32)
    lattices = new_lattices(len(program.octaves))
    for tile in range(inputs.shape[1]):
        forget_tile(lattices)
        for index in range(program.first_by_height):
            step, out = program.steps[index], registers[index]
            if step[CODE] < CONSTANT:
                given = inputs[step[CODE], tile]
                for lane in range(count):
                    out[lane] = given[lane]
            elif step[CODE] > CONSTANT:
                operands = registers[step[A]], registers[step[B]], registers[step[C]]
                run_step(program, step, operands, out, count, lattices, count == 1)
            elif tile == 0:
                spread(constant_of(step), out, count)
        for place in range(len(program.kept)):
            register, out = registers[program.kept[place]], values[tile, place]
            least = greatest = register[0]
            for lane in range(count):
                out[lane] = register[lane]
                least, greatest = min(least, register[lane]), max(greatest, register[lane])
            ranges[tile, place, 0], ranges[tile, place, 1] = least, greatest
