"""What one client holds, set against its view: which regions to send next, and which they replace.

A step makes few calls on whole arrays: each hands the GIL to a build thread and must wait to get it back.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.lod.regions import Regions
from chunkserve.lod.swaps import AT_ONCE, STAYS, find_swaps
from chunkserve.lod.view import ViewOptions, plan_view, reach_chunks, view_box
from chunkserve.meshes.density import counts_as_built, over_budget
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.coordinates import Vector
from chunkserve.world.index_runs import Digests

Flags = NDArray[np.bool_]

# A row for each region: the region, the stamp that its mesh was last looked at under, the etag of the
# client's entry, its faces if it is built ground, and whether it was left out for those.
Held = IntegerRows
REGION, STAMP, ETAG, BUILT_FACES, IS_TOO_DENSE = slice(0, 4), slice(4, 6), 6, 7, 8
HELD_COLUMNS = 9
# The etag of a region that the client has no entry for. It is not told of an empty one unless it asks.
NOT_SHOWN = 0
# A stamp that no box has, for a mesh that must be looked at again.
OUTDATED = -1

# Most regions that read an edited chunk turn out to have the same faces as before.
_MOST_EDITED_TOGETHER = 512
# Updates start small, for the first ground to come soon, and grow with what the client has.
_FEWEST_REGIONS, _MOST_REGIONS = 27, 256


def etag_number(etag: bytes) -> int:
    return int.from_bytes(etag, "little", signed=True)


def etag_bytes(number: int) -> bytes:
    return number.to_bytes(8, "little", signed=True)


class Shipment(NamedTuple):
    """Rows of the view to send. An update may end only where `swaps` changes its value."""

    rows: Integers
    swaps: Integers

    def first(self, count: int) -> "Shipment":
        return Shipment(self.rows[:count], self.swaps[:count])

    def cut(self, count: int) -> "Shipment":
        """The first `count` rows, and the rest of the swap that the last of them is in."""
        if count >= len(self.rows):
            return self
        return self.first(int(self.swaps.searchsorted(self.swaps[count - 1], "right")))


class Holdings:
    """Call `restamp` before the first shipment, and again when anything in `box` has changed."""

    def __init__(self, player_chunk: Vector, options: ViewOptions, held: Held) -> None:
        self.player_chunk = player_chunk
        self.view = view = plan_view(player_chunk, options)
        self.box = view_box(player_chunk, options)

        anchor = player_chunk if options.anchor_player else (0, 0, 0)
        regions = np.concatenate([view, held[:, REGION]])
        sources, swaps = find_swaps(regions, len(view), player_chunk, anchor, reach_chunks(options))
        changing = np.flatnonzero(swaps != STAYS)
        missing, leaving = np.split(changing, [changing.searchsorted(len(view))])

        self._held = np.zeros((len(view), HELD_COLUMNS), np.int64)
        if len(held):
            held.take(sources - len(view), axis=0, out=self._held, mode="clip")
        self._held[missing] = 0
        self._edited: Integers = missing[:0]
        self._known = swaps[: len(view)] == STAYS
        missing = missing[swaps[missing].argsort(kind="stable")]
        self._missing = Shipment(missing, swaps[missing])
        leaving = leaving[held[leaving - len(view), ETAG] != NOT_SHOWN]
        self._leaving, self._leaving_swaps = held[leaving - len(view)], swaps[leaving]

    @property
    def pending(self) -> int:
        """How many regions of the view have yet to go out."""
        return len(self._missing.rows) + len(self._edited)

    def held(self) -> Held:
        if len(self._missing.rows) or len(self._leaving):
            return np.concatenate([self._held[self._known], self._leaving])
        return self._held

    def outdate(self) -> None:
        self._held[:, STAMP] = self._leaving[:, STAMP] = OUTDATED

    def restamp(self, stamps: Digests) -> None:
        """Takes the current stamps of the view's regions."""
        self._stamps = stamps.view(np.int64)
        self._is_too_dense = over_budget(self._held[:, BUILT_FACES])
        self._find_edited()

    def etags(self, rows: Integers) -> Integers:
        return np.asarray(self._held[rows, ETAG])

    def weigh(self, rows: Integers, face_counts: list[int]) -> Flags:
        """Takes note of the faces that these rows have now, and tells which of them must be left out."""
        self._held[rows, BUILT_FACES] = [
            count if counts_as_built(count, is_edited=any(stamp)) else 0
            for count, stamp in zip(face_counts, self._stamps[rows].tolist(), strict=True)
        ]
        self._is_too_dense = over_budget(self._held[:, BUILT_FACES])
        return self._is_too_dense[rows]

    def next_shipment(self) -> Shipment:
        edited = self._edited[:_MOST_EDITED_TOGETHER]
        wanted = min(max(len(self.view) - len(self._missing.rows), _FEWEST_REGIONS), _MOST_REGIONS)
        rows, swaps = self._missing.cut(wanted)
        return Shipment(
            np.concatenate([edited, rows]), np.concatenate([np.full(len(edited), AT_ONCE), swaps])
        )

    def deliver(self, shipment: Shipment, etags: Integers) -> Regions:
        """Records that the shipment went out, and which etags the client now has. Returns what to remove."""
        rows = shipment.rows
        emptied = rows[(self._held[rows, ETAG] != NOT_SHOWN) & (etags == NOT_SHOWN)]
        weights = self._held[rows, BUILT_FACES], self._is_too_dense[rows]
        self._held[rows] = np.column_stack([self.view[rows], self._stamps[rows], etags, *weights])
        self._known[rows] = True

        edited_count = shipment.swaps.searchsorted(AT_ONCE, "right")
        missing_count = len(rows) - edited_count
        self._edited = self._edited[edited_count:]
        if (self._held[:, IS_TOO_DENSE] != self._is_too_dense).any():
            self._find_edited()
        self._missing = Shipment(self._missing.rows[missing_count:], self._missing.swaps[missing_count:])
        replaced = self._leaving_swaps <= shipment.swaps.max(initial=AT_ONCE)
        removed = np.concatenate([self.view[emptied], self._leaving[replaced, REGION]])
        self._leaving, self._leaving_swaps = self._leaving[~replaced], self._leaving_swaps[~replaced]
        return removed

    def _find_edited(self) -> None:
        differs = self._held[:, STAMP] != self._stamps
        crosses_budget = self._held[:, IS_TOO_DENSE] != self._is_too_dense
        self._edited = np.flatnonzero(self._known & (differs[:, 0] | differs[:, 1] | crosses_budget))
