"""Meshes neighbouring regions of level 0 together, as single chunks would cost mostly overhead."""

from collections.abc import Sequence

from chunkserve.lod.regions import Region
from chunkserve.meshes.region_faces import COLLIDER, MeshReader, light_of, padded_grid, region_faces
from chunkserve.meshing.mesher import AddLight, Meshed, Part
from chunkserve.meshing.solids import is_all_opaque_solid, keep_solid
from chunkserve.voxels.coordinates import CHUNK_SIZE, Grid, Vector

_SIDE = CHUNK_SIZE + 2


def _grid_around(chunks: Sequence[Vector]) -> Grid:
    """Returns the least grid that holds the padded grids of these chunks."""
    xs, ys, zs = zip(*chunks, strict=True)
    x, y, z = min(xs), min(ys), min(zs)
    origin_cell = x * CHUNK_SIZE - 1, y * CHUNK_SIZE - 1, z * CHUNK_SIZE - 1
    nx, ny, nz = max(xs) - x, max(ys) - y, max(zs) - z
    return Grid(origin_cell, (nx * CHUNK_SIZE + _SIDE, ny * CHUNK_SIZE + _SIDE, nz * CHUNK_SIZE + _SIDE))


def faces_and_colliders(reader: MeshReader, chunks: Sequence[Vector]) -> list[tuple[Vector, Meshed, Meshed]]:
    """Returns each chunk with its `region_faces` and those for `COLLIDER`. It may leave out empty ones.

    The chunks must lie within a cube of three.
    """
    if reader.options.skirts:  # how far they reach depends on what is read
        regions = ((chunk, Region(0, *chunk)) for chunk in chunks)
        return [(at, region_faces(reader, each), region_faces(reader.collider, each)) for at, each in regions]
    grid = _grid_around(chunks)
    (grid_x, _, grid_z), (low_y, high_y) = grid.origin_cell, reader.volume.classify(grid).with_faces(1)
    # For each y of a chunk: where its part starts, how high it is, and its lift.
    layers = {}
    for y in range(low_y // CHUNK_SIZE, (high_y - 1) // CHUNK_SIZE + 1) if low_y < high_y else ():
        first_y, past_y = max(y * CHUNK_SIZE, low_y), min((y + 1) * CHUNK_SIZE, high_y)
        layers[y] = first_y - low_y, past_y - first_y + 2, first_y - y * CHUNK_SIZE
    if not (chunks := [chunk for chunk in chunks if chunk[1] in layers]):
        return []
    parts: list[Part] = [
        (x * CHUNK_SIZE - 1 - grid_x, z * CHUNK_SIZE - 1 - grid_z, _SIDE, _SIDE, *layers[y])
        for x, y, z in chunks
    ]
    cells = reader.sample(grid.between(low_y - 1, high_y + 1), reader.visible_detail)
    lights = []
    if reader.options.light:
        lights = [_light_of_part(reader, chunk, *layers[chunk[1]][1:]) for chunk in chunks]
    drawn = solid = reader.mesher.mesh_parts(cells, parts, lights)
    palette = reader.snapshot.palette
    is_plain = reader.flags == 0 and not any(meshed.shape_count for meshed in drawn)
    is_alike = reader.options == COLLIDER or (
        is_plain and is_all_opaque_solid(cells, palette.hides, palette.solid)
    )
    if not is_alike:
        keep_solid(cells, palette.solid)
        solid = reader.collider.mesher.mesh_parts(cells, parts)
    return list(zip(chunks, drawn, solid, strict=True))


def _light_of_part(reader: MeshReader, chunk: Vector, height: int, lift: int) -> AddLight:
    region, low_y = Region(0, *chunk), chunk[1] * CHUNK_SIZE + lift - 1
    return light_of(reader, region, padded_grid(region).between(low_y, low_y + height))
