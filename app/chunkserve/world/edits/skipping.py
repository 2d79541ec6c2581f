"""Takes cells back out of a change that has been applied to a draft, as a partial batch needs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import IntegerRows
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE
from chunkserve.voxels.size import WorldSize
from chunkserve.world.edits.chunk_changes import ChunkChange
from chunkserve.world.edits.draft import Draft

# Marks some of a chunk's changed cells.
Marker = Callable[[ChunkChange], NDArray[np.bool_]]


def skip_cells(draft: Draft, mark: Marker, *, counts_data: bool = True) -> list[ChunkChange]:
    """Gives the marked cells back what they held, counts them in `draft.skipped`, and returns them.

    Without `counts_data`, the count does not tell whether a cell's data alone would have changed.
    """
    parts = (change.part(mark(change)) for change in draft.changes().chunks)
    skipped = [part for part in parts if len(part.indices)]
    for part in skipped:
        take_back(draft, part)
    counts = (np.count_nonzero((part.before != part.after) | counts_data) for part in skipped)
    draft.skipped = (draft.skipped or 0) + int(sum(counts))
    return skipped


def take_back(draft: Draft, part: ChunkChange) -> None:
    """Gives a part of the draft's own changes the cells and the data that the draft began with."""
    draft.chunk(part.chunk).put(part.indices, part.before)
    if part.data:
        draft.data.restore(part)


def marker_of(positions: IntegerRows, size: WorldSize) -> Marker:
    """Marks the cells at these positions, which may be on any lap."""
    x, y, z = (positions % CHUNK_SIZE).T
    chunks, indices = (positions >> CHUNK_SHIFT).tolist(), (x * CHUNK_SIZE + z) * CHUNK_SIZE + y
    indices_by_key: dict[int, list[int]] = {}
    for chunk, index in zip(chunks, indices.tolist(), strict=True):
        indices_by_key.setdefault(size.key_of(chunk), []).append(index)
    return lambda change: np.isin(change.indices, indices_by_key.get(size.key_of(change.chunk), []))
