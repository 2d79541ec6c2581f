"""Kernels on runs: chunks sorted by rank, each with a 128-bit value.

A rank is (x << 24) + (z << 8) + (y + 128), of the wrapped chunk, so a row of columns is one slice.
Values are held as running sums, which give the total of any slice at once. Each half wraps at 2⁶⁴.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper, kernel, kernel_with_gil, routine
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.boxes import CellBoxes, ChunkBox
from chunkserve.voxels.coordinates import CHUNK_SHIFT, MAX_CHUNK_Y, MIN_CHUNK_Y
from chunkserve.voxels.wrapping import lap_starts, part_in_lap, wrapped

# One 128-bit value in each row.
Digests = Annotated[NDArray[np.uint64], 2]

BRICK_SHIFT = 3
_LAYERS = MAX_CHUNK_Y - MIN_CHUNK_Y + 1
_PAST_ALL = 1 << 62
# So few are summed in microseconds, and the event loop asks for them, so it keeps the GIL.
_MAX_BOXES_WITH_GIL = 64


class Run(NamedTuple):
    """Chunks in the order of their ranks, with running sums of their values."""

    ranks: Integers
    sums: Digests  # of the values before each rank, and last of all


@helper
def _first_from(run: Run, rank: int) -> int:
    low, high = 0, len(run.ranks)
    while low < high:  # np.searchsorted takes seconds to compile
        middle = (low + high) // 2
        if run.ranks[middle] < rank:
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _row(run: Run, x: int, z0: int, z1: int) -> tuple[int, int]:
    """The slice of the columns from `z0` to `z1`, all wrapped."""
    return _first_from(run, (x << 24) + (z0 << 8)), _first_from(run, (x << 24) + (z1 + 1 << 8))


@helper
def _add_slice(run: Run, first: int, past: int, totals: Digests, row: int) -> None:
    totals[row, 0] += run.sums[past, 0] - run.sums[first, 0]
    totals[row, 1] += run.sums[past, 1] - run.sums[first, 1]


def sum_boxes(runs: tuple[Run, Run], size_chunks: int, boxes: CellBoxes) -> Digests:
    """For each row of min and max cell, the total of the chunks in that box."""
    return (_sum_many_boxes if len(boxes) > _MAX_BOXES_WITH_GIL else _sum_few_boxes)(runs, size_chunks, boxes)


@kernel_with_gil
def _sum_few_boxes(runs: tuple[Run, Run], size_chunks: int, boxes: CellBoxes) -> Digests:
    return _sum_boxes(runs, size_chunks, boxes)


@kernel
def _sum_many_boxes(runs: tuple[Run, Run], size_chunks: int, boxes: CellBoxes) -> Digests:
    return _sum_boxes(runs, size_chunks, boxes)


@routine
def _sum_boxes(runs: tuple[Run, Run], size_chunks: int, boxes: CellBoxes) -> Digests:
    totals = np.zeros((len(boxes), 2), np.uint64)
    for run in runs:
        for row in range(len(boxes) if len(run.ranks) else 0):
            low, high = (
                (boxes[row, 1] >> CHUNK_SHIFT) - MIN_CHUNK_Y,
                (boxes[row, 4] >> CHUNK_SHIFT) - MIN_CHUNK_Y,
            )
            z0, z1 = boxes[row, 2] >> CHUNK_SHIFT, boxes[row, 5] >> CHUNK_SHIFT
            for x in range(boxes[row, 0] >> CHUNK_SHIFT, (boxes[row, 3] >> CHUNK_SHIFT) + 1):
                for lap in lap_starts(z0, z1, size_chunks):
                    near, far = part_in_lap(z0, z1, lap, size_chunks)
                    first, past = _row(run, wrapped(x, size_chunks), near, far)
                    if low <= 0 and high >= _LAYERS - 1:
                        _add_slice(run, first, past, totals, row)
                        continue
                    for index in range(first, past):
                        if low <= run.ranks[index] & 255 <= high:
                            _add_slice(run, index, index + 1, totals, row)
    return totals


@routine
def _as_rows(found: list[tuple[int, int, int, np.uint64, np.uint64]]) -> tuple[IntegerRows, Digests]:
    where, values = np.empty((len(found), 3), np.int64), np.empty((len(found), 2), np.uint64)
    for row in range(len(found)):
        where[row, 0], where[row, 1], where[row, 2], values[row, 0], values[row, 1] = found[row]
    return where, values


@kernel_with_gil
def sum_bricks(runs: tuple[Run, Run], size_chunks: int, box: ChunkBox) -> tuple[IntegerRows, Digests]:
    """The bricks that the box touches and whose total is not zero, unwrapped, and each one's total."""
    totals = np.empty((_LAYERS >> BRICK_SHIFT, 2), np.uint64)
    found = [(box[0], box[0], box[0], totals[0, 0], totals[0, 0]) for _ in range(0)]
    lowest, side = MIN_CHUNK_Y >> BRICK_SHIFT, 1 << BRICK_SHIFT
    for x in range(box[0] >> BRICK_SHIFT, (box[3] >> BRICK_SHIFT) + 1):
        z = box[2] >> BRICK_SHIFT
        while z <= box[5] >> BRICK_SHIFT:
            totals[:] = 0
            x0, z0, next_z = wrapped(x * side, size_chunks), wrapped(z * side, size_chunks), size_chunks
            for run in runs:
                for row in range(x0, x0 + side):
                    first, past = _row(run, row, z0, z0 + side - 1)
                    for index in range(first, past):
                        _add_slice(run, index, index + 1, totals, (run.ranks[index] & 255) >> BRICK_SHIFT)
                    if past < len(run.ranks) and run.ranks[past] >> 24 == row:
                        next_z = min(next_z, run.ranks[past] >> 8 & 0xFFFF)
            for y in range(max(box[1] >> BRICK_SHIFT, lowest), min((box[4] >> BRICK_SHIFT) + 1, -lowest)):
                if totals[y - lowest, 0] | totals[y - lowest, 1]:
                    found.append((x, y, z, totals[y - lowest, 0], totals[y - lowest, 1]))
            z += next_z - z0 >> BRICK_SHIFT  # over the empty bricks, of which a large world has millions
    return _as_rows(found)


@helper
def _next_of_both(a: Run, b: Run, i: int, k: int, value: Digests) -> tuple[int, int, int]:
    """The lowest rank from a[i] and b[k] on, and both indices past it. Its total goes to `value[0]`."""
    in_a = a.ranks[i] if i < len(a.ranks) else _PAST_ALL
    in_b = b.ranks[k] if k < len(b.ranks) else _PAST_ALL
    next_i, next_k = i + (in_a <= in_b), k + (in_b <= in_a)
    value[0, 0] = value[0, 1] = 0
    _add_slice(a, i, next_i, value, 0)
    _add_slice(b, k, next_k, value, 0)
    return min(in_a, in_b), next_i, next_k


@kernel_with_gil
def list_chunks(runs: tuple[Run, Run], size_chunks: int, box: ChunkBox) -> tuple[IntegerRows, Digests]:
    """The chunks in the box whose total is not zero, unwrapped, and each one's total."""
    (a, b), (x0, y0, z0, x1, y1, z1), value = runs, box, np.empty((1, 2), np.uint64)
    found = [(x0, x0, x0, value[0, 0], value[0, 0]) for _ in range(0)]
    for x in range(x0, x1 + 1):
        for lap in lap_starts(z0, z1, size_chunks):
            near, far = part_in_lap(z0, z1, lap, size_chunks)
            i, past_i = _row(a, wrapped(x, size_chunks), near, far)
            k, past_k = _row(b, wrapped(x, size_chunks), near, far)
            while i < past_i or k < past_k:
                rank, i, k = _next_of_both(a, b, i, k, value)
                y = (rank & 255) + MIN_CHUNK_Y
                if y0 <= y <= y1 and value[0, 0] | value[0, 1]:
                    found.append((x, y, lap + (rank >> 8 & 0xFFFF), value[0, 0], value[0, 1]))
    return _as_rows(found)


@kernel_with_gil
def values_at(runs: tuple[Run, Run], ranks: Integers) -> Digests:
    totals = np.zeros((len(ranks), 2), np.uint64)
    for run in runs:
        for row in range(len(ranks)):
            first = _first_from(run, ranks[row])
            if first < len(run.ranks) and run.ranks[first] == ranks[row]:
                _add_slice(run, first, first + 1, totals, row)
    return totals


@kernel_with_gil
def sum_differences(old: Digests, new: Digests) -> tuple[Digests, int]:
    """The sums of a run that turns the old values into the new, and how many more of these are not zero."""
    sums, gained = np.zeros((len(new) + 1, 2), np.uint64), 0
    for row in range(len(new)):
        for half in range(2):
            sums[row + 1, half] = sums[row, half] + new[row, half] - old[row, half]
        gained += (1 if new[row, 0] | new[row, 1] else 0) - (1 if old[row, 0] | old[row, 1] else 0)
    return sums, gained


@kernel
def add_runs(a: Run, b: Run) -> tuple[Integers, Digests]:
    """The fields of one run with the values of both. Ranks whose total is zero are dropped."""
    ranks = np.empty(len(a.ranks) + len(b.ranks), np.int64)
    sums, value = np.zeros((len(ranks) + 1, 2), np.uint64), np.empty((1, 2), np.uint64)
    i = k = count = 0
    while i < len(a.ranks) or k < len(b.ranks):
        ranks[count], i, k = _next_of_both(a, b, i, k, value)
        sums[count + 1, 0], sums[count + 1, 1] = sums[count, 0] + value[0, 0], sums[count, 1] + value[0, 1]
        count += value[0, 0] | value[0, 1] != 0
    return ranks[:count], sums[: count + 1]
