"""What one client holds, set against its view: which regions to send next, and which they replace."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.lod.regions import MAX_LEVEL, REACH_CHUNKS, SPAN_CHUNKS, Regions
from app.voxels.arrays import Integers
from app.voxels.coordinates import Vector
from app.world.edit_index import Digests

Flags = NDArray[np.bool_]

# A stamp that no box has, for a mesh that is known to be out of date.
OUTDATED = np.uint64(2**64 - 1)

# The regions that an edit changed go out together, or faces at their borders would be missing for a moment.
_MOST_EDITED_TOGETHER = 64
# Updates start small, for the first ground to come soon, and grow with what the client has.
_FEWEST_REGIONS, _MOST_REGIONS = 27, 256

_SPAN, _REACH = np.array(SPAN_CHUNKS), np.array(REACH_CHUNKS)
# A key packs a level and a centre, counted from the player and cut off well outside any view.
_KEY_REACH_CHUNKS = 511
_KEY_WEIGHTS = np.array([1 << 20, 1 << 10, 1])
_LEVEL_WEIGHT = 1 << 31
_AT_ONCE = -1


class Held(NamedTuple):
    regions: Regions
    stamps: Digests  # as they were when each mesh was made
    shown: Flags  # false for an empty region that the client was not told of

    @classmethod
    def nothing_of(cls, regions: Regions) -> "Held":
        return cls(regions, np.zeros((len(regions), 2), np.uint64), np.zeros(len(regions), np.bool_))

    def where(self, chosen: Flags) -> "Held":
        return Held(self.regions[chosen], self.stamps[chosen], self.shown[chosen])

    def joined(self, other: "Held") -> "Held":
        return Held._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


class Batch(NamedTuple):
    """Rows of the view to send. An update may end only where `swaps` changes its value."""

    rows: Integers
    swaps: Integers

    def cut(self, count: int) -> "Batch":
        """The first `count` rows, and the rest of the swap that the last of them is in."""
        if count >= len(self.rows):
            return self
        end = self.swaps.searchsorted(self.swaps[count - 1], "right")
        return Batch(self.rows[:end], self.swaps[:end])


class Holdings:
    """A *swap* is a set of regions that enter the view with those that they overlap, which leave it.

    Swaps are numbered by their nearest row of the view, and each must go out within one update.
    """

    def __init__(self, view: Regions, player_chunk: Vector, anchor_chunk: Vector, held: Held) -> None:
        self.view = view
        rows, stays = _find(_keys(view, player_chunk), _keys(held.regions, player_chunk))
        rows = rows[stays]
        self._state = Held.nothing_of(view)
        self._state.stamps[rows], self._state.shown[rows] = held.stamps[stays], held.shown[stays]
        self._known = np.zeros(len(view), np.bool_)
        self._known[rows] = True
        self._leaving = held.where(held.shown & ~stays)

        missing = np.flatnonzero(~self._known)
        labels = _label_overlaps(
            np.concatenate([view[missing], self._leaving.regions]), player_chunk, anchor_chunk
        )
        _, firsts, groups = np.unique(labels, return_index=True, return_inverse=True)
        swaps = np.append(missing, _AT_ONCE)[np.minimum(firsts, len(missing))][groups]
        order = swaps[: len(missing)].argsort(kind="stable")
        self._missing = Batch(missing[order], swaps[order])
        self._leaving_swaps = swaps[len(missing) :]

    def held(self) -> Held:
        return self._state.where(self._known).joined(self._leaving)

    def outdate(self) -> None:
        self._state.stamps[:] = self._leaving.stamps[:] = OUTDATED

    def pending(self, stamps: Digests) -> int:
        """How many regions of the view, whose stamps these are, have yet to go out."""
        return len(self._missing.rows) + len(self._edited(stamps))

    def next_batch(self, stamps: Digests) -> Batch:
        edited = self._edited(stamps)[:_MOST_EDITED_TOGETHER]
        wanted = min(max(len(self.view) - len(self._missing.rows), _FEWEST_REGIONS), _MOST_REGIONS)
        rows, swaps = self._missing.cut(wanted)
        return Batch(np.concatenate([edited, rows]), np.concatenate([np.full(len(edited), _AT_ONCE), swaps]))

    def deliver(self, batch: Batch, stamps: Digests, shown: Flags) -> Regions:
        """Records that the batch went out, with entries for its `shown` rows. Returns what to remove."""
        emptied = batch.rows[self._state.shown[batch.rows] & ~shown]
        self._known[batch.rows] = True
        self._state.stamps[batch.rows], self._state.shown[batch.rows] = stamps[batch.rows], shown

        last_swap = batch.swaps.max(initial=_AT_ONCE)
        first_left = self._missing.swaps.searchsorted(last_swap, "right")
        self._missing = Batch(self._missing.rows[first_left:], self._missing.swaps[first_left:])
        replaced = self._leaving_swaps <= last_swap
        removed = np.concatenate([self.view[emptied], self._leaving.regions[replaced]])
        self._leaving, self._leaving_swaps = self._leaving.where(~replaced), self._leaving_swaps[~replaced]
        return removed

    def _edited(self, stamps: Digests) -> Integers:
        differs = self._state.stamps != stamps
        return np.flatnonzero(self._known & (differs[:, 0] | differs[:, 1]))


def _keys(regions: Regions, player_chunk: Vector) -> Integers:
    offsets = np.minimum(np.maximum(regions[:, 1:] - player_chunk, -_KEY_REACH_CHUNKS), _KEY_REACH_CHUNKS)
    keys: Integers = regions[:, 0] * _LEVEL_WEIGHT + offsets @ _KEY_WEIGHTS
    return keys


def _find(among: Integers, keys: Integers) -> tuple[Integers, Flags]:
    """For each key, its index among the others, and whether it is there at all."""
    if not len(among):
        return np.zeros_like(keys), np.zeros(len(keys), np.bool_)
    order = among.argsort()
    indices = order.take(among[order].searchsorted(keys), mode="clip")
    return indices, among[indices] == keys


def _label_overlaps(regions: Regions, player_chunk: Vector, anchor_chunk: Vector) -> Integers:
    """Equal labels for regions that overlap. On one lattice: the key of the largest that holds each."""
    levels, from_anchor = regions[:, :1], regions[:, 1:] - anchor_chunk
    keys = _keys(regions, player_chunk)
    strays = (from_anchor % _SPAN[levels]).any(axis=1)
    if strays.any() and _touch(regions[strays], regions[~strays]):
        return np.zeros_like(keys)  # two lattices overlap in chains, so all is one swap

    labels = keys.copy()
    for level in range(1, MAX_LEVEL + 1):
        candidates = keys[levels[:, 0] == level]
        if len(candidates):
            centers = (from_anchor + REACH_CHUNKS[level]) // SPAN_CHUNKS[level] * SPAN_CHUNKS[
                level
            ] + anchor_chunk
            holders = _keys(np.column_stack([np.full_like(levels, level), centers]), player_chunk)
            inside = _find(candidates, holders)[1] & (levels[:, 0] < level)
            labels[inside] = holders[inside]
    return labels


def _touch(regions: Regions, others: Regions) -> bool:
    """Whether any of the regions reaches into the box around all the others."""
    if not len(others):
        return False
    reach, others_reach = _REACH[regions[:, :1]], _REACH[others[:, :1]]
    low, high = (others[:, 1:] - others_reach).min(axis=0), (others[:, 1:] + others_reach).max(axis=0)
    return bool(((regions[:, 1:] + reach >= low) & (regions[:, 1:] - reach <= high)).all(axis=1).any())
