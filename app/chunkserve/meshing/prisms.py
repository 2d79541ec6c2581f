"""Faces of cells that have two materials, and of the cubes beside them.

A cell's side is four quarter-triangles, held as four bits: bit j is the one from corner j to corner j + 1.
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, routine
from chunkserve.meshing.bits import at, trailing_zeros, word
from chunkserve.meshing.masks import FlatCells, Layout, Masks, Words, is_inner
from chunkserve.meshing.occlusion import Occlusion
from chunkserve.meshing.records import place, record
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import AIR, NORMALS, ROTATIONS, rotation_of, side_a_of, side_b_of
from chunkserve.voxels.faces import (
    CORNERS,
    EDGE_U,
    EDGE_V,
    FACING,
    FIRST_HALF,
    FIRST_QUARTER,
    OFFSET,
    SHAPES,
    SIDES,
    X,
    Y,
    Z,
)

# From a cell's index to that of the next one in each direction.
_Steps = tuple[int, int, int, int, int, int]

_ALL = 0b1111
# A row for every byte, so that no stored rotation can read past a table.
_NORMALS = NORMALS[np.arange(256) % ROTATIONS]


def _quarters_of_prism_a(cell: NDArray[np.int64]) -> NDArray[np.uint8]:
    """[rotation, side]: the quarters of that side of the origin's cell that touch prism A of `cell[side]`."""
    shares = (CORNERS + np.roll(CORNERS, -1, axis=0) + 0.5) / 3
    centroids = (
        OFFSET[:SIDES, None] + shares[:, :1] * EDGE_U[:SIDES, None] + shares[:, 1:] * EDGE_V[:SIDES, None]
    )
    inside = np.einsum("rc,sqc->rsq", _NORMALS, centroids - cell[:, None] - 0.5) > 0
    return np.asarray(inside @ (1, 2, 4, 8), np.uint8)


_OWN_A = _quarters_of_prism_a(0 * FACING[:SIDES])
_NEIGHBOUR_A = _quarters_of_prism_a(FACING[:SIDES])
# For each rotation, a bit for each side that one prism has all of.
_SIDES_OF_A, _SIDES_OF_B = ((quarters == _OWN_A) @ (1 << np.arange(SIDES)) for quarters in (_ALL, 0))

_SHAPE_OF_QUARTERS = np.zeros(16, np.uint8)
for _corner in range(4):
    _SHAPE_OF_QUARTERS[1 << _corner] = FIRST_QUARTER + _corner
    _SHAPE_OF_QUARTERS[1 << _corner | 1 << (_corner + 1) % 4] = FIRST_HALF + _corner

# For each rotation, the direction that prism B's diagonal faces. Prism A's is its opposite.
_DIAGONAL_B = np.array([FACING.tolist().index(normal) for normal in _NORMALS.tolist()], np.uint8)
# What a step through each side adds to a record.
_PLACE_STEPS = FACING[:SIDES] @ (1 << 8 * np.array([X, Y, Z]))


@helper
def _shows(material: int, against: int, hides: MaterialTable) -> bool:
    return bool((material != AIR) & (material != against) & (hides[at(against)] == 0))


@helper
def _open_quarters(material: int, against: int, quarters_a: int, hides: MaterialTable) -> int:
    """Where a material shows against a cell, whose prism A touches `quarters_a` of the wall between them."""
    open_a, open_b = _shows(material, side_a_of(against), hides), _shows(material, side_b_of(against), hides)
    return quarters_a * open_a | (_ALL ^ quarters_a) * open_b


@helper
def _write(position: int, direction: int, material: int, quarters: int, found: Words, total: int) -> int:
    found[at(total)] = record(position, 1, 1, SHAPES * direction + _SHAPE_OF_QUARTERS[at(quarters)], material)
    return total + (quarters != 0)


@helper
def _inner_sides(layout: Layout, x: int, y: int, z: int) -> int:
    """A bit for each direction in which the next cell is an inner one."""
    is_x, is_y, is_z = 0 < x < layout.nx - 1, 0 < y < layout.ny - 1, 0 < z < layout.nz - 1
    along_x = ((x < layout.nx - 2) | (x > 1) << 1) * (is_y & is_z)
    along_y = ((y < layout.ny - 2) | (y > 1) << 1) * (is_x & is_z)
    along_z = ((z < layout.nz - 2) | (z > 1) << 1) * (is_x & is_y)
    return along_x | along_y << 2 | along_z << 4


@helper
def _sides_to_look_at(cells: FlatCells, index: int, steps: _Steps, hides: MaterialTable) -> int:
    """Most walls of an inner cell have no face: prism A leans on the ground, and B opens into its like."""
    cell, hiding, like_b = cells[at(index)], 0, 0
    for direction in range(SIDES):
        beside = cells[at(index + steps[direction])]
        hiding |= word(hides[at(side_a_of(beside))] & hides[at(side_b_of(beside))]) << direction
        like_b |= (beside >> 16 == side_b_of(cell) * 257) << direction
    rotation = at(rotation_of(cell))
    closed = hiding * hides[at(side_a_of(cell))] & _SIDES_OF_A[rotation] | like_b & _SIDES_OF_B[rotation]
    return word((1 << SIDES) - 1 ^ closed)


@helper
def _write_sides(
    cells: FlatCells, layout: Layout, x: int, y: int, z: int, hides: MaterialTable, found: Words, total: int
) -> int:
    """The faces on both sides of the six walls of a split cell, but not those of another split cell."""
    index, position = (x * layout.nz + z) * layout.ny + y, place(x, y, z)
    cell = cells[at(index)]
    a, b, rotation = side_a_of(cell), side_b_of(cell), at(rotation_of(cell))
    inner, inner_sides = is_inner(layout, x, y, z), _inner_sides(layout, x, y, z)
    row = layout.nz * layout.ny
    steps = (row, -row, 1, -1, layout.ny, -layout.ny)
    sides = _sides_to_look_at(cells, index, steps, hides) if inner else inner_sides
    while sides:
        direction = trailing_zeros(sides)
        sides &= sides - 1
        wall = at(direction)
        beside = cells[at(index + FACING[wall, 0] * row + FACING[wall, 1] + FACING[wall, 2] * layout.ny)]
        if inner:
            own_a, facing_a = word(_OWN_A[rotation, wall]), _NEIGHBOUR_A[at(rotation_of(beside)), wall]
            quarters = own_a & _open_quarters(a, beside, facing_a, hides)
            total = _write(position, direction, a, quarters, found, total)
            if b != AIR:
                quarters = ~own_a & _open_quarters(b, beside, facing_a, hides)
                total = _write(position, direction, b, quarters, found, total)
        material = side_a_of(beside)
        quarters = _open_quarters(material, cell, _NEIGHBOUR_A[rotation, at(direction ^ 1)], hides)
        quarters *= inner_sides >> direction & (material == side_b_of(beside))
        total = _write(position + _PLACE_STEPS[wall], direction ^ 1, material, quarters, found, total)
    return total


@helper
def _diagonal_key(
    cells: FlatCells, layout: Layout, occlusion: Occlusion, direction: int, x: int, y: int, z: int
) -> int:
    """Equal for cells whose diagonals can be one rectangle; -1 if this one's cannot be stretched."""
    if not is_inner(layout, x, y, z):
        return -1
    if len(occlusion.ones):
        axis = EDGE_U[direction, 1] + 2 * EDGE_U[direction, 2]
        for edge in range(2):
            corner_x = x + OFFSET[direction, 0] + edge * EDGE_V[direction, 0]
            corner_y = y + OFFSET[direction, 1] + edge * EDGE_V[direction, 1]
            corner_z = z + OFFSET[direction, 2] + edge * EDGE_V[direction, 2]
            if not occlusion.level[axis, at(corner_x * layout.nz + corner_z)] >> corner_y & 1:
                return -1
    cell = cells[at((x * layout.nz + z) * layout.ny + y)]
    return word(cell >> 16 << 8 | _DIAGONAL_B[at(rotation_of(cell))])


@helper
def _diagonal_length(
    cells: FlatCells, layout: Layout, occlusion: Occlusion, direction: int, x: int, y: int, z: int
) -> int:
    """The cells that this one's diagonal stretches over, or 0 if an earlier cell's covers it."""
    dx, dy, dz = EDGE_U[direction, 0], EDGE_U[direction, 1], EDGE_U[direction, 2]
    key = _diagonal_key(cells, layout, occlusion, direction, x, y, z)
    if key < 0:
        return 1
    if key == _diagonal_key(cells, layout, occlusion, direction, x - dx, y - dy, z - dz):
        return 0
    length = 1
    while key == _diagonal_key(
        cells, layout, occlusion, direction, x + length * dx, y + length * dy, z + length * dz
    ):
        length += 1
    return length


@routine
def find_prism_faces(
    cells: FlatCells,
    layout: Layout,
    masks: Masks,
    occlusion: Occlusion,
    hides: MaterialTable,
    greedy: bool,
    found: Words,
    total: int,
) -> int:
    """Writes after the first `total` of `found`, which has one word to spare, and returns the new total."""
    for x in range(layout.nx):
        for z in range(layout.nz):
            split = masks.split[at(x * layout.nz + z)]
            while split:
                y = trailing_zeros(split)
                split &= split - 1
                total = _write_sides(cells, layout, x, y, z, hides, found, total)
                if not is_inner(layout, x, y, z):
                    continue
                cell = cells[at((x * layout.nz + z) * layout.ny + y)]
                a, b, direction = side_a_of(cell), side_b_of(cell), word(_DIAGONAL_B[at(rotation_of(cell))])
                length = _diagonal_length(cells, layout, occlusion, direction, x, y, z) if greedy else 1
                for material, against, facing in ((a, b, direction ^ 1), (b, a, direction)):
                    found[at(total)] = record(place(x, y, z), length, 1, SHAPES * facing, material)
                    total += _shows(material, against, hides) & (length > 0)
    return total
