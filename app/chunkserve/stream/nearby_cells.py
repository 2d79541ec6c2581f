"""The cells of the chunks around a player, so that a client can tell what is there without asking."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import lz4.block

from chunkserve.lod.regions import Regions
from chunkserve.voxels.coordinates import Vector
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

_REACH_CHUNKS = 1


class NearbyCells(NamedTuple):
    """What to send, and the stamps of the chunks that the client holds once it has."""

    entries: list[dict[str, Any]]
    stamps: Mapping[Vector, bytes]


NO_CELLS = NearbyCells([], {})


def find_nearby_cells(
    snapshot: Snapshot, view: Regions, player_chunk: Vector, held: Mapping[Vector, bytes]
) -> NearbyCells:
    chunks = view[(view[:, 0] == 0) & (abs(view[:, 1:] - player_chunk) <= _REACH_CHUNKS).all(axis=1), 1:]
    entries, stamps = [], {}
    for chunk, digest in snapshot.chunk_stamps(chunks).items():
        stamp = snapshot.fingerprint + digest
        with suppress(Damaged):  # the update names it in `omitted`
            if held.get(chunk) != stamp:
                block = lz4.block.compress(snapshot.chunk(chunk), store_size=False)
                entries.append({"chunk": chunk, "lz4": base64.b64encode(block).decode()})
            stamps[chunk] = stamp
    return NearbyCells(entries, stamps)
