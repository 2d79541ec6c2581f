"""Which regions a tileset has. Above level 3 they have no mesh, and only group nine by nine columns."""

import itertools
from collections.abc import Iterator

from chunkserve.lod.regions import MAX_LEVEL, SPAN_CHUNKS, Region
from chunkserve.voxels.boxes import common_box
from chunkserve.voxels.coordinates import CHUNK_SIZE, MAX_CELL_Y, MIN_CELL_Y, Box, Vector, chunk_of
from chunkserve.voxels.size import WorldSize

# By level. The largest world is four of the last across.
_SPANS = (*SPAN_CHUNKS, *(SPAN_CHUNKS[MAX_LEVEL] * 9**tier for tier in (1, 2, 3)))
MAX_GROUP_LEVEL = len(_SPANS) - 1
# The floor of the deepest pit belongs to the layer under the world.
LOWEST_Y = MIN_CELL_Y - 1
# So that the default world needs no groups.
_MAX_ROOT_COLUMNS = 11**2


def whole_world(size: WorldSize) -> Box:
    """The world's cells around 0, out to whole regions of level 3, so that no ground goes missing."""
    half = size.cells // 2
    (low, _, _), (high, _, _) = rounded_out(MAX_LEVEL, Box((-half, 0, -half), (half - 1, 0, half - 1)))
    return Box((low, LOWEST_Y, low), (high, MAX_CELL_Y, high))


def rounded_out(level: int, box: Box) -> Box:
    """The cells of all the regions that the box touches."""
    first, last = (cells_of(region_at(level, corner)) for corner in box)
    return Box(first.min, last.max)


def region_at(level: int, cell: Vector) -> Region:
    return Region(level, *(_centre(chunk, _SPANS[level]) for chunk in chunk_of(cell)))


def cells_of(region: Region) -> Box:
    reach = _SPANS[region.level] // 2
    x, y, z = ((chunk - reach) * CHUNK_SIZE for chunk in region.center_chunk)
    last = _SPANS[region.level] * CHUNK_SIZE - 1
    if region.level > MAX_LEVEL:
        return Box((x, LOWEST_Y, z), (x + last, MAX_CELL_Y, z + last))
    return Box((x, y, z), (x + last, y + last, z + last))


def centres(level: int, box: Box) -> tuple[range, range, range]:
    """Along x, y and z, the centre chunks of the regions that the box touches."""
    if any(low > high for low, high in zip(*box, strict=True)):
        return range(0), range(0), range(0)
    span = _SPANS[level]
    xs, ys, zs = (
        range(_centre(low, span), _centre(high, span) + 1, span)
        for low, high in zip(chunk_of(box.min), chunk_of(box.max), strict=True)
    )
    return xs, ys if level <= MAX_LEVEL else range(1), zs


def regions_in(level: int, box: Box) -> list[Region]:
    return [Region(level, *centre) for centre in itertools.product(*centres(level, box))]


def columns_in(level: int, box: Box) -> Iterator[Box]:
    """The part of the box in each column of regions."""
    xs, _, zs = centres(level, box)
    for x, z in itertools.product(xs, zs):
        (x0, _, z0), (x1, _, z1) = cells_of(Region(level, x, 0, z))
        yield common_box(box, Box((x0, box.min[1], z0), (x1, box.max[1], z1)))


def column_count(level: int, box: Box) -> int:
    xs, _, zs = centres(level, box)
    return len(xs) * len(zs)


def root_level(area: Box) -> int:
    """The level of the tiles in `tileset.json` itself."""
    levels = range(MAX_LEVEL, MAX_GROUP_LEVEL)
    return next(
        (level for level in levels if column_count(level, area) <= _MAX_ROOT_COLUMNS), MAX_GROUP_LEVEL
    )


def _centre(chunk: int, span: int) -> int:
    return (chunk + span // 2) // span * span
