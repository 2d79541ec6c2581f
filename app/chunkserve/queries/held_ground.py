"""Feeds the query kernels from a snapshot, and keeps what it read until those cells change."""

import threading
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from chunkserve.collision.ground import BOTTOM_CHUNK_Y, MISSING, NOTHING_TO_HIT, Ground, add_towers
from chunkserve.collision.hits import WAITING, Hits
from chunkserve.runtime import budget
from chunkserve.voxels.coordinates import CHUNK_BYTES, CHUNK_SIZE, MAX_CELL_Y, MAX_CHUNK_Y, Grid, Vector
from chunkserve.voxels.materials import mark_materials
from chunkserve.voxels.volume import Profile
from chunkserve.voxels.wrapping import touching
from chunkserve.world.edit_index import UNEDITED
from chunkserve.world.snapshot import Snapshot

CAPACITY_TOWERS = 4096
# An eighth is left for the lists of materials and the towers.
CAPACITY_CHUNKS = budget.GROUND.capacity_bytes * 7 // 8 // CHUNK_BYTES
TURN_SECONDS = 0.005

_BOTTOM_Y = BOTTOM_CHUNK_Y * CHUNK_SIZE
_HEIGHT = MAX_CELL_Y + 1 - _BOTTOM_Y
# Towers along a side of a district, for all of which one loose profile is asked.
_DISTRICT_TOWERS = 8
# What a tower's slots have been set from.
_NO_PROFILE, _LOOSE_PROFILE, _TIGHT_PROFILE = range(3)

# A tower's row of `Ground.slot`.
_Slots = NDArray[np.int16]


class HeldGround:
    """A cache of the chunks that queries have needed.

    Batches take turns with it. When it is full it starts again, and waiting queries ask for their chunks
    anew.
    """

    def __init__(self, *, towers: int = CAPACITY_TOWERS, chunks: int = CAPACITY_CHUNKS) -> None:
        self._capacity_towers, self._capacity_chunks = towers, chunks
        # Those of the last snapshot, and not that itself: a cache would keep a closed world in memory by it.
        self._fingerprint, self._revision = b"", -1
        self._table_bytes = self._chunk_count = self._once_filled = 0
        self._turn = threading.Lock()

    @property
    def held_bytes(self) -> int:
        """The memory that it takes. Slots take none until they are first filled."""
        return self._table_bytes + max(self._chunk_count, self._once_filled) * CHUNK_BYTES

    def take_turn(self, snapshot: Snapshot, advance: Callable[[Ground], None], hits: Hits) -> bool:
        """Calls `advance` and reads the chunks that it asks for, for a while.

        Returns True once no query waits.
        """
        with self._turn:
            deadline = time.monotonic() + TURN_SECONDS
            self._drop_what_changed(snapshot)
            advance(self._ground)
            while awaited := hits.awaited_chunk[hits.status == WAITING].tolist():
                # A query that only ends its turn names the chunk of its origin, which may be at any height.
                chunks = ((x, min(max(y, BOTTOM_CHUNK_Y), MAX_CHUNK_Y), z) for x, y, z in awaited)
                self._read_all(snapshot, set(map(snapshot.size.wrap_chunk, chunks)))
                advance(self._ground)
                if time.monotonic() > deadline:
                    return WAITING not in hits.status
            return True

    def _clear(self, snapshot: Snapshot) -> None:
        self._ground = Ground.empty(
            snapshot.palette,
            size_chunks=snapshot.size.chunks,
            towers=self._capacity_towers,
            chunks=self._capacity_chunks,
        )
        self._boxes = np.zeros((self._capacity_towers + 1, 6), np.int64)
        self._towers: dict[tuple[int, int], int] = {}
        self._profiles = np.full(self._capacity_towers + 1, _NO_PROFILE)
        self._districts: dict[tuple[int, int], _Slots] = {}
        self._chunk_count = self._once_filled = 0
        self._table_bytes = self._ground.slot.nbytes
        self._fingerprint, self._revision = snapshot.fingerprint, snapshot.revision

    def _drop_what_changed(self, snapshot: Snapshot) -> None:
        changes = snapshot.changes.between(self._revision, snapshot.revision)
        if changes is None or self._fingerprint != snapshot.fingerprint:
            self._clear(snapshot)
        elif len(changes):
            changed = 1 + touching(self._boxes[1 : len(self._towers) + 1], changes, snapshot.size.cells)
            self._ground.slot[changed] = MISSING
            self._profiles[changed] = _NO_PROFILE
            self._districts.clear()
        self._revision = snapshot.revision

    def _read_all(self, snapshot: Snapshot, chunks: set[Vector]) -> None:
        if len(chunks) > self._capacity_towers - len(self._towers):
            self._clear(snapshot)
        if len(chunks) > self._capacity_chunks - self._chunk_count:
            slots = self._ground.slot[: len(self._towers) + 1]
            slots[slots >= 0] = MISSING
            self._once_filled, self._chunk_count = self._capacity_chunks, 0
        if chunks_xz := {(x, z) for x, _, z in chunks if (x, z) not in self._towers}:
            self._add_towers(chunks_xz)
        digests = snapshot.chunk_stamps(np.array(list(chunks))) if len(snapshot.edits) else {}
        for chunk in chunks:
            self._read(snapshot, chunk, digests.get(chunk, UNEDITED))

    def _add_towers(self, chunks_xz: set[tuple[int, int]]) -> None:
        first = len(self._towers) + 1
        for tower, (x, z) in enumerate(chunks_xz, first):
            self._towers[x, z] = tower
            x0, z0, last = x * CHUNK_SIZE, z * CHUNK_SIZE, CHUNK_SIZE - 1
            self._boxes[tower] = x0, _BOTTOM_Y, z0, x0 + last, MAX_CELL_Y, z0 + last
        add_towers(self._ground, np.array(list(chunks_xz), np.int64), first)

    def _read(self, snapshot: Snapshot, chunk: Vector, digest: bytes) -> None:
        """Reads no more than it takes to rule the chunk out: a loose profile, a tight one, then its cells."""
        x, y, z = chunk
        tower, ground, height = self._towers[x, z], self._ground, y - BOTTOM_CHUNK_Y
        slots = ground.slot[tower]
        if self._profiles[tower] == _NO_PROFILE:
            slots[:] = self._district_slots(snapshot, x // _DISTRICT_TOWERS, z // _DISTRICT_TOWERS)
            self._profiles[tower] = _LOOSE_PROFILE
        # A tight profile would survey the generated ground, which a stored chunk has replaced.
        if self._profiles[tower] == _LOOSE_PROFILE and slots[height] == MISSING and digest == UNEDITED:
            slots[_slots_of(snapshot.classify(_towers_grid(x, z, 1))) == NOTHING_TO_HIT] = NOTHING_TO_HIT
            self._profiles[tower] = _TIGHT_PROFILE
        if slots[height] == MISSING:
            slot = self._chunk_count
            snapshot.fill_chunk(chunk, digest, cells := ground.cells[slot])
            ground.materials[slot] = 0
            mark_materials(cells.reshape(-1), ground.materials[slot])
            slots[height], self._chunk_count = slot, slot + 1

    def _district_slots(self, snapshot: Snapshot, x: int, z: int) -> _Slots:
        if (x, z) not in self._districts:
            self._districts[x, z] = _slots_of(snapshot.classify_box(_towers_grid(x, z, _DISTRICT_TOWERS).box))
        return self._districts[x, z]


def _towers_grid(x: int, z: int, side_towers: int) -> Grid:
    """Returns the grid of one square of towers. `x` and `z` count squares of that side."""
    side = side_towers * CHUNK_SIZE
    return Grid((x * side, _BOTTOM_Y, z * side), (side, _HEIGHT, side))


def _slots_of(profile: Profile) -> _Slots:
    """Returns a tower's slots from its profile. Chunks of air have nothing to hit, and others are missing."""
    air = np.frombuffer(profile.air.to_bytes(_HEIGHT // 8, "little"), np.uint16)
    return np.where(air == 0xFFFF, np.int16(NOTHING_TO_HIT), np.int16(MISSING))
