"""Keeps a client's holdings in step with where its player is, and with what the world has become."""

import struct
from collections.abc import Mapping

import numpy as np

from chunkserve.lod.boxes import changed_regions
from chunkserve.lod.view import ViewOptions, view_box
from chunkserve.meshes.deep import dropped_regions
from chunkserve.meshes.gathering import MAX_REGIONS_ON_THE_LOOP
from chunkserve.meshes.region_faces import boxes_read, read_at_origin
from chunkserve.runtime.builds import BUILDS
from chunkserve.stream.holdings import Holdings
from chunkserve.stream.messages import resume
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.wrapping import touching
from chunkserve.world.change_log import ChangeLog
from chunkserve.world.snapshot import Snapshot

# With more, stamping the whole view is quicker than finding the regions that they touch.
_MAX_CHANGES = 64
_BOXES = struct.Struct("12q")


class Follower:
    """Marks the regions that a client holds as stale when its player moves or their cells change."""

    def __init__(self, view: ViewOptions, mesh: MeshOptions, have: Mapping[str, str]) -> None:
        # Min and max cell around all that the view's meshes read, and around what those of level 0 do.
        # They are the bytes of `CellBoxes`, which a crowd's are quickest to be joined as.
        self.boxes = bytes(_BOXES.size)
        self._near_view = view._replace(radius=min(view.near, view.radius))
        # The view has moved, or an edit has fallen in it, since this was last cleared.
        self.has_news = False
        self._view, self._mesh, self._have = view, mesh, have
        self._holdings: Holdings | None = None
        # What the holdings were last checked against.
        self._log: ChangeLog | None = None
        self._revision, self._fingerprint = 0, b""
        # The player or the ground has moved since the dropped caves were last looked at.
        self._may_drop_others = False

    async def catch_up(self, snapshot: Snapshot, player_chunk: Vector) -> Holdings:
        if self._holdings is None:
            self._holdings = self._adopt(await self._resume(player_chunk))
        elif self._fingerprint != snapshot.fingerprint or self._log is not snapshot.changes:
            self._holdings.outdate()
        elif self._revision != snapshot.revision:
            await self._restamp(self._holdings, snapshot)
        self._log, self._revision, self._fingerprint = (
            snapshot.changes,
            snapshot.revision,
            snapshot.fingerprint,
        )
        if self._holdings.player_chunk != player_chunk:
            self._holdings = self._adopt(self._holdings.moved(player_chunk))
        if self._view.drops_caves and self._may_drop_others:
            rows = self._holdings.current_rows()
            is_dropped = await dropped_regions(snapshot, self._holdings.view[rows], player_chunk, self._view)
            if self._holdings.note_dropped(rows, is_dropped):
                self._holdings = self._adopt(Holdings(player_chunk, self._view, self._holdings.held))
            self._may_drop_others = False
        return self._holdings

    async def _restamp(self, holdings: Holdings, snapshot: Snapshot) -> None:
        view, size_cells = holdings.view, snapshot.size.cells
        changes = snapshot.changes.between(self._revision, snapshot.revision)
        if changes is not None:
            changes = changes[touching(changes, np.ndarray((1, 6), np.int64, self.boxes), size_cells)]
            if not len(changes):
                return
        self._may_drop_others = True
        if changes is None or len(changes) > _MAX_CHANGES:
            rows = reached = np.arange(len(view))
            boxes = boxes_read(view, self._mesh)
        else:
            rows, boxes, reached = changed_regions(view, read_at_origin(self._mesh), changes, size_cells)
        if len(boxes) > MAX_REGIONS_ON_THE_LOOP:
            stamps = await BUILDS.run(lambda: snapshot.stamps(boxes))
        else:
            stamps = snapshot.stamps(boxes)
        self.has_news |= holdings.restamp(rows, stamps, reached)

    async def _resume(self, player_chunk: Vector) -> Holdings:
        if not self._have:
            return Holdings.of_newcomer(player_chunk, self._view)
        holdings = await BUILDS.run(lambda: Holdings(player_chunk, self._view, resume(self._have)), bulk=True)
        self._have = {}
        return holdings

    def _adopt(self, holdings: Holdings) -> Holdings:
        (low, high), (near_low, near_high) = (
            view_box(holdings.player_chunk, self._view),
            view_box(holdings.player_chunk, self._near_view),
        )
        self.boxes = _BOXES.pack(*low, *high, *near_low, *near_high)
        self.has_news = self._may_drop_others = True
        return holdings
