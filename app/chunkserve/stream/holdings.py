"""What one client holds, set against its view: which regions to send next, and which they replace.

A step makes few calls on whole arrays: each hands the GIL to a build thread and must wait to get it back.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.lod.regions import SPAN_CHUNKS, Regions, padded_boxes
from chunkserve.lod.swaps import AT_ONCE, STAYS, find_swaps
from chunkserve.lod.view import ViewOptions, plan_view
from chunkserve.voxels.arrays import IntegerRows, Integers
from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve.world.edit_index import Digests

Flags = NDArray[np.bool_]

# A row for each region: the region, the stamp of its mesh, and whether the client has an entry.
# The client is not told of an empty region unless it asks.
Held = IntegerRows
REGION, STAMP, SHOWN = slice(0, 4), slice(4, 6), 6
HELD_COLUMNS = 7
# A stamp that no box has, for a mesh that is known to be out of date.
OUTDATED = -1

# The regions that an edit changed go out together, or faces at their borders would be missing for a moment.
_MOST_EDITED_TOGETHER = 64
# Updates start small, for the first ground to come soon, and grow with what the client has.
_FEWEST_REGIONS, _MOST_REGIONS = 27, 256


class Shipment(NamedTuple):
    """Rows of the view to send. An update may end only where `swaps` changes its value."""

    rows: Integers
    swaps: Integers

    def cut(self, count: int) -> "Shipment":
        """The first `count` rows, and the rest of the swap that the last of them is in."""
        if count >= len(self.rows):
            return self
        end = self.swaps.searchsorted(self.swaps[count - 1], "right")
        return Shipment(self.rows[:end], self.swaps[:end])


class Holdings:
    """Call `restamp` before the first shipment, and again when anything in `box` has changed."""

    def __init__(self, player_chunk: Vector, options: ViewOptions, held: Held) -> None:
        self.player_chunk = player_chunk
        self.view = view = plan_view(player_chunk, options)
        reach_chunks = options.radius + SPAN_CHUNKS[view[:, 0].max(initial=0)]
        # Min and max cell, around all that the view's meshes read.
        self.box = [(at + side * (reach_chunks + 1)) * CHUNK_SIZE for side in (-1, 1) for at in player_chunk]
        self.boxes = padded_boxes(view)

        anchor = player_chunk if options.anchor_player else (0, 0, 0)
        regions = np.concatenate([view, held[:, REGION]])
        sources, swaps = find_swaps(regions, len(view), player_chunk, anchor, reach_chunks)
        changing = np.flatnonzero(swaps != STAYS)
        missing, leaving = np.split(changing, [changing.searchsorted(len(view))])

        self._held = np.zeros((len(view), HELD_COLUMNS), np.int64)
        if len(held):
            held.take(sources - len(view), axis=0, out=self._held, mode="clip")
        self._held[missing] = 0
        self._known = swaps[: len(view)] == STAYS
        missing = missing[swaps[missing].argsort(kind="stable")]
        self._missing = Shipment(missing, swaps[missing])
        leaving = leaving[held[leaving - len(view), SHOWN] != 0]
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
        """Takes the current stamps of `boxes`."""
        self._stamps = stamps.view(np.int64)
        differs = self._held[:, STAMP] != self._stamps
        self._edited = np.flatnonzero(self._known & (differs[:, 0] | differs[:, 1]))

    def next_shipment(self) -> Shipment:
        edited = self._edited[:_MOST_EDITED_TOGETHER]
        wanted = min(max(len(self.view) - len(self._missing.rows), _FEWEST_REGIONS), _MOST_REGIONS)
        rows, swaps = self._missing.cut(wanted)
        return Shipment(
            np.concatenate([edited, rows]), np.concatenate([np.full(len(edited), AT_ONCE), swaps])
        )

    def deliver(self, shipment: Shipment, shown: Flags) -> Regions:
        """Records that the shipment went out, with entries for its `shown` rows. Returns what to remove."""
        rows = shipment.rows
        emptied = rows[(self._held[rows, SHOWN] != 0) & ~shown]
        self._held[rows] = np.column_stack([self.view[rows], self._stamps[rows], shown])
        self._known[rows] = True

        edited_count = shipment.swaps.searchsorted(AT_ONCE, "right")
        missing_count = len(rows) - edited_count
        self._edited = self._edited[edited_count:]
        self._missing = Shipment(self._missing.rows[missing_count:], self._missing.swaps[missing_count:])
        replaced = self._leaving_swaps <= shipment.swaps.max(initial=AT_ONCE)
        removed = np.concatenate([self.view[emptied], self._leaving[replaced, REGION]])
        self._leaving, self._leaving_swaps = self._leaving[~replaced], self._leaving_swaps[~replaced]
        return removed
