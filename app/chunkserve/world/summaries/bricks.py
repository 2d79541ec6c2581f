"""Stored ground in bulk: the summaries of a cube of 8³ chunks are read, checked and kept as one brick.

Bricks are derived. Each summary names the digest of its chunk, so one that is old, damaged or lost is simply
made again from the chunk, and a store may keep them with no lock and no sync.
"""

import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import lz4.frame
import numpy as np

from chunkserve.runtime import budget
from chunkserve.runtime.cache import Section
from chunkserve.voxels.arrays import Cells, IntegerRows, Integers, MaterialTable
from chunkserve.voxels.coordinates import MAX_CELL_Y, MIN_CELL_Y, Box, Vector
from chunkserve.world.edit_index import EditIndex, as_bytes
from chunkserve.world.index_runs import Digests
from chunkserve.world.stored_chunks import StoredChunks, Superseded
from chunkserve.world.summaries.brick_layout import BRICK_CELLS, box_of_brick, slots_of
from chunkserve.world.summaries.summary import (
    BRICK_CHUNKS,
    START,
    UNREAD_SLOT,
    SlotBits,
    Table,
    Words,
    select_summaries,
    summarize_chunk,
)
from chunkserve_storage.store import Damaged, Store

# Reading fewer chunks than this is as quick as keeping their brick up to date in the store.
WORTH_STORING_CHUNKS = 4
# The number is that of the format.
SUFFIX = ".summaries3"
_LISTED_BRICK_BYTES = 500
_NO_WORDS = np.empty(0, np.uint32)


@dataclass(slots=True, weakref_slot=True)
class Brick:
    """The summaries of the edited chunks in a cube of 8³ chunks."""

    # Of the chunks and the palette that it was made for.
    stamp: bytes
    words: Words
    table: Table
    # A bit for each slot whose chunk is edited, and for each whose summary is lossy.
    edited_slots: int
    lossy_slots: int
    # By slot, why a chunk has no summary. Only a read that needs that chunk fails.
    failures: dict[int, Damaged | Superseded]
    # Whether the store is known to have all these summaries.
    is_stored: bool

    def holds_for(self, stamp: bytes) -> bool:
        """A failure is tried again each time, as a file may have been put back."""
        return self.stamp == stamp and not self.failures


@dataclass(slots=True)
class ListedBrick:
    """A brick that has an edited chunk at one revision."""

    # Unwrapped.
    first_chunk: Vector
    # Wrapped.
    position: Vector
    stamp: bytes
    # Gives the brick once it has been found, for as long as the cache holds it.
    found: Callable[[], Brick | None] = lambda: None


class Bricks:
    """A world's cache of bricks. It loads or makes those that it lacks."""

    def __init__(self, store: Store, chunks: StoredChunks) -> None:
        self._store = store
        self._chunks = chunks
        self._cache: Section[Brick] = budget.BRICKS.section()
        # By their first and last brick, with the revision that they are of: neighbouring reads need the same.
        self._listings: Section[tuple[int, list[ListedBrick]]] = budget.BRICKS.section()

    def listed(
        self, edits: EditIndex, revision: int, fingerprint: bytes, span: tuple[int, int, int, int]
    ) -> list[ListedBrick]:
        """Lists the bricks that have an edited chunk, at any height, from a first x and z to a last."""
        if (known := self._listings.get(span)) and known[0] == revision:
            return known[1]
        x0, z0, x1, z1 = (position * BRICK_CELLS for position in span)
        positions, stamps = edits.bricks_in(Box((x0, MIN_CELL_Y, z0), (x1, MAX_CELL_Y, z1)))
        around = edits.size.cells // BRICK_CELLS
        listing = [
            ListedBrick(
                (x * BRICK_CHUNKS, y * BRICK_CHUNKS, z * BRICK_CHUNKS),
                (x % around, y, z % around),
                stamp + fingerprint,
            )
            for (x, y, z), stamp in zip(positions.tolist(), as_bytes(stamps), strict=True)
        ]
        self._listings.put(span, (revision, listing), len(listing) * _LISTED_BRICK_BYTES)
        return listing

    def get(self, edits: EditIndex, listed: ListedBrick, buries: MaterialTable) -> Brick:
        position, stamp = listed.position, listed.stamp
        if not ((brick := self._cache.get(position)) and brick.holds_for(stamp)):
            with self._cache.building(position):
                if not ((brick := self._cache.get(position)) and brick.holds_for(stamp)):
                    brick = self._load(edits, position, stamp, buries, brick)
                    self._cache.put(position, brick, brick.words.nbytes + brick.table.nbytes)
        if not brick.failures:
            listed.found = weakref.ref(brick)
        return brick

    def store(self, position: Vector, words: Words) -> None:
        self._store.put_derived(_name(position), lz4.frame.compress(words, content_checksum=True))

    def _load(
        self, edits: EditIndex, position: Vector, stamp: bytes, buries: MaterialTable, older: Brick | None
    ) -> Brick:
        chunks, digests = edits.chunks_in(box_of_brick(position))
        is_read, digest_words = not older and len(chunks) >= WORTH_STORING_CHUNKS, digests.view(np.uint32)
        known = older.words if older else self._stored_words(position) if is_read else _NO_WORDS
        words, table, bits, missing_count = select_summaries(known, chunks, digest_words, buries)
        made: list[Words] = []
        failures: dict[int, Damaged | Superseded] = {}

        def add(*more: Words) -> tuple[Words, Table, SlotBits, int]:
            return select_summaries(np.concatenate([words, *more]), chunks, digest_words, buries)

        def missing_rows() -> Integers:
            return np.flatnonzero(table[slots_of(chunks), START] == UNREAD_SLOT)

        # Another process made so many changes, and may have stored their summaries.
        is_behind = older and missing_count >= WORTH_STORING_CHUNKS
        if is_behind and not self._chunks.is_held(digests[missing_rows()[0]].tobytes()):
            words, table, bits, missing_count = add(self._stored_words(position))
        if missing_count:
            rows = missing_rows()
            made, failures = self._summarize(edits, chunks[rows], digests[rows])
            words, table, bits, _ = add(*made)
        # Later changes are left to their writer, which waits until they rest.
        if is_storing := is_read and len(made) >= WORTH_STORING_CHUNKS:
            self.store(position, words)
        is_stored = is_storing or (is_read and not made)
        edited, lossy = int.from_bytes(bits[0].data, "little"), int.from_bytes(bits[1].data, "little")
        return Brick(stamp, words, table, edited, lossy, failures, is_stored)

    def _summarize(
        self, edits: EditIndex, chunks: IntegerRows, digests: Digests
    ) -> tuple[list[Words], dict[int, Damaged | Superseded]]:
        keys = list(map(edits.size.key_of, chunks.tolist()))
        rows = {key: row for row, key in enumerate(keys)}
        digests_by_key = dict(zip(keys, as_bytes(digests), strict=True))
        slot_numbers, digest_words = slots_of(chunks).tolist(), digests.view(np.uint32)

        def summarize(key: int, cells: Cells) -> Words:
            row = rows.pop(key)
            return summarize_chunk(cells, slot_numbers[row], digest_words[row])

        made = [summarize(key, cells) for key, cells in self._chunks.get_undamaged(digests_by_key)]
        failures: dict[int, Damaged | Superseded] = {}
        for key, row in list(rows.items()):
            try:
                made.append(summarize(key, self._chunks.get(key, digests_by_key[key])))
            except (Damaged, Superseded) as failure:
                failures[slot_numbers[row]] = failure
        return made, failures

    def _stored_words(self, position: Vector) -> Words:
        with suppress(RuntimeError, ValueError, MemoryError):
            return np.frombuffer(lz4.frame.decompress(self._store.derived(_name(position)) or b""), "<u4")
        return _NO_WORDS


def _name(position: Vector) -> str:
    return "{}_{}_{}".format(*position) + SUFFIX
