"""Which chunks may hold a cell that can move, and which a source may flow into.

A chunk sleeps from the tick in which nothing in its sight changed. Sleep only saves work: a sleeping cell
could not move anyway, so none of this has to be saved, and forgetting it is always safe.
"""

import itertools
from collections.abc import Collection, Iterable

import numpy as np

from chunkserve.physics.falling import Schedule
from chunkserve.physics.occupancy import NEIGHBOURS, SOURCE
from chunkserve.simulation.held_planes import HeldPlanes
from chunkserve.simulation.neighbours import DOWNSTREAM, FEEDING, OUTSIDE, neighbours_of, some_neighbours
from chunkserve.voxels.arrays import Cells, Integers, MaterialTable
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.snapshot import Snapshot

# A tick's budget. It counts work, not time, so that a slow machine gets the same world as a fast one.
MAX_MOVING_CHUNKS = 512
MAX_FLOODING_CHUNKS = 128
MAX_READ_CHUNKS = 512
MAX_BACKLOG_READ_CHUNKS = 64

# More changes at once than this are an import or a restart, and must not hold up players' edits.
MAX_URGENT_CHANGES = 2048


class AwakeChunks:
    def __init__(self, weights: MaterialTable) -> None:
        self.held = HeldPlanes(weights)
        self._has_sources = SOURCE in weights
        # In the order of their turns.
        self._moving: dict[int, None] = {}
        self._flooding: dict[int, None] = {}
        # Chunks that have changed since it was last asked which sources that sets free.
        self._unchecked_for_sources: dict[int, None] = {}
        # Chunks to read, each with whether it changed or only lies beside one that did.
        self._unread: dict[int, bool] = {}
        self._backlog: dict[int, bool] = {}
        # An array, as they may be all the edited chunks of a large world.
        self._suspects: Integers = np.empty(0, np.int64)

    @property
    def awake_keys(self) -> set[int]:
        return {*self._moving, *self._flooding, *self._unchecked_for_sources}

    @property
    def has_unread(self) -> bool:
        return bool(self._unread or self._backlog or len(self._suspects))

    @property
    def has_only_backlog(self) -> bool:
        return not (self._moving or self._flooding or self._unchecked_for_sources or self._unread)

    @property
    def all_asleep(self) -> bool:
        return self.has_only_backlog and not self.has_unread

    def note_changes(self, keys: Collection[int], *, urgent: bool = True) -> None:
        """Someone else changed these chunks."""
        queue = self._unread if urgent and len(keys) <= MAX_URGENT_CHANGES else self._backlog
        for key in sorted(keys):
            self.held.occupancies.pop(key, None)
            queue[key] = True

    def suspect(self, keys: Integers) -> None:
        """Nothing is known of these chunks."""
        self._suspects = keys

    def note_moves(self, snapshot: Snapshot, keys: list[int], chunks: Iterable[Cells]) -> None:
        """A tick left these chunks with these cells."""
        for key, cells in zip(keys, chunks, strict=True):
            self.held.hold(key, cells)
        self._wake_around(snapshot, keys, self._unread)
        self._check_for_sources(keys)

    def wake(self, keys: list[int]) -> None:
        self._moving.update(dict.fromkeys(keys))
        self._check_for_sources(keys)

    def read_changes(self, snapshot: Snapshot) -> None:
        """Begins a tick. What it has read stays read, if a read fails."""
        self.held.forget_all_if_full()
        self._read_queued(snapshot, self._unread, MAX_READ_CHUNKS)
        if not self._backlog and len(self._suspects):
            keys, self._suspects = np.split(self._suspects, [MAX_BACKLOG_READ_CHUNKS])
            self._backlog.update(dict.fromkeys(keys.tolist(), False))
        self._read_queued(snapshot, self._backlog, MAX_BACKLOG_READ_CHUNKS)
        held_allowed = len(self.held.occupancies) + MAX_READ_CHUNKS
        for key in list(self._unchecked_for_sources):
            if len(self.held.occupancies) >= held_allowed:
                break
            self._wake_downstream(snapshot, key)
            del self._unchecked_for_sources[key]

    def next_flooding(self) -> list[int]:
        """The chunks whose turn it is to be flooded."""
        return list(itertools.islice(self._flooding, MAX_FLOODING_CHUNKS))

    def end_flooding(self, keys: list[int]) -> None:
        for key in keys:
            del self._flooding[key]

    def schedule(self, snapshot: Snapshot) -> tuple[Schedule, int]:
        """The next turn's chunks, which fall asleep unless something wakes them, and their loose cells."""
        occupancies = self.held.occupancies
        held_allowed = len(occupancies) + MAX_READ_CHUNKS
        around: dict[int, list[int]] = {}
        for key in itertools.islice(self._moving, MAX_MOVING_CHUNKS):
            if len(occupancies) >= held_allowed:
                break
            around[key] = self.held.slots_around(snapshot, key)
        for key in around:
            del self._moving[key]
        self._moving.update((key, None) for key in around if occupancies[key].has_gas)
        order = sorted((chunk_of_key(key)[1], key) for key in around if occupancies[key].loose_cells)
        keys = [key for _, key in order]
        schedule = Schedule(
            np.array(keys, np.int64),
            np.array([y for y, _ in order], np.int64),
            np.array([around[key] for key in keys], np.int64).reshape(-1, len(NEIGHBOURS)),
        )
        return schedule, sum(occupancies[key].loose_cells for key in keys)

    def _read_queued(self, snapshot: Snapshot, queue: dict[int, bool], budget: int) -> None:
        """Newest first. A chunk leaves the queue only once it is read, as a read may fail."""
        while keys := list(itertools.islice(reversed(queue), budget)):
            loose_keys = [key for key in keys if self.held.occupancy(snapshot, key).loose_cells]
            self._moving.update(dict.fromkeys(loose_keys))
            self._check_for_sources(keys)
            self._wake_around(snapshot, [key for key in keys if queue.pop(key)], queue)
            budget -= len(keys)

    def _wake_around(self, snapshot: Snapshot, changed_keys: list[int], queue: dict[int, bool]) -> None:
        changed, size, strangers = set(changed_keys), snapshot.size, []
        for key in sorted(set().union(*(neighbours_of(size, key) for key in changed)) - {OUTSIDE}):
            occupancy = self.held.occupancies.get(key)
            if occupancy is None:
                strangers.append(key)
            elif occupancy.sight and not changed.isdisjoint(some_neighbours(size, key, occupancy.sight)):
                self._moving[key] = None
        # Generators place nothing loose, so only edited chunks are worth reading.
        for key in _edited_among(snapshot, strangers):
            queue.setdefault(key, False)

    def _check_for_sources(self, keys: list[int]) -> None:
        if self._has_sources:
            self._unchecked_for_sources.update(dict.fromkeys(keys))

    def _wake_downstream(self, snapshot: Snapshot, changed_key: int) -> None:
        size, occupancy = snapshot.size, self.held.occupancy
        has_source = occupancy(snapshot, changed_key).has_source
        for key in some_neighbours(size, changed_key, DOWNSTREAM) if has_source else [changed_key]:
            if key in self._flooding or not occupancy(snapshot, key).may_flood:
                continue
            if any(occupancy(snapshot, feeder).has_source for feeder in some_neighbours(size, key, FEEDING)):
                self._flooding[key] = None


def _edited_among(snapshot: Snapshot, keys: list[int]) -> Iterable[int]:
    return itertools.compress(keys, np.any(snapshot.edits.digests_of(np.array(keys, np.int64)), axis=1))
