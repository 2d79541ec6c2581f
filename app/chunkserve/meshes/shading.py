"""Adds light to a region's faces."""

import numpy as np

from chunkserve.lod.boxes import PADDED, placed_boxes
from chunkserve.lod.regions import HIGHEST_EXACT_LEVEL, Region, Regions
from chunkserve.meshes.light_tiles import light_of
from chunkserve.meshing.flood import REACH
from chunkserve.meshing.lighting import in_full_daylight, light_faces
from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.coordinates import MAX_CELL_Y, Grid
from chunkserve.voxels.faces import FULL_LIGHT, Faces, MeshOptions
from chunkserve.world.snapshot import Snapshot

# Light comes from so far on all sides, and from the top of the world, however low the region is.
_LIT = PADDED.copy()
_LIT[: HIGHEST_EXACT_LEVEL + 1] += (-REACH, -REACH, -REACH, REACH, 2 * (MAX_CELL_Y + 1 + REACH), REACH)


def boxes_read(regions: Regions, options: MeshOptions) -> IntegerRows:
    """Rows of min and max cell, around all that each region's mesh depends on."""
    return placed_boxes(regions, _LIT if options.light else PADDED)


def lit(
    meshed: tuple[Faces, int],
    snapshot: Snapshot,
    region: Region,
    grid: Grid,
    options: MeshOptions,
    *,
    kept: tuple[slice, slice, slice] | None = None,
) -> tuple[Faces, int]:
    """`meshed` are the faces and the triangle count of `grid`.

    If only the `kept` cells are the world's, daylight surrounds them.
    """
    faces, triangles = meshed
    lift = (grid.origin_cell[1] - region.origin_cell[1]) // region.step + 1
    is_lit = region.level <= HIGHEST_EXACT_LEVEL and triangles > 0
    # A collider may face a dark cell that is not solid.
    light = light_of(snapshot, region, grid, may_skip=not options.collision) if is_lit else None
    if light is None:
        return in_full_daylight(faces), triangles
    levels, dark, graded = light
    if kept:
        outside = np.ones(levels.shape, bool)
        outside[kept] = False
        outside_bits = outside @ (1 << np.arange(grid.shape[1]))
        levels[outside] = FULL_LIGHT
        dark &= ~outside_bits
        graded |= outside_bits
    return light_faces(faces, levels, dark, graded, options.ao, lift)
