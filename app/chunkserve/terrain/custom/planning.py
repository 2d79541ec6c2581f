"""Picks the steps that must run in a block, given their bounds there."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, routine
from chunkserve.terrain.custom.blocks import MIXED, SOLIDITY, BlockBounds, bounds_of
from chunkserve.terrain.custom.intervals import is_false, is_true
from chunkserve.terrain.custom.program import CODE, DEPTH, FIRST, MAX, MIN, PAINT, SELECT, A, B, C, Program


class Plan(NamedTuple):
    """The steps that must run in one block, in order."""

    # From its start, the steps to run. From `first_settled` on, those that have one value in the block.
    order: Annotated[NDArray[np.uint32], 1]
    first_settled: Annotated[NDArray[np.int64], 1]
    # The register that holds each step's result: another's, if a choice is the same in the whole block.
    same_as: Annotated[NDArray[np.uint32], 1]
    is_needed: Annotated[NDArray[np.bool_], 1]
    # Whether each depth counter runs.
    counts: Annotated[NDArray[np.bool_], 1]


@routine
def new_plan(program: Program) -> Plan:
    count = len(program.steps)
    plan = Plan(
        np.empty(count, np.uint32),
        np.empty(1, np.int64),
        np.empty(count, np.uint32),
        np.empty(count, np.bool_),
        np.empty(program.depth_counters, np.bool_),
    )
    for index in range(count):
        plan.same_as[index], plan.is_needed[index] = index, False
    return plan


@helper
def _choice(step: NDArray[np.int32], block: BlockBounds, index: int) -> int:
    """The operand that the step gives in the whole block, or else the step itself."""
    code = step[CODE]
    if code == SELECT:
        a = bounds_of(block, step[A])
        return step[B] if is_true(a) else step[C] if is_false(a) else index
    if MIN <= code <= MAX:
        a, b = bounds_of(block, step[A]), bounds_of(block, step[B])
        if a[1] <= b[0] or b[1] <= a[0]:
            return int(step[A] if (a[1] <= b[0]) == (code == MIN) else step[B])
    return index


@helper
def plan_block(program: Program, block: BlockBounds, plan: Plan, needs_cells: bool) -> int:
    """Counts the steps to run. Even where no cells are needed, a depth counter may have to see them."""
    is_mixed = False
    for number in range(program.depth_counters):
        plan.counts[number] = False
        is_mixed |= block.counters[number, SOLIDITY] == MIXED
    if not needs_cells and not is_mixed:
        return 0

    settled = len(program.steps)
    for index in range(len(program.steps) - 1, program.first_by_height - 1, -1):
        step, (low, high) = program.steps[index], bounds_of(block, index)
        if step[CODE] == PAINT:
            plan.is_needed[index] = needs_cells and high > low
        elif step[CODE] == DEPTH:
            plan.is_needed[index] |= block.counters[step[FIRST], SOLIDITY] == MIXED
            plan.counts[step[FIRST]] = plan.is_needed[index]
            needs_cells |= plan.is_needed[index]
        if not plan.is_needed[index]:
            continue
        plan.same_as[index], choice = index, _choice(step, block, index)
        if low == high and step[CODE] != DEPTH:
            settled -= 1
            plan.order[settled], plan.is_needed[index] = index, False
        elif choice != index:
            plan.same_as[index], plan.is_needed[choice] = choice, True
        else:
            plan.is_needed[step[A]] = plan.is_needed[step[B]] = plan.is_needed[step[C]] = True
    plan.first_settled[0] = settled

    length = 0
    for index in range(program.first_by_height, len(program.steps)):
        if plan.is_needed[index]:
            plan.is_needed[index] = False
            if plan.same_as[index] == index:
                plan.order[length] = index
                length += 1
            plan.same_as[index] = plan.same_as[plan.same_as[index]]
    return length
