"""What the mesher needs to know of a grid's cells, as masks of its lines.

Only some CPUs can gather a vector's comparisons into bits, so nothing here does. A vector holds cells of
LANES different lines, and each lane collects its own line's bits as x goes by.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.compiler.lanes import LANES, Lanes, bytes_of, joined, load, push_equal, store, zeros_for
from chunkserve.meshing.lines import (
    LINE_SHIFT,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    FlatCells,
    Layout,
    Words,
    list_cells,
    mask_length,
)
from chunkserve.meshing.records import field_of
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import AIR, side_a_of, side_b_of
from chunkserve.voxels.cell_lanes import sides_of_lanes
from chunkserve.voxels.faces import X

_Bytes = NDArray[np.uint8]

# What each cell's side A is compared with: the cell before it on each axis, air, and its side B.
_AIR, _SIDE_B, _COMPARISONS = 3, 4, 5
# The masks that follow from those. The first takes the place of the comparison with side B.
_SPLIT, _FIRSTS, _CUBE, _EXPOSES, _ROWS = range(_SIDE_B, _SIDE_B + 5)
# A slice is the cells of one x. This many give each line a byte of each comparison.
_SLICES = 8


class Masks(NamedTuple):
    """A grid's cells as bit masks. Bits beyond the grid are zero in `cube`, and mean nothing elsewhere."""

    cube: Words  # an inner cell of one material, not air
    clear: Words  # side A does not hide
    exposes: Words  # clear and of one material: whole faces are drawn against it
    same: Words  # [axis, line]: side A equals that of the cell before it on that axis
    materials: _Bytes  # [x, line]: side A
    splits: Words  # the spots of the cells that have two materials, of which one may be air
    spare: Words  # three masks to work in, which are in the CPU's cache already; the first is `clear`


@helper
def _unzip(cells: FlatCells, x: int, lines: int, sides_a: _Bytes, sides_b: _Bytes) -> None:
    # The last vector may read on into the next slice, if there is one.
    in_vectors = lines if (x + 1) * lines + LANES <= len(cells) else lines & -LANES
    for line in range(0, in_vectors, LANES):
        a, b = sides_of_lanes(load(cells, x * lines + line))
        store(sides_a, line, a)
        store(sides_b, line, b)
    for line in range(in_vectors, lines):
        cell = cells[at(x * lines + line)]
        sides_a[at(line)], sides_b[at(line)] = side_a_of(cell), side_b_of(cell)
    for line in range(len(sides_a) - WORD_BITS, len(sides_a), LANES):
        store(sides_a, line, zeros_for(sides_a))


@helper
def _compare(sides_a: _Bytes, sides_b: _Bytes, layout: Layout, flags: _Bytes, first: int) -> None:
    """Writes the comparisons of _SLICES slices into `flags`. `sides_a` starts with the slice before them."""
    stride, each = sides_a.shape[1], _SLICES * mask_length(layout)
    for line in range(0, layout.nz * layout.ny, LANES):
        air = same_x = same_y = same_z = is_air = is_whole = zeros_for(sides_a)
        behind = load(sides_a, line)
        for x in range(_SLICES):
            here = (x + 1) * stride + line
            a = load(sides_a, here)
            same_x, behind = push_equal(same_x, a, behind), a
            same_y = push_equal(same_y, a, load(sides_a, here - 1))
            same_z = push_equal(same_z, a, load(sides_a, here - layout.ny))
            is_air = push_equal(is_air, a, air)
            is_whole = push_equal(is_whole, a, load(sides_b, here - stride))
        start = first + _SLICES * line
        store(flags, X_AXIS * each + start, same_x)
        store(flags, Y_AXIS * each + start, same_y)
        store(flags, Z_AXIS * each + start, same_z)
        store(flags, _AIR * each + start, is_air)
        store(flags, _SIDE_B * each + start, is_whole)


@helper
def _four_bytes(flags: _Bytes, first: int) -> Lanes:
    low = joined(load(flags, first), load(flags, first + LANES))
    return joined(low, joined(load(flags, first + 2 * LANES), load(flags, first + 3 * LANES)))


@helper
def _spread_clear(masks: Masks, split: Words, layout: Layout) -> None:
    """Marks each cell as clear that equals a clear one before it. Along a line, a carry does that.

    cells, from x = 0    air sea sea sea rock rock
    clear                1   1   0   0   0    0
    same_x               1   0   1   1   0    1
    starts               0   0   1   0   0    0
    same_x + starts      1   0   0   0   1    1      the links that it cleared become clear cells
    """
    clear = 0
    for line in range(layout.nz * layout.ny):
        clear = masks.clear[at(line)] | clear & masks.same[Y_AXIS, at(line)]
        if line >= layout.ny:
            clear |= masks.clear[at(line - layout.ny)] & masks.same[Z_AXIS, at(line)]
        same_x = masks.same[X_AXIS, at(line)]
        starts = clear << 1 & same_x
        clear |= starts | same_x & ~word(at(same_x) + at(starts))
        masks.clear[at(line)], masks.exposes[at(line)] = clear, clear & ~split[at(line)]


@helper
def _compare_all(cells: FlatCells, layout: Layout, sides_a: _Bytes, sides_b: _Bytes, words: Words) -> None:
    """Fills a row of `words` for each comparison."""
    lines, stride, flags = layout.nz * layout.ny, words.shape[1], bytes_of(words)
    for line in range(sides_a.shape[1]):
        sides_a[0, line] = AIR
    for x in range(layout.nx):
        _unzip(cells, x, lines, sides_a[x + 1], sides_b[x % _SLICES])
        if (x + 1) % _SLICES == 0 or x + 1 == layout.nx:
            _compare(sides_a[x - x % _SLICES :], sides_b, layout, flags, x // _SLICES * LANES)
    # The bytes of LANES words were written where those will be: all their first bytes, then the second…
    for comparison in range(_COMPARISONS):
        for line in range(comparison * stride, comparison * stride + lines, LANES):
            store(words, line, joined(_four_bytes(flags, 8 * line), _four_bytes(flags, 8 * line + 4 * LANES)))


@helper
def _derive(words: Words, layout: Layout) -> bool:
    """Fills the rows that follow from the comparisons, and says whether any cell is split."""
    nx, nz, ny = layout
    in_grid, inner, any_split = ~(-2 << nx - 1), (1 << nx - 1) - 2, 0
    for line in range(nz * ny):
        repeats = words[X_AXIS, line] | words[Y_AXIS, line] | words[Z_AXIS, line]
        words[_FIRSTS, line] = ~(words[_AIR, line] | repeats) & in_grid
    for line in range(nz * ny):
        air, whole = words[_AIR, line], words[_SIDE_B, line]
        words[_CUBE, line], words[_EXPOSES, line] = whole & ~air & inner, whole & air
        words[_SPLIT, line] = ~whole & in_grid
        any_split |= ~whole & in_grid
    for y in range(ny):
        words[_CUBE, y] = words[_CUBE, at(nz * ny - 1 - y)] = 0
    for z in range(nz):
        words[_CUBE, at(z * ny)] = words[_CUBE, at(z * ny + ny - 1)] = 0
    return any_split != 0


@routine
def build_masks(cells: FlatCells, layout: Layout, hides: MaterialTable) -> Masks:
    # The first slice is one of air. Each ends in a column of air, which thus lies before the next.
    slice_bytes = (layout.nz * layout.ny + 127 & -128) + WORD_BITS
    sides_a = np.empty((1 + (layout.nx + _SLICES - 1 & -_SLICES), slice_bytes), np.uint8)
    words = np.empty((_ROWS, mask_length(layout)), np.int64)
    _compare_all(cells, layout, sides_a, np.empty((_SLICES, slice_bytes), np.uint8), words)
    splits = list_cells(words[_SPLIT], layout) if _derive(words, layout) else words[_SPLIT][:0]
    masks = Masks(
        words[_CUBE], words[_AIR], words[_EXPOSES], words[:3], sides_a[1:], splits, words[_AIR:_CUBE]
    )
    # Few cells equal none of the three before them, and only those are looked up.
    sees_through = False
    for spot in list_cells(words[_FIRSTS], layout):
        if not hides[masks.materials[at(field_of(spot, X)), at(spot >> LINE_SHIFT)]]:
            masks.clear[at(spot >> LINE_SHIFT)] |= 1 << field_of(spot, X)
            sees_through = True
    if sees_through:
        _spread_clear(masks, words[_SPLIT], layout)
    return masks
