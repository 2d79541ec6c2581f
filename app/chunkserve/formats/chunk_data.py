"""The record that holds the data on one chunk's cells.

mask      512 bytes: a bit for each cell that has data, lowest bit first, in the cells' usual order
lengths   a little-endian u16 for each of those cells
texts     their objects as JSON, one after another
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.coordinates import CHUNK_CELLS

# Of all the texts together.
MAX_CHUNK_DATA_BYTES = 1 << 20
_MASK_BYTES = CHUNK_CELLS // 8


class ChunkData:
    """The texts of a chunk's data, by the cell's place in the chunk's flat array. It never changes.

    No text is parsed or copied until it is asked for, so an edit of one cell costs little in a full chunk.
    """

    def __init__(self, raw: bytes = b"") -> None:
        """`raw` is empty for a chunk that has no data. Raises a `ValueError` if it is no record."""
        self.raw = raw
        self._mask = int.from_bytes(raw[:_MASK_BYTES], "little")
        count = self._mask.bit_count()
        self._first_text = _MASK_BYTES + 2 * count if raw else 0
        self._ends = np.zeros(count + 1, np.int32)
        if count:
            np.frombuffer(raw, "<u2", count, _MASK_BYTES).cumsum(dtype=np.int32, out=self._ends[1:])
        self.text_bytes = len(raw) - self._first_text
        if self.text_bytes != self._ends[-1]:
            raise ValueError("its lengths do not match its texts")

    @property
    def size_bytes(self) -> int:
        return len(self.raw) + self._ends.nbytes + _MASK_BYTES

    def marks(self) -> NDArray[np.bool_]:
        """Returns a new array that says which cells have data."""
        mask = np.frombuffer(self._mask.to_bytes(_MASK_BYTES, "little"), np.uint8)
        return np.unpackbits(mask, bitorder="little").view(bool)

    def text(self, index: int) -> bytes:
        """It is empty if the cell has no data."""
        if not self._mask >> index & 1:
            return b""
        number = self._count_before(index)
        return self._texts(number, number + 1)

    def updated(self, texts: Mapping[int, bytes]) -> "ChunkData":
        """Returns the record with these texts in it. An empty one removes a cell's data."""
        mask, number = self._mask, 0
        length_parts, text_parts = [], []
        for index, text in sorted(texts.items()):
            before = self._count_before(index)
            length_parts += [self._lengths(number, before), len(text).to_bytes(2, "little") if text else b""]
            text_parts += [self._texts(number, before), text]
            number = before + (self._mask >> index & 1)
            mask = mask | 1 << index if text else mask & ~(1 << index)
        count = len(self._ends) - 1
        length_parts.append(self._lengths(number, count))
        text_parts.append(self._texts(number, count))
        parts = [mask.to_bytes(_MASK_BYTES, "little"), *length_parts, *text_parts]
        return ChunkData(b"".join(parts)) if mask else NO_DATA

    def _count_before(self, index: int) -> int:
        return (self._mask & (1 << index) - 1).bit_count()

    def _lengths(self, first: int, past: int) -> bytes:
        return self.raw[_MASK_BYTES + 2 * first : _MASK_BYTES + 2 * past]

    def _texts(self, first: int, past: int) -> bytes:
        return self.raw[self._first_text + self._ends.item(first) : self._first_text + self._ends.item(past)]


NO_DATA = ChunkData()
