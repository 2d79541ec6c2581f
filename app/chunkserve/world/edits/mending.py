"""Gives damaged chunks cells again, and tells history of it. It is safe while servers run.

A draft cannot do this, as it starts by reading what a chunk holds. Here that is lost, so history stands in.
"""

import functools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from chunkserve.errors import Trimmed
from chunkserve.formats.chunk_data import NO_DATA, ChunkData
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.centering import centered_chunk
from chunkserve.voxels.coordinates import Grid, Vector
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.data.members import members_of
from chunkserve.world.edits.authors import VERIFY
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.chunk_changes import DataChanges
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.records import DamagedHistory, NewEntry
from chunkserve.world.history.segments import new_segments
from chunkserve.world.stored_chunks import cells_of_raw, data_of_raw
from chunkserve.world.world import OpenWorld
from chunkserve_storage.damage import damaged_edits
from chunkserve_storage.keys import DATA
from chunkserve_storage.store import Commit, digest_of

_CHUNKS_PER_COMMIT = 1024


class _State(NamedTuple):
    """A chunk's cells, and the texts of their data by place."""

    cells: Cells
    texts: Mapping[int, bytes]


def mend_chunks(world: OpenWorld, keys: Sequence[int], *, accept: bool) -> None:
    """Sets them aside, or with `accept` commits what their files hold. Those that are sound by now stay.

    A key may be that of a chunk's cells or of its data. Both are mended together.
    """
    chunk_keys = sorted({key & ~DATA for key in keys})
    for start in range(0, len(chunk_keys), _CHUNKS_PER_COMMIT):
        # Before the lock, as a search is slow and nobody can edit a damaged chunk.
        replayed = {key: _replayed(world, key) for key in chunk_keys[start : start + _CHUNKS_PER_COMMIT]}
        world.store.commit(functools.partial(_prepare, world, replayed, accept=accept))


def _prepare(world: OpenWorld, replayed: Mapping[int, _State], *, accept: bool) -> Commit:
    """Cells that are set aside take their data with them. Accepted cells keep it if their material stays."""
    snapshot, commit, versions, unsure_chunks = world.snapshot(), Commit(), [], set()
    data_changes: dict[Vector, DataChanges] = {}
    for key, guess in replayed.items():
        damage = {each.key: each for each in damaged_edits(world.store, [key, key | DATA])}
        if not damage or (accept and not all(each.found for each in damage.values())):
            continue
        chunk, grid = centered_chunk(chunk_of_key(key), snapshot.size), _grid_of(key)
        before = after = guess.cells if key in damage else snapshot.sample(grid)
        if key in damage:
            if found := accept and damage[key].found:
                commit.raws[key], after = found, cells_of_raw(found)
            else:
                commit.set_aside.add(key)
                after = snapshot.generator.sample(grid)
            if digest_of(key, before.tobytes()) != snapshot.stamp(grid.box):
                unsure_chunks.add(chunk)  # history does not reach back to its first edit
        if key | DATA in damage:
            texts = guess.texts
            kept = _texts_of(data_of_raw(key, (accept and damage[key | DATA].found) or b""))
        else:
            texts = _texts_of(snapshot.chunk_data(key))
            kept = texts if accept else {}
        materials = members_of(snapshot.palette).material_of(np.stack([before, after]).reshape(2, -1))
        stays = (materials[1] != AIR) & ((materials[0] == materials[1]) | (chunk in unsure_chunks))
        kept = {index: text for index, text in kept.items() if stays[index]}
        if kept:
            commit.raws[key | DATA] = NO_DATA.updated(kept).raw
        elif texts or key | DATA in damage:
            commit.set_aside.add(key | DATA)
        versions.append((chunk, before, after))
        data_changes[chunk] = _differences(_State(before, texts), _State(after, kept))
    if cells := ChangedCells(versions, unsure_chunks=unsure_chunks, data_changes=data_changes.__getitem__):
        entry = NewEntry(world.history.newest_id() + 1, VERIFY, cells)
        commit.history = new_segments([entry], snapshot.revision + 1)
    return commit


def _replayed(world: OpenWorld, key: int) -> _State:
    """Generated ground, with the entries that are kept applied to it."""
    grid = _grid_of(key)
    cells = world.snapshot().generator.sample(grid)
    texts: dict[int, bytes] = {}
    with suppress(DamagedHistory, Trimmed):
        for entry in world.history.entries(Selection(box=grid.box)):
            for change in entry.changes(grid.box):
                cells.put(change.indices, change.after)
                texts |= {index: after for index, (_, after) in change.data.items()}
    return _State(cells, texts)


def _texts_of(record: ChunkData) -> Mapping[int, bytes]:
    return {index: record.text(index) for index in np.flatnonzero(record.marks()).tolist()}


def _differences(before: _State, after: _State) -> DataChanges:
    pairs = {
        index: (before.texts.get(index, b""), after.texts.get(index, b""))
        for index in {*before.texts, *after.texts}
    }
    return {
        index: (old, new)
        for index, (old, new) in pairs.items()
        if old != new or (old and before.cells.item(index) != after.cells.item(index))
    }


def _grid_of(key: int) -> Grid:
    return Grid.of_chunk(chunk_of_key(key))
