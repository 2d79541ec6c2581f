"""A summary is a chunk in few words, from which any columns can be painted without the others.

It is a record of 32-bit words:

    0      its length in words
    1      its slot: the chunk's number in its brick, 64·x + 8·z + y; plus 512 if it is lossy
    2…5    the digest of the chunk that it was made from
    6      how many distinct columns it has, plus 65,536 times how many words of turns
    7…70   if more than one: a byte for each column, 16·x + z, saying which it is
    then   the runs of each distinct column, upwards: a cell, with the y past the run in place of its tag
           The tag starts as the generators'. A word with 0 as its y changes it to that word's rotation.
    last   turns, if any cube has a rotation: 10 bits for each column, with the y and the rotation of its
           highest such cube. The runs lack that rotation, as generators turn each top cell at random.

A chunk with tags or rotations at random all through, as `classic` has, would take many words that no merged
mesh needs. Its summary is lossy: it has the cells only as they are drawn.

A brick's summaries are kept end to end, with a table of 512 slots that finds and summarises them.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import WRITABLE, helper, kernel, kernel_with_gil
from chunkserve.voxels.arrays import Cells, IntegerRows, MaterialTable
from chunkserve.voxels.boxes import ChunkBox
from chunkserve.voxels.cell import (
    FIRST_SHAPE_USE,
    GENERATED_TYPE,
    ROTATIONS,
    drawn_part,
    is_air,
    is_cube,
    is_shaped,
    rotation_of,
    side_a_of,
    side_b_of,
    sides_of,
    type_of,
    with_rotation,
    with_type,
)
from chunkserve.voxels.coordinates import CHUNK_CELLS, CHUNK_SIZE
from chunkserve.voxels.materials import Found, note_materials
from chunkserve.world.index_runs import BRICK_SHIFT
from chunkserve_storage.keys import Numbers

Words = Annotated[NDArray[np.uint32], 1]
# Each row is a digest.
DigestWords = Annotated[NDArray[np.uint32], 2]
# For each slot: where its summary starts, and as 16 bits each, the heights that are all air and all buried.
Table = Annotated[NDArray[np.int32], 2]
START, AIR_HEIGHTS, BURIED_HEIGHTS = range(3)
# Two rows with a bit for each slot: whether its chunk is edited, and whether its summary is lossy.
SlotBits = Annotated[NDArray[np.uint8], 2]
# In place of a start.
UNEDITED_SLOT, UNREAD_SLOT = -1, -2

BRICK_CHUNKS = 1 << BRICK_SHIFT
SLOTS = BRICK_CHUNKS**3
COLUMNS = CHUNK_SIZE**2
LENGTH, _SLOT, _DIGEST, _COUNTS, CHOICES = 0, 1, 2, 6, 7
_HASH_BITS = 10
_HASH_FACTOR = 0x2545F4914F6CDD1D
_ROTATION_BITS, _TURN_BITS, _TURNS_IN_A_WORD = 5, 10, 3
# How often a cube may differ from the one before it only in tag or rotation, before a summary is lossy.
_MAX_UNSEEN_CHANGES = 3 * COLUMNS
_TURN_WORDS = -(-COLUMNS // _TURNS_IN_A_WORD)


def slot_of(x: Numbers, y: Numbers, z: Numbers) -> Numbers:
    """Of a chunk, in whichever brick."""
    last = BRICK_CHUNKS - 1
    return (x & last) << 2 * BRICK_SHIFT | (z & last) << BRICK_SHIFT | y & last


_slot_of = helper(slot_of)


@helper
def is_uniform(words: Words, start: int) -> bool:
    return bool(words[start + _COUNTS] & 0xFFFF == 1)


@helper
def first_run(words: Words, start: int) -> int:
    return start + CHOICES + (0 if is_uniform(words, start) else COLUMNS // 4)


@helper
def past_runs(words: Words, start: int) -> int:
    return start + word(words[start + LENGTH]) - word(words[start + _COUNTS] >> 16)


@helper
def has_turns(words: Words, start: int) -> bool:
    return bool(words[start + _COUNTS] >> 16)


@helper
def turn_in(words: Words, first_turn: int, column: int) -> tuple[int, int]:
    """Returns the y and the rotation of a column's highest turned cube. The rotation is 0 if it has none."""
    index, place = divmod(at(column), at(_TURNS_IN_A_WORD))
    turn = word(words[at(first_turn) + index]) >> _TURN_BITS * word(place)
    return turn >> _ROTATION_BITS & CHUNK_SIZE - 1, turn & (1 << _ROTATION_BITS) - 1


@helper
def _take_turns(cells: Words, turns: Words) -> bool:
    """Moves each column's highest turn from `cells` to `turns`, which start as zeros. True if any."""
    found = 0
    for column in range(COLUMNS):
        turn = np.uint32(0)
        for y in range(CHUNK_SIZE):
            cell = cells[at(column * CHUNK_SIZE + y)]
            is_turned = is_cube(cell) & (rotation_of(cell) > 0) & (rotation_of(cell) < ROTATIONS)
            turn = max(turn, np.uint32((y << _ROTATION_BITS | rotation_of(cell)) * is_turned))
        if turn:
            index, found = column * CHUNK_SIZE + word(turn >> _ROTATION_BITS), 1
            cells[at(index)] = with_rotation(cells[at(index)], 0)
            turns[column // _TURNS_IN_A_WORD] |= turn << _TURN_BITS * (column % _TURNS_IN_A_WORD)
    return found > 0


@helper
def _count_unseen_changes(cells: Words) -> int:
    count = np.uint32(0)
    for index in range(CHUNK_CELLS - 1):
        cell, after = cells[index], cells[index + 1]
        is_unseen = (cell != after) & (sides_of(cell) == sides_of(after)) & is_cube(cell)
        count = np.uint32(count + is_unseen)
    return word(count)


@kernel_with_gil
def summarize_chunk(cells: Cells, slot: int, digest: Words) -> Words:
    plain, turns = cells.reshape(-1).copy(), np.zeros(_TURN_WORDS, np.uint32)
    is_turned, is_lossy = _take_turns(plain, turns), _count_unseen_changes(plain) > _MAX_UNSEEN_CHANGES
    turn_words = _TURN_WORDS if is_turned and not is_lossy else 0
    for index in range(CHUNK_CELLS if is_lossy else 0):
        plain[index] = drawn_part(plain[index])
    words = np.empty(CHOICES + COLUMNS // 4 + 2 * CHUNK_CELLS + _TURN_WORDS, np.uint32)
    firsts = np.empty(COLUMNS, np.uint32)
    distinct = _choose_columns(plain.view(np.int64), np.zeros(1 << _HASH_BITS, np.uint16), firsts, words)
    end, tag = CHOICES + (COLUMNS // 4 if distinct > 1 else 0), GENERATED_TYPE
    for row in range(distinct):
        first = word(firsts[row]) * CHUNK_SIZE
        for y in range(CHUNK_SIZE):
            cell = plain[at(first + y)]
            if type_of(cell) != tag:
                tag = word(type_of(cell))
                words[at(end)], end = with_rotation(with_type(cell, 0), tag), end + 1
            words[at(end)] = with_type(cell, y + 1)
            end += (y == CHUNK_SIZE - 1) | (cell != plain[at(first + min(y + 1, CHUNK_SIZE - 1))])
    for index in range(turn_words):
        words[at(end + index)] = turns[index]
    words[LENGTH], words[_SLOT] = end + turn_words, slot + SLOTS * is_lossy
    words[_COUNTS] = distinct + (turn_words << 16)
    for part in range(4):
        words[_DIGEST + part] = digest[part]
    return words[: end + turn_words].copy()


@helper
def _choose_columns(pairs: NDArray[np.int64], known: NDArray[np.uint16], firsts: Words, words: Words) -> int:
    """Counts the kinds of column, and gives the first of each. `known` is a hash table of 1 + a kind."""
    distinct = choices = 0
    for column in range(COLUMNS):
        mixed = 0
        for pair in range(CHUNK_SIZE // 2):
            both = pairs[at(column * 8 + pair)]
            mixed += (both >> 8 ^ both & 255) * (_HASH_FACTOR >> 3 * pair | 1)
        probe, differs, kind = (mixed ^ mixed >> 32) * _HASH_FACTOR >> 64 - _HASH_BITS, 1, 0
        firsts[at(distinct)] = column
        while differs:
            probe = probe + 1 & len(known) - 1
            kind, differs = word(known[at(probe)]) - 1 if known[at(probe)] else distinct, 0
            for pair in range(CHUNK_SIZE // 2):
                differs |= pairs[at(word(firsts[at(kind)]) * 8 + pair)] ^ pairs[at(column * 8 + pair)]
        known[at(probe)] = kind + 1
        distinct += kind == distinct
        choices = choices >> 8 | kind << 24
        words[at(CHOICES + (column >> 2))] = choices
    return distinct


@kernel_with_gil
def select_summaries(
    words: Words, chunks: IntegerRows, digests: DigestWords, buries: MaterialTable
) -> tuple[Words, Table, SlotBits, int]:
    """Of any summaries end to end, those of these chunks and digests, their tables, and how many it lacks."""
    table, row_of, missing = np.zeros((SLOTS, 3), np.int32), np.zeros(SLOTS, np.int64), len(chunks)
    table[:, START], bits = UNEDITED_SLOT, np.zeros((2, SLOTS // 8), np.uint8)
    for row in range(len(chunks)):
        slot = _slot_of(chunks[row, 0], chunks[row, 1], chunks[row, 2])
        table[slot, START], row_of[slot] = UNREAD_SLOT, row
        bits[0, slot >> 3] |= 1 << (slot & 7)
    kept, start, total = np.empty(len(words), np.uint32), 0, 0
    while start < len(words) and CHOICES < words[start + LENGTH] <= len(words) - start:
        length, slot = words[start + LENGTH], words[start + _SLOT] % SLOTS
        is_wanted = table[slot, START] == UNREAD_SLOT
        for part in range(4):
            is_wanted = is_wanted and words[start + _DIGEST + part] == digests[row_of[slot], part]
        if is_wanted:
            for index in range(length):
                kept[at(total + index)] = words[at(start + index)]
            air = buried = 0xFFFF
            below = 0
            for run in words[first_run(words, start) : past_runs(words, start)]:
                if not type_of(run):
                    continue
                heights = (1 << type_of(run)) - (1 << below)
                air &= ~(heights * (not is_air(run)))
                buried &= ~(heights * (buries[side_a_of(run)] & buries[side_b_of(run)] == 0))
                below = type_of(run) % CHUNK_SIZE
            table[slot, START], table[slot, AIR_HEIGHTS], table[slot, BURIED_HEIGHTS] = total, air, buried
            bits[1, slot >> 3] |= (words[start + _SLOT] >= SLOTS) << (slot & 7)
            total, missing = total + length, missing - 1
        start += length
    return kept[:total], table, bits, missing


@kernel_with_gil
def summarize_layers(
    table: Table,
    box: ChunkBox,
    counts: Annotated[NDArray[np.int64], 1, WRITABLE],
    heights: Annotated[NDArray[np.uint16], 2, WRITABLE],
) -> None:
    """`box` counts from the brick's first chunk. The arrays start as zeros, with an item for each of its y.

    It counts the edited chunks, and marks in the rows of `heights` those where every chunk is edited, those
    where an edited one is not all air, and those where one is not all buried.
    """
    columns = (box[3] + 1 - box[0]) * (box[5] + 1 - box[2])
    for x in range(max(box[0], 0), min(box[3] + 1, BRICK_CHUNKS)):
        for z in range(max(box[2], 0), min(box[5] + 1, BRICK_CHUNKS)):
            for y in range(max(box[1], 0), min(box[4] + 1, BRICK_CHUNKS)):
                slot, layer = _slot_of(x, y, z), y - box[1]
                if table[slot, START] != UNEDITED_SLOT:
                    counts[layer] += 1
                    heights[0, layer] = 0xFFFF if counts[layer] == columns else 0
                    heights[1, layer] |= ~table[slot, AIR_HEIGHTS]
                    heights[2, layer] |= ~table[slot, BURIED_HEIGHTS]


@kernel
def mark_summarized_materials(words: Words, is_used: Found) -> None:
    start = 0
    while start < len(words):
        runs, tag = words[first_run(words, start) : past_runs(words, start)], GENERATED_TYPE
        note_materials(runs, is_used)
        for run in runs:
            if not type_of(run):
                tag = word(rotation_of(run))
            elif is_shaped(run):
                is_used[FIRST_SHAPE_USE + tag] = 1
        start += words[start + LENGTH]
