"""Feeds the query kernels from a snapshot, and keeps what it read for as long as the stamps agree."""

import threading
import time
from collections.abc import Callable

import numpy as np

from chunkserve.physics.ground import (
    BOTTOM_CHUNK_Y,
    MISSING,
    WORLD_TOP_Y,
    Ground,
    find_or_add_tower,
    mark_materials,
)
from chunkserve.physics.hits import WAITING, Hits
from chunkserve.runtime import budget
from chunkserve.voxels.coordinates import CHUNK_BYTES, CHUNK_SIZE, MIN_CELL_Y, Grid, Vector
from chunkserve.world.snapshot import Snapshot

CAPACITY_TOWERS = 4096
# An eighth is left for the lists of materials and the towers.
CAPACITY_CHUNKS = budget.GROUND.capacity_bytes * 7 // 8 // CHUNK_BYTES
TURN_SECONDS = 0.005


class HeldGround:
    """Batches take turns with it. When it is full it starts again, which no waiting query minds."""

    def __init__(self, *, towers: int = CAPACITY_TOWERS, chunks: int = CAPACITY_CHUNKS) -> None:
        self._capacity_towers, self._capacity_chunks = towers, chunks
        # Those of the last snapshot, and not that itself: a cache would keep a closed world in memory by it.
        self._fingerprint, self._revision = b"", -1
        self._table_bytes = self._chunk_count = 0
        self._turn = threading.Lock()

    @property
    def held_bytes(self) -> int:
        """Slots take no memory until they are filled."""
        return self._table_bytes + self._chunk_count * CHUNK_BYTES

    def take_turn(self, snapshot: Snapshot, advance: Callable[[Ground], None], hits: Hits) -> bool:
        """Calls `advance` and reads the chunks that it asks for, for a while. True once no query waits."""
        with self._turn:
            deadline = time.monotonic() + TURN_SECONDS
            self._drop_what_changed(snapshot)
            advance(self._ground)
            while awaited := hits.awaited_chunk[hits.status == WAITING].tolist():
                self._read_all(
                    snapshot,
                    {snapshot.size.wrap_chunk((x, max(y, BOTTOM_CHUNK_Y), z)) for x, y, z in awaited},
                )
                advance(self._ground)
                if time.monotonic() > deadline:
                    return WAITING not in hits.status
            return True

    def _clear(self, snapshot: Snapshot) -> None:
        self._ground = Ground.empty(
            size_chunks=snapshot.size.chunks, towers=self._capacity_towers, chunks=self._capacity_chunks
        )
        self._boxes = np.zeros((self._capacity_towers + 1, 6), np.int64)
        self._stamps = np.zeros((self._capacity_towers + 1, 2), np.uint64)
        self._tower_count = self._chunk_count = 0
        self._table_bytes = self._ground.slot.nbytes
        self._fingerprint, self._revision = snapshot.fingerprint, snapshot.revision

    def _drop_what_changed(self, snapshot: Snapshot) -> None:
        if self._fingerprint != snapshot.fingerprint:
            self._clear(snapshot)
        if self._revision == snapshot.revision:
            return
        towers = slice(1, self._tower_count + 1)
        stamps = snapshot.stamps(self._boxes[towers])
        changed = 1 + np.flatnonzero((stamps != self._stamps[towers]).any(axis=1))
        self._ground.slot[changed] = MISSING
        self._ground.air_from_y[changed] = WORLD_TOP_Y
        self._stamps[towers], self._revision = stamps, snapshot.revision

    def _read_all(self, snapshot: Snapshot, chunks: set[Vector]) -> None:
        chunks_left = self._capacity_chunks - self._chunk_count
        if len(chunks) > min(chunks_left, self._capacity_towers - self._tower_count):
            self._clear(snapshot)
        for x, y, z in chunks:
            tower = self._tower_at(snapshot, x, z)
            if self._ground.slot[tower, y - BOTTOM_CHUNK_Y] == MISSING:
                self._read(snapshot, (x, y, z), tower)

    def _tower_at(self, snapshot: Snapshot, x: int, z: int) -> int:
        tower = find_or_add_tower(self._ground, x, z, self._tower_count + 1)
        if tower > self._tower_count:
            box = Grid.of_chunk((x, 0, z)).between(MIN_CELL_Y, WORLD_TOP_Y).box
            self._tower_count, self._boxes[tower] = tower, (*box.min, *box.max)
            self._stamps[tower] = snapshot.stamps(self._boxes[tower : tower + 1])
        return tower

    def _read(self, snapshot: Snapshot, chunk: Vector, tower: int) -> None:
        """Reads no more than it takes to rule the chunk out: first a loose bound, then a tight one."""
        y = chunk[1]
        ground, grid = self._ground, Grid.of_chunk(chunk)
        whole_height = grid.between(MIN_CELL_Y, WORLD_TOP_Y)
        air_from_y = int(ground.air_from_y[tower])
        if air_from_y == WORLD_TOP_Y:
            air_from_y = snapshot.classify_box(whole_height.box).air_from_y
        if y * CHUNK_SIZE < air_from_y:
            air_from_y = snapshot.classify(whole_height).air_from_y
        ground.air_from_y[tower] = min(air_from_y, WORLD_TOP_Y)
        if y * CHUNK_SIZE < air_from_y:
            slot = self._chunk_count
            ground.cells[slot] = cells = snapshot.sample(grid)
            mark_materials(cells, ground.materials[slot])
            ground.slot[tower, y - BOTTOM_CHUNK_Y] = slot
            self._chunk_count += 1
