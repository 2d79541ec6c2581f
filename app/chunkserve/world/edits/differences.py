"""Kernels on one chunk of a draft. Each does all that it can while the chunk is in the CPU's cache."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, leading_zeros, trailing_zeros, word
from chunkserve.compiler.jit import WRITABLE, helper, kernel_with_gil
from chunkserve.voxels.arrays import Cells, WritableCells
from chunkserve.voxels.cell import (
    CELL_BYTES,
    FIRST_SHAPE_USE,
    byte_of,
    is_same_cube,
    is_shaped,
    shape_of,
    sides_of,
    split_sides,
    with_rotation,
)
from chunkserve.voxels.coordinates import CHUNK_CELLS, CHUNK_SIZE, Vector

MASK_BYTES = CHUNK_CELLS // 8
MAX_BLOCK_BYTES = MASK_BYTES + 8 * CHUNK_CELLS
# The rows of what is found: each changed cell's place in the chunk's flat array, and what it held and holds.
INDICES, BEFORE, AFTER = range(3)

_Found = Annotated[NDArray[np.uint32], 2, WRITABLE]
_Bytes = Annotated[NDArray[np.uint8], 1, WRITABLE]
_Numbers = Annotated[NDArray[np.int64], 1, WRITABLE]
_Flat = NDArray[np.uint32]

# A kind of change has both sides before, both sides after, and then whether the cell was and is shaped.
_SIDES_BITS, KIND_BITS = 16, 34
KIND_MASK = (1 << KIND_BITS) - 1
_HASH_FACTOR = 0x61C88647
# Times eight bytes that are each 0 or 1, it gathers them in the product's top byte, the first one highest:
# the bytes 1 0 0 0 0 0 1 1 give 0b10000011.
_GATHERING_FACTOR = 0x8040201008040201 - (1 << 64)


@kernel_with_gil
def overwrite_cells(
    cells: WritableCells,
    given: Cells,
    is_given: Annotated[NDArray[np.bool_], 3],
    generated: Cells,
    any_rotation: bool,
) -> int:
    """Returns how many it changed. With `any_rotation`, one that `is_same_cube` becomes the generator's."""
    old, new, made, marks = cells.reshape(-1), given.reshape(-1), generated.reshape(-1), is_given.reshape(-1)
    changed = np.uint32(0)
    for index in range(CHUNK_CELLS):
        old_cell, new_cell, made_cell = old[index], new[index], made[index]
        new_cell = made_cell if any_rotation & is_same_cube(new_cell, made_cell) else new_cell
        new_cell = new_cell if marks[index] else old_cell
        old[index], changed = new_cell, np.uint32(changed + np.uint32(new_cell != old_cell))
    return int(changed)


@kernel_with_gil
def take_generated_cubes(before: Cells, after: WritableCells, generated: Cells) -> None:
    """Each changed cell that `is_same_cube` becomes the generator's."""
    old, new, made = before.reshape(-1), after.reshape(-1), generated.reshape(-1)
    # Few chunks have a cell that differs from the generator's in rotation alone, and this finds out quickly.
    has_turned = False
    for index in range(CHUNK_CELLS):
        differing = np.uint32(new[index] ^ made[index])
        has_turned |= (differing != 0) & (with_rotation(differing, 0) == 0)
    for index in range(CHUNK_CELLS if has_turned else 0):
        cell, made_cell = new[index], made[index]
        new[index] = made_cell if (old[index] != cell) & is_same_cube(cell, made_cell) else cell


@kernel_with_gil
def compare_cells(
    before: Cells,
    after: Cells,
    is_forced: Annotated[NDArray[np.bool_], 1],
    chunk: Vector,
    found: _Found,
    block: _Bytes,
    kinds: _Numbers,
    box: _Numbers,
    is_used: _Bytes,
) -> tuple[int, int]:
    """Returns how many cells differ, and how many kinds of change there are. `is_forced` adds cells.

    The cells go to `found`, and to `block` as a bit for each of the chunk's cells, highest first, and then
    each byte of the changed ones before and after. Each of `kinds` is a count << KIND_BITS, plus a kind.
    `box`, a min and a max cell, grows to hold the cells, and `is_used` gains their materials and shapes.
    """
    old, new, differs = before.reshape(-1), after.reshape(-1), np.empty(CHUNK_CELLS, np.uint8)
    for index in range(CHUNK_CELLS):
        differs[index] = is_forced[index] | (old[index] != new[index])
    eights = differs.view(np.int64)
    for index in range(MASK_BYTES):
        block[index] = eights[index] * _GATHERING_FACTOR >> 56
    count = _gather_marked(old, new, block, found)
    if not count:
        return 0, 0
    _grow_box(block, chunk, box)
    _lay_out_planes(found[BEFORE], count, block[MASK_BYTES:])
    _lay_out_planes(found[AFTER], count, block[MASK_BYTES + 4 * count :])
    kind_count = _count_kinds(found[BEFORE], found[AFTER], count, np.zeros(2 * count + 1, np.uint16), kinds)
    shaped_bits = 0
    for kind in kinds[:kind_count]:
        for sides in (kind, kind >> _SIDES_BITS):
            side_a, side_b = split_sides(sides)
            is_used[side_a] = is_used[side_b] = 1
        shaped_bits |= kind >> 2 * _SIDES_BITS & 3
    for number in range(count if shaped_bits else 0):
        for cell in (found[BEFORE, number], found[AFTER, number]):
            is_used[FIRST_SHAPE_USE + shape_of(cell)] |= is_shaped(cell)
    return count, kind_count


def sides_of_kind(kind: int) -> tuple[tuple[int, int], tuple[int, int], bool, bool]:
    """Returns the materials before and after, and whether the cell was and is shaped."""
    shaped_bits = kind >> 2 * _SIDES_BITS
    return split_sides(kind), split_sides(kind >> _SIDES_BITS), shaped_bits & 1 != 0, shaped_bits & 2 != 0


@helper
def _gather_marked(old: _Flat, new: _Flat, mask: _Bytes, found: _Found) -> int:
    count = 0
    for first in range(0, CHUNK_CELLS, 64):
        marks = 0
        for part in range(8):
            marks = marks << 8 | word(mask[at((first >> 3) + part)])
        if marks == -1:
            for offset in range(64):
                _note_found(old, new, first + offset, found, count + offset)
            count, marks = count + 64, 0
        while marks:
            offset = leading_zeros(marks)
            _note_found(old, new, first + offset, found, count)
            count, marks = count + 1, marks ^ 1 << 63 - offset
    return count


@helper
def _note_found(old: _Flat, new: _Flat, index: int, found: _Found, number: int) -> None:
    found[INDICES, at(number)] = index
    found[BEFORE, at(number)], found[AFTER, at(number)] = old[at(index)], new[at(index)]


@helper
def _grow_box(mask: _Bytes, chunk: Vector, box: _Numbers) -> None:
    xs = ys = zs = 0  # bit 15 − n is set if a changed cell has the coordinate n
    for column in range(CHUNK_SIZE**2):
        heights = word(mask[at(2 * column)]) << 8 | word(mask[at(2 * column + 1)])
        xs |= (heights != 0) << 15 - (column >> 4)
        zs |= (heights != 0) << 15 - (column & 15)
        ys |= heights
    for axis, bits in enumerate((xs, ys, zs)):
        box[axis] = min(box[axis], chunk[axis] * CHUNK_SIZE + leading_zeros(bits << 48))
        box[axis + 3] = max(box[axis + 3], chunk[axis] * CHUNK_SIZE + 15 - trailing_zeros(bits))


@helper
def _lay_out_planes(cells: _Flat, count: int, planes: _Bytes) -> None:
    """One for each byte of a cell, so that varied rotations do not break up runs of a material."""
    for number in range(count):
        cell = cells[at(number)]
        for byte in range(CELL_BYTES):
            planes[at(byte * count + number)] = byte_of(cell, byte)


@helper
def _count_kinds(before: _Flat, after: _Flat, count: int, table: NDArray[np.uint16], kinds: _Numbers) -> int:
    """`table` is a hash table of 1 + a place in `kinds`."""
    variety = np.uint32(0)
    for number in range(count):
        variety = np.uint32(variety | before[at(number)] ^ before[0] | after[at(number)] ^ after[0])
    looked_at, weight = (count, 1) if sides_of(variety) or is_shaped(variety) else (1, count)
    kind_count = 0
    for number in range(looked_at):
        old, new = word(before[at(number)]), word(after[at(number)])
        kind = sides_of(old) | sides_of(new) << _SIDES_BITS
        kind |= word(is_shaped(old)) + 2 * word(is_shaped(new)) << 2 * _SIDES_BITS
        entry = (kind * _HASH_FACTOR & 0xFFFFFFFF) * len(table) >> 32
        while table[at(entry)] and kinds[at(table[at(entry)] - 1)] & KIND_MASK != kind:
            entry = (entry + 1) % len(table)
        if not table[at(entry)]:
            kinds[at(kind_count)], kind_count = kind, kind_count + 1
            table[at(entry)] = kind_count
        kinds[at(table[at(entry)] - 1)] += weight << KIND_BITS
    return kind_count
