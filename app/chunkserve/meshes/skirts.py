"""The option `skirts`, which closes a region towards coarser neighbours.

Coarse ground may lie lower than the true ground. A ray from its air then enters a finer region where that has
no face, as its true neighbour hides it. A view needs no skirts, since rays from the player only go from fine
to coarse. 3D Tiles mix the levels freely.
"""

import numpy as np

from chunkserve.light.lighting import in_full_daylight
from chunkserve.lod.boxes import PADDED
from chunkserve.lod.regions import MAX_LEVEL, SPAN_CHUNKS, STEP, Region
from chunkserve.meshing.mesher import Meshed, Mesher
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.cell import AIR, AIR_CUBE, is_shaped, side_a_of, side_b_of, with_sides
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.faces import KIND, MATERIAL, OUTLINES, SIDES, SLOPE, WHOLE, X
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.volume import Volume

# The coarsest sample beside a cell has its centre up to this far to the side.
_BESIDE = STEP[MAX_LEVEL] // 2 + 1
# And the sample may be open this far under or over air, as coarse ground may sink by a sample.
_DEPTH = _BESIDE + STEP[MAX_LEVEL]
# By level, for the region at the origin: the cells that its skirts depend on.
SKIRTED = PADDED + np.repeat([-_DEPTH, _DEPTH], 3)
# For each axis of the world, that of an array of cells.
_ARRAY_AXES = (0, 2, 1)


def buried_for_all_levels(volume: Volume, grid: Grid) -> int:
    """The bits of the grid's profile at which no coarser neighbour can be open."""
    (x, y, z), (nx, ny, nz), step = grid
    wide = Grid(
        (x - _BESIDE, y - _DEPTH, z - _BESIDE),
        ((nx - 1) * step + 1 + 2 * _BESIDE, ny + 2 * _DEPTH, (nz - 1) * step + 1 + 2 * _BESIDE),
    )
    profile = volume.classify(wide) if step == 1 else volume.classify_box(wide.box)
    buried = profile.buried
    for _ in range(_DEPTH):
        buried &= buried << 1 & buried >> 1
    return profile._replace(buried=buried).between(y, y + ny).buried


def with_skirts(
    meshed: Meshed, region: Region, cells: Cells, lift: int, mesher: Mesher, light: bool
) -> Meshed:
    """Adds the faces that an exact region's neighbours hide, on the sides that it shares with its parent.

    Its other neighbours come and go with it. `cells` and `lift` are those that it was meshed with.
    """
    span, last = SPAN_CHUNKS[region.level], region.size_cells - 1
    places = [(chunk + 3 * span // 2) // span % 3 for chunk in region.center_chunk]
    outer_sides = [side for side in range(SIDES) if places[side // 2] == (0 if side % 2 else 2)]
    opened = np.where(is_shaped(cells), np.uint32(AIR_CUBE), cells)
    for side in outer_sides:
        layer = np.moveaxis(opened, _ARRAY_AXES[side // 2], 0)[0 if side % 2 else -1]
        layer[...] = _opposite(layer, mesher.hides)
    faces = mesher.mesh(opened, lift=lift).faces
    is_skirt = np.zeros(faces.shape[1], bool)
    for side in outer_sides:
        is_skirt |= (faces[KIND] // OUTLINES == side) & (faces[X + side // 2] == (0 if side % 2 else last))
    skirts = faces.compress(is_skirt & (mesher.hides[faces[MATERIAL]] != 0), axis=1)
    skirts[SLOPE] = 0
    triangles = skirts.shape[1] + int(np.count_nonzero(skirts[KIND] % OUTLINES == WHOLE))
    faces = np.hstack([in_full_daylight(skirts) if light else skirts, meshed.faces])
    return Meshed(faces, meshed.triangles + triangles, meshed.shape_count)


def _opposite(cells: Cells, hides: MaterialTable) -> Cells:
    """Air for each prism that hides, and rock for the others."""
    a, b = (
        np.where(hides[side(cells)], AIR, Stock.STONE).astype(np.uint32) for side in (side_a_of, side_b_of)
    )
    return with_sides(cells, a, b)
