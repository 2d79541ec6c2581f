"""Decides whether a source can pass from one cell to the next. This is exact for wedges too.

What fills a shaped cell counts as its prism B. It reaches each side that the shape does not cover whole.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.jit import helper
from chunkserve.falling.occupancy import SOURCE, is_floodable, weights_of
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import (
    ALL_NORMALS,
    is_shaped,
    rotation_of,
    shape_of,
    side_a_of,
    side_b_of,
    turn_of,
)
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.palette import Palette

# Bits that say which prisms of a cell are meant.
PRISM_A, PRISM_B, BOTH_PRISMS = 1, 2, 3


class FlowTables(NamedTuple):
    """What a source needs to know of a palette."""

    weights: MaterialTable
    hides: MaterialTable
    # As in `ShapeTables`.
    covers: Annotated[NDArray[np.uint8], 2]


def flow_tables_of(palette: Palette) -> FlowTables:
    return FlowTables(weights_of(palette), palette.hides, palette.shapes.tables.covers)


class CellPart(NamedTuple):
    """One or both prisms of a cell, or with no bit set, nothing."""

    cell: Vector
    prisms: int


@helper
def would_wet(cells: Cells, generated: Cells, flow: FlowTables, wet: CellPart, dry: CellPart) -> bool:
    """Returns whether a source flows from one part of a cell into a part of its neighbour.

    Where the generator put a source against air it does not flow, or one edit could flood a whole world.
    """
    if not _share_a_face(cells, flow, wet, dry):
        return False
    was_wet = CellPart(wet.cell, wet_prisms(packed_at(generated, wet.cell), flow.weights))
    was_dry = CellPart(dry.cell, open_prisms(packed_at(generated, dry.cell), flow.weights))
    return not _share_a_face(generated, flow, was_wet, was_dry)


@helper
def packed_at(cells: Cells, cell: Vector) -> int:
    return int(cells[cell[0], cell[2], cell[1]])


@helper
def _share_a_face(cells: Cells, flow: FlowTables, one: CellPart, other: CellPart) -> bool:
    if not one.prisms or not other.prisms:
        return False
    toward = other.cell[0] - one.cell[0], other.cell[1] - one.cell[1], other.cell[2] - one.cell[2]
    side = 2 * (toward[1] != 0) + 4 * (toward[2] != 0) + (toward[0] + toward[1] + toward[2] < 0)
    if _is_closed(packed_at(cells, one.cell), flow, side) or _is_closed(
        packed_at(cells, other.cell), flow, side ^ 1
    ):
        return False
    # A prism has the whole of the faces that it leans to, and a triangle of the two that it stands between.
    ours, theirs = _lean_of(cells, one), _lean_of(cells, other)
    if _dot(ours, toward) < 0 or _dot(theirs, toward) > 0:
        return False
    are_opposite_triangles = _dot(ours, toward) == 0 and _dot(ours, theirs) == -2
    return not are_opposite_triangles


@helper
def _is_closed(packed: int, flow: FlowTables, side: int) -> bool:
    return bool(is_shaped(packed) and flow.covers[shape_of(packed), turn_of(packed)] >> side & 1 != 0)


@helper
def may_fill(packed: int, flow: FlowTables, material: int) -> bool:
    """Returns false for a source that hides and a shaped cell, as nothing that hides may fill one."""
    return not (is_shaped(packed) and flow.hides[material] != 0)


@helper
def _lean_of(cells: Cells, part: CellPart) -> Vector:
    """Returns the vector from the cell's middle into the prism, or zero for both prisms and for a shape."""
    packed = packed_at(cells, part.cell)
    sign = 0 if is_shaped(packed) else (part.prisms & PRISM_A) - (part.prisms >> 1)
    rotation = rotation_of(packed)
    return sign * ALL_NORMALS[rotation, 0], sign * ALL_NORMALS[rotation, 1], sign * ALL_NORMALS[rotation, 2]


@helper
def _dot(a: Vector, b: Vector) -> int:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def wet_prisms(packed: int, weights: MaterialTable) -> int:
    return _prisms(packed, weights[side_a_of(packed)] == SOURCE, weights[side_b_of(packed)] == SOURCE)


@helper
def open_prisms(packed: int, weights: MaterialTable) -> int:
    return _prisms(packed, is_floodable(weights[side_a_of(packed)]), is_floodable(weights[side_b_of(packed)]))


@helper
def _prisms(packed: int, has_a: bool, has_b: bool) -> int:
    """A shape itself is a wall, whatever its material."""
    return PRISM_A * (has_a and not is_shaped(packed)) + PRISM_B * has_b
