"""How much of a shipment goes into one update. The rest waits in the cache."""

from typing import NamedTuple

from chunkserve.formats.mesh import PlacedMesh
from chunkserve.lod.swaps import AT_ONCE
from chunkserve.meshes.gathering import Gathered
from chunkserve.stream.held_rows import NOT_SHOWN
from chunkserve.stream.holdings import Holdings, Shipment, etag_number
from chunkserve.world.index_runs import Digests

# The regions that an edit changed go out together, or faces at their borders would be missing for a moment.
_MOST_CHANGED_TOGETHER = 64


class Load(NamedTuple):
    shipment: Shipment
    # Of each row, as the client will hold it.
    etags: list[int]
    # What the client must be told, and the etag that it holds now for each of those meshes.
    news: Gathered
    held_etags: list[int]


def fit(holdings: Holdings, shipment: Shipment, stamps: Digests, gathered: Gathered, faces: int) -> Load:
    """It ends with the swap that takes it past so many `faces`."""
    rows, regions = shipment.rows.tolist(), list(map(tuple, holdings.view[shipment.rows].tolist()))
    index_of = dict(zip(regions, range(len(rows)), strict=True))
    found: list[tuple[int, PlacedMesh]] = sorted(
        (index_of[placed.region], placed) for placed in (*gathered.meshes, *gathered.too_dense)
    )
    face_counts = [0] * len(rows)
    for index, (_, mesh) in found:
        face_counts[index] = mesh.face_count
    too_dense, held = holdings.weigh(shipment.rows, stamps, face_counts), holdings.etags(shipment.rows)

    etags, count = [NOT_SHOWN] * len(rows), len(rows)
    news, held_etags = Gathered([], [], []), []
    for index, placed in found:
        if index >= count:
            break
        if rows[index] in too_dense:
            news.too_dense.append(placed)
            continue
        etags[index] = etag_number(placed.mesh.etag)
        if etags[index] == held[index]:
            continue
        swap = shipment.swaps[index]
        if swap == AT_ONCE and len(news.meshes) == _MOST_CHANGED_TOGETHER:
            count = index
            break
        news.meshes.append(placed)
        held_etags.append(held[index])
        if (faces := faces - placed.mesh.face_count) <= 0:
            count = shipment.count_up_to(swap)
    news.damaged.extend(entry for entry in gathered.damaged if index_of[entry[0]] < count)
    return Load(shipment.first(count), etags[:count], news, held_etags)
