"""Meshes a box as if it stood alone in the air, so that its cut sides are closed."""

import functools

import numpy as np

from chunkserve.formats.mesh import Mesh, PlacedMesh
from chunkserve.light.shading import lit
from chunkserve.lod.regions import REACH_CHUNKS, Region
from chunkserve.meshes.region_faces import MeshReader, padded_grid
from chunkserve.meshing.mesher import Mesher
from chunkserve.meshing.solids import keep_solid
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.boxes import common_box
from chunkserve.voxels.coordinates import Box, Grid, chunk_of, first_cell
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.palette import Palette
from chunkserve.world.edits.areas import tiles_of
from chunkserve.world.snapshot import Snapshot

# The largest regions that lose nothing.
_LEVEL = 1


def regions_of(box: Box) -> list[Region]:
    """Returns regions that cover a box, starting at its first chunk."""
    reach = REACH_CHUNKS[_LEVEL]
    tiles = tiles_of(Box(first_cell(chunk_of(box.min)), box.max), Region(_LEVEL, 0, 0, 0).size_cells)
    first_chunks = (chunk_of(tile.origin_cell) for tile in tiles)
    return [Region(_LEVEL, x + reach, y + reach, z + reach) for x, y, z in first_chunks]


def mesh_within(snapshot: Snapshot, region: Region, box: Box, options: MeshOptions) -> PlacedMesh:
    """Returns the mesh of the part of the box that lies in one region."""
    grid = padded_grid(region)
    inside, reader = common_box(grid.box, box), MeshReader(snapshot, options)
    x0, y0, z0, x1, y1, z1 = kept = tuple(np.subtract(inside, grid.origin_cell).ravel().tolist())
    cells = np.zeros(grid.shape, np.uint32)
    cells[x0 : x1 + 1, z0 : z1 + 1, y0 : y1 + 1] = reader.sample(Grid.of_box(inside), reader.detail)
    light = functools.partial(lit, snapshot=snapshot, region=region, grid=grid, options=options, kept=kept)
    meshed = reader.mesher.mesh(cells, light=light if options.light else None)
    return PlacedMesh(region, Mesh.pack(b"", *meshed, planes=options.planes))


def mesh_array(cells: Cells, palette: Palette, options: MeshOptions) -> list[PlacedMesh]:
    """Returns the meshes of cells that belong to no world, with their first cell at the origin."""
    nx, nz, ny = cells.shape
    box, mesher, meshes = Grid((0, 0, 0), (nx, ny, nz)).box, Mesher(palette, options), []
    for region in regions_of(box) if cells.size else ():
        grid = padded_grid(region)
        inside, padded = common_box(grid.box, box), np.zeros(grid.shape, np.uint32)
        (x0, y0, z0), (x1, y1, z1) = inside
        part = cells[x0 : x1 + 1, z0 : z1 + 1, y0 : y1 + 1]
        x, y, z = np.subtract(inside.min, grid.origin_cell).tolist()
        padded[x : x + part.shape[0], z : z + part.shape[1], y : y + part.shape[2]] = part
        if options.collision:
            keep_solid(padded, mesher.hides)
        mesh = Mesh.pack(b"", *mesher.mesh(padded), planes=options.planes)
        if mesh.face_count:
            meshes.append(PlacedMesh(region, mesh))
    return meshes
