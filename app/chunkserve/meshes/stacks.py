"""A stack is the regions of one level over one footprint. They are classified and built together."""

from collections.abc import Sequence

from chunkserve.formats.mesh import Mesh
from chunkserve.lod.regions import REACH_CHUNKS, STEP, Region
from chunkserve.meshes.naming import build_mesh
from chunkserve.meshes.region_faces import MeshReader, classify_columns, stack_grid
from chunkserve.voxels.coordinates import CHUNK_SIZE
from chunkserve_storage.store import Damaged


def build_meshes(
    reader: MeshReader, level: int, x: int, z: int, ys: Sequence[int]
) -> list[Mesh | Damaged | None]:
    """Returns the mesh of the region at each of `ys`, or None where its heights rule out any face."""
    profile = classify_columns(
        reader.volume, stack_grid(level, x, z, min(ys), max(ys)), reader.options.skirts
    )
    low_y, high_y = profile.with_faces(STEP[level])
    meshes: list[Mesh | Damaged | None] = [None] * len(ys)
    if low_y == high_y:
        return meshes
    reach = REACH_CHUNKS[level]
    lowest, highest = low_y // CHUNK_SIZE - reach, (high_y - 1) // CHUNK_SIZE + reach
    for index, y in enumerate(ys):
        if lowest <= y <= highest:
            try:
                meshes[index] = build_mesh(reader, Region(level, x, y, z), profile)
            except Damaged as damaged:
                meshes[index] = damaged
    return meshes
