"""A stack is the regions of one level over one footprint. They are classified and built together.

At level 0 the footprint is that of a level-1 region, as single chunks would cost mostly overhead.
"""

from collections import defaultdict
from collections.abc import Mapping

from chunkserve.formats.mesh import Mesh
from chunkserve.lod.regions import REACH_CHUNKS, STEP, Region, Regions
from chunkserve.meshes.naming import build_chunk_meshes, build_mesh
from chunkserve.meshes.region_faces import MeshReader, classify_columns, stack_grid
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve_storage.store import Damaged

# A stack's level, and the x and z of the chunk at its centre.
Footing = tuple[int, int, int]
# The row of each of a stack's regions, by its place: its centre chunk, with x and z counted from the stack's.
Places = dict[Vector, int]


def stacks_of(regions: Regions, rows: Integers) -> Mapping[Footing, Places]:
    """Sorts some rows of `regions` into stacks. Both keep their order."""
    stacks: defaultdict[Footing, Places] = defaultdict(dict)
    for row, (level, x, y, z) in zip(rows.tolist(), regions.take(rows, 0).tolist(), strict=True):
        if level:
            stacks[level, x, z][0, y, 0] = row
        else:
            dx, dz = (x + 1) % 3 - 1, (z + 1) % 3 - 1
            stacks[0, x - dx, z - dz][dx, y, dz] = row
    return stacks


def region_of(footing: Footing, place: Vector) -> Region:
    (level, x, z), (dx, y, dz) = footing, place
    return Region(level, x + dx, y, z + dz)


def build_meshes(reader: MeshReader, footing: Footing, places: Places) -> dict[Region, Mesh | Damaged]:
    """Returns the meshes at those places. It may leave out empty ones."""
    (level, x, z), meshes = footing, dict[Region, Mesh | Damaged]()
    if level == 0:
        cubes = defaultdict(list)
        for place in places:
            cubes[(place[1] + 1) // 3].append(region_of(footing, place))
        for regions in cubes.values():
            meshes |= _chunk_meshes(reader, regions)
        return meshes
    grid = stack_grid(level, x, z, min(places)[1], max(places)[1])
    profile = classify_columns(reader.volume, grid, reader.options.skirts)
    (low_y, high_y), reach = profile.with_faces(STEP[level]), REACH_CHUNKS[level]
    lowest, highest = low_y // CHUNK_SIZE - reach, (high_y - 1) // CHUNK_SIZE + reach
    for _, y, _ in places if low_y < high_y else ():
        if lowest <= y <= highest:
            region = Region(level, x, y, z)
            try:
                meshes[region] = build_mesh(reader, region, profile)
            except Damaged as damaged:
                meshes[region] = damaged
    return meshes


def _chunk_meshes(reader: MeshReader, regions: list[Region]) -> Mapping[Region, Mesh | Damaged]:
    try:
        return build_chunk_meshes(reader, regions)
    except Damaged as damaged:
        if len(regions) == 1:
            return {regions[0]: damaged}
    # Only those that read the damaged chunk are lost.
    return {region: mesh for each in regions for region, mesh in _chunk_meshes(reader, [each]).items()}
