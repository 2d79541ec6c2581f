"""Kernels on the cells that a change left different in one chunk. A tick of falling cells has hundreds."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, kernel_with_gil
from chunkserve.voxels.arrays import Cells, IntegerRows, WritableCells
from chunkserve.voxels.cell import Cell
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE

# Places in a chunk's flat array, and packed cells.
Indices = Annotated[NDArray[np.uint16], 1]
PackedCells = Annotated[NDArray[np.uint32], 1]

MASK_BYTES = CHUNK_SIZE**3 // 8
_LAST = CHUNK_SIZE - 1
_HASH_FACTOR = 0x61C88647
_ALL_BUT_ROTATION = Cell(255, 0, 255, 255).pack()


@kernel_with_gil
def find_differences(before: Cells, after: Cells) -> tuple[Indices, PackedCells, PackedCells]:
    """Where they differ, and what each holds there."""
    old, new = before.reshape(-1), after.reshape(-1)
    found, count = np.empty(len(old), np.uint16), 0
    for index in range(len(old)):
        found[np.uint64(count)] = index
        count += old[index] != new[index]
    indices, olds, news = np.empty(count, np.uint16), np.empty(count, np.uint32), np.empty(count, np.uint32)
    for number in range(count):
        indices[number], olds[number], news[number] = found[number], old[found[number]], new[found[number]]
    return indices, olds, news


def is_same_cube(cells: Any, generated: Any) -> Any:
    """Whether the generator made the very same cube, however turned. For packed cells or arrays of them."""
    return ((cells ^ generated) & _ALL_BUT_ROTATION == 0) & (generated >> 24 == generated >> 16 & 255)


_is_same_cube = helper(is_same_cube)


@kernel_with_gil
def take_generated_cubes(before: Cells, after: WritableCells, generated: Cells) -> None:
    """Each changed cell that `is_same_cube` becomes the generator's."""
    old, new, made = before.reshape(-1), after.reshape(-1), generated.reshape(-1)
    for index in range(len(new)):
        is_taken = (old[index] != new[index]) & _is_same_cube(new[index], made[index])
        new[index] = made[index] if is_taken else new[index]


@kernel_with_gil
def find_bounds(indices: Indices) -> tuple[int, int, int, int, int, int]:
    """The least x, y and z within the chunk, and then the greatest."""
    xs = ys = zs = 0  # a bit for each coordinate that occurs
    for number in range(len(indices)):
        index = int(np.int64(indices[number]))
        xs |= 1 << (index >> 2 * CHUNK_SHIFT)
        ys |= 1 << (index & _LAST)
        zs |= 1 << (index >> CHUNK_SHIFT & _LAST)
    return (
        _top_bit(xs & -xs),
        _top_bit(ys & -ys),
        _top_bit(zs & -zs),
        _top_bit(xs),
        _top_bit(ys),
        _top_bit(zs),
    )


@helper
def _top_bit(bits: int) -> int:
    number = 0
    while bits >> number > 1:
        number += 1
    return number


@kernel_with_gil
def count_sides(before: PackedCells, after: PackedCells) -> IntegerRows:
    """Rows of a kind and how often it occurs. A kind's bytes are both sides before, and both after."""
    entries = 2 * len(before) + 1
    row_in_entry, rows = np.zeros(entries, np.uint16), np.empty((len(before) + 1, 2), np.int64)
    row_count = 1  # row 0 marks a free entry
    for number in range(len(before)):
        kind = np.int64(before[number] >> 16 | after[number] & 0xFFFF0000)
        entry = (kind * _HASH_FACTOR & 0xFFFFFFFF) * entries >> 32
        while row_in_entry[entry] and rows[row_in_entry[entry], 0] != kind:
            entry = (entry + 1) % entries
        if not row_in_entry[entry]:
            row_in_entry[entry], rows[row_count, 0], rows[row_count, 1] = row_count, kind, 0
            row_count += 1
        rows[row_in_entry[entry], 1] += 1
    return rows[1:row_count]


@kernel_with_gil
def lay_out_planes(
    indices: Indices, before: PackedCells, after: PackedCells
) -> Annotated[NDArray[np.uint8], 1]:
    """A bit for each of the chunk's cells, highest first; then each byte of `before`, and of `after`."""
    count = len(indices)
    content = np.zeros(MASK_BYTES + 8 * count, np.uint8)
    for number in range(count):
        content[indices[number] >> 3] |= 128 >> (indices[number] & 7)
    for plane in range(8):
        cells, start = before if plane < 4 else after, MASK_BYTES + plane * count
        for number in range(count):
            content[np.uint64(start + number)] = cells[number] >> 8 * (plane & 3)
    return content
