"""Which chunks are edited and the digest of each, as an immutable value that answers box queries."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.jit import kernel, routine
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.coordinates import CHUNK_SHIFT, MAX_CHUNK_Y, MIN_CHUNK_Y, WRAP_CHUNKS, Box

# One 128-bit digest in each row.
Digests = Annotated[NDArray[np.uint64], 2]

_NO_CHUNKS = np.empty((0, 4), np.int64)


class EditIndex:
    """Sorted by place, which is x·65536 + z·256 + (y + 128): a row of columns is then one slice."""

    def __init__(self, places: Integers | None = None, digests: Digests | None = None) -> None:
        self._places = np.empty(0, np.int64) if places is None else places
        self._digests = np.empty((0, 2), np.uint64) if digests is None else digests

    def __len__(self) -> int:
        return len(self._places)

    def keys(self) -> Integers:
        return self._places & 0xFF0000 | (self._places & 255 ^ 128) << 8 | self._places >> 8 & 255

    def updated(self, digests_by_key: Mapping[int, bytes | None]) -> "EditIndex":
        """A key whose digest is None is removed."""
        if not digests_by_key:
            return self
        keys = np.fromiter(digests_by_key, np.int64)
        places = keys & 0xFF0000 | (keys & 255) << 8 | keys >> 8 & 255 ^ 128
        joined = b"".join(digest or bytes(16) for digest in digests_by_key.values())
        order = places.argsort()
        digests = np.frombuffer(joined, "<u8").reshape(-1, 2)[order]
        return EditIndex(*_merge(self._places, self._digests, places[order], digests))

    def chunks_in(self, box: Box) -> IntegerRows:
        """Rows of unwrapped chunk x, y, z, and a number to pass to `digest`."""
        return _chunks_in(self._places, (*box.min, *box.max)) if len(self._places) else _NO_CHUNKS

    def digest(self, number: int) -> bytes:
        return bytes(self._digests[number].data)

    def total_stamp(self) -> bytes:
        return bytes(self._digests.sum(axis=0).data)

    def stamps(self, boxes: IntegerRows) -> Digests:
        """For each row of min and max cell, the sum of the digests of the edited chunks in that box."""
        return _stamps(self._places, self._digests, boxes)


@routine
def _find(places: Integers, box: tuple[int, int, int, int, int, int]) -> list[tuple[int, int, int, int]]:
    x0, y0, z0 = box[0] >> CHUNK_SHIFT, box[1] >> CHUNK_SHIFT, box[2] >> CHUNK_SHIFT
    x1, y1, z1 = box[3] >> CHUNK_SHIFT, box[4] >> CHUNK_SHIFT, box[5] >> CHUNK_SHIFT
    found = [(x0, y0, z0, x0) for _ in range(0)]
    if y1 < MIN_CHUNK_Y or y0 > MAX_CHUNK_Y:
        return found
    for x in range(x0, x1 + 1):
        for lap in range(z0 // WRAP_CHUNKS * WRAP_CHUNKS, z1 + 1, WRAP_CHUNKS):
            row = x % WRAP_CHUNKS << 16
            end = row + (min(z1 - lap + 1, WRAP_CHUNKS) << 8)
            number, past = 0, len(places)
            while number < past:  # np.searchsorted takes seconds to compile
                middle = (number + past) // 2
                if places[middle] < row + (max(z0 - lap, 0) << 8):
                    number = middle + 1
                else:
                    past = middle
            while number < len(places) and places[number] < end:
                y = (places[number] & 255) + MIN_CHUNK_Y
                if y0 <= y <= y1:
                    found.append((x, y, lap + (places[number] >> 8 & 255), number))
                number += 1
    return found


@kernel
def _chunks_in(places: Integers, box: tuple[int, int, int, int, int, int]) -> IntegerRows:
    found = _find(places, box)
    chunks = np.empty((len(found), 4), np.int64)
    for row in range(len(found)):
        chunks[row, 0], chunks[row, 1], chunks[row, 2], chunks[row, 3] = found[row]
    return chunks


@kernel
def _stamps(places: Integers, digests: Digests, boxes: IntegerRows) -> Digests:
    stamps = np.zeros((len(boxes), 2), np.uint64)
    for row in range(len(boxes) if len(places) else 0):
        box = boxes[row]
        for _, _, _, number in _find(places, (box[0], box[1], box[2], box[3], box[4], box[5])):
            stamps[row, 0] += digests[number, 0]
            stamps[row, 1] += digests[number, 1]
    return stamps


@kernel
def _merge(
    places: Integers, digests: Digests, new_places: Integers, new_digests: Digests
) -> tuple[Integers, Digests]:
    """Both sides are sorted. A new digest replaces the old one, and a zero digest removes it."""
    merged_places = np.empty(len(places) + len(new_places), np.int64)
    merged = np.empty((len(merged_places), 2), np.uint64)
    old = count = 0
    for new in range(len(new_places) + 1):
        place = new_places[new] if new < len(new_places) else 1 << 24
        while old < len(places) and places[old] <= place:
            merged_places[count], merged[count, 0], merged[count, 1] = (
                places[old],
                digests[old, 0],
                digests[old, 1],
            )
            count += places[old] != place
            old += 1
        if new < len(new_places) and new_digests[new, 0] | new_digests[new, 1]:
            merged_places[count], merged[count, 0], merged[count, 1] = (
                place,
                new_digests[new, 0],
                new_digests[new, 1],
            )
            count += 1
    return merged_places[:count], merged[:count]
