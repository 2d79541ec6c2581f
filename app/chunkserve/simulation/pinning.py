"""Keeps cells that have data from moving, by showing them to the kernels as wedges, which are fixed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, is_cube, pack_cell, side_a_of
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

_WEDGES = np.array([pack_cell(0, material, AIR) for material in range(MATERIAL_COUNT)], np.uint32)


@contextmanager
def pinned(snapshot: Snapshot, keys: list[int], chunks: NDArray[np.uint32]) -> Iterator[None]:
    """Changes `chunks`, which has a row for each key, and puts its cells back after the block."""
    with_data, originals = snapshot.keys_with_data(keys), []
    try:
        for cells, key in zip(chunks, keys, strict=True) if with_data else ():
            if key not in with_data:
                continue
            with suppress(Damaged):  # such a chunk is taken for a wall, and no draft can change it
                indices = np.flatnonzero(snapshot.chunk_data(key).marks())
                indices = indices[is_cube(cells.take(indices))]
                originals.append((cells, indices, cubes := cells.take(indices)))
                cells.put(indices, _WEDGES[side_a_of(cubes)])
        yield
    finally:
        for cells, indices, cubes in originals:
            cells.put(indices, cubes)


def damaged_data(snapshot: Snapshot, keys: list[int]) -> dict[int, Damaged]:
    """Returns the chunks in which it cannot be told which cells must stay."""
    found = {}
    for key in snapshot.keys_with_data(keys):
        try:
            snapshot.chunk_data(key)
        except Damaged as damage:
            found[key] = damage
    return found
