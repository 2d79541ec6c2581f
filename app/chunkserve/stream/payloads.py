"""The meshes of a stream's next update. What does not fit into it waits in the cache."""

import sys
from typing import Any, NamedTuple

import numpy as np

from chunkserve.formats.encoded import Encoded
from chunkserve.formats.glb import encode_glb
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.quads import encode_quads
from chunkserve.lod.swaps import AT_ONCE
from chunkserve.meshes.deep import dropped_regions
from chunkserve.meshes.gathering import Gathered, gather, region_stamps
from chunkserve.meshes.listing import omitted_entries
from chunkserve.service.service import Service
from chunkserve.stream.held_rows import NOT_SHOWN
from chunkserve.stream.holdings import Holdings, RowsToSend, etag_bytes, etag_number
from chunkserve.stream.options import StreamOptions
from chunkserve.stream.patches import Patch, Patcher
from chunkserve.voxels.arrays import Integers
from chunkserve.world.index_runs import Digests
from chunkserve.world.snapshot import Snapshot

# An update ends with the swap that takes it past this. A face is some 3 bytes as .quads and 140 as .glb.
_UPDATE_FACES = {"quads": 48_000, "glb": 4_000, "urls": 48_000}
# On dense ground, more would fall out of the cache before their turn came.
_BUILT_AHEAD_FACES = 200_000
# The regions that an edit changed go out together, or faces at their borders would be missing for a moment.
_MAX_CHANGED_TOGETHER = 64


class UpdatePayload(NamedTuple):
    """The meshes and patches of one update."""

    sending: RowsToSend
    # Of each of its rows, as the client will hold it.
    etags: Integers
    put: list[PlacedMesh]
    patches: list[Patch]
    omitted: list[dict[str, Any]]
    encoded: Encoded | None


class UpdateBuilder:
    """Builds the meshes that a client needs next, and encodes as many as fit one update."""

    def __init__(self, options: StreamOptions) -> None:
        self._options = options
        self._max_regions = sys.maxsize

    async def pack(
        self, service: Service, snapshot: Snapshot, holdings: Holdings, only_urgent: bool
    ) -> UpdatePayload:
        options, sending = self._options, holdings.next_rows(self._max_regions, only_urgent=only_urgent)
        regions = holdings.view.take(sending.rows, 0)
        stamps = region_stamps(snapshot, regions, options.mesh)
        # In the view's order, so that of equally dense regions it leaves out those that the holdings do.
        order = sending.rows.argsort()
        if options.view.drops_caves:
            is_dropped = await dropped_regions(snapshot, regions, holdings.player_chunk, options.view)
            holdings.note_dropped(sending.rows, is_dropped)
            order = order[~is_dropped[order]]
        regions = regions.take(order, 0)
        gathered = await gather(
            service,
            snapshot,
            regions,
            options.mesh,
            stamps=stamps.take(order, 0),
            empty=options.empty,
            max_faces=None if options.format == "urls" else sys.maxsize,
        )
        service.keep_generated(snapshot, regions)
        faces = sum([mesh.drawn_faces for _, mesh in gathered.meshes])
        self._max_regions = 1 + _BUILT_AHEAD_FACES * (1 + len(regions)) // (1 + faces)

        room_faces = _UPDATE_FACES[options.format]
        etags, news, held_etags = _fit(holdings, sending, stamps, gathered, order.tolist(), room_faces)
        put, encoded = news.meshes, None
        patches: list[Patch] = []
        if options.format == "glb":
            encoded = await service.builds.run(lambda: encode_glb(put, snapshot.palette, options.mesh))
        elif options.format == "quads":
            if options.patches:  # a client of another format holds no faces to patch
                patcher = Patcher(service, options.mesh)
                put, patches = await patcher.split(put, list(map(etag_bytes, held_etags)))
                patcher.remember(gathered.meshes)
            encoded = encode_quads(put, options.mesh, [patch.placed for patch in patches])
            if patches:
                encoded = encoded.followed_by([patch.content for patch in patches])
        return UpdatePayload(sending.first(len(etags)), etags, put, patches, omitted_entries(news), encoded)


def _fit(
    holdings: Holdings,
    sending: RowsToSend,
    stamps: Digests,
    gathered: Gathered,
    order: list[int],
    room_faces: int,
) -> tuple[Integers, Gathered, list[int]]:
    """The etag of each row that fits, what the client must be told, and its etags for those meshes.

    `order` has the place in `sending` of each region that was gathered.
    """
    indices, count = [order[row] for row in gathered.rows], len(sending.rows)
    found = sorted(zip(indices, (*gathered.meshes, *gathered.too_dense), strict=False))
    face_counts, etags = np.zeros(count, np.int64), np.full(count, NOT_SHOWN)
    for index, (_, mesh) in found:
        face_counts[index] = mesh.drawn_faces
    held, too_dense = holdings.record_face_counts(sending.rows, stamps, face_counts)

    news, held_etags = Gathered([], [], [], []), []
    for index, placed in found:
        if index >= count:
            break
        if too_dense and sending.rows[index] in too_dense:
            news.too_dense.append(placed)
            continue
        etags[index] = etag = etag_number(placed.mesh.etag)
        if etag == held[index]:
            continue
        if len(news.meshes) == _MAX_CHANGED_TOGETHER and sending.swaps[index] == AT_ONCE:
            count = index
            break
        news.meshes.append(placed)
        held_etags.append(held[index])
        if (room_faces := room_faces - placed.mesh.drawn_faces) <= 0:
            count = sending.count_up_to(sending.swaps[index])
    for index, entry in zip(indices[len(found) :], gathered.damaged, strict=True):
        if index < count:
            news.damaged.append(entry)
    return etags[:count], news, held_etags
