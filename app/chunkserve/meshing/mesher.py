"""The mesher: a padded grid of cells in, packed faces out."""

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import helper, kernel, kernel_with_gil
from chunkserve.meshing.bits import LANES, at, word
from chunkserve.meshing.cubes import find_cube_faces
from chunkserve.meshing.masks import FlatCells, Layout, Words, build_masks
from chunkserve.meshing.occlusion import Occlusion, darkness_at, find_occlusion, no_occlusion
from chunkserve.meshing.order import sorted_faces
from chunkserve.meshing.prisms import find_prism_faces
from chunkserve.meshing.records import field_of, place
from chunkserve.voxels.arrays import Cells, MaterialTable, WritableCells
from chunkserve.voxels.cell import AIR, MATRICES, ROTATIONS, pack_cell, rotation_of, side_a_of, side_b_of
from chunkserve.voxels.faces import (
    AO,
    CORNERS,
    EDGE_U,
    EDGE_V,
    FACE_BYTES,
    FACING,
    HEIGHT,
    KIND,
    OFFSET,
    SHAPES,
    TEXTURE_RIGHT,
    TEXTURE_UP,
    TURN_SHIFT,
    WHOLE,
    WIDTH,
    Faces,
    X,
    Y,
    Z,
)

# Two prisms of five faces each.
_MOST_FACES_PER_CELL = 10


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
def _shade(layout: Layout, occlusion: Occlusion, faces: Words) -> None:
    for index in range(len(faces)):
        face = faces[index]
        direction = field_of(face, KIND) // SHAPES
        first = face + place(OFFSET[direction, 0], OFFSET[direction, 1], OFFSET[direction, 2])
        for corner in range(4):
            u, v = CORNERS[corner, 0] * field_of(face, WIDTH), CORNERS[corner, 1] * field_of(face, HEIGHT)
            x = field_of(first, X) + u * EDGE_U[direction, 0] + v * EDGE_V[direction, 0]
            y = field_of(first, Y) + u * EDGE_U[direction, 1] + v * EDGE_V[direction, 1]
            z = field_of(first, Z) + u * EDGE_U[direction, 2] + v * EDGE_V[direction, 2]
            faces[index] |= darkness_at(occlusion, x * layout.nz + z, y) << 8 * AO + 2 * corner


@helper
def _turn_textures(cells: FlatCells, layout: Layout, faces: Words) -> None:
    for index in range(len(faces)):
        face = faces[index]
        cell = cells[at((field_of(face, X) * layout.nz + field_of(face, Z)) * layout.ny + field_of(face, Y))]
        turn = _TURNS[rotation_of(cell) % ROTATIONS, field_of(face, KIND) // SHAPES]
        faces[index] |= word(turn) << 8 * WIDTH + TURN_SHIFT


@kernel
def mesh_cells(
    cells: Cells, occluders: Cells, hides: MaterialTable, ao: bool, greedy: bool, lift: int
) -> tuple[Faces, int]:
    """The faces of all cells but the outermost layer, which is their neighbours, and the triangle count.

    `occluders` is a grid of the same shape that ambient occlusion is taken from, or an empty one to take
    it from `cells`. The first inner cell is at (0, `lift`, 0).
    """
    layout = Layout(cells.shape[0], cells.shape[1], cells.shape[2])
    if min(layout.nx, layout.ny, layout.nz) < 3 or max(layout.nx, layout.ny, layout.nz) > LANES:
        raise ValueError("the grid has a size that the mesher cannot take")
    flat = cells.reshape(cells.size)
    masks = build_masks(cells, hides)
    occlusion = no_occlusion()
    if ao:
        occlusion = find_occlusion(
            build_masks(occluders, hides) if occluders.shape == cells.shape else masks, layout
        )

    # Only the pages that get written take memory.
    found = np.empty(_MOST_FACES_PER_CELL * (layout.nx - 2) * (layout.nz - 2) * (layout.ny - 2) + 1, np.int64)
    total = find_cube_faces(flat, layout, masks, occlusion, greedy, found)
    total = find_prism_faces(flat, layout, masks, occlusion, hides, greedy, found, total)
    if ao:
        _shade(layout, occlusion, found[:total])
    if not greedy:
        _turn_textures(flat, layout, found[:total])

    ordered = sorted_faces(found[:total])
    planes = np.empty((FACE_BYTES, total), np.uint8)
    triangles = total
    for index in range(total):
        face = ordered[index] + place(0, lift, 0) - place(1, 1, 1)
        triangles += field_of(face, KIND) % SHAPES == WHOLE
        for field in range(FACE_BYTES):
            planes[field, index] = field_of(face, field)
    return planes, triangles


@kernel_with_gil
def is_all_opaque_solid(cells: Cells, hides: MaterialTable, solid: MaterialTable) -> bool:
    """Apart from air. Such cells look as they collide."""
    flat, seen = cells.reshape(cells.size), np.zeros(256, np.uint8)
    for index in range(len(flat)):
        seen[at(side_a_of(flat[index]))] = seen[at(side_b_of(flat[index]))] = 1
    others = 0
    for material in range(AIR + 1, 256):
        others += seen[material] > hides[material] & solid[material]
    return others == 0


@kernel
def keep_solid(cells: WritableCells, solid: MaterialTable) -> None:
    """Turns every material that is not solid into air."""
    flat = cells.reshape(cells.size)
    for index in range(len(flat)):
        a, b = side_a_of(flat[index]), side_b_of(flat[index])
        flat[index] = pack_cell(rotation_of(flat[index]), a * solid[at(a)], b * solid[at(b)])
