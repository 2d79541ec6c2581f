"""Finds the records of a grid's shaped cells, and leaves the rest of the grid to the mesher.

For the mesher each shaped cell is lowered to a cube: of its fill, or of its material if it fills its cell.
The faces that this cube and its neighbours must then not have are marked as hidden.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel, kernel_with_gil
from chunkserve.meshing.diagonals import shows
from chunkserve.meshing.lines import FlatCells, Layout, is_inner
from chunkserve.meshing.poses import FOOTPRINT_WORDS, Poses, footprint_bit, pose_of, rectangles_of
from chunkserve.meshing.records import field_of, position_of, record
from chunkserve.voxels.arrays import IntegerRows, Integers, MaterialTable, WritableCells
from chunkserve.voxels.cell import (
    AIR,
    ALL_NORMALS,
    cube_of,
    is_cube,
    is_shaped,
    rotation_of,
    shape_of,
    side_a_of,
    side_b_of,
    turn_of,
)
from chunkserve.voxels.faces import (
    AO,
    EDGE_U,
    EDGE_V,
    FACING,
    FILL,
    FIRST_POSE,
    INSIDE,
    KIND,
    OFFSET,
    PARTS,
    SHAPE,
    SIDES,
    SKY,
    Faces,
    X,
    Y,
    Z,
)
from chunkserve.voxels.shape_tables import (
    ARM_SIDES,
    SIXTEENTHS,
    UPRIGHT_TURNS,
    ShapeTables,
    draws_arm,
    has_arms,
)

# Most runs of this many cells have no shape, which a vector loop finds out.
_RUN_CELLS = 64
_FULL = SIXTEENTHS**3


def _wedge_footprints() -> NDArray[np.int64]:
    """[rotation, side, prism, word]: the sixteenths of that side that lie wholly on that prism."""
    u, v = np.divmod(np.arange(SIXTEENTHS**2), SIXTEENTHS)
    bits = np.zeros((len(ALL_NORMALS), SIDES, 2, SIXTEENTHS**2), bool)
    for side in range(SIDES):
        along = np.outer(u + 0.5, EDGE_U[side]) + np.outer(v + 0.5, EDGE_V[side])
        heights = ALL_NORMALS @ (SIXTEENTHS * (OFFSET[side] - 0.5) + along).T
        bits[:, side][..., footprint_bit(u, v, side)] = np.stack([heights > 0, heights < 0], axis=1)
    return np.packbits(bits, axis=3, bitorder="little").view(np.int64)


_WEDGE_FOOTPRINTS = _wedge_footprints()


class Shaping(NamedTuple):
    """What the mesher needs to know of a world's shapes and materials."""

    tables: ShapeTables
    poses: Poses
    hides: MaterialTable
    solid: MaterialTable


class _Grid(NamedTuple):
    cells: FlatCells
    layout: Layout
    # What a step towards each side adds to an index.
    steps: Integers
    shaping: Shaping


@helper
def _row_of(grid: _Grid, index: int, possible_arms: int) -> tuple[int, int]:
    """Returns a shaped cell's pose, and its row. Only `possible_arms` are looked for."""
    cell, shaping, arms = word(grid.cells[at(index)]), grid.shaping, 0
    for arm in range(UPRIGHT_TURNS if has_arms(shaping.tables, cell) else 0):
        if possible_arms >> arm & 1:
            neighbour = word(grid.cells[at(index + grid.steps[ARM_SIDES[arm]])])
            arms |= word(draws_arm(shaping.tables, shaping.solid, neighbour, arm)) << arm
    pose = pose_of(turn_of(cell), arms)
    return pose, shaping.poses.first_rows[at(shape_of(cell))] + pose


@helper
def _is_open(grid: _Grid, index: int, row: int, side: int, material: int, is_fill: bool) -> bool:
    """Returns whether the neighbour leaves some of a shape's side to be seen, or some of its fill's."""
    index += grid.steps[side]
    neighbour, hides, footprints = (
        word(grid.cells[at(index)]),
        grid.shaping.hides,
        grid.shaping.poses.footprints,
    )
    open_a, open_b = (
        shows(material, side_a_of(neighbour), hides),
        shows(material, side_b_of(neighbour), hides),
    )
    other_row = 0
    if is_shaped(neighbour):
        # A fill has no face against a shape that stands in it.
        open_a &= material != side_b_of(neighbour)
        # The grid may end past a neighbour at the side, so only its arm towards this cell counts.
        possible_arms = 0
        for arm in range(UPRIGHT_TURNS):
            possible_arms |= word((FACING[side, 1] != 0) | (ARM_SIDES[arm] == side ^ 1)) << arm
        other_row = _row_of(grid, index, possible_arms)[1]
    seen = 0
    for part in range(FOOTPRINT_WORDS):
        if is_shaped(neighbour):
            on_a = footprints[at(other_row), side ^ 1, part]
            on_b = ~on_a
        else:
            prisms = _WEDGE_FOOTPRINTS[at(rotation_of(neighbour)), side ^ 1]
            on_a, on_b = ~prisms[1, part], ~prisms[0, part]
        seen |= (footprints[at(row), side, part] ^ -word(is_fill)) & (on_a * open_a | on_b * open_b)
    return seen != 0


@helper
def _hide(hidden: NDArray[np.int64], layout: Layout, position: int, side: int) -> None:
    hidden[side, at(field_of(position, Z) * layout.ny + field_of(position, Y))] |= 1 << field_of(position, X)


@helper
def _hides_neighbour(grid: _Grid, index: int, side: int) -> bool:
    """Returns whether a shape's own boxes hide the face of the cube or wedge at that side."""
    cell, neighbour = word(grid.cells[at(index)]), word(grid.cells[at(index + grid.steps[side])])
    is_same = is_cube(neighbour) & (side_a_of(neighbour) == side_a_of(cell))
    return bool(grid.shaping.hides[at(side_a_of(cell))] | is_same)


@helper
def _write_records(grid: _Grid, index: int, position: int, records: Integers, count: int) -> tuple[int, int]:
    """Writes a record for each part that shows. Returns the new count, and the sides that it touches."""
    cell, poses = word(grid.cells[at(index)]), grid.shaping.poses
    (pose, row), touched = _row_of(grid, index, 15), 0
    shape, kind = poses.known_ids[at(shape_of(cell))], FIRST_POSE + pose
    for is_fill in range(1 if side_b_of(cell) == AIR else 2):
        material = side_b_of(cell) if is_fill else side_a_of(cell)
        for part in range(INSIDE + 1 - is_fill):
            first, past = rectangles_of(poses, shape, pose, part, word(0))
            if first == past:
                continue
            touched |= 1 << part
            if part == INSIDE or _is_open(grid, index, row, part, material, is_fill != 0):
                records[at(count)] = record(position, shape, 1 << part | is_fill << FILL, kind, material)
                count += 1
    return count, touched


@helper
def _list_shaped(cells: FlatCells, shaped: NDArray[np.int64]) -> int:
    """Counts the shaped cells, and lists as many as there is room for."""
    count = 0
    for start in range(0, len(cells), _RUN_CELLS):
        run, any_bits = cells[start : start + _RUN_CELLS], np.uint32(0)
        for offset in range(len(run)):
            any_bits = np.uint32(any_bits | run[offset])
        for offset in range(len(run) if is_shaped(any_bits) else 0):
            if is_shaped(run[offset]):
                if count < len(shaped):
                    shaped[count, 0], shaped[count, 1] = start + offset, run[offset]
                count += 1
    return count


@kernel
def lower_shapes(cells: WritableCells, shaping: Shaping) -> tuple[Integers, IntegerRows, IntegerRows]:
    """Returns the records, the hidden faces, and what `raise_shapes` needs to put the cells back.

    The hidden faces are a mask for each direction. The masks are empty if there is no such face.
    """
    (nx, nz, ny), flat = cells.shape, cells.reshape(cells.size)
    layout, steps, shaped = (
        Layout(nx, nz, ny),
        np.empty(SIDES, np.int64),
        np.empty((4 * nx * nz, 2), np.int64),
    )
    for side in range(SIDES):
        steps[side] = (FACING[side, 0] * nz + FACING[side, 2]) * ny + FACING[side, 1]
    shaped_count = _list_shaped(flat, shaped)
    if shaped_count > len(shaped):
        shaped = np.empty((shaped_count, 2), np.int64)
        _list_shaped(flat, shaped)
    shaped, grid = shaped[:shaped_count], _Grid(flat, layout, steps, shaping)
    records, count = np.empty((2 * SIDES + 1) * shaped_count, np.int64), 0
    hidden, lowered = np.empty((SIDES, 0), np.int64), np.empty(shaped_count, np.uint32)
    for number in range(shaped_count):
        index, cell = shaped[number, 0], shaped[number, 1]
        position = position_of(index // (nz * ny), index % ny, index // ny % nz)
        material, fill, shape = side_a_of(cell), side_b_of(cell), at(shape_of(cell))
        lowered[number], own_sides = cube_of(fill), 0
        if material == AIR or shaping.hides[fill]:  # as a collider may see it
            continue
        covered = shaping.tables.covers[shape, turn_of(cell)]
        if is_inner(layout, position):
            count, own_sides = _write_records(grid, index, position, records, count)
        if shaping.tables.volumes[shape] == _FULL:
            lowered[number], covered = cube_of(material), 0
        elif fill == AIR:
            own_sides = 0
        if (own_sides % (1 << SIDES) or covered) and not hidden.size:
            hidden = np.zeros((SIDES, nz * ny), np.int64)
        for side in range(SIDES):
            if own_sides >> side & 1:
                _hide(hidden, layout, position, side)
            beside = position + FACING[side, 0] + (FACING[side, 1] << 8) + (FACING[side, 2] << 16)
            if covered >> side & 1 and is_inner(layout, beside) and _hides_neighbour(grid, index, side):
                _hide(hidden, layout, beside, side ^ 1)
    for number in range(shaped_count):
        flat[shaped[number, 0]] = lowered[number]
    return records[:count], hidden, shaped


@kernel_with_gil
def raise_shapes(cells: WritableCells, shaped: IntegerRows) -> None:
    flat = cells.reshape(cells.size)
    for number in range(len(shaped)):
        flat[shaped[number, 0]] = shaped[number, 1]


@helper
def _can_share(faces: Faces, face: int, other: int) -> bool:
    """Returns whether two records differ only in their parts, and each is evenly shaded."""
    for plane in range(len(faces)):
        differing = faces[plane, face] ^ faces[plane, other]
        if differing >> FILL if plane == PARTS else differing:
            return False
    is_even = faces[AO, face] == (faces[AO, face] & 3) * 0b01010101
    for plane in range(SKY, len(faces), 2):
        is_even &= faces[plane, face] == faces[plane + 1, face] == (faces[plane, face] & 15) * 0x11
    return bool(is_even)


@kernel
def join_records(faces: Annotated[NDArray[np.uint8], 2], poses: Poses) -> tuple[Faces, int, int]:
    """Joins each cell's records where it can. Returns the faces, and counts of records and triangles."""
    first = total = faces.shape[1]
    while first and faces[KIND, first - 1] >= FIRST_POSE:
        first -= 1
    kept, parts = np.empty(total - first, np.int64), np.empty(total - first, np.uint8)
    count = triangles = cell_start = 0
    for face in range(first, total):
        own = word(faces[PARTS, face])
        part = 0
        while not own >> part & 1:
            part += 1
        start, past = rectangles_of(
            poses, faces[SHAPE, face], faces[KIND, face] - FIRST_POSE, part, own >> FILL
        )
        triangles += 2 * (past - start)
        for axis in range(X, Z + 1):
            if face > first and faces[axis, face] != faces[axis, face - 1]:
                cell_start = count
        twin = cell_start
        while twin < count and not _can_share(faces, face, kept[twin]):
            twin += 1
        if twin == count:
            kept[count], parts[count], count = face, 0, count + 1
        parts[twin] |= own
    joined = np.empty((len(faces), first + count), np.uint8)
    for plane in range(len(faces)):
        for face in range(first):
            joined[plane, face] = faces[plane, face]
        for number in range(count):
            joined[plane, first + number] = parts[number] if plane == PARTS else faces[plane, kept[number]]
    return joined, count, triangles
