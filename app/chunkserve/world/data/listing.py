"""Lists the cells that have data, in the order of their chunks and then of their places in a chunk."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypedDict

import numpy as np
import orjson
from numpy.typing import NDArray

from chunkserve.formats.cell_data import Data
from chunkserve.voxels.cell import CellDict, describe_cell
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Box, Vector, chunk_of, first_cell
from chunkserve.world.data.members import members_of
from chunkserve.world.edits.areas import check_width
from chunkserve.world.edits.chunk_changes import cell_positions, index_of, indices_within
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

MAX_PAGE_CELLS = 4096
# A page ends with the cell that takes it past this. Only what is shown counts, so that its length tells
# nothing of private members.
PAGE_BYTES = 1 << 20
MAX_PAGE_CHUNKS = 64


class CellWithData(TypedDict):
    """One cell and its data, as answers give it."""

    at: list[int]
    cell: CellDict
    data: Data


class Reader(NamedTuple):
    """Reads the data of a snapshot for someone who may see all of it, or only the public members."""

    snapshot: Snapshot
    sees_private: bool

    def cells_in_box(self, box: Box) -> Iterator[CellWithData]:
        for chunk in self._chunks_in(box):
            yield from self.cells_in_chunk(chunk, indices_within(box, chunk, self.indices_in(chunk)))

    def page(self, box: Box, after: Vector | None, limit: int) -> dict[str, Any]:
        """Returns the document of `GET /v1/data`. `after` is the last cell that an earlier page covered."""
        cells: list[CellWithData] = []
        room_bytes = PAGE_BYTES
        chunks = self._chunks_in(box, chunk_of(after) if after else None, MAX_PAGE_CHUNKS + 1)
        for chunk in chunks[:MAX_PAGE_CHUNKS]:
            indices = indices_within(box, chunk, self.indices_in(chunk))
            if after and chunk == chunk_of(after):
                indices = indices[indices > index_of(after)]
            for cell in self.cells_in_chunk(chunk, indices[: limit + 1 - len(cells)]):
                if len(cells) == limit or room_bytes <= 0:
                    return _page(cells, cells[-1]["at"])
                cells.append(cell)
                room_bytes -= len(orjson.dumps(cell["data"]))
        if len(chunks) <= MAX_PAGE_CHUNKS:
            return _page(cells, None)
        return _page(cells, [first - 1 for first in first_cell(_beyond(chunks[MAX_PAGE_CHUNKS - 1]))])

    def indices_in(self, chunk: Vector) -> NDArray[np.uint16]:
        """Returns the places of the chunk's cells that have data."""
        marks = self.snapshot.chunk_data(self.snapshot.size.key_of(chunk)).marks()
        return np.flatnonzero(marks).astype(np.uint16)

    def cells_in_chunk(self, chunk: Vector, indices: NDArray[np.uint16]) -> Iterator[CellWithData]:
        if not len(indices):
            return
        snapshot, key = self.snapshot, self.snapshot.size.key_of(chunk)
        record, members = snapshot.chunk_data(key), members_of(snapshot.palette)
        [(whole, _)] = snapshot.whole_chunks([key])
        if isinstance(whole, Damaged):
            raise whole
        cells = whole.take(indices)
        columns = cell_positions(np.array(chunk), indices), indices, cells, members.material_of(cells)
        for at, index, cell, material in zip(*(column.tolist() for column in columns), strict=True):
            data = members.shown(record.text(index), material, sees_private=self.sees_private)
            yield {"at": at, "cell": describe_cell(cell), "data": data}

    def _chunks_in(self, box: Box, first: Vector | None = None, limit: int | None = None) -> list[Vector]:
        """Returns the chunks of the box that have data, in order, from `first` on."""
        check_width(box, self.snapshot.size, "the box")
        (x0, y0, z0), (x1, y1, z1) = box
        x0, y0, y1 = max(x0, first_cell(first)[0]) if first else x0, max(y0, MIN_CELL_Y), min(y1, MAX_CELL_Y)
        if x0 > x1 or y0 > y1:
            return []
        chunks, _ = self.snapshot.data_index.chunks_in(Box((x0, y0, z0), (x1, y1, z1)))
        if first:
            x, y, z = (chunks - first).T
            chunks = chunks[(x > 0) | (z > 0) | (z == 0) & (y >= 0)]
        # The index lists them in nearly this order, which a stable sort is quick with.
        x, y, z = (chunks - chunk_of((x0, y0, z0))).T
        return list(map(tuple, chunks[(x << 32 | z << 8 | y).argsort(kind="stable")[:limit]].tolist()))


def _beyond(chunk: Vector) -> Vector:
    """Returns the chunk whose first cell lies diagonally next to this one's last."""
    x, y, z = chunk
    return x + 1, y + 1, z + 1


def _page(cells: list[CellWithData], last_cell: list[int] | None) -> dict[str, Any]:
    return {"cells": cells, "next": last_cell and ",".join(map(str, last_cell))}
