"""A Bloom filter for each segment, of its authors, causes, chunks and cells, so that a search reads few.

A term is a row of four numbers. Its hash picks one 64-bit word of the filter, and five bits in that word.
Filters are stored, so none of this may change.
"""

import itertools
import math
import zlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.world.edits.chunk_changes import cell_positions
from chunkserve.world.history.records import Records
from chunkserve.world.overlap import chunks_of
from chunkserve_storage.history import Label

Hashes = NDArray[np.uint64]

_AUTHOR, _CELL, _CHUNK, _BLOCK, _CAUSE = range(1, 6)
_TERMS_PER_WORD = 4
_FACTORS = np.array(
    [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64
)
_BIT_SHIFTS = np.arange(34, 64, 6, dtype=np.uint64)
# With more terms than these, most filters would match one of them by chance.
_MAX_CELL_TERMS = 64
_MAX_CHUNK_TERMS = _MAX_CAUSE_TERMS = 512


def make_bloom(records: Records) -> bytes:
    cells, blocks = records.cells, records.blocks
    hashes = _hashes(
        (_AUTHOR, _author_rows(records.authors())),
        (_CELL, cell_positions(cells["chunk"], cells["index"])),
        (_CHUNK, cells["chunk"]),
        (_CHUNK, blocks["chunk"]),
        (_BLOCK, blocks["chunk"]),
        (_CAUSE, _cause_rows(records.causes["cause"])),
    )
    words = np.zeros(math.ceil(len(hashes) / _TERMS_PER_WORD), "<u8")
    np.bitwise_or.at(words, hashes % len(words), _bits(hashes))
    return words.tobytes()


class Probe:
    """Tests filters for an author, for a change in any of some boxes, and for any of some causes."""

    def __init__(
        self, author: str | None, boxes: Sequence[Box] | None, causes: Integers | None = None
    ) -> None:
        # A filter must hold a term of each group.
        self._groups = [] if author is None else [_hashes((_AUTHOR, _author_rows([author])))]
        if causes is not None and len(causes) <= _MAX_CAUSE_TERMS:
            self._groups.append(_hashes((_CAUSE, _cause_rows(causes))))
        if boxes and sum(box.chunk_count for box in boxes) <= _MAX_CHUNK_TERMS:
            chunks = np.array([chunk for box in boxes for chunk in chunks_of(box)])
            if sum(math.prod(Grid.of_box(box).shape) for box in boxes) <= _MAX_CELL_TERMS:
                cells = np.array([cell for box in boxes for cell in _cells_of(box)])
                self._groups.append(_hashes((_CELL, cells), (_BLOCK, chunks)))
            else:
                self._groups.append(_hashes((_CHUNK, chunks)))

    @property
    def needs_blooms(self) -> bool:
        return bool(self._groups)

    def candidates(self, labels: Sequence[Label]) -> Iterable[Label]:
        blooms = [label.bloom for label in labels]
        words = np.frombuffer(b"".join(blooms), "<u8")
        counts = np.array([len(bloom) // 8 for bloom in blooms], np.uint64)[:, None]
        starts = counts.cumsum(axis=0) - counts
        matches = np.ones(len(blooms), bool)
        for hashes in self._groups:
            bits = _bits(hashes)
            matches &= (words[starts + hashes % counts] & bits == bits).any(axis=1)
        return itertools.compress(labels, matches)


def _author_rows(authors: Iterable[str]) -> IntegerRows:
    return np.array([(zlib.crc32(author.encode()), 0, 0) for author in authors], np.int64)


def _cause_rows(causes: Integers) -> IntegerRows:
    return np.outer(causes, (1, 0, 0))


def _cells_of(box: Box) -> Iterable[tuple[int, ...]]:
    return itertools.product(*(range(low, high + 1) for low, high in zip(*box, strict=True)))


def _hashes(*kinds_and_rows: tuple[int, NDArray[np.integer]]) -> Hashes:
    terms = np.empty((sum(len(rows) for _, rows in kinds_and_rows), 4), np.int64)
    terms[:, 0] = np.repeat([kind for kind, _ in kinds_and_rows], [len(rows) for _, rows in kinds_and_rows])
    terms[:, 1:] = np.concatenate([rows for _, rows in kinds_and_rows])
    hashes: Hashes = terms.view(np.uint64) @ _FACTORS
    hashes ^= hashes >> 32
    hashes *= _FACTORS[3]
    hashes ^= hashes >> 32
    return hashes


def _bits(hashes: Hashes) -> Hashes:
    return np.asarray(np.bitwise_or.reduce(np.uint64(1) << (hashes[:, None] >> _BIT_SHIFTS & 63), axis=1))
