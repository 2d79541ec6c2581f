"""Which chunks may hold a cell that can move, and the planes that a tick needs to find out.

A chunk sleeps from the tick in which nothing in its sight changed. Sleep only saves work: a sleeping cell
could not move anyway, so none of this has to be saved, and forgetting it is always safe.
"""

import functools
import itertools
import logging
from collections.abc import Collection, Iterable

import numpy as np

from chunkserve.physics.falling import Schedule
from chunkserve.physics.occupancy import NEIGHBOURS, Occupancy, empty_planes, find_occupancy
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.coordinates import (
    MAX_CHUNK_Y,
    MIN_CHUNK_Y,
    Grid,
)
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

# A tick's budget. It counts work, not time, so that a slow machine gets the same world as a fast one.
MAX_MOVING_CHUNKS = 512
MAX_READ_CHUNKS = 512
MAX_BACKLOG_READ_CHUNKS = 64

# More changes at once than this are an import or a restart, and must not hold up players' edits.
MAX_URGENT_CHANGES = 2048
_KEPT_CHUNKS = 8192
_SLOTS = _KEPT_CHUNKS + 2 * MAX_READ_CHUNKS + MAX_BACKLOG_READ_CHUNKS + MAX_MOVING_CHUNKS + len(NEIGHBOURS)

# Stands for chunks that are not held: out of sight, or out of the world.
_WALL_SLOT = 0
_OUTSIDE = -1
_WALL = Occupancy(loose_cells=0, has_gas=False, sight=0)

logger = logging.getLogger("chunkserve.simulator")


class AwakeChunks:
    def __init__(self, weights: MaterialTable, size: WorldSize) -> None:
        self._size = size
        self.weights = weights
        self.planes = empty_planes(_SLOTS)
        self.key_in_slot = np.zeros(_SLOTS, np.int64)
        self._occupancies: dict[int, Occupancy] = {}
        self._slots: dict[int, int] = {}
        # In the order of their turns.
        self._awake: dict[int, None] = {}
        # Chunks to read, each with whether it changed or only lies beside one that did.
        self._unread: dict[int, bool] = {}
        self._backlog: dict[int, bool] = {}

    @property
    def awake_keys(self) -> Collection[int]:
        return self._awake.keys()

    @property
    def has_unread(self) -> bool:
        return bool(self._unread or self._backlog)

    def note_changes(self, keys: Collection[int], *, urgent: bool = True) -> None:
        """Someone else changed these chunks."""
        queue = self._unread if urgent and len(keys) <= MAX_URGENT_CHANGES else self._backlog
        for key in sorted(keys):
            self._occupancies.pop(key, None)
            queue[key] = True

    def suspect(self, keys: Iterable[int]) -> None:
        """Nothing is known of these chunks."""
        self._backlog.update(dict.fromkeys(keys, False))

    def note_moves(self, snapshot: Snapshot, keys: list[int], chunks: Iterable[Cells]) -> None:
        """A tick left these chunks with these cells."""
        for key, cells in zip(keys, chunks, strict=True):
            self._hold(key, cells)
        self._wake_around(snapshot, keys, self._unread)

    def wake(self, keys: Iterable[int]) -> None:
        self._awake.update(dict.fromkeys(keys))

    def schedule(self, snapshot: Snapshot) -> tuple[Schedule, int]:
        """The next turn's chunks, which fall asleep unless something wakes them, and their loose cells."""
        if len(self._slots) > _KEPT_CHUNKS:
            self._slots.clear()
            self._occupancies.clear()
        self._read_queued(snapshot, self._unread, MAX_READ_CHUNKS)
        self._read_queued(snapshot, self._backlog, MAX_BACKLOG_READ_CHUNKS)
        held_allowed = len(self._occupancies) + MAX_READ_CHUNKS
        around: dict[int, list[int]] = {}
        for key in itertools.islice(self._awake, MAX_MOVING_CHUNKS):
            if len(self._occupancies) >= held_allowed:
                break
            around[key] = self._slots_around(snapshot, key)
        for key in around:
            del self._awake[key]
        self.wake(key for key in around if self._occupancies[key].has_gas)
        order = sorted((chunk_of_key(key)[1], key) for key in around if self._occupancies[key].loose_cells)
        keys = [key for _, key in order]
        schedule = Schedule(
            np.array(keys, np.int64),
            np.array([y for y, _ in order], np.int64),
            np.array([around[key] for key in keys], np.int64).reshape(-1, len(NEIGHBOURS)),
        )
        return schedule, sum(self._occupancies[key].loose_cells for key in keys)

    def _read_queued(self, snapshot: Snapshot, queue: dict[int, bool], budget: int) -> None:
        """Newest first. A chunk leaves the queue only once it is read, as a read may fail."""
        while keys := list(itertools.islice(reversed(queue), budget)):
            self.wake([key for key in keys if self._occupancy(snapshot, key).loose_cells])
            self._wake_around(snapshot, [key for key in keys if queue.pop(key)], queue)
            budget -= len(keys)

    def _wake_around(self, snapshot: Snapshot, changed_keys: list[int], queue: dict[int, bool]) -> None:
        changed, strangers = set(changed_keys), []
        for key in sorted(set().union(*(_neighbours_of(key, self._size) for key in changed)) - {_OUTSIDE}):
            occupancy = self._occupancies.get(key)
            if occupancy is None:
                strangers.append(key)
            elif occupancy.sight and not changed.isdisjoint(_keys_in_sight(key, self._size, occupancy.sight)):
                self._awake[key] = None
        # Generators place nothing that moves, so only edited chunks are worth reading.
        for key in _edited_among(snapshot, strangers):
            queue.setdefault(key, False)

    def _slots_around(self, snapshot: Snapshot, key: int) -> list[int]:
        for seen in _keys_in_sight(key, self._size, self._occupancy(snapshot, key).sight):
            if seen not in self._occupancies:
                self._occupancy(snapshot, seen)
        return list(map(self._slots.get, _neighbours_of(key, self._size), itertools.repeat(_WALL_SLOT)))

    def _occupancy(self, snapshot: Snapshot, key: int) -> Occupancy:
        if key not in self._occupancies:
            try:
                self._hold(key, snapshot.sample(Grid.of_chunk(chunk_of_key(key))))
            except Damaged as damage:
                logger.warning("falling cells take a chunk for a wall: %s", damage)
                self._occupancies[key] = _WALL
                self.planes[self._slot_for(key)] = 0
        return self._occupancies[key]

    def _hold(self, key: int, cells: Cells) -> None:
        self._occupancies[key] = find_occupancy(cells, self.weights, self.planes, self._slot_for(key))

    def _slot_for(self, key: int) -> int:
        slot = self._slots.setdefault(key, _WALL_SLOT + 1 + len(self._slots))
        self.key_in_slot[slot] = key
        return slot


@functools.lru_cache(maxsize=8 * MAX_MOVING_CHUNKS)
def _neighbours_of(key: int, size: WorldSize) -> tuple[int, ...]:
    x, y, z = chunk_of_key(key)
    return tuple(
        size.key_of((x + dx, y + dy, z + dz)) if MIN_CHUNK_Y <= y + dy <= MAX_CHUNK_Y else _OUTSIDE
        for dx, dy, dz in NEIGHBOURS
    )


@functools.lru_cache(maxsize=8 * MAX_MOVING_CHUNKS)
def _keys_in_sight(key: int, size: WorldSize, sight: int) -> tuple[int, ...]:
    neighbours = enumerate(_neighbours_of(key, size))
    return tuple(seen for number, seen in neighbours if sight >> number & 1 and seen != _OUTSIDE)


def _edited_among(snapshot: Snapshot, keys: list[int]) -> Iterable[int]:
    return itertools.compress(keys, np.any(snapshot.edits.digests_of(np.array(keys, np.int64)), axis=1))
