"""Kernels that turn a brick's summaries back into cells."""

import numpy as np

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.voxels.arrays import IntegerRows, WritableCells
from chunkserve.voxels.cell import GENERATED_TYPE, rotation_of, type_of, with_type
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve.world.summaries.summary import (
    BRICK_CHUNKS,
    CHOICES,
    COLUMNS,
    LENGTH,
    SLOTS,
    START,
    UNEDITED_SLOT,
    UNREAD_SLOT,
    Table,
    Words,
    first_run,
    first_tag_run,
    is_lossy,
    is_uniform,
)


@helper
def _samples_in(chunk: int, first_cell: int, count: int, step: int) -> tuple[int, int]:
    """Along one axis, the first of a grid's samples in that chunk, and the first past it."""
    offset = chunk * CHUNK_SIZE - first_cell
    return max(-(-offset // step), 0), min(-(-(offset + CHUNK_SIZE) // step), count)


@helper
def _expand(words: Words, start: int, columns: Words) -> None:
    """Each distinct column as 16 cells. Every run writes 16, and the next one writes over the excess."""
    written, tag = 0, GENERATED_TYPE
    for index in range(first_run(words, start), first_tag_run(words, start)):
        run = words[at(index)]
        if not type_of(run):
            tag = word(rotation_of(run))
            continue
        for y in range(CHUNK_SIZE):
            columns[at(written + y)] = with_type(run, tag)
        written, tag = (written & -CHUNK_SIZE) + type_of(run), GENERATED_TYPE


@helper
def _paint_chunk(
    words: Words,
    start: int,
    chunk: Vector,
    origin_cell: Vector,
    step: int,
    shape: Vector,
    columns: Words,
    flat: Words,
) -> None:
    (x0, y0, z0), (nx, nz, ny) = origin_cell, shape
    i0, i1 = _samples_in(chunk[0], x0, nx, step)
    j0, j1 = _samples_in(chunk[1], y0, ny, 1)
    k0, k1 = _samples_in(chunk[2], z0, nz, step)
    has_one_column = is_uniform(words, start)
    _expand(words, start, columns)
    for i in range(i0, i1):
        for k in range(k0, k1):
            column = (x0 + i * step & 15) * CHUNK_SIZE + (z0 + k * step & 15)
            choices = word(0 if has_one_column else words[at(start + CHOICES + (column >> 2))])
            source = (choices >> 8 * (column & 3) & 255) * CHUNK_SIZE + (y0 + j0 & 15)
            _copy_cells(columns, source, flat, (i * nz + k) * ny + j0, j1 - j0)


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
def paint_summaries(words: Words, table: Table, origin_cell: Vector, step: int, out: WritableCells) -> int:
    """Lays a brick over a grid whose origin counts from the brick's first cell.

    Returns the slot of an unread chunk that the grid needs, or else UNEDITED_SLOT.
    """
    (x0, y0, z0), (nx, nz, ny) = origin_cell, out.shape
    columns, flat = np.empty((COLUMNS + 1) * CHUNK_SIZE, np.uint32), out.reshape(out.size)
    for x in range(max(x0 >> 4, 0), min((x0 + (nx - 1) * step >> 4) + 1, BRICK_CHUNKS)):
        for z in range(max(z0 >> 4, 0), min((z0 + (nz - 1) * step >> 4) + 1, BRICK_CHUNKS)):
            for y in range(max(y0 >> 4, 0), min((y0 + ny - 1 >> 4) + 1, BRICK_CHUNKS)):
                slot = (x * BRICK_CHUNKS + z) * BRICK_CHUNKS + y
                if table[slot, START] == UNREAD_SLOT:
                    return slot
                if table[slot, START] != UNEDITED_SLOT:
                    _paint_chunk(
                        words, table[slot, START], (x, y, z), origin_cell, step, (nx, nz, ny), columns, flat
                    )
    return UNEDITED_SLOT


@kernel
def paint_tag_runs(words: Words, table: Table, origin_cell: Vector, out: WritableCells) -> IntegerRows:
    """Gives back tags and rotations to what `paint_summaries` has just painted with a step of 1.

    Returns the chunks for which it cannot, counted from the brick's first.
    """
    (x0, y0, z0), (nx, nz, ny) = origin_cell, out.shape
    lossy, lossy_count = np.empty((SLOTS, 3), np.int64), 0
    for slot in range(SLOTS):
        start, index = word(table[slot, START]), 0
        chunk_x, chunk_y, chunk_z = slot >> 6, slot & 7, slot >> 3 & 7
        is_in_grid = x0 >> 4 <= chunk_x <= x0 + nx - 1 >> 4 and z0 >> 4 <= chunk_z <= z0 + nz - 1 >> 4
        if start < 0 or not (is_in_grid and y0 >> 4 <= chunk_y <= y0 + ny - 1 >> 4):
            continue
        lossy[lossy_count, 0], lossy[lossy_count, 1], lossy[lossy_count, 2] = chunk_x, chunk_y, chunk_z
        lossy_count += is_lossy(words, start)
        for tag_run in words[first_tag_run(words, start) : start + words[start + LENGTH]]:
            bits, past = tag_run & 0xFFFF, word(tag_run >> 16)
            while bits and index < past:
                count = min(past - index, CHUNK_SIZE - (index & 15))
                x = chunk_x * CHUNK_SIZE + (index >> 8) - x0
                z = chunk_z * CHUNK_SIZE + (index >> 4 & 15) - z0
                y = chunk_y * CHUNK_SIZE + (index & 15) - y0
                if 0 <= x < nx and 0 <= z < nz:
                    for height in range(max(y, 0), min(y + count, ny)):
                        out[at(x), at(z), at(height)] ^= bits
                index += count
            index = past
    return lossy[:lossy_count]
