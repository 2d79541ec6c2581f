"""Adds light to a region's faces."""

from chunkserve.light.flood import ALL_KEPT, REACH
from chunkserve.light.lighting import in_full_daylight, light_faces
from chunkserve.light.tiles import slabs_around
from chunkserve.lod.boxes import PADDED
from chunkserve.lod.regions import HIGHEST_EXACT_LEVEL, Region
from chunkserve.voxels.boxes import CellBox
from chunkserve.voxels.coordinates import MAX_CELL_Y, Grid
from chunkserve.voxels.faces import Faces, MeshOptions
from chunkserve.world.snapshot import Snapshot

# Light comes from so far on all sides, and from the top of the world, however low the region is.
LIT = PADDED.copy()
LIT[: HIGHEST_EXACT_LEVEL + 1] += (-REACH, -REACH, -REACH, REACH, 2 * (MAX_CELL_Y + 1 + REACH), REACH)


def lit(
    meshed: tuple[Faces, int],
    snapshot: Snapshot,
    region: Region,
    grid: Grid,
    options: MeshOptions,
    *,
    kept: CellBox = ALL_KEPT,
) -> tuple[Faces, int]:
    """Adds light to `meshed`, which is the faces and the triangle count of `grid`."""
    faces, triangles = meshed
    lift = (grid.origin_cell[1] - region.origin_cell[1]) // region.step + 1
    is_lit = region.level <= HIGHEST_EXACT_LEVEL and faces.size > 0
    # A collider may face a dark cell that is not solid.
    around = slabs_around(snapshot, region, grid, may_skip=not options.collision) if is_lit else None
    if around is None:
        return in_full_daylight(faces), triangles
    return light_faces(faces, *around, grid.shape[1], kept, snapshot.palette.least_sky, options.ao, lift)
