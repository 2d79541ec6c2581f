"""The mesher: a padded grid of cells in, packed faces out."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import WORD_BITS, at, trailing_zeros, word
from chunkserve.compiler.jit import helper, kernel, routine
from chunkserve.compiler.lanes import LANES
from chunkserve.meshing.cubes import find_cube_faces
from chunkserve.meshing.land import find_ramps, mark_land
from chunkserve.meshing.land_shading import shade_land
from chunkserve.meshing.lines import FlatCells, Layout, Words, cell_index
from chunkserve.meshing.masks import build_masks
from chunkserve.meshing.occlusion import Occlusion, find_occlusion, shade_faces
from chunkserve.meshing.order import concatenate_bins, make_bins
from chunkserve.meshing.poses import Poses, poses_of
from chunkserve.meshing.prisms import find_prism_faces
from chunkserve.meshing.records import field_of, record, write_planes
from chunkserve.meshing.shaped import Shaping, join_records, lower_shapes, raise_shapes
from chunkserve.voxels.arrays import IntegerRows, Integers, MaterialTable, WritableCells
from chunkserve.voxels.cell import MATRICES, ROTATIONS, is_shaped, rotation_of
from chunkserve.voxels.faces import (
    AO,
    FACING,
    KIND,
    OUTLINES,
    PARTS,
    SIDES,
    SLOPE,
    TEXTURE_RIGHT,
    TEXTURE_UP,
    TURN_SHIFT,
    WIDTH,
    Faces,
    MeshOptions,
    X,
    Y,
    Z,
)
from chunkserve.voxels.materials import material_table
from chunkserve.voxels.palette import Palette

# Two prisms of five faces each.
_MAX_FACES_PER_CELL = 10
_NO_MATERIALS = material_table()
_NO_RECORDS, _NOTHING_HIDDEN = np.empty(0, np.int64), np.empty((SIDES, 0), np.int64)
# In place of a count of triangles.
_HAS_SHAPES = -1


# A padded grid within a larger one: its first x and z and how many of each, its first y and how many, and the
# height of its first inner cell in its region.
Part = tuple[int, int, int, int, int, int, int]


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


@helper
def _shade_records(occlusion: Occlusion, layout: Layout, records: Words) -> None:
    """Gives the record of a cell's side the occlusion of a face that covers the whole side."""
    for index in range(len(records)):
        shape_record = records[index]
        side = trailing_zeros(field_of(shape_record, PARTS))
        if side < SIDES:
            records[index] = record(shape_record & (1 << 8 * WIDTH) - 1, 1, 1, OUTLINES * side, 0)
            shade_faces(occlusion, layout, records[index:], word(1))
            records[index] = shape_record | records[index] & -1 << 8 * AO


@routine
def _cells_of(grid: WritableCells, part: Integers, layout: Layout) -> FlatCells:
    (nx, nz, ny), flat = layout, grid.reshape(grid.size)
    if nx * nz * ny == grid.size:
        return flat
    cells = np.empty(nx * nz * ny, np.uint32)
    for x in range(nx):
        for z in range(nz):
            source = ((part[0] + x) * grid.shape[1] + part[1] + z) * grid.shape[2] + part[4]
            for y in range(ny):
                cells[at((x * nz + z) * ny + y)] = flat[at(source + y)]
    return cells


@kernel
def _mesh_cells(
    grid: WritableCells,
    parts: IntegerRows,
    hides: MaterialTable,
    land: MaterialTable,
    is_coarse: bool,
    ao: bool,
    greedy: bool,
    records: Integers,
    hidden: IntegerRows,
) -> list[tuple[Faces, int]]:
    """Returns the faces and the count of triangles of each `Part`."""
    meshed = []
    for number in range(len(parts)):
        nx, nz, ny, lift = parts[number, 2], parts[number, 3], parts[number, 5], parts[number, 6]
        if not (3 <= nx <= WORD_BITS and 3 <= nz <= WORD_BITS and 3 <= ny <= WORD_BITS):
            raise ValueError("the grid has a size that the mesher cannot take")
        layout = Layout(nx, nz, ny)
        cells = _cells_of(grid, parts[number], layout)
        masks = build_masks(cells, layout, hides)
        split_bits = 0
        for spot in masks.splits:
            split_bits |= word(cells[at(cell_index(layout, spot))])
        if is_shaped(split_bits):
            meshed.append((np.empty((SLOPE + 1, 0), np.uint8), word(_HAS_SHAPES)))
            continue
        ramps = find_ramps(cells, layout, masks.splits, hides, land)
        occlusion = find_occlusion(cells, layout, masks, ramps, hides, ao)
        found = make_bins(_MAX_FACES_PER_CELL * (nx - 2) * (nz - 2) * (ny - 2))
        cubes = find_cube_faces(layout, masks, occlusion, greedy, hidden, found)
        prisms, triangles = find_prism_faces(
            cells, layout, masks.splits, occlusion, hides, greedy, hidden, found
        )
        count, total = cubes + prisms, cubes + prisms + len(records)
        ordered, planes = np.empty(total + LANES, np.int64), np.empty((SLOPE + 1) * total + LANES, np.uint8)
        concatenate_bins(found, ordered)
        for index in range(len(records)):
            ordered[count + index] = records[index]
        if ao:
            shade_faces(occlusion, layout, ordered, count)
            _shade_records(occlusion, layout, ordered[count:total])
        if not (greedy or is_coarse):
            _turn_textures(cells, layout, ordered, count)
        write_planes(ordered, total, planes)
        faces = planes[: (SLOPE + 1) * total].reshape(SLOPE + 1, total)
        mark_land(cells, layout, ramps, hides, land, is_coarse, faces)
        _move_to_region(faces, lift)
        meshed.append((faces, 2 * cubes + triangles))
    return meshed


@functools.lru_cache(maxsize=4096)
def _whole(shape: tuple[int, int, int], lift: int) -> IntegerRows:
    nx, nz, ny = shape
    return np.array([(0, 0, nx, nz, 0, ny, lift)])


class Meshed(NamedTuple):
    """A grid's faces, with the triangles that they make. The last `shape_count` are records of shapes."""

    faces: Faces
    triangles: int
    shape_count: int = 0


# Takes faces and their count of triangles, and returns both with light.
AddLight = Callable[[tuple[Faces, int]], tuple[Faces, int]]


class Mesher:
    """Meshes grids as one palette and one set of options draw them."""

    def __init__(
        self,
        palette: Palette,
        options: MeshOptions,
        near_land: MaterialTable = _NO_MATERIALS,
        coarse_land: MaterialTable = _NO_MATERIALS,
    ) -> None:
        """The tables say which materials may be land. To a collider, all that is solid hides."""
        self.hides = palette.solid if options.collision else palette.hides
        self._palette, self._options = palette, options
        # The corners between coarse samples are none of the land's, and darkening them would chequer it.
        self._coarse_rules = coarse_land, True, False, options.greedy
        self._near_rules = near_land, False, options.ao, options.greedy
        # It is made when the first shape is met. From then on, every grid is searched for shapes first.
        self._shaping: Shaping | None = None

    def mesh(
        self,
        cells: WritableCells,
        *,
        step: int = 1,
        lift: int = 0,
        light: AddLight | None = None,
    ) -> Meshed:
        """Meshes all cells but the outermost layer, which is their neighbours.

        The first inner cell is at (0, `lift`, 0), and each stands for `step` cells along an edge. The cells
        are changed meanwhile, and put back.
        """
        rules = self._coarse_rules if step > 1 else self._near_rules
        arguments = cells, _whole(cells.shape, lift), self.hides, *rules
        if self._shaping is None:
            (meshed,) = _mesh_cells(*arguments, _NO_RECORDS, _NOTHING_HIDDEN)
            if meshed[1] != _HAS_SHAPES:
                return self._finished(meshed, step, light)
            shapes, solid = self._palette.shapes, self._palette.solid
            self._shaping = Shaping(
                shapes.tables, poses_of(shapes, self._options.collision), self.hides, solid
            )
        records, hidden, shaped = lower_shapes(cells, self._shaping)
        (meshed,) = _mesh_cells(*arguments, records, hidden)
        raise_shapes(cells, shaped)
        return self._finished(meshed, step, light, self._shaping.poses if len(records) else None)

    def mesh_parts(
        self, cells: WritableCells, parts: Sequence[Part], lights: Sequence[AddLight | None] = ()
    ) -> list[Meshed]:
        """Meshes small parts of true cells in one call, as each call must wait for the GIL."""
        found = _mesh_cells(
            cells, np.array(parts), self.hides, *self._near_rules, _NO_RECORDS, _NOTHING_HIDDEN
        )
        meshes = []
        for part, meshed, light in zip(parts, found, lights or [None] * len(parts), strict=True):
            if meshed[1] == _HAS_SHAPES:
                x, z, nx, nz, y, ny, lift = part
                own = cells[x : x + nx, z : z + nz, y : y + ny].copy()
                meshes.append(self.mesh(own, lift=lift, light=light))
            else:
                meshes.append(self._finished(meshed, 1, light))
        return meshes

    def _finished(
        self, meshed: tuple[Faces, int], step: int, light: AddLight | None, poses: Poses | None = None
    ) -> Meshed:
        """`poses` are given if there are records of shapes."""
        (faces, triangles), shape_count = light(meshed) if light else meshed, 0
        if poses:
            faces, shape_count, shape_triangles = join_records(faces, poses)
            triangles += shape_triangles
        if self._options.normals and faces.size:
            faces = shade_land(faces, step)
        return Meshed(faces, triangles, shape_count)
