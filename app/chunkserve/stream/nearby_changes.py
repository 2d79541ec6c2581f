"""The cells that have changed in a client's level-0 chunks."""

from typing import NamedTuple

import lz4.block
import numpy as np

from chunkserve.lod.regions import Regions
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.coordinates import CHUNK_CELLS, CHUNK_SIZE, Grid, Vector
from chunkserve.world.edit_index import UNEDITED
from chunkserve.world.edits.chunk_changes import CellChange, ChunkChange, cell_changes
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

# One chunk's worth, which as text is some 600 kB.
MAX_CELLS = CHUNK_CELLS


class _Seen(NamedTuple):
    stamp: bytes
    # The cells as an LZ4 block, or nothing if the generator can give them again.
    block: bytes = b""


class NearbyChanges(NamedTuple):
    """The cells that have changed near a player, and the chunks as the client will then know them."""

    cells: list[CellChange]
    pending_chunks: int
    seen: dict[Vector, _Seen]


NO_CHANGES = NearbyChanges([], 0, {})


def find_changes(snapshot: Snapshot, view: Regions, earlier: NearbyChanges) -> NearbyChanges:
    """Finds the changed cells, nearest first. It compares cells, so that it agrees with the meshes."""
    seen: dict[Vector, _Seen] = {}
    found: list[ChunkChange] = []
    room, pending = MAX_CELLS, 0
    for chunk, stamp in snapshot.chunk_stamps(view[view[:, 0] == 0, 1:]).items():
        if before := earlier.seen.get(chunk):
            seen[chunk] = before
            if before.stamp == stamp:
                continue
            if pending:
                pending += 1
                continue
        elif stamp == UNEDITED:
            seen[chunk] = _Seen(stamp)
            continue
        try:
            cells = snapshot.sample(Grid.of_chunk(chunk))
        except Damaged:
            continue  # the update names it in `omitted`
        if before:
            change = ChunkChange.between(chunk, _cells_of(before, snapshot, chunk), cells)
            room -= len(change.indices)
            if room < 0:
                pending = 1
                continue
            found.append(change)
        seen[chunk] = _Seen(stamp, lz4.block.compress(cells))
    return NearbyChanges(list(cell_changes(found)), pending, seen)


def _cells_of(seen: _Seen, snapshot: Snapshot, chunk: Vector) -> Cells:
    if not seen.block:
        return snapshot.generator.sample(Grid.of_chunk(chunk))
    return np.frombuffer(lz4.block.decompress(seen.block), np.uint32).reshape((CHUNK_SIZE,) * 3)
