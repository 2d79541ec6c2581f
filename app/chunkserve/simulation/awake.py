"""Tracks which chunks may hold a cell that can move, and which a source may flow into.

A chunk sleeps from the tick in which nothing in its sight changed. Sleep only saves work: a sleeping cell
could not move anyway, so none of this has to be saved, and forgetting it is always safe.
"""

import itertools
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from chunkserve.falling.occupancy import HAS_GAS, HAS_SOURCE, LOOSE_CELLS, MAY_FLOOD, SIGHT, SOURCE
from chunkserve.falling.tick import Schedule
from chunkserve.simulation.held_planes import HeldPlanes
from chunkserve.simulation.neighbours import (
    DOWNSTREAM,
    FEEDING,
    ONLY_ITSELF,
    OPPOSITE_NUMBERS,
    OUTSIDE,
    chunk_y_of,
    members_of,
)
from chunkserve.voxels.arrays import Integers, MaterialTable
from chunkserve.voxels.size import WorldSize
from chunkserve.world.snapshot import Snapshot

# A tick's budget. It counts work, not time, so that a slow machine gets the same world as a fast one.
MAX_MOVING_CHUNKS = 512
MAX_FLOODING_CHUNKS = 128
MAX_READ_CHUNKS = 512
MAX_BACKLOG_READ_CHUNKS = 64

# More changes at once than this are an import or a restart, and must not hold up players' edits.
MAX_URGENT_CHANGES = 2048

_FEEDING_NUMBERS = np.flatnonzero(members_of(np.array(FEEDING)))


class AwakeChunks:
    """The queues of chunks that the next ticks must read, move or flood."""

    def __init__(self, size: WorldSize, weights: MaterialTable) -> None:
        self.held = HeldPlanes(size, weights)
        self._has_sources = SOURCE in weights
        # In the order of their turns.
        self._moving: dict[int, None] = {}
        self._flooding: dict[int, None] = {}
        # Chunks that have changed since it was last asked which sources that sets free.
        self._unchecked_for_sources: dict[int, None] = {}
        # Chunks that such a source may reach, before it is asked whether one lies beside them.
        self._downstream: dict[int, None] = {}
        # Chunks to read, each with whether it changed or only lies beside one that did.
        self._unread: dict[int, bool] = {}
        self._backlog: dict[int, bool] = {}
        # An array, as they may be all the edited chunks of a large world.
        self._suspects: Integers = np.empty(0, np.int64)

    @property
    def awake_keys(self) -> set[int]:
        return {*self._moving, *self._flooding, *self._unchecked_for_sources, *self._downstream}

    @property
    def has_unread(self) -> bool:
        return bool(self._unread or self._backlog or len(self._suspects))

    @property
    def has_only_backlog(self) -> bool:
        queues = self._moving, self._flooding, self._unchecked_for_sources, self._downstream, self._unread
        return not any(queues)

    @property
    def all_asleep(self) -> bool:
        return self.has_only_backlog and not self.has_unread

    def note_changes(self, keys: Collection[int], *, urgent: bool = True) -> None:
        """Queues chunks that someone else has changed, to be read again."""
        queue = self._unread if urgent and len(keys) <= MAX_URGENT_CHANGES else self._backlog
        self.held.mark_outdated(keys)
        queue.update(dict.fromkeys(sorted(keys), True))

    def suspect(self, keys: Integers) -> None:
        """Queues chunks of which nothing is known, to be read when there is time."""
        self._suspects = keys

    def note_moves(self, snapshot: Snapshot, keys: list[int], chunks: NDArray[np.uint32]) -> None:
        """Takes the cells that a tick left in these chunks, and wakes the chunks that see them."""
        self._wake_around(snapshot, self.held.hold(snapshot, keys, chunks), self._unread)
        self._check_for_sources(keys)

    def wake(self, keys: list[int]) -> None:
        self._moving.update(dict.fromkeys(keys))
        self._check_for_sources(keys)

    def read_changes(self, snapshot: Snapshot) -> None:
        """Begins a tick by reading queued chunks. What it has read stays read, if a read fails."""
        self.held.forget_all_if_full()
        self._read_queued(snapshot, self._unread, MAX_READ_CHUNKS)
        if not self._backlog and len(self._suspects):
            keys, self._suspects = np.split(self._suspects, [MAX_BACKLOG_READ_CHUNKS])
            self._backlog.update(dict.fromkeys(keys.tolist(), False))
        self._read_queued(snapshot, self._backlog, MAX_BACKLOG_READ_CHUNKS)
        if self._unchecked_for_sources:
            self._find_downstream(snapshot)
        if self._downstream:
            self._wake_fed(snapshot)

    def next_flooding(self) -> list[int]:
        """Returns the chunks whose turn it is to be flooded."""
        return list(itertools.islice(self._flooding, MAX_FLOODING_CHUNKS))

    def end_flooding(self, keys: list[int]) -> None:
        _drop(self._flooding, keys)

    def schedule(self, snapshot: Snapshot) -> tuple[Schedule, int]:
        """Returns the next turn's chunks, and their number of loose cells.

        They fall asleep unless something wakes them.
        """
        held, turn = self.held, list(itertools.islice(self._moving, MAX_MOVING_CHUNKS))
        slots = held.read(snapshot, turn, MAX_READ_CHUNKS)
        slots = held.read_around(snapshot, slots, held.occupancies[slots, SIGHT], MAX_READ_CHUNKS)
        _drop(self._moving, turn[: len(slots)])
        self._add(self._moving, slots[held.occupancies[slots, HAS_GAS] > 0])
        slots = slots[held.occupancies[slots, LOOSE_CELLS] > 0]
        keys = held.keys_in(slots)
        chunk_y = chunk_y_of(keys)
        order = np.lexsort((keys, chunk_y))
        schedule = Schedule(keys[order], chunk_y[order], held.around[slots[order]])
        return schedule, int(held.occupancies[slots, LOOSE_CELLS].sum())

    def _read_queued(self, snapshot: Snapshot, queue: dict[int, bool], budget: int) -> None:
        """Reads the newest first. A chunk leaves the queue only once it is read, as that may fail."""
        while keys := list(itertools.islice(reversed(queue), budget)):
            slots = self.held.read(snapshot, keys, len(keys))
            self._add(self._moving, slots[self.held.occupancies[slots, LOOSE_CELLS] > 0])
            self._check_for_sources(keys)
            self._wake_around(snapshot, slots[[queue.pop(key) for key in keys]], queue)
            budget -= len(keys)

    def _wake_around(self, snapshot: Snapshot, changed_slots: Integers, queue: dict[int, bool]) -> None:
        held = self.held
        around, keys = held.around[changed_slots], held.neighbour_keys[changed_slots]
        is_current = held.is_current[around]
        sees_change = held.occupancies[around, SIGHT] >> OPPOSITE_NUMBERS & 1
        self._moving.update(dict.fromkeys(_distinct(keys[is_current & (sees_change > 0)]).tolist()))
        # Generators place nothing loose, so only edited chunks are worth reading.
        strangers = _distinct(keys[~is_current & (keys != OUTSIDE)])
        for key in strangers[snapshot.edits.digests_of(strangers).any(axis=1)].tolist():
            queue.setdefault(key, False)

    def _check_for_sources(self, keys: list[int]) -> None:
        if self._has_sources:
            self._unchecked_for_sources.update(dict.fromkeys(keys))

    def _find_downstream(self, snapshot: Snapshot) -> None:
        held, changed = self.held, list(self._unchecked_for_sources)
        slots = held.read(snapshot, changed, MAX_READ_CHUNKS)
        reach = np.where(held.occupancies[slots, HAS_SOURCE], DOWNSTREAM, ONLY_ITSELF)
        keys = held.neighbour_keys[slots][members_of(reach)]
        self._downstream.update(dict.fromkeys(keys[keys != OUTSIDE].tolist()))
        _drop(self._unchecked_for_sources, changed[: len(slots)])

    def _wake_fed(self, snapshot: Snapshot) -> None:
        held, reached = self.held, list(self._downstream)
        slots = held.read(snapshot, reached, MAX_READ_CHUNKS)
        # Generated ground holds back its own sources, so an unedited neighbour can only feed an altered side.
        keys = held.neighbour_keys[slots][:, _FEEDING_NUMBERS]
        is_edited = snapshot.edits.digests_of(keys.ravel()).any(axis=1).reshape(keys.shape)
        wanted = held.altered_sides[slots] | is_edited @ (1 << _FEEDING_NUMBERS)
        slots = held.read_around(
            snapshot, slots, wanted * held.occupancies[slots, MAY_FLOOD], MAX_READ_CHUNKS
        )
        feeders = held.around[slots][:, _FEEDING_NUMBERS]
        has_source = held.occupancies[feeders, HAS_SOURCE] * held.is_current[feeders]
        is_fed = has_source.any(axis=1) & (held.occupancies[slots, MAY_FLOOD] > 0)
        self._add(self._flooding, slots[is_fed])
        _drop(self._downstream, reached[: len(slots)])

    def _add(self, queue: dict[int, None], slots: Integers) -> None:
        queue.update(dict.fromkeys(self.held.keys_in(slots).tolist()))


def _drop(queue: dict[int, None], keys: list[int]) -> None:
    for key in keys:
        del queue[key]


def _distinct(keys: Integers) -> Integers:
    """Returns each key once, in order. It is far quicker than `np.unique`."""
    ordered = np.sort(keys)
    return ordered[np.diff(ordered, prepend=OUTSIDE) > 0]
