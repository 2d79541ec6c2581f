"""The mesher: a padded grid of cells in, packed faces out."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at, word
from chunkserve.compiler.jit import helper, kernel
from chunkserve.compiler.lanes import LANES
from chunkserve.meshing.cubes import find_cube_faces
from chunkserve.meshing.lines import FlatCells, Layout, Words
from chunkserve.meshing.masks import build_masks
from chunkserve.meshing.occlusion import find_occlusion, shade_faces
from chunkserve.meshing.order import concatenate_bins, make_bins
from chunkserve.meshing.prisms import find_prism_faces
from chunkserve.meshing.records import field_of, write_planes
from chunkserve.meshing.teeth import find_slopes
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import MATRICES, ROTATIONS, rotation_of
from chunkserve.voxels.faces import (
    FACING,
    KIND,
    OUTLINES,
    SLOPE,
    TEXTURE_RIGHT,
    TEXTURE_UP,
    TURN_SHIFT,
    WIDTH,
    Faces,
    X,
    Y,
    Z,
)
from chunkserve.voxels.materials import material_table

# Two prisms of five faces each.
_MAX_FACES_PER_CELL = 10
_NO_CELLS = np.empty((0, 0, 0), np.uint32)
_NO_MATERIALS = material_table()


def _texture_turns() -> NDArray[np.uint8]:
    """[rotation, direction]: the counter-clockwise quarter turns that make a texture follow its cell."""
    turns = np.zeros((ROTATIONS, len(FACING)), np.uint8)
    for rotation, matrix in enumerate(MATRICES):
        for unturned, facing in enumerate(FACING):
            direction = FACING.tolist().index((matrix @ facing).tolist())
            up, right = TEXTURE_UP[direction], TEXTURE_RIGHT[direction]
            turns[rotation, direction] = np.argmax(
                np.array([up, -right, -up, right]) @ matrix @ TEXTURE_UP[unturned]
            )
    return turns


_TURNS = _texture_turns()


@helper
def _turn_textures(cells: FlatCells, layout: Layout, faces: Words, count: int) -> None:
    for index in range(count):
        face = faces[index]
        cell = cells[at((field_of(face, X) * layout.nz + field_of(face, Z)) * layout.ny + field_of(face, Y))]
        turn = _TURNS[rotation_of(cell) % ROTATIONS, field_of(face, KIND) // OUTLINES]
        faces[index] |= word(turn) << 8 * WIDTH + TURN_SHIFT


@helper
def _move_to_region(faces: Faces, lift: int) -> None:
    for field in range(X, Z + 1):
        for index in range(faces.shape[1]):
            faces[field, index] += lift - 1 if field == Y else -1


@kernel
def _mesh_cells(
    grid: Cells, others: Cells, hides: MaterialTable, ground: MaterialTable, ao: bool, greedy: bool, lift: int
) -> tuple[Faces, int]:
    nx, nz, ny = grid.shape
    if not (3 <= nx <= WORD_BITS and 3 <= nz <= WORD_BITS and 3 <= ny <= WORD_BITS):
        raise ValueError("the grid has a size that the mesher cannot take")
    cells, occluders, layout = grid.reshape(grid.size), others.reshape(others.size), Layout(nx, nz, ny)
    masks = build_masks(cells, layout, hides)
    if ao and len(occluders) == len(cells):
        occlusion = find_occlusion(occluders, layout, build_masks(occluders, layout, hides), hides, ao)
    else:
        occlusion = find_occlusion(cells, layout, masks, hides, ao)
    found = make_bins(_MAX_FACES_PER_CELL * (nx - 2) * (nz - 2) * (ny - 2))
    cubes = find_cube_faces(layout, masks, occlusion, greedy, found)
    prisms, triangles = find_prism_faces(cells, layout, masks.splits, occlusion, hides, greedy, found)
    total = cubes + prisms
    ordered, planes = np.empty(total + LANES, np.int64), np.empty((SLOPE + 1) * total + LANES, np.uint8)
    concatenate_bins(found, ordered)
    if ao:
        shade_faces(occlusion, layout, ordered, total)
    if not greedy:
        _turn_textures(cells, layout, ordered, total)
    write_planes(ordered, total, planes)
    faces = planes[: (SLOPE + 1) * total].reshape(SLOPE + 1, total)
    for index in range(total):
        faces[SLOPE, index] = 0
    find_slopes(cells, layout, masks.splits, hides, ground, faces)
    _move_to_region(faces, lift)
    return faces, 2 * cubes + triangles


def mesh_cells(
    cells: Cells,
    hides: MaterialTable,
    *,
    ground: MaterialTable = _NO_MATERIALS,
    occluders: Cells | None = None,
    ao: bool = False,
    greedy: bool = True,
    lift: int = 0,
) -> tuple[Faces, int]:
    """The faces of all cells but the outermost layer, which is their neighbours, and the triangle count.

    They have all fields up to SLOPE, which is set only for materials that are `ground`. Ambient occlusion
    is taken from `occluders`, a grid of the same shape, if given. The first inner cell is at (0, `lift`, 0).
    """
    return _mesh_cells(cells, _NO_CELLS if occluders is None else occluders, hides, ground, ao, greedy, lift)
