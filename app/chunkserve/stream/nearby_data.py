"""Keeps a client's copy of the data on cells in step, for the regions of levels 0 and 1 in its view."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from chunkserve.lod.regions import HIGHEST_EXACT_LEVEL, REACH_CHUNKS, Regions
from chunkserve.runtime.cache import Section
from chunkserve.voxels.boxes import cell_boxes_of_chunks
from chunkserve.voxels.coordinates import CHUNK_CELLS, CHUNK_SIZE, Box, Vector
from chunkserve.world.data.listing import MAX_PAGE_CELLS, MAX_PAGE_CHUNKS, PAGE_BYTES, Reader
from chunkserve.world.edit_index import as_bytes
from chunkserve.world.edits.chunk_changes import cell_positions
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged


class _Shown(NamedTuple):
    """What a reader sees of one chunk's data, as a hash for each cell. Streams share it."""

    version: Hashable
    indices: NDArray[np.uint16]
    hashes: NDArray[np.int64]

    def by_index(self) -> NDArray[np.int64]:
        """It is zero for a cell that has no data."""
        hashes = np.zeros(CHUNK_CELLS, np.int64)
        hashes[self.indices] = self.hashes
        return hashes


_NOTHING = _Shown(None, np.empty(0, np.uint16), np.empty(0, np.int64))


class NearbyData(NamedTuple):
    """The entries to send, and what the client holds once it has them."""

    entries: list[Mapping[str, Any]]
    pending_chunks: int
    held: Mapping[Vector, _Shown]


NO_DATA_HELD = NearbyData([], 0, {})


def find_data(reader: Reader, view: Regions, earlier: NearbyData, cache: Section[Any]) -> NearbyData:
    """Finds what differs, nearest first. It compares what is shown, so a private change sends nothing."""
    wanted, held = dict(_versions(reader, view)), dict(earlier.held)
    stale = [chunk for chunk in wanted | held if wanted.get(chunk) != held.get(chunk, _NOTHING).version]
    entries: list[Mapping[str, Any]] = []
    room_bytes = PAGE_BYTES
    for number, chunk in enumerate(stale):
        if room_bytes <= 0 or len(entries) >= MAX_PAGE_CELLS or number == MAX_PAGE_CHUNKS:
            return NearbyData(entries, len(stale) - number, held)
        shown, found = _NOTHING._replace(version=wanted.get(chunk)), []
        old = held.pop(chunk, _NOTHING).by_index()
        # The rest of the view goes on without a damaged chunk, as it does for meshes.
        with suppress(Damaged):
            if chunk in wanted:
                now = _shown(reader, chunk, wanted[chunk], cache)
                found = list(reader.cells_in_chunk(chunk, now.indices[now.hashes != old[now.indices]]))
                shown = now
        if chunk in wanted:
            held[chunk] = shown
        old[shown.indices] = 0
        gone = cell_positions(np.array(chunk), np.flatnonzero(old).astype(np.uint16)).tolist()
        entries += [*found, *({"at": at, "data": None} for at in gone)]
        room_bytes -= len(orjson.dumps(found))
    return NearbyData(entries, 0, held)


def _versions(reader: Reader, view: Regions) -> Iterator[tuple[Vector, Hashable]]:
    """Yields each chunk that has data, with all that decides how it is shown."""
    snapshot = reader.snapshot
    digests: dict[Vector, bytes] = {}
    for box in _boxes_with_data(snapshot, view):
        chunks, found = snapshot.data_index.chunks_in(box)
        digests |= dict(zip(map(tuple, chunks.tolist()), as_bytes(found), strict=True))
    for chunk, stamp in snapshot.chunk_stamps(np.array(list(digests), np.int64).reshape(-1, 3)).items():
        yield chunk, ("data", digests[chunk], stamp, snapshot.fingerprint, reader.sees_private)


def _boxes_with_data(snapshot: Snapshot, view: Regions) -> list[Box]:
    regions = view[view[:, 0] <= HIGHEST_EXACT_LEVEL]
    reach_cells = np.take(REACH_CHUNKS, regions[:, :1]) * CHUNK_SIZE
    boxes = cell_boxes_of_chunks(np.ascontiguousarray(regions[:, 1:])) + reach_cells * np.repeat([-1, 1], 3)
    rows = boxes[snapshot.data_index.stamps(boxes).any(axis=1)].tolist()
    return [Box((x0, y0, z0), (x1, y1, z1)) for x0, y0, z0, x1, y1, z1 in rows]


def _shown(reader: Reader, chunk: Vector, version: Hashable, cache: Section[Any]) -> _Shown:
    with cache.building(version):
        shown: _Shown | None = cache.get(version)
        if shown is None:
            cells = reader.cells_in_chunk(chunk, indices := reader.indices_in(chunk))
            hashes = [hash(orjson.dumps([cell["cell"], cell["data"]])) | 1 for cell in cells]
            shown = _Shown(version, indices, np.array(hashes, np.int64))
            cache.put(version, shown, shown.indices.nbytes + shown.hashes.nbytes)
    return shown
