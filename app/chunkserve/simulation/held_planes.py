"""The planes of the chunks that the simulator has read, each chunk's in a slot: a row of several tables."""

import itertools
import logging
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.physics.occupancy import ITSELF, NEIGHBOURS, OCCUPANCY_COLUMNS, empty_planes, find_occupancies
from chunkserve.simulation.neighbours import ONLY_ITSELF, OPPOSITE_NUMBERS, OUTSIDE, members_of, neighbours_of
from chunkserve.voxels.arrays import IntegerRows, Integers, MaterialTable
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

KEPT_CHUNKS = 8192
_KEPT_AT_REST = 256

# Stands for chunks that are not held: out of sight, or out of the world. It is never current.
_WALL_SLOT = 0

logger = logging.getLogger("chunkserve.simulator")


class HeldPlanes:
    def __init__(self, size: WorldSize, weights: MaterialTable) -> None:
        self.weights = weights
        self._size = size
        self._forget_all()

    def forget_all_if_full(self, *, is_at_rest: bool = False) -> None:
        """Only between ticks, as a tick's slots must last."""
        if len(self._slots) > (_KEPT_AT_REST if is_at_rest else KEPT_CHUNKS):
            self._forget_all()

    def slots_of(self, keys: Iterable[int]) -> Integers:
        return np.fromiter(map(self._slots.get, keys, itertools.repeat(_WALL_SLOT)), np.int64)

    def keys_in(self, slots: Integers) -> Integers:
        return self.neighbour_keys[:, ITSELF].take(slots)

    def mark_outdated(self, keys: Iterable[int]) -> None:
        self.is_current[self.slots_of(keys)] = False

    def hold(self, keys: list[int], chunks: NDArray[np.uint32]) -> Integers:
        """Takes the planes of these cells, and returns their slots."""
        slots = np.array([self._slots.get(key) or self._new_slot(key) for key in keys], np.int64)
        find_occupancies(chunks, slots, self.weights, self.planes, self.occupancies)
        self.is_current[slots] = True
        return slots

    def read(
        self,
        snapshot: Snapshot,
        keys: list[int],
        most_reads: int,
        wanted: Callable[[IntegerRows], Integers] = lambda occupancies: np.zeros(len(occupancies), np.int64),
    ) -> Integers:
        """Makes the chunks current, each with the set of neighbours that its occupancy makes `wanted`.

        It begins on no further chunk after `most_reads`, and returns the slots of those before.
        """

        def lacking(slots: Integers) -> NDArray[np.bool_]:
            is_wanted = members_of(wanted(self.occupancies[slots]) | ONLY_ITSELF)
            is_wanted &= self.neighbour_keys[slots] != OUTSIDE
            return is_wanted & ~self.is_current.take(self.around[slots])

        for row in np.flatnonzero(lacking(self.slots_of(keys)).any(axis=1)).tolist():
            if most_reads <= 0:
                return self.slots_of(keys[:row])
            if not self.is_current[self._slots.get(keys[row], _WALL_SLOT)]:
                self._read_one(snapshot, keys[row])
                most_reads -= 1
            slot = self.slots_of(keys[row : row + 1])
            for key in self.neighbour_keys[slot][lacking(slot)].tolist():
                self._read_one(snapshot, key)
                most_reads -= 1
        return self.slots_of(keys)

    def _read_one(self, snapshot: Snapshot, key: int) -> None:
        try:
            self.hold([key], snapshot.sample(Grid.of_chunk(chunk_of_key(key)))[None])
        except Damaged as damage:
            logger.warning("falling cells take a chunk for a wall: %s", damage)
            slot = self._slots.get(key) or self._new_slot(key)
            self.planes[slot], self.occupancies[slot], self.is_current[slot] = 0, 0, True

    def _forget_all(self) -> None:
        self._slots: dict[int, int] = {}
        self.planes = empty_planes(1)
        self.occupancies = np.zeros((1, OCCUPANCY_COLUMNS), np.int64)
        # Whether the planes and the occupancy are up to date.
        self.is_current = np.zeros(1, bool)
        self.neighbour_keys = np.zeros((1, len(NEIGHBOURS)), np.int64)
        # The neighbours' slots.
        self.around = np.zeros((1, len(NEIGHBOURS)), np.int64)

    def _new_slot(self, key: int) -> int:
        slot = self._slots[key] = len(self._slots) + 1
        if slot == len(self.planes):
            self.planes, self.occupancies = _grown(self.planes), _grown(self.occupancies)
            self.neighbour_keys, self.around = _grown(self.neighbour_keys), _grown(self.around)
            self.is_current = _grown(self.is_current)
        self.neighbour_keys[slot] = keys = neighbours_of(self._size, key)
        self.around[slot] = slots = self.slots_of(keys)
        self.around[slots, OPPOSITE_NUMBERS] = np.where(slots == _WALL_SLOT, _WALL_SLOT, slot)
        return slot


def _grown(table: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([table, np.zeros_like(table[: len(table) // 2 + 1])])
