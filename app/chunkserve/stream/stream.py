"""One client's stream. It keeps no queue: each update is made from the newest position and revision."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

import orjson

from chunkserve.formats.encoded import Encoded
from chunkserve.lod.regions import region_id
from chunkserve.meshes.listing import listing_entries
from chunkserve.resources.textures import palette_members
from chunkserve.service.service import Service
from chunkserve.stream.follower import Follower
from chunkserve.stream.messages import MoveMessage
from chunkserve.stream.nearby_cells import NO_CELLS, find_nearby_cells
from chunkserve.stream.nearby_changes import NO_CHANGES, find_changes
from chunkserve.stream.nearby_data import NO_DATA_HELD, find_data
from chunkserve.stream.options import StreamOptions
from chunkserve.stream.payloads import UpdateBuilder
from chunkserve.voxels.coordinates import Vector
from chunkserve.world.data.listing import Reader
from chunkserve.world.snapshot import Snapshot


class Source(NamedTuple):
    """What a world's streams show. Only a preview ever changes it."""

    service: Service
    # In the terrain file, which is why the world is not made from that.
    mistake: str | None = None


class Update(NamedTuple):
    """One update: its JSON text, and the binary message that follows it."""

    text: bytes
    meshes: Encoded | None


class Stream:
    """One client's stream: where its player is, and what it has been sent."""

    def __init__(self, service: Service, options: StreamOptions, first: MoveMessage) -> None:
        # Set when there may be something to send.
        self.wakeup = asyncio.Event()
        # Regions have yet to go out. If any is urgent, `wakeup` is set too.
        self.has_far_ground = False
        self.follower = Follower(options.view, options.mesh, first.have or {})
        self._service = service
        self._source = self._shown = Source(service)
        self._options = options
        self._player_chunk = first.chunk
        self._builder = UpdateBuilder(options)
        self._sent_palette: object = None
        self._owes_last_update = True
        self._changes = NO_CHANGES
        self._cell_stamps: Mapping[Vector, bytes] = {}
        self._data, self._sees_private = NO_DATA_HELD, False
        self._asked_sync: int | None = None
        self._answered_sync: int | None = None

    def follow(self, source: Source) -> None:
        """From the next update on."""
        if source != self._source:
            self._source = source
            self.wakeup.set()

    def move(self, move: MoveMessage) -> None:
        if move.leaves(self._player_chunk):
            self._player_chunk = move.chunk
            self.wakeup.set()

    def show_private_data(self, sees_private: bool) -> None:
        """From the next update on, which also corrects the data that the client holds."""
        self._sees_private = sees_private
        self.wakeup.set()

    def sync(self, sync_id: int) -> None:
        """Asks for an update that says when the client has all that is so now."""
        self._asked_sync, self._answered_sync = sync_id, None
        self.wakeup.set()

    async def next_update(self, *, only_urgent: bool = False) -> Update | None:
        """None if there is nothing to say yet. Ask again at `wakeup`, or if it `has_far_ground`."""
        self.wakeup.clear()
        if self._shown != self._source:
            if self._service != self._source.service:
                self._service, self._changes = self._source.service, NO_CHANGES
            self._shown, self._owes_last_update = self._source, True
        # Taken before the snapshot is, which a later sync may be ahead of.
        sync_id = None if self._asked_sync == self._answered_sync else self._asked_sync
        return await self._service.read(lambda snapshot: self._make_update(snapshot, sync_id, only_urgent))

    async def _make_update(self, snapshot: Snapshot, sync_id: int | None, only_urgent: bool) -> Update | None:
        service, options = self._service, self._options
        holdings = await self.follower.catch_up(snapshot, self._player_chunk)
        if snapshot.revision < service.world.store.revision():
            self.wakeup.set()  # the watcher may have looked at that commit before this view was here
        palette = snapshot.palette.materials, snapshot.palette.textures, snapshot.palette.shapes
        is_palette_new = palette != self._sent_palette
        # An edit that changed no face is answered too, as a client may be waiting for its revision.
        self._owes_last_update |= self.follower.has_news or is_palette_new or sync_id is not None
        self.follower.has_news = False
        data = self._data
        if options.data and (len(snapshot.data_index) or data.held):
            reader = Reader(snapshot, self._sees_private)
            data = await service.builds.run(
                lambda: find_data(reader, holdings.view, self._data, service.cache)
            )
        if not (holdings.pending or self._owes_last_update or data.entries or data.pending_chunks):
            self._data, self.has_far_ground = data, False
            return None
        payload = await self._builder.pack(service, snapshot, holdings, only_urgent)
        changes, cells = NO_CHANGES, NO_CELLS
        if options.changes:
            changes = await service.builds.run(lambda: find_changes(snapshot, holdings.view, self._changes))
        if options.cells:
            cells = await service.builds.run(
                lambda: find_nearby_cells(snapshot, holdings.view, holdings.player_chunk, self._cell_stamps)
            )

        # Nothing can fail from here on, so the holdings stay what the client has.
        removed = holdings.deliver(payload.sending, payload.etags)
        self._changes = changes._replace(cells=[]) if changes.cells else changes
        self._data = data._replace(entries=[], pending_chunks=0) if options.data else data
        self._cell_stamps, pending_chunks = cells.stamps, changes.pending_chunks + data.pending_chunks
        pending, self.has_far_ground = holdings.pending + pending_chunks, holdings.pending > 0
        if holdings.urgent or pending_chunks:
            self.wakeup.set()
        entry_of = listing_entries(snapshot.size, options.mesh, options.prefix)
        extras = {
            "patch": [patch.entry(entry_of(patch.placed)) for patch in payload.patches],
            "changes": changes.cells,
            "cells": cells.entries,
            "data": data.entries,
            "omitted": payload.omitted,
        }
        self._owes_last_update = True
        if pending and not (payload.put or len(removed) or any(extras.values())):
            return None
        self._owes_last_update = pending > 0
        message = {
            "type": "update",
            "revision": snapshot.revision,
            "player": holdings.player_chunk,
            "pending": pending,
            "put": list(map(entry_of, payload.put)),
            "remove": list(map(region_id, removed.tolist())),
        }
        if sync_id is not None and not pending:
            message["synced"] = self._answered_sync = sync_id
        if is_palette_new:
            self._sent_palette = palette
            message |= palette_members(snapshot.palette, options.prefix)
        message |= {name: items for name, items in extras.items() if items}
        if self._shown.mistake:
            message["mistake"] = self._shown.mistake
        return Update(orjson.dumps(message), payload.encoded)
