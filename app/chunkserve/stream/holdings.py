"""What one client holds, set against its view: which regions to send next, and which they replace."""

import bisect
from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.lod.regions import Regions
from chunkserve.lod.swaps import AT_ONCE
from chunkserve.lod.view import ViewOptions, place_in_lattice, plan_view, reach_chunks
from chunkserve.meshes.density import MAX_BUILT_FACES, over_budget
from chunkserve.runtime import budget
from chunkserve.stream import held_rows
from chunkserve.stream.held_rows import (
    COLUMNS,
    CURRENT,
    ETAG,
    IS_DROPPED,
    IS_TOO_DENSE,
    MISSING,
    REGION,
    STALE,
    STATE,
    Change,
    Held,
)
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import Vector
from chunkserve.world.index_runs import Digests

# Most regions that read an edited chunk turn out to have the same faces as before.
_MAX_STALE_TOGETHER = 512
# Updates start with level 0, for the first ground to come soon, and grow with what the client has.
_MIN_REGIONS, _MAX_REGIONS = 27, 384
_NOTHING = np.empty((0, COLUMNS), np.int64)


def etag_number(etag: bytes) -> int:
    return int.from_bytes(etag, "little", signed=True)


def etag_bytes(number: int) -> bytes:
    return number.to_bytes(8, "little", signed=True)


def resumed(regions: Regions, etags: list[int]) -> Held:
    """What a client says that it holds. Each mesh must be looked at, to see whether it is still so named."""
    held = np.zeros((len(regions), COLUMNS), np.int64)
    held[:, REGION], held[:, ETAG], held[:, STATE] = regions, etags, STALE
    return held


def _find_change(held: Held, player_chunk: Vector, options: ViewOptions) -> Change:
    view, anchor = plan_view(player_chunk, options), player_chunk if options.anchor_player else (0, 0, 0)
    return Change(*held_rows.find_change(held, view, player_chunk, anchor, reach_chunks(options)))


def _shared_change(key: Hashable, held: Held, player_chunk: Vector, options: ViewOptions) -> Change:
    """`key` must settle the change, which counts from the player's chunk."""
    change: Change | None = budget.STEPS.get(key)
    if change is None:
        change = _find_change(held, player_chunk, options)
        budget.STEPS.put(key, change, sum(array.nbytes for array in change))
    return change


class RowsToSend(NamedTuple):
    """Rows of the view to send. An update may end only where `swaps` changes its value."""

    rows: Integers
    swaps: list[int]

    def first(self, count: int) -> "RowsToSend":
        return RowsToSend(self.rows[:count], self.swaps[:count])

    def after(self, count: int) -> "RowsToSend":
        return RowsToSend(self.rows[count:], self.swaps[count:])

    def cut(self, count: int) -> "RowsToSend":
        """The first `count` rows, and the rest of the swap that the last of them is in."""
        if count >= len(self.swaps):
            return self
        return self.first(count and self.count_up_to(self.swaps[count - 1]))

    def count_up_to(self, swap: int) -> int:
        return bisect.bisect(self.swaps, swap)


class Holdings:
    """The regions of a client's view, and which of them it has."""

    def __init__(
        self, player_chunk: Vector, options: ViewOptions, held: Held, change: Change | None = None
    ) -> None:
        """`change` leads from `held` to the view, if the caller knows it."""
        self.player_chunk, self._options = player_chunk, options
        change = change or _find_change(held, player_chunk, options)
        self.held, self.view, leaving = held_rows.carry_over(held, player_chunk, *change)
        self._in_view = self.held[: len(self.view)]
        self._missing = RowsToSend(change.coming[0], change.coming[1].tolist())
        self._leaving = RowsToSend(leaving[0], leaving[1].tolist())
        self._recount()

    @classmethod
    def of_newcomer(cls, player_chunk: Vector, options: ViewOptions) -> "Holdings":
        """Returns the holdings of a client that has nothing."""
        key = options, place_in_lattice(player_chunk, options)
        return cls(player_chunk, options, _NOTHING, _shared_change(key, _NOTHING, player_chunk, options))

    def moved(self, player_chunk: Vector) -> "Holdings":
        """Returns the holdings for another chunk. Players whose views are whole share a step's change."""
        options, change = self._options, None
        if not (self._missing.swaps or self._leaving.swaps):
            (x, y, z), (to_x, to_y, to_z) = self.player_chunk, player_chunk
            key = options, place_in_lattice(self.player_chunk, options), to_x - x, to_y - y, to_z - z
            if max(map(abs, key[2:])) == 1:
                change = _shared_change(key, self.held, player_chunk, options)
        return Holdings(player_chunk, options, self.held, change)

    @property
    def pending(self) -> int:
        """How many regions of the view have yet to go out."""
        return len(self._missing.rows) + len(self._stale)

    @property
    def urgent(self) -> int:
        """How many of those bring level 0, or correct what the client shows."""
        return self._missing.count_up_to(len(self.view) - 1) + len(self._stale)

    def outdate(self) -> None:
        self.held[self.held[:, STATE] == CURRENT, STATE] = STALE
        self._recount()

    def restamp(self, rows: Integers, stamps: Digests, reached: Integers) -> bool:
        """Takes the current stamps of these rows of the view, and tells whether any is new.

        `reached` are the places among them of those whose cells may have changed.
        """
        if any_differs := held_rows.restamp(self.held, rows, stamps.view(np.int64), reached):
            self._recount()
        return any_differs

    def current_rows(self) -> Integers:
        return np.flatnonzero(self._in_view[:, STATE] == CURRENT)

    def note_dropped(self, rows: Integers, is_dropped: NDArray[np.bool_]) -> bool:
        """Notes which of these rows the option `caves` now drops.

        Returns whether the client must be told. These holdings must then be replaced by new ones.
        """
        differs = (self.held[rows, STATE] == CURRENT) & (self.held[rows, IS_DROPPED] != is_dropped)
        self.held[rows[differs], STATE] = np.where(is_dropped[differs], STALE, MISSING)
        self.held[rows, IS_DROPPED] = is_dropped
        return bool(differs.any())

    def next_rows(self, max_regions: int = _MAX_REGIONS, *, only_urgent: bool = False) -> RowsToSend:
        wanted = self.urgent - len(self._stale)
        if not only_urgent:
            wanted = max(wanted, len(self.view) - len(self._missing.rows), _MIN_REGIONS)
        missing, stale = self._missing.cut(min(wanted, max_regions, _MAX_REGIONS)), self._stale
        if not len(stale):
            return missing
        stale = stale[:_MAX_STALE_TOGETHER]
        return RowsToSend(np.concatenate([stale, missing.rows]), [AT_ONCE] * len(stale) + missing.swaps)

    def record_face_counts(
        self, rows: Integers, stamps: Digests, face_counts: Integers
    ) -> tuple[list[int], Collection[int]]:
        """Notes what these rows hold now. Gives the client's etags for them, and all rows to leave out."""
        etags = held_rows.note_faces(self.held, rows, stamps.view(np.int64), face_counts)
        self._recount()
        return etags.tolist(), self._too_dense

    def deliver(self, sending: RowsToSend, etags: Integers) -> Regions:
        """Records that the sending went out, and which etags the client now has. Returns what to remove."""
        rows, stale_count = sending.rows, sending.count_up_to(AT_ONCE)
        count = self._leaving.count_up_to(sending.swaps[-1] if len(rows) else AT_ONCE)
        removed = held_rows.note_delivered(self.held, rows, etags, self._leaving.rows[:count])
        if self._has_dense_rows:
            self.held[rows, IS_TOO_DENSE] = [row in self._too_dense for row in rows.tolist()]
        self._missing, self._leaving = (
            self._missing.after(len(rows) - stale_count),
            self._leaving.after(count),
        )
        if stale_count or self._has_dense_rows:
            self._recount()
        return removed

    def _recount(self) -> None:
        held = self._in_view
        self._stale, built_faces, total, left_out = held_rows.recount(held)
        self._has_dense_rows = left_out > 0 or total > MAX_BUILT_FACES
        self._too_dense: Collection[int] = ()
        if self._has_dense_rows:
            is_too_dense = over_budget(built_faces, MAX_BUILT_FACES)
            self._too_dense = set(np.flatnonzero(is_too_dense).tolist())
            crosses_budget = (held[:, STATE] == CURRENT) & (held[:, IS_TOO_DENSE] != is_too_dense)
            self._stale = np.flatnonzero((held[:, STATE] == STALE) | crosses_budget)
