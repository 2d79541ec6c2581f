"""A sketch is a chunk as merged meshes, maps and bounds see it: no tags, and no rotation of whole cubes.

It is a record of 32-bit words, from which any columns can be painted without the others:

    0      its length in words
    1      its slot: the chunk's place in its brick, 64·x + 8·z + y; plus 512 if it has lost nothing
    2…5    the digest of the chunk that it was made from
    6      how many distinct columns it has
    7…70   if more than one: a byte for each column, 16·x + z, saying which it is
    then   the runs of each distinct column, upwards: a cell, with the y past the run in place of its tag

A brick's sketches are kept end to end, with a table of 512 slots that finds and summarises them.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, helper, kernel, kernel_with_gil
from chunkserve.meshing.bits import at, word
from chunkserve.voxels.arrays import Cells, Integers, MaterialTable, WritableCells
from chunkserve.voxels.cell import GENERATED_TYPE, side_a_of, side_b_of
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve.world.index_runs import BRICK_SHIFT, ChunkBox

Words = Annotated[NDArray[np.uint32], 1]
# Each row is a digest.
DigestWords = Annotated[NDArray[np.uint32], 2]
# For each slot: where its sketch starts, and as 16 bits each, the heights that are all air and all buried.
Table = Annotated[NDArray[np.int32], 2]
START, AIR_HEIGHTS, BURIED_HEIGHTS = range(3)
# In place of a start.
UNEDITED_SLOT, UNREAD_SLOT = -1, -2

BRICK_CHUNKS = 1 << BRICK_SHIFT
_SLOTS = BRICK_CHUNKS**3
_COLUMNS = CHUNK_SIZE**2
_LENGTH, _SLOT, _DIGEST, _DISTINCT, _CHOICES = 0, 1, 2, 6, 7
_HASH_SLOTS = 2 * _COLUMNS


@helper
def _first_run(words: Words, start: int) -> int:
    return start + _CHOICES + (_COLUMNS // 4 if words[start + _DISTINCT] > 1 else 0)


@kernel_with_gil
def sketch_chunk(cells: Cells, slot: int, digest: Words) -> Words:
    shapes = np.empty((_COLUMNS, CHUNK_SIZE), np.uint32)
    words = np.zeros(_CHOICES + _COLUMNS // 4 + cells.size, np.uint32)
    known = np.zeros(_HASH_SLOTS, np.int64)  # 1 + a row of `shapes`
    distinct = lost = 0
    for column in range(_COLUMNS):
        mixed = 0
        for y in range(CHUNK_SIZE):
            cell = cells[column >> 4, column & 15, y]
            shapes[distinct, y] = cell & (0xFFFF0000 if side_a_of(cell) == side_b_of(cell) else 0xFFFFFF00)
            lost |= cell ^ (shapes[distinct, y] | GENERATED_TYPE)
            mixed += word(shapes[distinct, y] >> 8) * (y * 0x3779B1 + 0x1E3779B1)
        probe, differs = mixed ^ mixed >> 17 ^ mixed >> 34, 1
        while differs:
            probe = probe + 1 & _HASH_SLOTS - 1
            known[probe], differs = known[probe] or distinct + 1, 0
            for y in range(CHUNK_SIZE):
                differs |= shapes[known[probe] - 1, y] ^ shapes[distinct, y]
        distinct += known[probe] > distinct
        words[_CHOICES + column // 4] |= known[probe] - 1 << 8 * (column % 4)

    words[_SLOT], words[_DISTINCT] = slot + _SLOTS * (lost == 0), distinct
    for part in range(4):
        words[_DIGEST + part] = digest[part]
    end = _first_run(words, 0)
    for row in range(distinct):
        for y in range(CHUNK_SIZE):
            if y == CHUNK_SIZE - 1 or shapes[row, y] != shapes[row, y + 1]:
                words[end] = shapes[row, y] | y + 1
                end += 1
    words[_LENGTH] = end
    return words[:end]


def lossy_slots(words: Words, table: Table) -> Integers:
    """Those whose chunk has a tag, or a turned cube, that its sketch does not show."""
    slots = np.flatnonzero(table[:, START] >= 0)
    return np.asarray(slots[words[table[slots, START] + _SLOT] < _SLOTS])


@kernel
def select_sketches(
    words: Words, slots: Integers, digests: DigestWords, buries: MaterialTable
) -> tuple[Words, Table]:
    """Of any sketches end to end, those of the chunks with these slots and digests, and their table."""
    table, row_of = np.zeros((_SLOTS, 3), np.int32), np.zeros(_SLOTS, np.int64)
    table[:, START] = UNEDITED_SLOT
    for row in range(len(slots)):
        table[slots[row], START], row_of[slots[row]] = UNREAD_SLOT, row
    kept, start, total = np.empty(len(words), np.uint32), 0, 0
    while start < len(words) and _CHOICES < words[start + _LENGTH] <= len(words) - start:
        length, slot = words[start + _LENGTH], words[start + _SLOT] % _SLOTS
        is_wanted = table[slot, START] == UNREAD_SLOT
        for part in range(4):
            is_wanted = is_wanted and words[start + _DIGEST + part] == digests[row_of[slot], part]
        if is_wanted:
            for index in range(length):
                kept[at(total + index)] = words[at(start + index)]
            air = buried = 0xFFFF
            below = 0
            for run in words[_first_run(words, start) : start + length]:
                heights = (1 << (run & 31)) - (1 << below)
                air &= ~(heights * (run >> 16 != 0))
                buried &= ~(heights * (buries[side_a_of(run)] & buries[side_b_of(run)] == 0))
                below = run & 15
            table[slot, START], table[slot, AIR_HEIGHTS], table[slot, BURIED_HEIGHTS] = total, air, buried
            total += length
        start += length
    return kept[:total], table


@kernel_with_gil
def summarize_layers(table: Table, box: ChunkBox, layers: Annotated[NDArray[np.int64], 2, WRITABLE]) -> None:
    """`box` counts from the brick's first chunk, and `layers` has a row for each of its y.

    Adds its edited chunks to their row: a count, and the heights that are all air and all buried.
    """
    for x in range(max(box[0], 0), min(box[3] + 1, BRICK_CHUNKS)):
        for z in range(max(box[2], 0), min(box[5] + 1, BRICK_CHUNKS)):
            for y in range(max(box[1], 0), min(box[4] + 1, BRICK_CHUNKS)):
                slot = (x * BRICK_CHUNKS + z) * BRICK_CHUNKS + y
                if table[slot, START] != UNEDITED_SLOT:
                    layers[y - box[1], START] += 1
                    layers[y - box[1], AIR_HEIGHTS] &= table[slot, AIR_HEIGHTS]
                    layers[y - box[1], BURIED_HEIGHTS] &= table[slot, BURIED_HEIGHTS]


@helper
def _samples_in(chunk: int, first_cell: int, count: int, step: int) -> tuple[int, int]:
    """Along one axis, the first of a grid's samples in that chunk, and the first past it."""
    offset = chunk * CHUNK_SIZE - first_cell
    return max(-(-offset // step), 0), min(-(-(offset + CHUNK_SIZE) // step), count)


@helper
def _expand(words: Words, start: int, columns: Words) -> None:
    """Each distinct column as 16 cells. Every run writes 16, and the next one writes over the excess."""
    written = 0
    for index in range(_first_run(words, start), start + words[start + _LENGTH]):
        run = words[at(index)]
        for y in range(CHUNK_SIZE):
            columns[at(written + y)] = run & 0xFFFFFF00 | GENERATED_TYPE
        written = (written & -CHUNK_SIZE) + (run & 31)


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
    is_uniform = words[start + _DISTINCT] == 1
    _expand(words, start, columns)
    for i in range(i0, i1):
        for k in range(k0, k1):
            column = (x0 + i * step & 15) * CHUNK_SIZE + (z0 + k * step & 15)
            choices = word(0 if is_uniform else words[at(start + _CHOICES + (column >> 2))])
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
def paint_sketches(words: Words, table: Table, origin_cell: Vector, step: int, out: WritableCells) -> int:
    """Lays a brick over a grid whose origin counts from the brick's first cell.

    Returns the slot of an unread chunk that the grid needs, or else UNEDITED_SLOT.
    """
    (x0, y0, z0), (nx, nz, ny) = origin_cell, out.shape
    columns, flat = np.empty((_COLUMNS + 1) * CHUNK_SIZE, np.uint32), out.reshape(out.size)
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
def mark_sketched_materials(words: Words, is_used: Annotated[NDArray[np.uint8], 1, WRITABLE]) -> None:
    start = 0
    while start < len(words):
        for run in words[_first_run(words, start) : start + words[start + _LENGTH]]:
            is_used[side_a_of(run)] = is_used[side_b_of(run)] = 1
        start += words[start + _LENGTH]
