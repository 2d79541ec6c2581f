"""Which chunks are edited and the digest of each, as an immutable value that answers box queries."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.boxes import CellBoxes, chunk_box
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.size import WorldSize
from chunkserve.world.index_runs import (
    Digests,
    Run,
    add_runs,
    list_chunks,
    sum_boxes,
    sum_bricks,
    sum_differences,
    values_at,
)
from chunkserve_storage.keys import Numbers, pack_key, unpack_key
from chunkserve_storage.store import DIGEST_BYTES

UNEDITED = bytes(DIGEST_BYTES)
# A commit copies the recent run, and only one in so many chunks copies the settled one.
MAX_RECENT_CHUNKS = 2048
_DIGEST: np.dtype[Any] = np.dtype((np.void, DIGEST_BYTES))
_EMPTY = Run(np.empty(0, np.int64), np.zeros((1, 2), np.uint64))
_NONE_FOUND = np.empty((0, 3), np.int64), np.empty((0, 2), np.uint64)


@dataclass(frozen=True, slots=True)
class EditIndex:
    """The digests of the edited chunks. Each is the sum of its values in two runs, and zero if unedited."""

    size: WorldSize
    _runs: tuple[Run, Run] = _EMPTY, _EMPTY
    _count: int = 0

    @classmethod
    def of(cls, size: WorldSize, keys: Integers, digests: Digests) -> "EditIndex":
        return cls(size, (_run_of(keys, digests), _EMPTY), len(keys))

    def __len__(self) -> int:
        return self._count

    def keys(self) -> Integers:
        ranks, _ = add_runs(*self._runs)
        return pack_key(ranks >> 24, ranks & 255 ^ 128, ranks >> 8 & 0xFFFF)

    def updated(self, digests_by_key: Mapping[int, bytes | None]) -> "EditIndex":
        """A key whose digest is None is removed."""
        if not digests_by_key:
            return self
        ranks, digests = zip(
            *sorted(zip(map(_rank_of_key, digests_by_key), digests_by_key.values(), strict=True)),
            strict=True,
        )
        changed_ranks = np.array(ranks)
        new = np.ndarray((len(digests), 2), np.uint64, b"".join([digest or UNEDITED for digest in digests]))
        sums, gained = sum_differences(values_at(self._runs, changed_ranks), new)
        settled, recent = self._runs[0], Run(*add_runs(self._runs[1], Run(changed_ranks, sums)))
        if len(recent.ranks) > MAX_RECENT_CHUNKS:
            settled, recent = Run(*add_runs(settled, recent)), _EMPTY
        return EditIndex(self.size, (settled, recent), self._count + gained)

    def digests_of(self, keys: Integers) -> Digests:
        return values_at(self._runs, _rank_of(keys))

    def digests_by_key(self, keys: list[int]) -> dict[int, bytes]:
        digests = values_at(self._runs, np.array(list(map(_rank_of_key, keys)), np.int64))
        return dict(zip(keys, as_bytes(digests), strict=True))

    def chunks_in(self, box: Box) -> tuple[IntegerRows, Digests]:
        """Rows of unwrapped chunk x, y, z, and each one's digest."""
        if not self._count:
            return _NONE_FOUND
        return list_chunks(self._runs, self.size.chunks, chunk_box(box))

    def bricks_in(self, box: Box) -> tuple[IntegerRows, Digests]:
        """Rows of unwrapped brick x, y, z, for those with an edited chunk anywhere, and each one's stamp."""
        if not self._count:
            return _NONE_FOUND
        return sum_bricks(self._runs, self.size.chunks, chunk_box(box))

    def total_stamp(self) -> bytes:
        return bytes((self._runs[0].sums[-1] + self._runs[1].sums[-1]).data)

    def stamps(self, boxes: CellBoxes) -> Digests:
        """For each row of min and max cell, the sum of the digests of the edited chunks in that box.

        A box of the world's whole height costs by its width alone, however many chunks it holds.
        """
        if not self._count:
            return np.zeros((len(boxes), 2), np.uint64)
        return sum_boxes(self._runs, self.size.chunks, boxes)


def as_bytes(digests: Digests) -> list[bytes]:
    listed: list[bytes] = digests.view(_DIGEST).ravel().tolist()
    return listed


def _rank_of(key: Numbers) -> Numbers:
    x, y, z = unpack_key(key)
    return x << 24 | z << 8 | y ^ 128


@functools.lru_cache(maxsize=2048)
def _rank_of_key(key: int) -> int:
    """Falling cells change the same chunks tick after tick."""
    return _rank_of(key)


def _run_of(keys: Integers, values: Digests) -> Run:
    ranks = _rank_of(keys)
    order, sums = ranks.argsort(), np.zeros((len(keys) + 1, 2), np.uint64)
    values[order].cumsum(axis=0, out=sums[1:])
    return Run(ranks[order], sums)
