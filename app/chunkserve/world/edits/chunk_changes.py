"""The cells that a change left different in one chunk, with what they held before and after."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from chunkserve.formats.compression import zstd
from chunkserve.voxels.arrays import Cells, IntegerRows
from chunkserve.voxels.cell import CELL_BYTES, CellDict, describe_cell
from chunkserve.voxels.cell_bytes import cells_of_planes
from chunkserve.voxels.coordinates import CHUNK_SHIFT, CHUNK_SIZE, Box, Vector
from chunkserve.world.edits.differences import MASK_BYTES

# The x, y and z within its chunk of each of a chunk's cells.
_OFFSETS = np.indices((CHUNK_SIZE,) * 3).reshape(3, -1)[[0, 2, 1]].astype(np.uint8)


class CellChange(TypedDict):
    """One changed cell, as answers give it."""

    at: list[int]
    before: CellDict
    after: CellDict


class ChunkChange(NamedTuple):
    """The changed cells of one chunk, as arrays."""

    # x and z are wrapped to lie around 0.
    chunk: Vector
    # Places in the chunk's flat array, in rising order.
    indices: NDArray[np.uint16]
    before: NDArray[np.uint32]
    after: NDArray[np.uint32]

    @classmethod
    def between(cls, chunk: Vector, before: Cells, after: Cells) -> "ChunkChange":
        indices = np.flatnonzero(before != after)
        return cls(chunk, indices.astype(np.uint16), before.take(indices), after.take(indices))

    def positions(self) -> IntegerRows:
        return cell_positions(np.array(self.chunk), self.indices)

    def box(self) -> Box:
        positions = self.positions()
        return Box(tuple(positions.min(axis=0).tolist()), tuple(positions.max(axis=0).tolist()))

    def part(self, which: slice | NDArray[np.bool_]) -> "ChunkChange":
        return ChunkChange(self.chunk, self.indices[which], self.before[which], self.after[which])


class Block(NamedTuple):
    """A change of many cells, as history keeps it: a zstd frame of what `compare_cells` lays out."""

    chunk: Vector
    cell_count: int
    frame: bytes

    def unpacked(self) -> ChunkChange:
        content = np.frombuffer(zstd.decompress(self.frame), np.uint8)
        indices = np.flatnonzero(np.unpackbits(content[:MASK_BYTES]).view(bool)).astype(np.uint16)
        before, after = map(cells_of_planes, content[MASK_BYTES:].reshape(2, CELL_BYTES, -1))
        return ChunkChange(self.chunk, indices, before, after)


def cell_positions(chunks: NDArray[np.integer], indices: NDArray[np.uint16]) -> IntegerRows:
    """Rows of x, y and z, for indices into one chunk or into a chunk each."""
    return (chunks.astype(np.int64) << CHUNK_SHIFT) + _OFFSETS.take(indices, axis=1).T


def cell_changes(changes: Iterable[ChunkChange]) -> Iterator[CellChange]:
    for change in changes:
        columns = change.positions().tolist(), change.before.tolist(), change.after.tolist()
        for at, before, after in zip(*columns, strict=True):
            yield {"at": at, "before": describe_cell(before), "after": describe_cell(after)}
