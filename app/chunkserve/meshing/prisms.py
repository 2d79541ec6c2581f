"""Finds the faces on the walls of cells that have two materials. Some belong to the cubes beside them.

A cell's side is four quarter-triangles, held as four bits: bit j is the one from corner j to corner j + 1.
"""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.meshing.diagonals import shows, write_diagonals
from chunkserve.meshing.lines import FlatCells, Layout, Words, cell_index, is_inner
from chunkserve.meshing.occlusion import Occlusion
from chunkserve.meshing.order import Bins, append, concatenate_bins, make_bins
from chunkserve.meshing.records import field_of, position_steps, record
from chunkserve.voxels.arrays import MaterialTable
from chunkserve.voxels.cell import (
    AIR,
    ALL_NORMALS,
    cube_of,
    is_cube,
    rotation_of,
    side_a_of,
    side_b_of,
    sides_of,
    with_type,
)
from chunkserve.voxels.faces import (
    CORNERS,
    EDGE_U,
    EDGE_V,
    FACING,
    FIRST_HALF,
    FIRST_QUARTER,
    KIND,
    MATERIAL,
    OFFSET,
    OUTLINES,
    SIDES,
    WHOLE,
    WIDTH,
    X,
    Y,
    Z,
)

_ALL = 0b1111
# Between a spot's position and its line a byte is free.
_DIRECTION_SHIFT = 8 * WIDTH


def _quarters_of_prism_a(cell: NDArray[np.int64]) -> NDArray[np.uint8]:
    """[rotation, side]: the quarters of that side of the origin's cell that touch prism A of `cell[side]`."""
    shares = (CORNERS + np.roll(CORNERS, -1, axis=0) + 0.5) / 3
    centroids = (
        OFFSET[:SIDES, None] + shares[:, :1] * EDGE_U[:SIDES, None] + shares[:, 1:] * EDGE_V[:SIDES, None]
    )
    inside = np.einsum("rc,sqc->rsq", ALL_NORMALS, centroids - cell[:, None] - 0.5) > 0
    return np.asarray(inside @ (1, 2, 4, 8), np.uint8)


_OWN_A = _quarters_of_prism_a(0 * FACING[:SIDES])
_NEIGHBOUR_A = _quarters_of_prism_a(FACING[:SIDES])
# For each rotation, its sides: the two that are all prism A, the two that are all B, and then the two ends.
_WALLS = np.argsort(np.select([_OWN_A == _ALL, _OWN_A == 0], [0, 1], 2), kind="stable").astype(np.uint8)

_OUTLINE_OF_QUARTERS = np.zeros(16, np.uint8)
for _corner in range(4):
    _OUTLINE_OF_QUARTERS[1 << _corner] = FIRST_QUARTER + _corner
    _OUTLINE_OF_QUARTERS[1 << _corner | 1 << (_corner + 1) % 4] = FIRST_HALF + _corner

# By kind.
_TRIANGLES = 1 + (np.arange(OUTLINES * len(FACING)) % OUTLINES == WHOLE)
_POSITION_STEPS = position_steps(FACING[:SIDES])


@helper
def _open_quarters(material: int, against: int, quarters_a: int, hides: MaterialTable) -> int:
    """Returns where a material shows against a cell whose prism A touches `quarters_a` of their wall."""
    open_a, open_b = shows(material, side_a_of(against), hides), shows(material, side_b_of(against), hides)
    return quarters_a * open_a | (_ALL ^ quarters_a) * open_b


@helper
def _write(position: int, direction: int, material: int, quarters: int, found: Words, total: int) -> int:
    kind = OUTLINES * direction + _OUTLINE_OF_QUARTERS[at(quarters)]
    found[at(total)] = record(position, 1, 1, kind, material)
    return total + (quarters != 0)


@helper
def _list_walls(
    cells: FlatCells, layout: Layout, splits: Words, steps: Words, hides: MaterialTable, walls: Words
) -> int:
    """Lists spots with a direction. Most walls have no face: A leans on the ground, B opens into its like."""
    count = 0
    for spot in splits:
        if not is_inner(layout, spot):
            for direction in range(SIDES):
                walls[at(count)] = spot | direction << _DIRECTION_SHIFT
                count += is_inner(layout, spot + _POSITION_STEPS[direction])
            continue
        index = cell_index(layout, spot)
        cell = cells[at(index)]
        hides_a, whole_b = hides[at(side_a_of(cell))], sides_of(cube_of(side_b_of(cell)))
        for wall in range(SIDES):
            direction = word(_WALLS[at(rotation_of(cell)), wall])
            beside = cells[at(index + steps[at(direction)])]
            walls[at(count)] = spot | direction << _DIRECTION_SHIFT
            if wall < 2:
                count += hides_a & hides[at(side_a_of(beside))] & hides[at(side_b_of(beside))] ^ 1
            else:
                count += sides_of(beside) != whole_b if wall < 4 else with_type(beside ^ cell, 0) != 0
    return count


@helper
def _write_walls(
    cells: FlatCells, layout: Layout, walls: Words, steps: Words, hides: MaterialTable, found: Words
) -> int:
    """Writes the faces on both sides of each wall, but not those of another split cell."""
    total = word(0)
    for wall in walls:
        index, position = cell_index(layout, wall), wall & (1 << _DIRECTION_SHIFT) - 1
        direction = wall >> _DIRECTION_SHIFT & 7
        cell, beside = cells[at(index)], cells[at(index + steps[at(direction)])]
        a, b, rotation = side_a_of(cell), side_b_of(cell), at(rotation_of(cell))
        if is_inner(layout, position):
            own_a = word(_OWN_A[rotation, at(direction)])
            facing_a = _NEIGHBOUR_A[at(rotation_of(beside)), at(direction)]
            quarters = own_a & _open_quarters(a, beside, facing_a, hides)
            total = _write(position, direction, a, quarters, found, total)
            if b != AIR:
                quarters = ~own_a & _open_quarters(b, beside, facing_a, hides)
                total = _write(position, direction, b, quarters, found, total)
        material, position = side_a_of(beside), position + _POSITION_STEPS[at(direction)]
        quarters = _open_quarters(material, cell, _NEIGHBOUR_A[rotation, at(direction ^ 1)], hides)
        quarters *= is_inner(layout, position) & is_cube(beside)
        total = _write(position, direction ^ 1, material, quarters, found, total)
    return total


@helper
def _drop_hidden(faces: Words, layout: Layout, hidden: Words) -> int:
    """Drops the faces that shapes hide or replace, and returns how many are left."""
    count = 0
    for face in faces:
        line = field_of(face, Z) * layout.ny + field_of(face, Y)
        faces[at(count)] = face
        count += ~hidden[at(field_of(face, KIND) // OUTLINES), at(line)] >> field_of(face, X) & 1
    return count


@helper
def _append_by_kind(faces: Words, kinds: Bins, found: Bins) -> int:
    """Appends faces to `found` in the order of their kinds. Returns the triangles that they make."""
    triangles = 0
    for face in faces:
        append(kinds, field_of(face, KIND), face)
    concatenate_bins(kinds, faces)
    for face in faces:
        append(found, field_of(face, MATERIAL), face)
        triangles += _TRIANGLES[at(field_of(face, KIND))]
    return triangles


@routine
def find_prism_faces(
    cells: FlatCells,
    layout: Layout,
    splits: Words,
    occlusion: Occlusion,
    hides: MaterialTable,
    greedy: bool,
    hidden: Words,
    found: Bins,
) -> tuple[int, int]:
    """Appends the faces to their materials' bins. Returns how many, and their triangles."""
    if len(splits) == 0:
        return 0, 0
    scratch = np.empty(SIDES * (len(splits) + 1), np.int64)
    steps, walls = scratch[:SIDES], scratch[SIDES:]
    for side in range(SIDES):
        steps[side] = (FACING[side, 0] * layout.nz + FACING[side, 2]) * layout.ny + FACING[side, 1]
    count = _list_walls(cells, layout, splits, steps, hides, walls)
    # Three faces to a wall, and two to a diagonal.
    faces = np.empty(3 * count + 2 * len(splits) + 1, np.int64)
    total = _write_walls(cells, layout, walls[:count], steps, hides, faces)
    if hidden.size:
        total = _drop_hidden(faces[:total], layout, hidden)
    total += write_diagonals(cells, layout, splits, occlusion, hides, greedy, scratch, faces[total:])
    return total, _append_by_kind(faces[:total], make_bins(total), found)
