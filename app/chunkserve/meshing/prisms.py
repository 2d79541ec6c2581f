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
)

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

_SHAPE_OF_QUARTERS = np.zeros(16, np.uint8)
for _corner in range(4):
    _SHAPE_OF_QUARTERS[1 << _corner] = FIRST_QUARTER + _corner
    _SHAPE_OF_QUARTERS[1 << _corner | 1 << (_corner + 1) % 4] = FIRST_HALF + _corner

# For each rotation, the direction that prism B's diagonal faces. Prism A's is its opposite.
_DIAGONAL_B = np.array([FACING.tolist().index(normal) for normal in _NORMALS.tolist()], np.uint8)


@helper
def _shows(material: int, against: int, hides: MaterialTable) -> bool:
    return bool((material != AIR) & (material != against) & (hides[at(against)] == 0))


@helper
def _write_side(
    cell: int, neighbour: int, position: int, direction: int, hides: MaterialTable, found: Words, total: int
) -> int:
    a, b = side_a_of(cell), side_b_of(cell)
    own_a = _ALL if a == b else word(_OWN_A[at(rotation_of(cell)), at(direction)])
    facing_a = word(_NEIGHBOUR_A[at(rotation_of(neighbour)), at(direction)])
    for material, quarters in ((a, own_a), (b, _ALL ^ own_a)):
        open_a, open_b = (
            _shows(material, side_a_of(neighbour), hides),
            _shows(material, side_b_of(neighbour), hides),
        )
        visible = quarters & (facing_a * open_a | (_ALL ^ facing_a) * open_b)
        kind = SHAPES * direction + _SHAPE_OF_QUARTERS[at(visible)]
        found[at(total)] = record(position, 1, 1, kind, material)
        total += visible != 0
    return total


@helper
def _write_sides(
    cells: FlatCells, layout: Layout, x: int, y: int, z: int, hides: MaterialTable, found: Words, total: int
) -> int:
    """The faces on both sides of the six walls of a split cell, but not those of another split cell."""
    cell = cells[at((x * layout.nz + z) * layout.ny + y)]
    inner = is_inner(layout, x, y, z)
    for direction in range(SIDES):
        beside_x, beside_y, beside_z = (
            x + FACING[direction, 0],
            y + FACING[direction, 1],
            z + FACING[direction, 2],
        )
        beside_is_inner = is_inner(layout, beside_x, beside_y, beside_z)
        if inner or beside_is_inner:
            beside = cells[at((beside_x * layout.nz + beside_z) * layout.ny + beside_y)]
            if inner:
                total = _write_side(cell, beside, place(x, y, z), direction, hides, found, total)
            if beside_is_inner & (side_a_of(beside) == side_b_of(beside)):
                position = place(beside_x, beside_y, beside_z)
                total = _write_side(beside, cell, position, direction ^ 1, hides, found, total)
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
