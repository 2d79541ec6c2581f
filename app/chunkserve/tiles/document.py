"""Tiles, and their JSON. 3D Tiles is z-up, so (x, y, z) is written (x, −z, y)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from chunkserve.formats.mesh import PlacedMesh
from chunkserve.lod.regions import MAX_LEVEL, Region
from chunkserve.tiles.bounds import Bounds
from chunkserve.voxels.coordinates import Vector

Json = dict[str, Any]

# Marks a tileset as ours, which an export may replace.
ASSET = {"version": "1.1", "extras": {"generator": "chunkserve"}}
# By level, in cells. Those of levels 2 and 3 are a sample's diagonal. At the usual limit of 16 pixels on a
# screen 1,080 high, level 1 then reaches 300 cells, level 2 900, and groups are opened within about 8,000.
# They must rise, as clients always refine a tile whose error is not below its parent's.
GEOMETRIC_ERRORS = (0, 0, 5.2, 15.6, 128, 136, 144)
_ORIGIN = (0, 0, 0)


class Tile(NamedTuple):
    """One node of a tileset."""

    # Around its own content and all that is below it.
    bounds: Bounds
    geometric_error: float
    # Of a mesh, or of a tileset that takes this tile's place.
    uri: str | None = None
    children: Sequence["Tile"] = ()
    # That of its region, up to level 3.
    origin_cell: Vector | None = None
    mesh_bounds: Bounds | None = None


def encode_tileset(root: Tile, *, below: Region | None, base: str) -> bytes:
    """Encodes a tileset.

    `below` is the region whose tile links to it, and so moves it. `base` goes before each URI.
    """
    tile = _tile(root, below.origin_cell if below and below.level == MAX_LEVEL else _ORIGIN, base) | {
        "refine": "REPLACE"
    }
    return orjson.dumps({"asset": ASSET, "geometricError": root.geometric_error, "root": tile})


def mesh_tile(placed: PlacedMesh, uri: str) -> Tile:
    region, bounds = placed.region, Bounds.of_mesh(placed)
    error = GEOMETRIC_ERRORS[region.level]
    return Tile(bounds, error, uri, origin_cell=region.origin_cell, mesh_bounds=bounds)


def root_tile(children: Sequence[Tile]) -> Tile:
    """The tile over these children.

    Its error is its own size, so that it is drawn from as far as it can be seen.
    """
    bounds = Bounds.around(child.bounds for child in children) if children else Bounds(_ORIGIN, _ORIGIN)
    return Tile(bounds, max(round(math.dist(*bounds)), 2 * GEOMETRIC_ERRORS[-1]), children=children)


def uris_in(tileset: bytes) -> list[str]:
    tiles = [orjson.loads(tileset)["root"]]
    for tile in tiles:
        tiles += tile.get("children", ())
    return [tile["content"]["uri"] for tile in tiles if "content" in tile]


def _tile(tile: Tile, parent_origin: Vector, base: str) -> Json:
    """A tile's JSON. Its transform adds to those above it, and moves its box too."""
    origin = tile.origin_cell or parent_origin
    members: Json = {"boundingVolume": _volume(tile.bounds, origin), "geometricError": tile.geometric_error}
    if origin != parent_origin:
        x, y, z = (cells - above for cells, above in zip(origin, parent_origin, strict=True))
        members["transform"] = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, x, -z, y, 1]
    if tile.uri:
        members["content"] = {"uri": base + tile.uri}
        if tile.mesh_bounds and tile.mesh_bounds != tile.bounds:
            members["content"]["boundingVolume"] = _volume(tile.mesh_bounds, origin)
    if tile.children:
        members["children"] = [_tile(child, origin, base) for child in tile.children]
    return members


def _volume(bounds: Bounds, origin: Vector) -> Json:
    x, y, z = ((low + high) / 2 - cells for low, high, cells in zip(*bounds, origin, strict=True))
    half_x, half_y, half_z = ((high - low) / 2 for low, high in zip(*bounds, strict=True))
    return {"box": [x, 0 - z, y, half_x, 0, 0, 0, half_z, 0, 0, 0, half_y]}
