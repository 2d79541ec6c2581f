"""Keeps the planes of the chunks that the simulator has read."""

import itertools
import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.falling.occupancy import ITSELF, NEIGHBOURS, OCCUPANCY_COLUMNS, empty_planes, find_occupancies
from chunkserve.simulation.neighbours import (
    FEEDING,
    OPPOSITE_NUMBERS,
    OUTSIDE,
    feeders_beside,
    members_of,
    neighbours_of,
)
from chunkserve.simulation.pinning import damaged_data, pinned
from chunkserve.voxels.arrays import Integers, MaterialTable
from chunkserve.voxels.coordinates import CHUNK_SHAPE
from chunkserve.voxels.size import WorldSize
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

KEPT_CHUNKS = 8192
_KEPT_AT_REST = 256
# The cells of this many chunks are in memory while their planes are made.
_CHUNKS_AT_ONCE = 128

# Stands for chunks that are not held: out of sight, or out of the world. It is never current.
_WALL_SLOT = 0

logger = logging.getLogger("chunkserve.simulator")


class HeldPlanes:
    """A cache of chunks' planes. Each chunk has a slot, which is its row in several tables."""

    def __init__(self, size: WorldSize, weights: MaterialTable) -> None:
        self.weights = weights
        self._size = size
        self._forget_all()

    def forget_all_if_full(self, *, is_at_rest: bool = False) -> None:
        """Empties a full cache. Call it only between ticks, as a tick's slots must last."""
        if len(self._slots) > (_KEPT_AT_REST if is_at_rest else KEPT_CHUNKS):
            self._forget_all()

    def slots_of(self, keys: Iterable[int]) -> Integers:
        return np.fromiter(map(self._slots.get, keys, itertools.repeat(_WALL_SLOT)), np.int64)

    def keys_in(self, slots: Integers) -> Integers:
        return self.neighbour_keys[:, ITSELF].take(slots)

    def mark_outdated(self, keys: Iterable[int]) -> None:
        self.is_current[self.slots_of(keys)] = False

    def hold(self, snapshot: Snapshot, keys: list[int], chunks: NDArray[np.uint32]) -> Integers:
        """Takes the planes of these cells, and returns their slots."""
        if new_keys := [key for key in keys if key not in self._slots]:
            self._add_slots(new_keys)
        slots = self.slots_of(keys)
        with pinned(snapshot, keys, chunks):
            find_occupancies(chunks, slots, self.weights, self.planes, self.occupancies)
        self.is_current[slots], self.altered_sides[slots] = True, FEEDING
        return slots

    def read(self, snapshot: Snapshot, keys: list[int], max_reads: int) -> Integers:
        """Makes as many of the first chunks current as that many reads allow, and returns their slots."""
        slots = self.slots_of(keys)
        if not (rows := np.flatnonzero(~self.is_current[slots]).tolist()):
            return slots
        self._read_all(snapshot, [keys[row] for row in rows[:max_reads]])
        return self.slots_of(keys[: rows[max_reads]] if len(rows) > max_reads else keys)

    def read_around(self, snapshot: Snapshot, slots: Integers, wanted: Integers, max_reads: int) -> Integers:
        """As `read`, for a set of neighbours of each slot. `max_reads` allows for a whole set."""
        keys = self.neighbour_keys[slots]
        is_lacking = members_of(wanted) & ~self.is_current[self.around[slots]] & (keys != OUTSIDE)
        first_rows: dict[int, int] = {}
        for key, row in zip(keys[is_lacking].tolist(), is_lacking.nonzero()[0].tolist(), strict=True):
            first_rows.setdefault(key, row)
        self._read_all(snapshot, list(first_rows)[:max_reads])
        return slots[: list(first_rows.values())[max_reads]] if len(first_rows) > max_reads else slots

    def _read_all(self, snapshot: Snapshot, keys: list[int]) -> None:
        for start in range(0, len(keys), _CHUNKS_AT_ONCE):
            self._read_some(snapshot, keys[start : start + _CHUNKS_AT_ONCE])

    def _read_some(self, snapshot: Snapshot, keys: list[int]) -> None:
        shape, damaged_rows = (len(keys), *CHUNK_SHAPE), []
        chunks, is_altered = np.empty(shape, np.uint32), np.zeros(shape, bool)
        damaged = damaged_data(snapshot, keys)
        for row, (found, generated) in enumerate(snapshot.whole_chunks(keys)):
            cells = damaged.get(keys[row], found)
            if isinstance(cells, Damaged):
                logger.warning("falling cells take a chunk for a wall: %s", cells)
                damaged_rows.append(row)
                cells = generated
            chunks[row] = cells
            if cells is not generated:
                is_altered[row] = cells != generated
        slots = self.hold(snapshot, keys, chunks)
        self.altered_sides[slots] = feeders_beside(is_altered)
        if damaged_rows:
            self.planes[slots[damaged_rows]] = self.occupancies[slots[damaged_rows]] = 0

    def _forget_all(self) -> None:
        self._slots: dict[int, int] = {}
        self.planes = empty_planes(1)
        self.occupancies = np.zeros((1, OCCUPANCY_COLUMNS), np.int64)
        # Whether the planes and the occupancy are up to date.
        self.is_current = np.zeros(1, bool)
        self.neighbour_keys = np.zeros((1, len(NEIGHBOURS)), np.int64)
        # The set of feeding neighbours next to which the chunk may not be as it was generated.
        self.altered_sides = np.zeros(1, np.int64)
        # The neighbours' slots.
        self.around = np.zeros((1, len(NEIGHBOURS)), np.int64)

    def _add_slots(self, keys: list[int]) -> None:
        slots = np.arange(len(keys)) + len(self._slots) + 1
        self._slots.update(zip(keys, slots.tolist(), strict=True))
        while slots[-1] >= len(self.planes):
            self.planes, self.occupancies = _grown(self.planes), _grown(self.occupancies)
            self.neighbour_keys, self.around = _grown(self.neighbour_keys), _grown(self.around)
            self.is_current, self.altered_sides = _grown(self.is_current), _grown(self.altered_sides)
        self.neighbour_keys[slots] = neighbours = neighbours_of(self._size, np.array(keys))
        self.around[slots] = around = self.slots_of(neighbours.ravel().tolist()).reshape(neighbours.shape)
        self.around[around, OPPOSITE_NUMBERS] = slots[:, None]
        self.around[_WALL_SLOT] = _WALL_SLOT


def _grown(table: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([table, np.zeros_like(table[: len(table) // 2 + 1])])
