"""One client's stream. It keeps no queue: each update is made from the newest position and revision."""

import asyncio
import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import orjson

from chunkserve.formats.encoded import Encoded
from chunkserve.formats.glb import encode_glb
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.quads import encode_quads
from chunkserve.lod.regions import Region, Regions
from chunkserve.lod.view import ViewOptions
from chunkserve.meshes.gathering import Gathered, Meshes
from chunkserve.meshes.listing import listing_entry, omitted_entries
from chunkserve.stream.holdings import HELD_COLUMNS, Holdings, Shipment
from chunkserve.stream.moves import Move, resume
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.palette import Palette
from chunkserve.world.service import Service
from chunkserve.world.snapshot import Snapshot

StreamFormat = Literal["quads", "glb", "urls"]

# An update ends with the swap that takes it past this. A face is some 3 bytes as .quads and 140 as .glb.
_UPDATE_FACES = {"quads": 48_000, "glb": 4_000, "urls": 48_000}


class StreamOptions(NamedTuple):
    view: ViewOptions
    mesh: MeshOptions
    format: StreamFormat
    empty: bool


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
        self._options = options
        self._have: Mapping[str, str] = first.have or {}
        self._player_chunk = first.chunk
        self._holdings: Holdings | None = None
        self._fingerprint = b""
        self._sent_palette: Palette | None = None
        self._owes_last_update = True

    def move(self, move: Move) -> None:
        if move.leaves(self._player_chunk):
            self._player_chunk = move.chunk
            self.wakeup.set()

    async def next_update(self) -> Update | None:
        """None if there is nothing to say yet; then wait for `wakeup`."""
        self.wakeup.clear()
        return await self._service.read(self._make_update)

    async def _make_update(self, snapshot: Snapshot) -> Update | None:
        holdings = await self._catch_up(snapshot)
        shipment = holdings.next_shipment()
        if not len(shipment.rows) and not self._owes_last_update:
            return None
        gathered = await Meshes(self._service).gather(
            snapshot,
            holdings.view[shipment.rows],
            self._options.mesh,
            empty=self._options.empty,
            max_faces=None if self._options.format == "urls" else sys.maxsize,
        )
        shipment, meshes = self._fit(holdings, shipment, gathered)
        put = [placed for placed in meshes if placed]
        encoded = await self._encode(snapshot, put)

        # Nothing can fail from here on, so the holdings stay what the client has.
        shown = np.array([placed is not None for placed in meshes], np.bool_)
        removed = holdings.deliver(shipment, shown)
        pending = holdings.pending
        self._keep_generated(snapshot, holdings.view[shipment.rows])
        if pending:
            self.wakeup.set()
        if not (put or len(removed) or gathered.omitted or (self._owes_last_update and not pending)):
            return None
        self._owes_last_update = pending > 0
        message = {
            "type": "update",
            "revision": snapshot.revision,
            "player": holdings.player_chunk,
            "pending": pending,
            "put": [listing_entry(snapshot, placed, self._options.mesh) for placed in put],
            "remove": [Region(*row).id for row in removed.tolist()],
        }
        if self._sent_palette is not snapshot.palette:
            self._sent_palette = snapshot.palette
            message["palette"] = [material.model_dump() for material in snapshot.palette.materials]
        if gathered.omitted:
            message["omitted"] = omitted_entries(gathered)
        return Update(orjson.dumps(message).decode(), encoded)

    async def _catch_up(self, snapshot: Snapshot) -> Holdings:
        """Brings the view to the player, and its stamps to the snapshot."""
        if self._holdings is None:
            self._fingerprint = snapshot.fingerprint
            self._holdings = self._adopt(await self._resume(snapshot))
        if self._holdings.player_chunk != self._player_chunk:
            self._holdings = self._adopt(
                Holdings(self._player_chunk, self._options.view, self._holdings.held())
            )
        if self._fingerprint != snapshot.fingerprint:
            self._fingerprint = snapshot.fingerprint
            self._holdings.outdate()
        seen = snapshot.fingerprint + snapshot.stamps(np.array([self.box])).tobytes()
        if self.seen != seen:
            self.seen = seen
            self._holdings.restamp(snapshot.stamps(self._holdings.boxes))
        if snapshot.revision < self._service.world.store.revision():
            self.wakeup.set()  # the watcher may have looked at that commit before this box was here
        return self._holdings

    async def _resume(self, snapshot: Snapshot) -> Holdings:
        chunk, (view, mesh, _, _) = self._player_chunk, self._options
        if not self._have:
            return Holdings(chunk, view, np.empty((0, HELD_COLUMNS), np.int64))
        holdings = await self._service.builds.run(
            lambda: Holdings(chunk, view, resume(snapshot, self._have, mesh)), bulk=True
        )
        self._have = {}
        return holdings

    def _adopt(self, holdings: Holdings) -> Holdings:
        self.box, self.seen, self._owes_last_update = holdings.box, b"", True
        return holdings

    def _fit(
        self, holdings: Holdings, shipment: Shipment, gathered: Gathered
    ) -> tuple[Shipment, list[PlacedMesh | None]]:
        """As much of it as makes a small update, and each row's mesh. The rest waits in the cache."""
        by_region: dict[tuple[int, ...], PlacedMesh] = {placed.region: placed for placed in gathered.meshes}
        meshes = [by_region.get(tuple(row)) for row in holdings.view[shipment.rows].tolist()]
        totals = itertools.accumulate(placed.mesh.face_count if placed else 0 for placed in meshes)
        shipment = shipment.cut(1 + sum(total < _UPDATE_FACES[self._options.format] for total in totals))
        return shipment, meshes[: len(shipment.rows)]

    def _keep_generated(self, snapshot: Snapshot, regions: Regions) -> None:
        if self._service.builds.queued_jobs:
            return  # those files are only a cache, and other players are waiting
        for x, y, z in regions[regions[:, 0] == 0, 1:].tolist():
            self._service.keep_generated(snapshot, (x, y, z))

    async def _encode(self, snapshot: Snapshot, put: Sequence[PlacedMesh]) -> Encoded | None:
        if self._options.format == "glb":
            return await self._service.builds.run(
                lambda: encode_glb(put, snapshot.palette, self._options.mesh)
            )
        return encode_quads(put, self._options.mesh) if self._options.format == "quads" else None
