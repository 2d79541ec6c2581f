"""Sorts any number of changes by chunk, in bounded memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import lz4.block
import numpy as np

from chunkserve.voxels.coordinates import CHUNK_CELLS, Vector
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve.world.edits.chunk_changes import ChunkChange, pack_data, unpack_data
from chunkserve_storage.store import Unavailable

_SCHEMA = """
PRAGMA cache_size = -32768; PRAGMA journal_mode = OFF;
CREATE TABLE changes (key, entry_id, is_effect, cell_count, content);
CREATE INDEX by_chunk ON changes (key, entry_id DESC, cell_count);
"""
_COUNTING = np.arange(CHUNK_CELLS, dtype=np.uint32)


class StagedChunk(NamedTuple):
    """How much there is to undo in one chunk."""

    key: int
    change_count: int
    cell_count: int


class StagedChanges:
    """A temporary database, which SQLite moves to a nameless file once it outgrows its cache."""

    def __init__(self, size: WorldSize) -> None:
        self._size = size
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)

    def add(self, changes: Iterable[tuple[int, ChunkChange]], *, are_effects: bool = False) -> None:
        """Each comes with the id of its entry. An effect is undone because its cause is."""
        rows = (
            (self._size.key_of(change.chunk), entry_id, are_effects, len(change.indices), _packed(change))
            for entry_id, change in changes
        )
        with _naming_errors():
            self._database.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?)", rows)

    def next_id(self, chunk: Vector, after_id: int) -> int | None:
        """Returns the id of the first later entry that has a change of this chunk."""
        query = "SELECT min(entry_id) FROM changes WHERE key = ? AND entry_id > ?"
        with _naming_errors():
            [(entry_id,)] = self._database.execute(query, (self._size.key_of(chunk), after_id))
        return None if entry_id is None else int(entry_id)

    def chunks(self) -> Iterator[StagedChunk]:
        """In the order of their keys."""
        query = "SELECT key, count(*), sum(cell_count) FROM changes GROUP BY key ORDER BY key"
        with _naming_errors():
            yield from map(StagedChunk._make, self._database.execute(query))

    def newest_first(self, first_key: int, last_key: int) -> Iterator[tuple[ChunkChange, bool]]:
        """The changes of those chunks, one chunk after another, each with whether it is an effect."""
        query = """
            SELECT key, is_effect, cell_count, content FROM changes
            WHERE key BETWEEN ? AND ? ORDER BY key, entry_id DESC
        """
        with _naming_errors():
            for key, is_effect, cell_count, content in self._database.execute(query, (first_key, last_key)):
                yield _unpacked(chunk_of_key(key), cell_count, content), bool(is_effect)

    def close(self) -> None:
        self._database.close()


def _packed(change: ChunkChange) -> bytes:
    # Cells that follow each other skip the same number, which compresses well.
    skipped = change.indices - _COUNTING[: len(change.indices)]
    content: bytes = lz4.block.compress(
        np.concatenate([skipped, change.before, change.after]).tobytes() + pack_data(change.data)
    )
    return content


def _unpacked(chunk: Vector, cell_count: int, content: bytes) -> ChunkChange:
    whole = lz4.block.decompress(content)
    skipped, before, after = cells = np.frombuffer(whole, np.uint32, 3 * cell_count).reshape(3, -1)
    return ChunkChange(
        chunk,
        (skipped + _COUNTING[: len(skipped)]).astype(np.uint16),
        before,
        after,
        unpack_data(whole[cells.nbytes :]),
    )


@contextmanager
def _naming_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Unavailable(f"a rollback of this size needs room in the temporary folder: {error}") from error
