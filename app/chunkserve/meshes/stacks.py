"""A stack is the regions of one level over one footprint. They are classified and built together.

At level 0 the footprint is that of a level-1 region.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from chunkserve.formats.mesh import Mesh
from chunkserve.lod.regions import REACH_CHUNKS, STEP, Region, Regions
from chunkserve.meshes.chunk_faces import faces_and_colliders
from chunkserve.meshes.naming import empty_mesh, named
from chunkserve.meshes.region_faces import MeshReader, classify_columns, region_faces, stack_grid
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve_storage.store import Damaged

# A stack's level, and the x and z of the chunk at its centre.
Footing = tuple[int, int, int]
# The row of each of a stack's regions, by its place: its centre chunk, with x and z counted from the stack's.
Places = dict[Vector, int]
# By place, or by chunk. It may lack those that are empty.
Built = dict[Vector, Mesh | Damaged]


def stacks_of(regions: Regions, rows: Integers) -> Mapping[Footing, Places]:
    """Sorts some rows of `regions` into stacks. Both keep their order."""
    stacks: defaultdict[Footing, Places] = defaultdict(dict)
    for row, level, x, y, z in zip(rows.tolist(), *regions.take(rows, 0).T.tolist(), strict=True):
        if level:
            stacks[level, x, z][0, y, 0] = row
        else:
            dx, dz = (x + 1) % 3 - 1, (z + 1) % 3 - 1
            stacks[0, x - dx, z - dz][dx, y, dz] = row
    return stacks


def build_mesh(reader: MeshReader, region: Region) -> Mesh:
    """Returns one region's mesh, on its own."""
    level, x, y, z = region
    mesh = build_meshes(reader, (level, x, z), [(0, y, 0)]).get((0, y, 0))
    if isinstance(mesh, Damaged):
        raise mesh
    return mesh or empty_mesh(level, reader.options)


def build_meshes(reader: MeshReader, footing: Footing, places: Collection[Vector]) -> Built:
    (level, x, z), meshes = footing, Built()
    if level == 0:
        cubes = defaultdict(list)
        for dx, y, dz in places:
            cubes[(y + 1) // 3].append((x + dx, y, z + dz))
        for chunks in cubes.values():
            meshes |= _chunk_meshes(reader, chunks)
        return {(at_x - x, y, at_z - z): mesh for (at_x, y, at_z), mesh in meshes.items()}
    grid = stack_grid(level, x, z, min(places)[1], max(places)[1])
    profile = classify_columns(reader.volume, grid, reader.options.skirts)
    (low_y, high_y), reach = profile.with_faces(STEP[level]), REACH_CHUNKS[level]
    lowest, highest = low_y // CHUNK_SIZE - reach, (high_y - 1) // CHUNK_SIZE + reach
    for place in places if low_y < high_y else ():
        if lowest <= (y := place[1]) <= highest:
            try:
                meshes[place] = named(reader, region_faces(reader, Region(level, x, y, z), profile))
            except Damaged as damaged:
                meshes[place] = damaged
    return meshes


def _chunk_meshes(reader: MeshReader, chunks: list[Vector]) -> Built:
    """The chunks lie within a cube of three."""
    try:
        return {
            chunk: named(reader, meshed, collider)
            for chunk, meshed, collider in faces_and_colliders(reader, chunks)
            if meshed.faces.size or collider.faces.size
        }
    except Damaged as damaged:
        if len(chunks) == 1:
            return {chunks[0]: damaged}
    # Only those that read the damaged chunk are lost.
    return {chunk: mesh for each in chunks for chunk, mesh in _chunk_meshes(reader, [each]).items()}
