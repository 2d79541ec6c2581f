"""The cells that a change left different in one chunk, with what they held before and after."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple, NotRequired, cast

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from chunkserve.formats.cell_data import Data, data_of
from chunkserve.formats.compression import zstd
from chunkserve.voxels.arrays import Cells, IntegerRows
from chunkserve.voxels.cell import AIR, CELL_BYTES, CellDict, describe_cell, form_of, is_cube
from chunkserve.voxels.cell_bytes import cells_of_planes, sides_in
from chunkserve.voxels.coordinates import CHUNK_SHAPE, CHUNK_SHIFT, CHUNK_SIZE, Box, Grid, Vector
from chunkserve.world.edits.differences import MASK_BYTES
from chunkserve.world.overlap import overlap

# The x, y and z within its chunk of each of a chunk's cells.
_OFFSETS = np.indices((CHUNK_SIZE,) * 3).reshape(3, -1)[[0, 2, 1]].astype(np.uint8)
# A cell's place, and the lengths of its two texts, which follow.
_DATA_HEAD = struct.Struct("<3H")

# The texts of data before and after, by a cell's place in its chunk. A text is empty where there is no data.
DataChanges = Mapping[int, tuple[bytes, bytes]]
NO_TEXTS = b"", b""


class CellState(CellDict):
    """A cell before or after a change, with its data if it has any."""

    data: NotRequired[Data]


class CellChange(TypedDict):
    """One changed cell, as answers give it."""

    at: list[int]
    before: CellState
    after: CellState


class ChunkChange(NamedTuple):
    """The changed cells of one chunk, as arrays."""

    # x and z are wrapped to lie around 0.
    chunk: Vector
    # Places in the chunk's flat array, in rising order.
    indices: NDArray[np.uint16]
    before: NDArray[np.uint32]
    after: NDArray[np.uint32]
    # For each changed cell that had or has data. A part may keep those of other cells too.
    data: DataChanges = MappingProxyType({})

    @classmethod
    def between(cls, chunk: Vector, before: Cells, after: Cells) -> "ChunkChange":
        indices = np.flatnonzero(before != after)
        return cls(chunk, indices.astype(np.uint16), before.take(indices), after.take(indices))

    def positions(self) -> IntegerRows:
        return cell_positions(np.array(self.chunk), self.indices)

    def box(self) -> Box:
        positions = self.positions()
        return Box(tuple(positions.min(axis=0).tolist()), tuple(positions.max(axis=0).tolist()))

    def placed_sides(self) -> NDArray[np.uint8]:
        """Both materials of each cell afterwards, but air for one that does not count as placed."""
        before, after = self.before, self.after
        keeps_form = (form_of(before) == form_of(after)) & ~is_cube(before) & ~is_cube(after)
        stays = (sides_in(before) == sides_in(after)) & (keeps_form | (before == after))[:, None]
        return np.where(stays, AIR, sides_in(after))

    def part(self, which: slice | NDArray[np.bool_]) -> "ChunkChange":
        return ChunkChange(self.chunk, self.indices[which], self.before[which], self.after[which], self.data)


class Block(NamedTuple):
    """A change of many cells, as history keeps it: a zstd frame of what `compare_cells` lays out.

    If any of the cells had or has data, `pack_data` follows in the same frame.
    """

    chunk: Vector
    cell_count: int
    frame: bytes

    def unpacked(self) -> ChunkChange:
        content = np.frombuffer(zstd.decompress(self.frame), np.uint8)
        indices = np.flatnonzero(np.unpackbits(content[:MASK_BYTES]).view(bool)).astype(np.uint16)
        end = MASK_BYTES + 2 * CELL_BYTES * len(indices)
        before, after = map(cells_of_planes, content[MASK_BYTES:end].reshape(2, CELL_BYTES, -1))
        return ChunkChange(self.chunk, indices, before, after, unpack_data(content[end:].tobytes()))


def pack_data(data: DataChanges) -> bytes:
    return b"".join(
        _DATA_HEAD.pack(index, len(before), len(after)) + before + after
        for index, (before, after) in sorted(data.items())
    )


def unpack_data(packed: bytes) -> DataChanges:
    data, end = {}, 0
    while end < len(packed):
        index, before_bytes, after_bytes = _DATA_HEAD.unpack_from(packed, end)
        middle = (start := end + _DATA_HEAD.size) + before_bytes
        data[index] = packed[start:middle], packed[middle : (end := middle + after_bytes)]
    return data


def index_of(cell: Vector) -> int:
    """Returns a cell's place in its chunk's flat array."""
    x, y, z = cell
    return (x % CHUNK_SIZE * CHUNK_SIZE + z % CHUNK_SIZE) * CHUNK_SIZE + y % CHUNK_SIZE


def indices_within(box: Box, chunk: Vector, indices: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """Returns those of a chunk's places that are in the box."""
    is_within = np.zeros(CHUNK_SHAPE, bool)
    if shared := overlap(Grid.of_box(box), chunk):
        is_within[shared[1]] = True
    return indices[is_within.take(indices)]


def cell_positions(chunks: NDArray[np.integer], indices: NDArray[np.uint16]) -> IntegerRows:
    """Rows of x, y and z, for indices into one chunk or into a chunk each."""
    return (chunks.astype(np.int64) << CHUNK_SHIFT) + _OFFSETS.take(indices, axis=1).T


def cell_changes(changes: Iterable[ChunkChange]) -> Iterator[CellChange]:
    for change in changes:
        columns = change.positions().tolist(), change.before.tolist(), change.after.tolist()
        for index, at, before, after in zip(change.indices.tolist(), *columns, strict=True):
            text_before, text_after = change.data.get(index, NO_TEXTS)
            yield {"at": at, "before": _state(before, text_before), "after": _state(after, text_after)}


def _state(cell: int, text: bytes) -> CellState:
    state = cast(CellState, describe_cell(cell))
    if text:
        state["data"] = data_of(text)
    return state
