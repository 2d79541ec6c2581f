"""One client's stream. It keeps no queue: each update is made from the newest position and revision."""

import asyncio
import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import orjson

from chunkserve.formats.encoded import Encoded
from chunkserve.formats.glb import encode_glb
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.quads import encode_quads
from chunkserve.lod.regions import region_id
from chunkserve.lod.swaps import AT_ONCE
from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.gathering import gather, region_stamps
from chunkserve.meshes.listing import listing_entry, omitted_entries
from chunkserve.meshes.texture_resources import palette_members
from chunkserve.stream.changes import NO_CHANGES, Changes, find_changes
from chunkserve.stream.follower import Follower
from chunkserve.stream.holdings import Holdings, Shipment, etag_bytes
from chunkserve.stream.moves import Move
from chunkserve.stream.nearby_cells import NearbyCells, find_nearby_cells
from chunkserve.stream.patches import Patch, Patcher
from chunkserve.stream.shipping import Load, fit
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.service import Service
from chunkserve.world.snapshot import Snapshot

StreamFormat = Literal["quads", "glb", "urls"]

# An update ends with the swap that takes it past this. A face is some 3 bytes as .quads and 140 as .glb.
_UPDATE_FACES = {"quads": 48_000, "glb": 4_000, "urls": 48_000}
_BUILT_AHEAD_FACES = 200_000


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
        self.follower = Follower(options.view, options.mesh, first.have or {})
        self._service = service
        self._source = self._shown = Source(service)
        self._options = options
        self._player_chunk = first.chunk
        self._most_regions = sys.maxsize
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
        holdings = await self.follower.catch_up(snapshot, self._player_chunk)
        if snapshot.revision < self._service.world.store.revision():
            self.wakeup.set()  # the watcher may have looked at that commit before this view was here
        shipment = holdings.next_shipment(self._most_regions)
        palette = snapshot.palette.materials, snapshot.palette.textures
        is_palette_new = palette != self._sent_palette
        # An edit that changed no face is answered too, as a client may be waiting for its revision.
        self._owes_last_update |= self.follower.has_news or is_palette_new or sync_id is not None
        self.follower.has_news = False
        if not len(shipment.rows) and not self._owes_last_update:
            return None
        load = await self._load(snapshot, holdings, shipment)
        put, patches = await self._patch(load)
        encoded, omitted = await self._encode(snapshot, put, patches), omitted_entries(load.news)
        changes = await self._find_changes(snapshot, holdings)
        cells = await self._find_cells(snapshot, holdings)

        # Nothing can fail from here on, so the holdings stay what the client has.
        removed = holdings.deliver(load.shipment, load.etags)
        self._changes = changes._replace(cells=[])
        self._cell_stamps = cells.stamps
        pending = holdings.pending + changes.pending_chunks
        self._service.keep_generated(snapshot, holdings.view[load.shipment.rows])
        self._owes_last_update |= AT_ONCE in load.shipment.swaps[:1]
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
            "remove": list(map(region_id, removed.tolist())),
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

    async def _load(self, snapshot: Snapshot, holdings: Holdings, shipment: Shipment) -> Load:
        options = self._options
        # In the view's order, so that of equally dense regions it leaves out those that the holdings do.
        regions = holdings.view[np.sort(shipment.rows)]
        gathered = await gather(
            self._service,
            snapshot,
            regions,
            options.mesh,
            empty=options.empty,
            max_faces=None if options.format == "urls" else sys.maxsize,
        )
        # So that on dense ground little more is built than one update can take.
        faces, most_faces = sum(mesh.face_count for _, mesh in gathered.meshes), _UPDATE_FACES[options.format]
        self._most_regions = 1 + _BUILT_AHEAD_FACES * (1 + len(regions)) // (1 + faces)
        if self._patcher:
            self._patcher.remember(gathered.meshes)
        stamps = region_stamps(snapshot, holdings.view[shipment.rows], options.mesh)
        return fit(holdings, shipment, stamps, gathered, most_faces)

    @property
    def _patcher(self) -> Patcher | None:
        """A client of another format holds no faces to patch."""
        options = self._options
        return Patcher(self._service, options.mesh) if options.patches and options.format == "quads" else None

    async def _patch(self, load: Load) -> tuple[list[PlacedMesh], list[Patch]]:
        if not self._patcher:
            return load.news.meshes, []
        return await self._patcher.split(load.news.meshes, list(map(etag_bytes, load.held_etags)))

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
