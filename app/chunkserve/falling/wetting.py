"""Decides whether a source can pass from one cell to the next. This is exact for wedges too."""

from typing import NamedTuple

from chunkserve.compiler.jit import helper
from chunkserve.falling.occupancy import SOURCE, is_floodable
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import ALL_NORMALS, rotation_of, side_a_of, side_b_of
from chunkserve.voxels.coordinates import Vector

# Bits that say which prisms of a cell are meant.
PRISM_A, PRISM_B, BOTH_PRISMS = 1, 2, 3


class CellPart(NamedTuple):
    """One or both prisms of a cell, or with no bit set, nothing."""

    cell: Vector
    prisms: int


@helper
def would_wet(cells: Cells, generated: Cells, weights: MaterialTable, wet: CellPart, dry: CellPart) -> bool:
    """Returns whether a source flows from one part of a cell into a part of its neighbour.

    Where the generator put a source against air it does not flow, or one edit could flood a whole world.
    """
    if not _share_a_face(cells, wet, dry):
        return False
    was_wet = CellPart(wet.cell, wet_prisms(packed_at(generated, wet.cell), weights))
    was_dry = CellPart(dry.cell, open_prisms(packed_at(generated, dry.cell), weights))
    return not _share_a_face(generated, was_wet, was_dry)


@helper
def packed_at(cells: Cells, cell: Vector) -> int:
    return int(cells[cell[0], cell[2], cell[1]])


@helper
def _share_a_face(cells: Cells, one: CellPart, other: CellPart) -> bool:
    if not one.prisms or not other.prisms:
        return False
    toward = other.cell[0] - one.cell[0], other.cell[1] - one.cell[1], other.cell[2] - one.cell[2]
    # A prism has the whole of the faces that it leans to, and a triangle of the two that it stands between.
    ours, theirs = _lean_of(cells, one), _lean_of(cells, other)
    if _dot(ours, toward) < 0 or _dot(theirs, toward) > 0:
        return False
    are_opposite_triangles = _dot(ours, toward) == 0 and _dot(ours, theirs) == -2
    return not are_opposite_triangles


@helper
def _lean_of(cells: Cells, part: CellPart) -> Vector:
    """Returns the vector from the cell's middle into the prism, or zero for both prisms."""
    sign = (part.prisms & PRISM_A) - (part.prisms >> 1)
    rotation = rotation_of(packed_at(cells, part.cell))
    return sign * ALL_NORMALS[rotation, 0], sign * ALL_NORMALS[rotation, 1], sign * ALL_NORMALS[rotation, 2]


@helper
def _dot(a: Vector, b: Vector) -> int:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def wet_prisms(packed: int, weights: MaterialTable) -> int:
    return int(
        PRISM_A * (weights[side_a_of(packed)] == SOURCE) + PRISM_B * (weights[side_b_of(packed)] == SOURCE)
    )


@helper
def open_prisms(packed: int, weights: MaterialTable) -> int:
    return PRISM_A * is_floodable(weights[side_a_of(packed)]) + PRISM_B * is_floodable(
        weights[side_b_of(packed)]
    )
