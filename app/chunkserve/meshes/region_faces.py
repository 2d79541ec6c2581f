"""Reads the cells that a region's mesh depends on, and meshes them."""

from typing import NamedTuple

import numpy as np

from chunkserve.lod.regions import Region
from chunkserve.meshes.shading import shaded
from chunkserve.meshing.coarse import coarsen, cover
from chunkserve.meshing.mesher import is_all_opaque_solid, keep_solid, mesh_cells
from chunkserve.voxels.arrays import Cells, MaterialTable, WritableCells
from chunkserve.voxels.cell import AIR, Cell
from chunkserve.voxels.coordinates import Grid, Vector
from chunkserve.voxels.faces import FACE_BYTES, SLOPE, Faces, MeshOptions
from chunkserve.voxels.volume import Profile
from chunkserve.world.snapshot import Snapshot

COLLIDER = MeshOptions(collision=True)

_NOTHING = np.empty((FACE_BYTES, 0), np.uint8), 0
OWN_OCCLUDERS = np.empty((0, 0, 0), np.uint32)
_AIR_CUBE = Cell.cube(AIR).pack()


def padded_grid(region: Region) -> Grid:
    """The centre columns of the region's samples and of one more on every side."""
    step, (x, y, z) = region.step, region.origin_cell
    count, back = region.size_cells // step + 2, step - step // 2
    return Grid((x - back, y - step, z - back), (count, count * step, count), step)


def classify_columns(snapshot: Snapshot, grid: Grid) -> Profile:
    """Columns that stand apart say nothing of the caves between them: only their whole box can be buried."""
    profile = snapshot.classify(grid)
    if grid.step == 1:
        return profile
    return profile._replace(buried=snapshot.classify_box(grid.padded_box(grid.step // 2)).buried)


class _Read(NamedTuple):
    """The part of a region's padded grid that may have faces."""

    grid: Grid
    # The samples of the region that lie under it.
    lift: int
    cells: WritableCells
    occluders: Cells


def region_faces(
    snapshot: Snapshot, region: Region, options: MeshOptions, profile: Profile | None = None
) -> tuple[Faces, int]:
    """The faces, and how many triangles they make. `profile` is that of the padded grid, if it is known."""
    read = _read(snapshot, region, options, profile)
    return _meshed(read, snapshot, region, options) if read else _NOTHING


def faces_and_collider(
    snapshot: Snapshot, region: Region, options: MeshOptions, profile: Profile | None
) -> tuple[Faces, int, Faces]:
    """`region_faces` at level 0, and the faces for `COLLIDER`, from one reading."""
    if not (read := _read(snapshot, region, options, profile)):
        return *_NOTHING, _NOTHING[0]
    faces, triangles = _meshed(read, snapshot, region, options)
    if options.flags == 0 and is_all_opaque_solid(read.cells, snapshot.palette.hides, snapshot.palette.solid):
        collider = faces.copy()
        collider[SLOPE] = 0
        return faces, triangles, collider
    keep_solid(read.cells, snapshot.palette.solid)
    return faces, triangles, _meshed(read, snapshot, region, COLLIDER)[0]


def _read(snapshot: Snapshot, region: Region, options: MeshOptions, profile: Profile | None) -> _Read | None:
    grid, step, origin_y = padded_grid(region), region.step, region.origin_cell[1]
    profile = profile or classify_columns(snapshot, grid)
    low_y, high_y = profile.with_faces(step)
    if low_y == high_y:
        return None
    # Coarse ground may sink by a sample.
    first = max((low_y - origin_y) // step - (step > 1), 0)
    # One more layer of air keeps a sea's surface from being taken for a border.
    past = min(-((origin_y - high_y) // step) + (step > 1), region.size_cells // step)
    grid = grid.between(origin_y + (first - 1) * step, origin_y + (past + 1) * step)
    reader = MeshReader(snapshot, options)
    if step == 1:
        return _Read(grid, first, reader.sample(grid), OWN_OCCLUDERS)
    occluders = _sample_coarsely(reader, grid, profile.air_from_y)
    return _Read(grid, first, _with_covers(reader, grid, occluders, profile), occluders)


def _meshed(read: _Read, snapshot: Snapshot, region: Region, options: MeshOptions) -> tuple[Faces, int]:
    grid, lift, cells, occluders = read
    meshed = mesh_cells(cells, occluders, _hiding(snapshot, options), options.ao, options.greedy, lift)
    return shaded(meshed, cells, snapshot=snapshot, region=region, grid=grid, options=options)


def _hiding(snapshot: Snapshot, options: MeshOptions) -> MaterialTable:
    return snapshot.palette.solid if options.collision else snapshot.palette.hides


class MeshReader:
    """The world as a mesh sees it. To a collider all that is solid hides, and the rest is air."""

    def __init__(self, snapshot: Snapshot, options: MeshOptions) -> None:
        # Only unmerged faces show a whole cube's rotation.
        self._read = snapshot.sample_shapes if options.greedy else snapshot.sample
        self._collision = options.collision
        self.hides = _hiding(snapshot, options)

    def sample(self, grid: Grid) -> WritableCells:
        cells = self._read(grid)
        if self._collision:
            keep_solid(cells, self.hides)
        return cells


def _sample_coarsely(reader: MeshReader, grid: Grid, air_from_y: int) -> WritableCells:
    (_, y, _), (nx, ny, nz), step = grid
    samples = np.empty((nx, nz, ny // step), np.uint32)
    # Up to the first centre in the air, which `coarsen` needs to see what tops the sample under it.
    centres = min(max(-((y + step // 2 - air_from_y) // step), 0), ny // step - 1)
    columns = reader.sample(grid.between(y + step // 2, y + step // 2 + centres * step + 1))
    coarsen(columns, step, reader.hides, samples)
    return samples


def _with_covers(reader: MeshReader, grid: Grid, samples: WritableCells, profile: Profile) -> WritableCells:
    """Replaces the outer samples by what is known to cover the region's border.

    The neighbour may be drawn at another level, so only its true cells can prove a face needless. For
    ground that proof costs more than the few buried faces that it saves. See-through walls would show,
    so beside those the true cells are read.
    """
    (x, y, z), _, step = grid
    first_cell = (x - step // 2, z - step // 2, y)
    cells = np.full_like(samples, _AIR_CUBE)
    cells[1:-1, 1:-1, 1:-1] = samples[1:-1, 1:-1, 1:-1]
    for end, low_y in ((0, y), (-1, y + grid.shape[1] - step)):
        if profile.between(low_y, low_y + step).is_buried:
            cells[..., end] = samples[..., end]
    see_through = reader.hides == 0
    see_through[AIR] = False
    for axis in range(3):
        for outer, inner in ((0, 1), (samples.shape[axis] - 1, samples.shape[axis] - 2)):
            layer = [slice(1, -1)] * 3
            layer[axis] = slice(inner, inner + 1)
            places = np.nonzero(see_through[samples[tuple(layer)] >> 24])
            if len(places[0]):
                spans = [slice(int(along.min()) + 1, int(along.max()) + 2) for along in places]
                spans[axis] = slice(outer, outer + 1)
                cells[tuple(spans)] = cover(
                    reader.sample(_true_grid(first_cell, spans, step)), step, reader.hides
                )
    return cells


def _true_grid(first_cell: Vector, spans: list[slice], step: int) -> Grid:
    """Every cell of some samples. `first_cell` and `spans` are in the order of the array: x, z, y."""
    x, z, y = (first + span.start * step for first, span in zip(first_cell, spans, strict=True))
    nx, nz, ny = ((span.stop - span.start) * step for span in spans)
    return Grid((x, y, z), (nx, ny, nz))
