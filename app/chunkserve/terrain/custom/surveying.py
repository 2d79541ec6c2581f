"""Runs the steps that need no cells, for tiles of columns."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel
from chunkserve.terrain.custom.arithmetic import constant_of, run_step, spread
from chunkserve.terrain.custom.inputs import Inputs
from chunkserve.terrain.custom.lattice import Lanes
from chunkserve.terrain.custom.noise import Lattices, forget_tile, new_lattices, sample_noise
from chunkserve.terrain.custom.program import (
    CODE,
    CONSTANT,
    DEPTH,
    FLAT_NOISE,
    GROUND,
    LANES,
    A,
    B,
    C,
    Program,
)

# Indexed [tile, kept register, lane].
Values = Annotated[NDArray[np.float32], 3]
# Indexed [tile, kept register, least or greatest].
Ranges = Annotated[NDArray[np.float32], 3]


@helper
def _in_order(bits: np.int32) -> np.int32:
    """Makes a float's bits sort as the float does, and back: those of a negative one are flipped."""
    return np.int32(bits ^ np.int32(bits >> 31 & 0x7FFFFFFF))


@helper
def _keep(register: Lanes, out: Lanes) -> tuple[np.float32, np.float32]:
    """Copies a register, and gives its least and greatest value.

    Only for integers is that search vectorised.
    """
    least, greatest = np.int32(2**31 - 1), np.int32(-(2**31))
    for lane in range(len(out)):
        out[lane] = value = register[lane]
        rank = _in_order(np.float32(value).view(np.int32))
        least, greatest = min(least, rank), max(greatest, rank)
    return np.int32(_in_order(least)).view(np.float32), np.int32(_in_order(greatest)).view(np.float32)


@helper
def _run_steps(
    program: Program, inputs: Inputs, tile: int, registers: NDArray[np.float32], lattices: Lattices
) -> None:
    count = inputs.shape[2]
    forget_tile(lattices)
    for index in range(program.first_by_height):
        step, out = program.steps[index], registers[index]
        if step[CODE] < CONSTANT or step[CODE] == DEPTH:
            given = inputs[min(step[CODE], GROUND + 1), tile]
            for lane in range(count):
                out[lane] = given[lane]
        elif step[CODE] > CONSTANT:
            operands = registers[step[A]], registers[step[B]], registers[step[C]]
            if step[CODE] < FLAT_NOISE:
                run_step(step, operands, program.images, program.pixels, out, count)
            else:
                sample_noise(lattices, program.octaves, step, operands, False, out, count)
        elif tile == 0:
            spread(constant_of(step), out, count)


@kernel
def run_survey(program: Program, inputs: Inputs) -> tuple[Values, Ranges]:
    (_, tiles, lanes), kept = inputs.shape, program.kept
    values = np.empty((tiles, len(kept), lanes), np.float32)
    ranges = np.empty((tiles, len(kept), 2), np.float32)
    registers = np.empty((program.first_by_height, LANES), np.float32)
    lattices = new_lattices(len(program.octaves))
    for tile in range(tiles):
        _run_steps(program, inputs, tile, registers, lattices)
        for slot in range(len(kept)):
            ranges[tile, slot, 0], ranges[tile, slot, 1] = _keep(registers[kept[slot]], values[tile, slot])
    return values, ranges
