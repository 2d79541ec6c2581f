"""Kernels that turn a brick's summaries back into cells."""

import numpy as np

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.arrays import WritableCells
from chunkserve.voxels.cell import GENERATED_TYPE, drawn_part, rotation_of, type_of, with_rotation, with_type
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve.world.summaries.summary import (
    BRICK_CHUNKS,
    CHOICES,
    COLUMNS,
    START,
    UNEDITED_SLOT,
    UNREAD_SLOT,
    Table,
    Words,
    first_run,
    has_turns,
    is_uniform,
    past_runs,
    turn_in,
)


@helper
def _samples_in(chunk: int, first_cell: int, count: int, step: int) -> tuple[int, int]:
    """Along one axis, the first of a grid's samples in that chunk, and the first past it."""
    offset = chunk * CHUNK_SIZE - first_cell
    return max(-(-offset // step), 0), min(-(-(offset + CHUNK_SIZE) // step), count)


@helper
def _expand(words: Words, start: int, is_exact: bool, columns: Words) -> None:
    """Each distinct column as 16 cells. Every run writes 16, and the next one writes over the excess."""
    written, tag = 0, GENERATED_TYPE
    for index in range(first_run(words, start), past_runs(words, start)):
        run = word(words[at(index)])
        if not type_of(run):
            tag = rotation_of(run)
            continue
        cell = with_type(run, tag) if is_exact else drawn_part(with_type(run, tag))
        for y in range(CHUNK_SIZE):
            columns[at(written + y)] = cell
        written = (written & -CHUNK_SIZE) + type_of(run)


@helper
def _paint_chunk(
    words: Words,
    start: int,
    chunk: Vector,
    origin_cell: Vector,
    step: int,
    shape: Vector,
    is_exact: bool,
    columns: Words,
    flat: Words,
) -> None:
    (x0, y0, z0), (nx, nz, ny) = origin_cell, shape
    i0, i1 = _samples_in(chunk[0], x0, nx, step)
    j0, j1 = _samples_in(chunk[1], y0, ny, 1)
    k0, k1 = _samples_in(chunk[2], z0, nz, step)
    has_one_column, is_turned = is_uniform(words, start), is_exact and has_turns(words, start)
    first_y, first_turn = y0 + j0 & 15, past_runs(words, start)
    _expand(words, start, is_exact, columns)
    for i in range(i0, i1):
        for k in range(k0, k1):
            column = (x0 + i * step & 15) * CHUNK_SIZE + (z0 + k * step & 15)
            choices = word(0 if has_one_column else words[at(start + CHOICES + (column >> 2))])
            source, target = (
                (choices >> 8 * (column & 3) & 255) * CHUNK_SIZE + first_y,
                (i * nz + k) * ny + j0,
            )
            _copy_cells(columns, source, flat, target, j1 - j0)
            if is_turned:
                y, rotation = turn_in(words, first_turn, column)
                if rotation and 0 <= y - first_y < j1 - j0:
                    flat[at(target + y - first_y)] = with_rotation(
                        columns[at(source + y - first_y)], rotation
                    )


@helper
def _copy_cells(source: Words, source_at: int, target: Words, target_at: int, count: int) -> None:
    """In blocks of a fixed size, which compile to a few vector moves. A loop's set-up would cost more."""
    if count < 4:
        for y in range(3):
            target[at(target_at + min(y, count - 1))] = source[at(source_at + min(y, count - 1))]
        return
    for block in range(0, CHUNK_SIZE, 4):
        here, there = (
            at(source_at + min(block, count - 4)),
            at(target_at + min(block, count - 4)),
        )
        one, two, three = at(1), at(2), at(3)
        a, b, c, d = source[here], source[here + one], source[here + two], source[here + three]
        target[there], target[there + one], target[there + two], target[there + three] = a, b, c, d


@kernel
def paint_summaries(
    words: Words, table: Table, origin_cell: Vector, step: int, is_exact: bool, out: WritableCells
) -> int:
    """Lays a brick over a grid whose origin counts from the brick's first cell, exactly or as it is drawn.

    Returns the slot of an unread chunk that the grid needs, or else UNEDITED_SLOT.
    """
    (x0, y0, z0), (nx, nz, ny) = origin_cell, out.shape
    columns, flat = np.empty((COLUMNS + 1) * CHUNK_SIZE, np.uint32), out.reshape(out.size)
    for x in range(max(x0 >> 4, 0), min((x0 + (nx - 1) * step >> 4) + 1, BRICK_CHUNKS)):
        for z in range(max(z0 >> 4, 0), min((z0 + (nz - 1) * step >> 4) + 1, BRICK_CHUNKS)):
            for y in range(max(y0 >> 4, 0), min((y0 + ny - 1 >> 4) + 1, BRICK_CHUNKS)):
                slot = (x * BRICK_CHUNKS + z) * BRICK_CHUNKS + y
                start = word(table[slot, START])
                if start == UNREAD_SLOT:
                    return slot
                if start != UNEDITED_SLOT:
                    _paint_chunk(
                        words, start, (x, y, z), origin_cell, step, out.shape, is_exact, columns, flat
                    )
    return UNEDITED_SLOT
