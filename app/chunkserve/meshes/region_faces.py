"""Reads the cells that a region's mesh depends on, and meshes them."""

import functools
from typing import NamedTuple

import numpy as np

from chunkserve.light.shading import LIT, lit
from chunkserve.lod.boxes import PADDED, placed_boxes
from chunkserve.lod.regions import MAX_LEVEL, REACH_CHUNKS, SPAN_CHUNKS, STEP, Region, Regions
from chunkserve.meshes.skirts import SKIRTED, buried_for_all_levels, with_skirts
from chunkserve.meshing.coarse import coarsen, cover, open_borders, simplify
from chunkserve.meshing.hollows import fill_rooms, settle_crowns
from chunkserve.meshing.mesher import AddLight, Meshed, Mesher
from chunkserve.meshing.solids import keep_solid
from chunkserve.terrain.height_field import HeightField
from chunkserve.voxels.arrays import MaterialTable, WritableCells
from chunkserve.voxels.boxes import CellBoxes
from chunkserve.voxels.coordinates import CHUNK_SIZE, Grid
from chunkserve.voxels.faces import FACE_BYTES, SIDES, MeshOptions
from chunkserve.voxels.materials import material_table
from chunkserve.voxels.palette import GROUPS, Palette
from chunkserve.voxels.stock import FOLIAGE, Stock
from chunkserve.voxels.volume import Detail, Profile, Volume
from chunkserve.world.snapshot import Snapshot

COLLIDER = MeshOptions(collision=True)

# By `light` and `skirts`: a box for each level, around the cells that a mesh at the origin depends on.
_READ: dict[tuple[bool, bool], CellBoxes] = {
    (False, False): PADDED,
    (False, True): SKIRTED,
    (True, False): LIT,
    (True, True): np.where(abs(LIT) > abs(SKIRTED), LIT, SKIRTED),
}
_DRAWN_AND_VISIBLE = Detail.DRAWN | Detail.VISIBLE
_NO_FACES = Meshed(np.empty((FACE_BYTES, 0), np.uint8), 0)
# By level, in cells: a sample's edge, a region's, and the way from its first cell to its centre chunk.
_MEASURES = [
    (step, span * CHUNK_SIZE, reach * CHUNK_SIZE)
    for step, span, reach in zip(STEP, SPAN_CHUNKS, REACH_CHUNKS, strict=True)
]


def padded_grid(region: Region) -> Grid:
    """Returns the centre columns of the region's samples, and of one more on every side."""
    level, x, y, z = region
    return stack_grid(level, x, z, y, y)


def stack_grid(level: int, x: int, z: int, y: int, top_y: int) -> Grid:
    """Returns the grid that joins the padded grids of the regions from centre chunk `y` to `top_y`."""
    step, size, reach = _MEASURES[level]
    count, back = size // step + 2, reach + step - step // 2
    origin_cell = x * CHUNK_SIZE - back, y * CHUNK_SIZE - reach - step, z * CHUNK_SIZE - back
    return Grid(origin_cell, (count, (top_y - y) * CHUNK_SIZE + count * step, count), step)


def read_at_origin(options: MeshOptions) -> CellBoxes:
    """Returns `boxes_read` for a region of each level at the origin."""
    return _READ[options.light, options.skirts]


def boxes_read(regions: Regions, options: MeshOptions) -> CellBoxes:
    """Returns a box for each region, around all the cells that its mesh depends on."""
    return placed_boxes(regions, read_at_origin(options))


def classify_columns(volume: Volume, grid: Grid, skirts: bool = False) -> Profile:
    """Returns the profile of a region's grid.

    Columns that stand apart say nothing of the caves between them, so only their whole box can be buried.
    """
    profile = volume.classify(grid)
    if skirts and grid.step < STEP[MAX_LEVEL]:
        return profile._replace(buried=buried_for_all_levels(volume, grid))
    if grid.step == 1:
        return profile
    return profile._replace(buried=volume.classify_box(grid.padded_box(grid.step // 2)).buried)


class MeshReader:
    """Reads a snapshot as a mesh sees it. To a collider all that is solid hides, and the rest is air.

    One serves many regions, and works out once what they have in common.
    """

    def __init__(self, snapshot: Snapshot, options: MeshOptions) -> None:
        self.snapshot, self.options = snapshot, options
        self.flags, self.planes = options.flags, options.planes
        generator, palette = snapshot.generator, snapshot.palette
        self.tables = tables = _tables_of(palette, generator.ground_materials, generator.other_materials)
        self.mesher = Mesher(
            palette, options, *(() if options.collision else (tables.ground, tables.coarse_land))
        )
        self.hides = self.mesher.hides
        self.volume: Volume = snapshot if len(snapshot.edits) else snapshot.generator
        # What true cells are read with. Only unmerged faces show a whole cube's rotation.
        self.detail = Detail.DRAWN if options.greedy else Detail.EXACT
        self.visible_detail = _DRAWN_AND_VISIBLE if options.greedy else Detail.VISIBLE

    @functools.cached_property
    def collider(self) -> "MeshReader":
        return MeshReader(self.snapshot, COLLIDER)

    def sample(self, grid: Grid, detail: Detail = Detail.DRAWN) -> WritableCells:
        """Returns the cells that the mesher should get."""
        cells = self.volume.sample(grid, detail)
        if self.options.collision:
            keep_solid(cells, self.hides)
        return cells


class _Tables(NamedTuple):
    """What a world's materials are to its meshes."""

    ground: MaterialTable
    coarse_land: MaterialTable
    in_crowns: MaterialTable
    # What floors and roofs may be made of.
    built: MaterialTable
    is_airy: MaterialTable
    # Whether the generator places any airy material.
    has_plants: bool


@functools.lru_cache(maxsize=16)
def _tables_of(palette: Palette, ground_ids: frozenset[int], other_ids: frozenset[int]) -> _Tables:
    ground, others = material_table(ground_ids), material_table(other_ids)
    is_cutout, is_airy = palette.group == GROUPS.index("cutout"), palette.is_airy.view(np.uint8)
    return _Tables(
        ground,
        coarse_land=palette.hides & ~others,
        in_crowns=palette.solid & (others | is_cutout),
        built=palette.hides & ~ground & ~material_table(FOLIAGE),
        is_airy=is_airy,
        has_plants=bool((is_airy & others).any()),
    )


def region_faces(reader: MeshReader, region: Region, profile: Profile | None = None) -> Meshed:
    """Returns a region's faces. `profile`, if known, covers at least the padded grid."""
    level, x, y, z = region
    step, size, reach = _MEASURES[level]
    origin_y = y * CHUNK_SIZE - reach
    if profile is None:
        profile = classify_columns(reader.volume, padded_grid(region), reader.options.skirts)
    profile = profile.between(origin_y - step, origin_y + size + step)
    low_y, high_y = profile.with_faces(step)
    if low_y == high_y:
        return _NO_FACES
    # Only the heights that may have faces are read. `lift` of the region's samples lie under them.
    if step == 1:
        origin_cell, lift = (
            (x * CHUNK_SIZE - reach - 1, low_y - 1, z * CHUNK_SIZE - reach - 1),
            low_y - origin_y,
        )
        grid = Grid(origin_cell, (size + 2, high_y - low_y + 2, size + 2))
        cells = reader.sample(grid, reader.visible_detail)
    else:
        # Coarse ground may sink by a sample.
        lift = max((low_y - origin_y) // step - 1, 0)
        # One more layer of air keeps a sea's surface from being taken for a border.
        past = min(1 - (origin_y - high_y) // step, size // step)
        grid = padded_grid(region).between(origin_y + (lift - 1) * step, origin_y + (past + 1) * step)
        cells = _with_covers(reader, grid, _sample_coarsely(reader, grid, profile.air_from_y), profile)
    options = reader.options
    light = light_of(reader, region, grid) if options.light else None
    meshed = reader.mesher.mesh(cells, step=step, lift=lift, light=light)
    if options.skirts and step == 1:
        mesher = Mesher(
            reader.snapshot.palette, MeshOptions(greedy=options.greedy, collision=options.collision)
        )
        return with_skirts(meshed, region, cells, lift, mesher, options.light)
    return meshed


def light_of(reader: MeshReader, region: Region, grid: Grid) -> AddLight:
    return lambda meshed: lit(meshed, reader.snapshot, region, grid, reader.options)


def _sample_coarsely(reader: MeshReader, grid: Grid, air_from_y: int) -> WritableCells:
    (_, y, _), (nx, ny, nz), step = grid
    samples, tables = np.empty((nx, nz, ny // step), np.uint32), reader.tables
    # Up to the first centre in the air, which `coarsen` needs to see what tops the sample under it.
    centres = min(max(-((y + step // 2 - air_from_y) // step), 0), ny // step - 1)
    columns = reader.sample(grid.between(y + step // 2, y + step // 2 + centres * step + 1))
    # A height field has neither shapes nor rooms.
    if tables.has_plants or not isinstance(reader.volume, HeightField):
        simplify(columns, reader.snapshot.palette.shapes.tables, reader.hides, tables.is_airy)
        fill_rooms(columns, step, reader.hides, tables.built)
    coarsen(columns, step, reader.hides, samples)
    settle_crowns(samples, step, tables.in_crowns, Stock.WOOD.value)
    return samples


def _with_covers(reader: MeshReader, grid: Grid, samples: WritableCells, profile: Profile) -> WritableCells:
    """Replaces the outer samples by what is known to cover the region's border.

    The neighbour may be drawn at another level, so only its true cells can prove a face needless. For
    ground that proof costs more than the few buried faces that it saves. See-through walls would show,
    so beside those the true cells are read.
    """
    (x, y, z), (_, height, _), step = grid
    x, z, top_y = x - step // 2, z - step // 2, y + height - step
    buried_ends = profile.between(y, y + step).is_buried, profile.between(top_y, top_y + step).is_buried
    cells, walls = np.empty_like(samples), np.empty((SIDES, 2, 3), np.int64)
    count = open_borders(samples, reader.hides, buried_ends, cells, walls)
    for (i, k, j), (nx, nz, ny) in walls[:count].tolist():
        true_grid = Grid((x + i * step, y + j * step, z + k * step), (nx * step, ny * step, nz * step))
        cover(reader.sample(true_grid), step, reader.hides, (i, k, j), cells)
    return cells
