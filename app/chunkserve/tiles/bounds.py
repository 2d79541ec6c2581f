"""Boxes around faces."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chunkserve.formats.face_bounds import bounds_of_faces
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.lod.regions import MAX_LEVEL, SPAN_CHUNKS, STEP, Region
from chunkserve.meshes.region_faces import classify_columns, padded_grid
from chunkserve.meshes.skirts import buried_for_all_levels
from chunkserve.tiles.lattice import cells_of, columns_in, region_at, regions_in, rounded_out
from chunkserve.voxels.coordinates import CHUNK_SIZE, MIN_CELL_Y, Box, Grid, Vector
from chunkserve.voxels.volume import Profile
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.summaries.brick_layout import box_of_brick

# Those of one region of level 3.
_MAX_LOOSE_HEIGHTS = SPAN_CHUNKS[MAX_LEVEL] * CHUNK_SIZE


class Bounds(NamedTuple):
    """A box between two points of the world. Unlike a `Box` of cells, it ends at `high`."""

    low: Vector
    high: Vector

    @classmethod
    def of_mesh(cls, placed: PlacedMesh) -> "Bounds":
        (x, y, z), step = placed.region.origin_cell, placed.region.step
        x0, y0, z0, x1, y1, z1 = (samples * step for samples in bounds_of_faces(placed.mesh.faces()))
        return cls((x + x0, y + y0, z + z0), (x + x1, y + y1, z + z1))

    @classmethod
    def between(cls, footprint: Box, low_y: int, high_y: int) -> "Bounds":
        (x0, _, z0), (x1, _, z1) = footprint
        return cls((x0, low_y, z0), (x1 + 1, high_y, z1 + 1))

    @classmethod
    def around(cls, parts: Iterable["Bounds"]) -> "Bounds":
        """The smallest bounds that hold all parts. There must be at least one."""
        lows, highs = zip(*parts, strict=True)
        (x0, y0, z0), (x1, y1, z1) = map(min, zip(*lows, strict=True)), map(max, zip(*highs, strict=True))
        return cls((x0, y0, z0), (x1, y1, z1))


def is_bare_floor(snapshot: Snapshot, region: Region) -> bool:
    """Whether it holds only the end of the world, which would be a grey plain far under floating ground."""
    (x, y, z), highest = cells_of(region)
    if y >= MIN_CELL_Y:
        return False
    above = Box((x, MIN_CELL_Y, z), highest)
    return snapshot.generator.classify_box(above).is_air and not any(snapshot.stamp(above))


def bounds_below(snapshot: Snapshot, column: Box) -> dict[Region, Bounds]:
    """Where the finer meshes of a column's level-3 regions can have faces, found without making any.

    A region is left out if level 1 has none.
    """
    tops, found = regions_in(MAX_LEVEL, column), dict[Region, list[Bounds]]()
    heights = [(top, cells_of(top).min[1], cells_of(top).max[1] + 1) for top in tops]
    for step, footprint, profile in _profiles(snapshot, column, heights[0][1], heights[-1][2]):
        for top, bottom_y, top_y in heights:
            low_y, high_y = profile.between(bottom_y - step, top_y + step).with_faces(step)
            if low_y < high_y and (step == STEP[1] or top in found):
                # Coarse faces lie on whole samples, and their ground may sink by one.
                under = step - 1 + (step if step > 1 else 0)
                low_y, high_y = max(low_y - under, bottom_y), min(high_y + step - 1, top_y)
                found.setdefault(top, []).append(Bounds.between(footprint, low_y, high_y))
    return {top: Bounds.around(parts) for top, parts in found.items()}


def _profiles(snapshot: Snapshot, column: Box, low_y: int, high_y: int) -> Iterator[tuple[int, Box, Profile]]:
    """For level 1 and then level 2: its step, and parts of the column with the profiles that hold for them.

    Looking at their columns takes ten times as long as all the rest of a tileset. So the loose profile
    will do, unless it is so loose that clients would ask for many tilesets that are empty.
    """

    def grid_of(level: int, part: Box) -> Grid:
        return _columns_read(level, rounded_out(level, part)).between(
            low_y - STEP[level], high_y + STEP[level]
        )

    whole = grid_of(2, column)
    loose = snapshot.classify_box(whole.padded_box(STEP[2] // 2))
    loose = loose._replace(buried=buried_for_all_levels(snapshot, whole))
    open_heights = loose.height - (loose.air | loose.buried).bit_count()
    for level in (1, 2):
        if open_heights <= _MAX_LOOSE_HEIGHTS:
            yield STEP[level], rounded_out(level, column), loose
            continue
        for part in columns_in(2, column):
            yield (
                STEP[level],
                rounded_out(level, part),
                classify_columns(snapshot, grid_of(level, part), True),
            )


def _columns_read(level: int, footprint: Box) -> Grid:
    """The columns that the meshes of a level's regions in the footprint read."""
    grid = padded_grid(region_at(level, footprint.min))
    nx, _, nz = ((high + 1 - low) // grid.step + 2 for low, high in zip(*footprint, strict=True))
    return grid._replace(shape=(nx, grid.shape[1], nz))


def bounds_of_group(snapshot: Snapshot, area: Box) -> Bounds | None:
    """Loose bounds for an area that is too large to look at. It reads no edited ground."""
    # Coarse faces lie on whole samples, and their skirts reach under the ground.
    margin = 4 * STEP[MAX_LEVEL]
    (x0, y0, z0), (x1, y1, z1) = area
    padded = Box((x0 - margin, y0 - margin, z0 - margin), (x1 + margin, y1 + margin, z1 + margin))
    low_y, high_y = snapshot.generator.classify_box(padded).with_faces(1)
    heights = [low_y, high_y] if low_y < high_y else []
    if len(brick_ys := snapshot.edits.bricks_in(padded)[0][:, 1]):
        heights += (
            box_of_brick((0, int(brick_ys.min()), 0)).min[1],
            box_of_brick((0, int(brick_ys.max()), 0)).max[1],
        )
    return Bounds.between(area, min(heights) - margin, max(heights) + margin) if heights else None
