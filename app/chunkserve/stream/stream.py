"""One client's stream. It keeps no queue: each update is made from the newest position and revision."""

import asyncio
import functools
import sys
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
import orjson

from chunkserve.formats.encoded import Encoded
from chunkserve.formats.glb import encode_glb
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.quads import encode_quads
from chunkserve.lod.regions import Region, Regions
from chunkserve.lod.swaps import AT_ONCE
from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.gathering import MOST_REGIONS_ON_THE_LOOP, Gathered, gather, region_stamps
from chunkserve.meshes.listing import listing_entry, omitted_entries
from chunkserve.meshes.texture_resources import palette_members
from chunkserve.stream.changes import NO_CHANGES, Changes, find_changes
from chunkserve.stream.holdings import NOT_SHOWN, Holdings, Shipment, etag_bytes, etag_number
from chunkserve.stream.moves import Move, resume
from chunkserve.stream.nearby_cells import NearbyCells, find_nearby_cells
from chunkserve.stream.patches import Patch, Patcher
from chunkserve.voxels.arrays import Integers
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.service import Service
from chunkserve.world.snapshot import Snapshot

StreamFormat = Literal["quads", "glb", "urls"]

# An update ends with the swap that takes it past this. A face is some 3 bytes as .quads and 140 as .glb.
_UPDATE_FACES = {"quads": 48_000, "glb": 4_000, "urls": 48_000}
# The regions that an edit changed go out together, or faces at their borders would be missing for a moment.
_MOST_CHANGED_TOGETHER = 64


class StreamOptions(NamedTuple):
    view: ViewOptions
    mesh: MeshOptions
    format: StreamFormat
    empty: bool
    prefix: str = ""
    patches: bool = False
    changes: bool = False
    cells: bool = False


class Source(NamedTuple):
    """What streams show. Only a preview ever changes it."""

    service: Service
    # In the terrain file, which is why the world is not made from that.
    mistake: str | None = None


class Update(NamedTuple):
    text: str
    meshes: Encoded | None


class Stream:
    def __init__(self, service: Service, options: StreamOptions, first: Move) -> None:
        # Set when there may be something to send.
        self.wakeup = asyncio.Event()
        # Min and max cell of all that the view's meshes read, and what that box held at the last look.
        self.box = [0] * 6
        self.seen = b""
        self._service = service
        self._source = self._shown = Source(service)
        self._options = options
        self._have: Mapping[str, str] = first.have or {}
        self._player_chunk = first.chunk
        self._holdings: Holdings | None = None
        self._fingerprint = b""
        self._sent_palette: object = None
        self._owes_last_update = True
        self._changes = NO_CHANGES
        self._cell_stamps: Mapping[Vector, bytes] = {}
        self._asked_sync: int | None = None
        self._answered_sync: int | None = None

    def follow(self, source: Source) -> None:
        """From the next update on."""
        if source != self._source:
            self._source = source
            self.wakeup.set()

    def move(self, move: Move) -> None:
        if move.leaves(self._player_chunk):
            self._player_chunk = move.chunk
            self.wakeup.set()

    def sync(self, sync_id: int) -> None:
        """Asks for an update that says when the client has all that is so now."""
        self._asked_sync, self._answered_sync = sync_id, None
        self.wakeup.set()

    async def next_update(self) -> Update | None:
        """None if there is nothing to say yet; then wait for `wakeup`."""
        self.wakeup.clear()
        if self._shown != self._source:
            if self._service != self._source.service:
                self._service, self._changes = self._source.service, NO_CHANGES
            self._shown, self._owes_last_update = self._source, True
        # Taken before the snapshot is, which a later sync may be ahead of.
        sync_id = None if self._asked_sync == self._answered_sync else self._asked_sync
        return await self._service.read(lambda snapshot: self._make_update(snapshot, sync_id))

    async def _make_update(self, snapshot: Snapshot, sync_id: int | None) -> Update | None:
        holdings = await self._catch_up(snapshot)
        shipment = holdings.next_shipment()
        palette = snapshot.palette.materials, snapshot.palette.textures
        is_palette_new = palette != self._sent_palette
        self._owes_last_update |= is_palette_new or sync_id is not None
        if not len(shipment.rows) and not self._owes_last_update:
            return None
        gathered = await gather(
            self._service,
            snapshot,
            # In the view's order, so that of equally dense regions it leaves out those that the holdings do.
            holdings.view[np.sort(shipment.rows)],
            self._options.mesh,
            empty=self._options.empty,
            max_faces=None if self._options.format == "urls" else sys.maxsize,
        )
        shipment, etags, changed = self._fit(holdings, shipment, gathered)
        put, patches = await self._patch(holdings, shipment, changed.meshes, gathered)
        encoded, omitted = await self._encode(snapshot, put, patches), omitted_entries(changed)
        changes = await self._find_changes(snapshot, holdings)
        cells = await self._find_cells(snapshot, holdings)

        # Nothing can fail from here on, so the holdings stay what the client has.
        removed = holdings.deliver(shipment, etags)
        self._changes = changes._replace(cells=[])
        self._cell_stamps = cells.stamps
        pending = holdings.pending + changes.pending_chunks
        self._keep_generated(snapshot, holdings.view[shipment.rows])
        # An edit that changed no face is answered too, as a client may be waiting for its revision.
        self._owes_last_update |= AT_ONCE in shipment.swaps
        if pending:
            self.wakeup.set()
        entry_of = functools.partial(
            listing_entry, snapshot, options=self._options.mesh, prefix=self._options.prefix
        )
        extras = {
            "patch": [patch.entry(entry_of(patch.placed)) for patch in patches],
            "changes": changes.cells,
            "cells": cells.entries,
            "omitted": omitted,
        }
        if not (put or len(removed) or any(extras.values()) or (self._owes_last_update and not pending)):
            return None
        self._owes_last_update = pending > 0
        message = {
            "type": "update",
            "revision": snapshot.revision,
            "player": holdings.player_chunk,
            "pending": pending,
            "put": list(map(entry_of, put)),
            "remove": [Region(*row).id for row in removed.tolist()],
        }
        if sync_id is not None and not pending:
            message["synced"] = self._answered_sync = sync_id
        if is_palette_new:
            self._sent_palette = palette
            message |= palette_members(snapshot.palette, self._options.prefix)
        message |= {name: items for name, items in extras.items() if items}
        if self._shown.mistake:
            message["mistake"] = self._shown.mistake
        return Update(orjson.dumps(message).decode(), encoded)

    async def _catch_up(self, snapshot: Snapshot) -> Holdings:
        """Brings the view to the player, and its stamps to the snapshot."""
        if self._holdings is None:
            self._fingerprint = snapshot.fingerprint
            self._holdings = self._adopt(await self._resume())
        if self._holdings.player_chunk != self._player_chunk:
            self._holdings = self._adopt(
                Holdings(self._player_chunk, self._options.view, self._holdings.held())
            )
        if self._fingerprint != snapshot.fingerprint:
            self._fingerprint = snapshot.fingerprint
            self._holdings.outdate()
        seen = snapshot.fingerprint + snapshot.stamps(np.array([self.box])).tobytes()
        if self.seen != seen:
            view = self._holdings.view
            stamp = functools.partial(region_stamps, snapshot, view, self._options.mesh)
            is_large = len(view) > MOST_REGIONS_ON_THE_LOOP
            self._holdings.restamp(await self._service.builds.run(stamp) if is_large else stamp())
            self.seen = seen
        if snapshot.revision < self._service.world.store.revision():
            self.wakeup.set()  # the watcher may have looked at that commit before this box was here
        return self._holdings

    async def _resume(self) -> Holdings:
        def plan() -> Holdings:
            return Holdings(self._player_chunk, self._options.view, resume(self._have))

        holdings = await self._service.builds.run(plan, bulk=True) if self._have else plan()
        self._have = {}
        return holdings

    def _adopt(self, holdings: Holdings) -> Holdings:
        self.box, self.seen, self._owes_last_update = [*holdings.box.min, *holdings.box.max], b"", True
        return holdings

    def _fit(
        self, holdings: Holdings, shipment: Shipment, gathered: Gathered
    ) -> tuple[Shipment, Integers, Gathered]:
        """As much of it as makes a small update, each row's etag, and what the client must be told.

        The rest waits in the cache.
        """
        by_region = {placed.region: placed for placed in (*gathered.meshes, *gathered.too_dense)}
        regions = list(map(Region._make, holdings.view[shipment.rows].tolist()))
        found = list(map(by_region.get, regions))
        face_counts = [placed.mesh.face_count if placed else 0 for placed in found]
        is_too_dense = holdings.weigh(shipment.rows, face_counts)
        etags = np.array(
            [etag_number(placed.mesh.etag) if placed else NOT_SHOWN for placed in found], np.int64
        )
        etags[is_too_dense] = NOT_SHOWN
        is_put = (etags != holdings.etags(shipment.rows)) & (etags != NOT_SHOWN)

        if len(changed := np.flatnonzero(is_put & (shipment.swaps == AT_ONCE))) > _MOST_CHANGED_TOGETHER:
            shipment = shipment.first(changed[_MOST_CHANGED_TOGETHER])
        totals = np.cumsum(np.where(is_put, face_counts, 0))
        shipment = shipment.cut(1 + int(totals.searchsorted(_UPDATE_FACES[self._options.format])))
        count = len(shipment.rows)
        put, too_dense = (
            list(filter(None, compress(found, flags[:count]))) for flags in (is_put, is_too_dense)
        )
        damaged = [(region, damage) for region, damage in gathered.damaged if region in regions[:count]]
        return shipment, etags[:count], Gathered(put, damaged, too_dense)

    def _keep_generated(self, snapshot: Snapshot, regions: Regions) -> None:
        if self._service.builds.queued_jobs:
            return  # those files are only a cache, and other players are waiting
        for x, y, z in regions[regions[:, 0] == 0, 1:].tolist():
            self._service.keep_generated(snapshot, (x, y, z))

    async def _patch(
        self, holdings: Holdings, shipment: Shipment, changed: list[PlacedMesh], gathered: Gathered
    ) -> tuple[list[PlacedMesh], list[Patch]]:
        # A client of another format holds no faces to patch.
        if not self._options.patches or self._options.format != "quads":
            return changed, []
        patcher = Patcher(self._service, self._options.mesh)
        regions = map(Region._make, holdings.view[shipment.rows].tolist())
        held = dict(zip(regions, holdings.etags(shipment.rows).tolist(), strict=True))
        parted = await patcher.split(changed, [etag_bytes(held[region]) for region, _ in changed])
        patcher.remember(gathered.meshes)
        return parted

    async def _find_changes(self, snapshot: Snapshot, holdings: Holdings) -> Changes:
        if not self._options.changes:
            return NO_CHANGES
        return await self._service.builds.run(lambda: find_changes(snapshot, holdings.view, self._changes))

    async def _find_cells(self, snapshot: Snapshot, holdings: Holdings) -> NearbyCells:
        if not self._options.cells:
            return NearbyCells([], {})
        return await self._service.builds.run(
            lambda: find_nearby_cells(snapshot, holdings.view, holdings.player_chunk, self._cell_stamps)
        )

    async def _encode(
        self, snapshot: Snapshot, put: Sequence[PlacedMesh], patches: Sequence[Patch]
    ) -> Encoded | None:
        if self._options.format == "glb":
            return await self._service.builds.run(
                lambda: encode_glb(put, snapshot.palette, self._options.mesh)
            )
        if self._options.format == "urls":
            return None
        return encode_quads(put, self._options.mesh).followed_by([patch.content for patch in patches])
