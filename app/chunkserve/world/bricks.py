"""Stored ground in bulk: the sketches of a cube of 8³ chunks are read, checked and kept as one brick.

Bricks are derived. Each sketch names the digest of its chunk, so one that is old, damaged or lost is simply
made again from the chunk, and a store may keep them with no lock and no sync.
"""

import functools
import threading
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

import lz4.frame
import numpy as np

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.voxels.arrays import Integers, MaterialTable
from chunkserve.voxels.coordinates import CHUNK_SIZE, Box, Grid, Vector
from chunkserve.voxels.flags import bits_of
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.edit_index import EditIndex
from chunkserve.world.sketches import (
    BRICK_CHUNKS,
    START,
    UNEDITED_SLOT,
    UNREAD_SLOT,
    Table,
    Words,
    select_sketches,
    sketch_chunk,
)
from chunkserve.world.stored_chunks import StoredChunks, Superseded
from chunkserve_storage.churn import Churn
from chunkserve_storage.keys import pack_key
from chunkserve_storage.store import Damaged, Store

BRICK_CELLS = BRICK_CHUNKS * CHUNK_SIZE
# Reading fewer chunks than this is as quick as keeping their brick up to date in the store.
WORTH_STORING_CHUNKS = 4
_MOST_COUNTED_BRICKS = 16_384
_SLOT_STRIDES = np.array([BRICK_CHUNKS**2, 1, BRICK_CHUNKS])
_NO_WORDS = np.empty(0, np.uint32)
# Two loads of one brick take the same lock, so the second finds the first's.
_LOAD_LOCKS = [threading.Lock() for _ in range(61)]


class Brick(NamedTuple):
    # Of the chunks and the palette that it was made for.
    stamp: bytes
    words: Words
    table: Table
    # A bit for each slot whose chunk is edited.
    stored: int
    # By slot, why a chunk has no sketch. Only a read that needs that chunk fails.
    failures: dict[int, Damaged | Superseded]

    def holds_for(self, stamp: bytes) -> bool:
        """A failure is tried again each time, as a file may have been put back."""
        return self.stamp == stamp and not self.failures


class Bricks:
    def __init__(self, store: Store, chunks: StoredChunks) -> None:
        self._store = store
        self._chunks = chunks
        self._cache: Section[Brick] = budget.BRICKS.section()
        self._changed_chunks: Counter[Vector] = Counter()
        self._counting = threading.Lock()
        self.churn: Churn[Vector] = Churn()

    def get(self, edits: EditIndex, place: Vector, stamp: bytes, buries: MaterialTable) -> Brick:
        """`place` is wrapped. `stamp` changes with the brick's chunks and with `buries`."""
        if (brick := self._cache.get(place)) and brick.holds_for(stamp):
            return brick
        with _LOAD_LOCKS[hash(place) % len(_LOAD_LOCKS)]:
            brick = self._cache.get(place)
            if brick is None or not brick.holds_for(stamp):
                brick = self._load(edits, place, stamp, buries, brick)
                self._cache.put(place, brick, brick.words.nbytes + brick.table.nbytes)
            return brick

    def note_changes(self, keys: Iterable[int]) -> None:
        places = list(map(_brick_of_key, keys))
        self.churn.note_commit(places)
        with self._counting:
            self._changed_chunks.update(places)

    def take_outdated(self, changed_chunks: int, *, but: Collection[Vector]) -> list[Vector]:
        """The bricks with at least that many changes since they were last taken."""
        with self._counting:
            places = [
                place
                for place, count in self._changed_chunks.items()
                if count >= changed_chunks and place not in but
            ]
            for place in places:
                del self._changed_chunks[place]
            if len(self._changed_chunks) > _MOST_COUNTED_BRICKS:
                self._changed_chunks.clear()
        return places

    def store(self, place: Vector, words: Words) -> None:
        self._store.put_derived(_name(place), lz4.frame.compress(words, content_checksum=True))

    def _load(
        self, edits: EditIndex, place: Vector, stamp: bytes, buries: MaterialTable, older: Brick | None
    ) -> Brick:
        chunks, digests = edits.chunks_in(box_of_brick(place))
        slots, digest_words = chunks % BRICK_CHUNKS @ _SLOT_STRIDES, digests.view(np.uint32)

        def select(*parts: Words) -> tuple[Words, Table, list[int]]:
            words, table = select_sketches(
                np.concatenate(parts) if parts[1:] else parts[0], slots, digest_words, buries
            )
            return words, table, np.flatnonzero(table[slots, START] == UNREAD_SLOT).tolist()

        is_stored = not older and len(slots) >= WORTH_STORING_CHUNKS
        words, table, missing = select(
            older.words if older else self._stored_words(place) if is_stored else _NO_WORDS
        )
        if older and len(missing) >= WORTH_STORING_CHUNKS:
            words, table, missing = select(words, self._stored_words(place))
        made: list[Words] = []
        failures: dict[int, Damaged | Superseded] = {}
        for row in missing:
            try:
                cells = self._chunks.get(edits.size.key_of(chunks[row].tolist()), digests[row].tobytes())
                made.append(sketch_chunk(cells, int(slots[row]), digest_words[row]))
            except (Damaged, Superseded) as failure:
                failures[int(slots[row])] = failure
        if made:
            words, table, _ = select(words, *made)
        if len(made) >= WORTH_STORING_CHUNKS:
            self.store(place, words)
        return Brick(stamp, words, table, bits_of(table[:, START] != UNEDITED_SLOT), failures)

    def _stored_words(self, place: Vector) -> Words:
        with suppress(RuntimeError, ValueError, MemoryError):
            return np.frombuffer(lz4.frame.decompress(self._store.derived(_name(place)) or b""), "<u4")
        return _NO_WORDS


def _brick_of_key(key: int) -> Vector:
    x, y, z = chunk_of_key(key)
    return x // BRICK_CHUNKS, y // BRICK_CHUNKS, z // BRICK_CHUNKS


def bricks_of_keys(keys: Integers) -> list[Vector]:
    """Each once."""
    within_brick = pack_key(BRICK_CHUNKS - 1, BRICK_CHUNKS - 1, BRICK_CHUNKS - 1)
    return list(map(_brick_of_key, np.unique(keys & ~within_brick).tolist()))


def box_of_brick(place: Vector) -> Box:
    x, y, z = place
    return Grid((x * BRICK_CELLS, y * BRICK_CELLS, z * BRICK_CELLS), (BRICK_CELLS,) * 3).box


@functools.lru_cache(maxsize=4096)
def slots_in(first_chunk: Vector, last_chunk: Vector) -> int:
    """A bit for each slot between two chunks, which count from the brick's first."""
    is_inside = np.zeros((BRICK_CHUNKS,) * 3, np.bool_)
    x, y, z = (slice(max(first, 0), last + 1) for first, last in zip(first_chunk, last_chunk, strict=True))
    is_inside[x, z, y] = True
    return bits_of(is_inside)


def _name(place: Vector) -> str:
    """The number is that of the format."""
    return "{}_{}_{}.sketches1".format(*place)
