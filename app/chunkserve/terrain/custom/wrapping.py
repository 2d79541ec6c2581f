"""Finds the noises and waves that do not meet themselves where the world wraps, by trying them there."""

from collections.abc import Collection

import numpy as np

from chunkserve.terrain.custom.assembler import Assembler
from chunkserve.terrain.custom.program import DEPTH, LANES, X, Y, Z
from chunkserve.terrain.custom.surveying import run_survey

# Roundings alone give lower steps.
_MIN_STEP = 0.001


def stepping_at_wrap(assembler: Assembler, registers: Collection[int]) -> list[int]:
    """Those of the registers that have a step of their own there, and not one from another of them."""
    depths = {register for register, step in enumerate(assembler.steps) if step.code == DEPTH}
    tried = sorted({*registers} - depths - _users(assembler, depths))  # a survey has no depths
    if not tried:
        return []
    # Indexed [input, the axis that wraps, which column, lane].
    inputs, half = np.zeros((4, 2, 3, LANES), np.float32), assembler.size_cells // 2
    inputs[[X, Z]] = np.linspace(-half, half, LANES, endpoint=False)
    inputs[Y] = np.arange(LANES) * 37 % LANES - LANES // 2
    inputs[X, 0] = inputs[Z, 1] = [[half - 1], [half], [-half]]
    values, _ = run_survey(assembler.computing(tried), inputs.reshape(4, -1, LANES))
    last, continued, wrapped = values.reshape(2, 3, -1, LANES).swapaxes(0, 1)
    usual_steps, steps = (np.abs(continued - other).max(axis=2) for other in (last, wrapped))
    has_step = (steps > 2 * usual_steps + _MIN_STEP).any(axis=0)
    found = {register for register, is_found in zip(tried, has_step, strict=True) if is_found}
    return sorted(found - _users(assembler, found))


def _users(assembler: Assembler, registers: set[int]) -> set[int]:
    """All that are computed from one of the registers."""
    users: set[int] = set()
    for register, step in enumerate(assembler.steps):
        if any(operand in registers or operand in users for operand in step.operands):
            users.add(register)
    return users
