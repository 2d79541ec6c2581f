"""Gives damaged chunks cells again, and tells history of it. It is safe while servers run.

A draft cannot do this, as it starts by reading what a chunk holds. Here that is lost, so history stands in.
"""

import functools
from collections.abc import Mapping, Sequence
from contextlib import suppress

from chunkserve.errors import Trimmed
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.centering import centered_chunk
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.edits.authors import VERIFY
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.history.reading import Selection
from chunkserve.world.history.records import DamagedHistory, NewEntry
from chunkserve.world.history.segments import new_segments
from chunkserve.world.stored_chunks import cells_of_raw
from chunkserve.world.world import OpenWorld
from chunkserve_storage.damage import damaged_edits
from chunkserve_storage.store import Commit, digest_of

_CHUNKS_PER_COMMIT = 1024


def mend_chunks(world: OpenWorld, keys: Sequence[int], *, accept: bool) -> None:
    """Sets them aside, or with `accept` commits what their files hold. Those that are sound by now stay."""
    for start in range(0, len(keys), _CHUNKS_PER_COMMIT):
        # Before the lock, as a search is slow and nobody can edit a damaged chunk.
        replayed = {key: _replayed(world, key) for key in keys[start : start + _CHUNKS_PER_COMMIT]}
        world.store.commit(functools.partial(_prepare, world, replayed, accept=accept))


def _prepare(world: OpenWorld, replayed: Mapping[int, Cells], *, accept: bool) -> Commit:
    snapshot, commit, versions, unsure_chunks = world.snapshot(), Commit(), [], set()
    for damage in damaged_edits(world.store, sorted(replayed)):
        after: Cells
        if not accept:
            commit.set_aside.add(damage.key)
            after = snapshot.generator.sample(_grid_of(damage.key))
        elif damage.found:
            commit.raws[damage.key] = damage.found
            after = cells_of_raw(damage.found)
        else:
            continue
        chunk, before = centered_chunk(chunk_of_key(damage.key), snapshot.size), replayed[damage.key]
        versions.append((chunk, before, after))
        if digest_of(damage.key, before.tobytes()) != snapshot.stamp(_grid_of(damage.key).box):
            unsure_chunks.add(chunk)  # history does not reach back to its first edit
    if cells := ChangedCells(versions, unsure_chunks=unsure_chunks):
        entry = NewEntry(world.history.newest_id() + 1, VERIFY, cells)
        commit.history = new_segments([entry], snapshot.revision + 1)
    return commit


def _replayed(world: OpenWorld, key: int) -> Cells:
    """Generated ground, with the entries that are kept applied to it."""
    grid = _grid_of(key)
    cells = world.snapshot().generator.sample(grid)
    with suppress(DamagedHistory, Trimmed):
        for entry in world.history.entries(Selection(box=grid.box)):
            for change in entry.changes(grid.box):
                cells.put(change.indices, change.after)
    return cells


def _grid_of(key: int) -> Grid:
    return Grid.of_chunk(chunk_of_key(key))
