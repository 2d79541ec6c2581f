"""The planes of the chunks that the simulator has read, each chunk's in a slot."""

import itertools
import logging

import numpy as np

from chunkserve.physics.occupancy import Occupancy, empty_planes, find_occupancy
from chunkserve.simulation.neighbours import neighbours_of, some_neighbours
from chunkserve.voxels.arrays import Cells, MaterialTable
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

KEPT_CHUNKS = 8192
_KEPT_AT_REST = 256

# Stands for chunks that are not held: out of sight, or out of the world.
_WALL_SLOT = 0
_WALL = Occupancy(loose_cells=0, has_gas=False, sight=0, has_source=False, may_flood=False)

logger = logging.getLogger("chunkserve.simulator")


class HeldPlanes:
    def __init__(self, weights: MaterialTable) -> None:
        self.weights = weights
        self.planes = empty_planes(1)
        # Of the chunks whose planes are up to date.
        self.occupancies: dict[int, Occupancy] = {}
        self.key_in_slot = [0]
        self._slots: dict[int, int] = {}

    def forget_all_if_full(self, *, is_at_rest: bool = False) -> None:
        """Only between ticks, as a tick's slots must last."""
        if len(self._slots) > (_KEPT_AT_REST if is_at_rest else KEPT_CHUNKS):
            self._slots, self.occupancies, self.key_in_slot = {}, {}, [0]
            self.planes = empty_planes(1)

    def occupancy(self, snapshot: Snapshot, key: int) -> Occupancy:
        """Reads the chunk unless it is held."""
        if key not in self.occupancies:
            try:
                self.hold(key, snapshot.sample(Grid.of_chunk(chunk_of_key(key))))
            except Damaged as damage:
                logger.warning("falling cells take a chunk for a wall: %s", damage)
                slot = self._slot_for(key)
                self.occupancies[key], self.planes[slot] = _WALL, 0
        return self.occupancies[key]

    def hold(self, key: int, cells: Cells) -> None:
        slot = self._slot_for(key)
        self.occupancies[key] = find_occupancy(cells, self.weights, self.planes, slot)

    def slots_around(self, snapshot: Snapshot, key: int) -> list[int]:
        """Reads those that are in the chunk's sight."""
        for seen in some_neighbours(snapshot.size, key, self.occupancy(snapshot, key).sight):
            if seen not in self.occupancies:
                self.occupancy(snapshot, seen)
        return list(map(self._slots.get, neighbours_of(snapshot.size, key), itertools.repeat(_WALL_SLOT)))

    def _slot_for(self, key: int) -> int:
        slot = self._slots.setdefault(key, len(self.key_in_slot))
        if slot == len(self.key_in_slot):
            self.key_in_slot.append(key)
        if slot == len(self.planes):
            self.planes = np.concatenate([self.planes, empty_planes(slot // 2 + 1)])
        return slot
