"""A sketch is a chunk as merged meshes, maps and bounds see it: no tags, and no rotation of whole cubes.

It is a record of 32-bit words, from which any columns can be painted without the others:

    0      its length in words
    1      its slot: the chunk's place in its brick, 64·x + 8·z + y
    2…5    the digest of the chunk that it was made from
    6      how many distinct columns it has
    7…70   if more than one: a byte for each column, 16·x + z, saying which it is
    then   the runs of each distinct column, upwards: a cell, with the y past the run in place of its tag

A brick's sketches are kept end to end, with a table of 512 slots that finds and summarises them.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import WRITABLE, helper, kernel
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


@kernel
def sketch_chunk(cells: Cells, slot: int, digest: Words) -> Words:
    shapes = np.empty((_COLUMNS, CHUNK_SIZE), np.uint32)
    words = np.zeros(_CHOICES + _COLUMNS // 4 + cells.size, np.uint32)
    known = np.zeros(_HASH_SLOTS, np.int64)  # 1 + a row of `shapes`
    distinct = 0
    for column in range(_COLUMNS):
        mixed = np.int64(0)
        for y in range(CHUNK_SIZE):
            cell = cells[column >> 4, column & 15, y]
            shapes[distinct, y] = cell & (0xFFFF0000 if side_a_of(cell) == side_b_of(cell) else 0xFFFFFF00)
            mixed += np.int64(shapes[distinct, y] >> 8) * (y * 0x3779B1 + 0x1E3779B1)
        probe, differs = mixed ^ mixed >> 17 ^ mixed >> 34, 1
        while differs:
            probe = probe + 1 & _HASH_SLOTS - 1
            known[probe], differs = known[probe] or distinct + 1, 0
            for y in range(CHUNK_SIZE):
                differs |= shapes[known[probe] - 1, y] ^ shapes[distinct, y]
        distinct += known[probe] > distinct
        words[_CHOICES + column // 4] |= known[probe] - 1 << 8 * (column % 4)

    words[_SLOT], words[_DISTINCT] = slot, distinct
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
                kept[np.uint64(total + index)] = words[np.uint64(start + index)]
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


@kernel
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


@kernel
def paint_sketches(words: Words, table: Table, origin_cell: Vector, step: int, out: WritableCells) -> int:
    """Lays a brick over a grid whose origin counts from the brick's first cell.

    Returns the slot of an unread chunk that the grid needs, or else UNEDITED_SLOT.
    """
    (x0, y0, z0), firsts = origin_cell, np.empty(_COLUMNS + 1, np.int64)
    for slot in range(_SLOTS):
        start = table[slot, START]
        if start == UNEDITED_SLOT:
            continue
        chunk_y = slot % BRICK_CHUNKS
        i0, i1 = _samples_in(slot >> 2 * BRICK_SHIFT, x0, out.shape[0], step)
        k0, k1 = _samples_in((slot >> BRICK_SHIFT) % BRICK_CHUNKS, z0, out.shape[1], step)
        j0, j1 = _samples_in(chunk_y, y0, out.shape[2], 1)
        if i0 >= i1 or k0 >= k1 or j0 >= j1:
            continue
        if start == UNREAD_SLOT:
            return slot
        firsts[0], distinct = _first_run(words, start), 0
        for index in range(firsts[0], start + words[start + _LENGTH]):
            firsts[distinct + 1] = index + 1
            distinct += words[np.uint64(index)] >> 4 & 1
        for i in range(i0, i1):
            for k in range(k0, k1):
                column = (x0 + i * step & 15) * CHUNK_SIZE + (z0 + k * step & 15)
                choice = (
                    words[start + _CHOICES + column // 4] >> 8 * (column % 4) & 255 if distinct > 1 else 0
                )
                index, j = firsts[choice], j0
                while j < j1:
                    run = words[np.uint64(index)]
                    past = min(chunk_y * CHUNK_SIZE - y0 + (run & 31), j1)
                    for at in range(j, past):
                        out[np.uint64(i), np.uint64(k), np.uint64(at)] = run & 0xFFFFFF00 | GENERATED_TYPE
                    index, j = index + 1, max(j, past)
    return UNEDITED_SLOT


@kernel
def mark_sketched_materials(words: Words, is_used: Annotated[NDArray[np.uint8], 1, WRITABLE]) -> None:
    start = 0
    while start < len(words):
        for run in words[_first_run(words, start) : start + words[start + _LENGTH]]:
            is_used[side_a_of(run)] = is_used[side_b_of(run)] = 1
        start += words[start + _LENGTH]
