"""Builds the tiles of each tileset. A level-3 tile has one child: the tileset with its levels 2 and 1."""

import asyncio
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from chunkserve.formats.mesh import PlacedMesh
from chunkserve.lod.regions import MAX_LEVEL, Region
from chunkserve.meshes.gathering import gather
from chunkserve.service.service import Service
from chunkserve.tiles.bounds import Bounds, bounds_below, bounds_of_group, is_bare_floor
from chunkserve.tiles.document import GEOMETRIC_ERRORS, Tile, root_tile
from chunkserve.tiles.lattice import LOWEST_Y, cells_of, columns_in, regions_in, root_level
from chunkserve.voxels.boxes import common_box
from chunkserve.voxels.coordinates import MAX_CELL_Y, Box
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

Item = TypeVar("Item")

# More than a mesh reads beside its region, for its samples or for its light.
_MARGIN_CELLS = 32


def stamp_of_columns(snapshot: Snapshot, footprint: Box) -> bytes:
    (x0, _, z0), (x1, _, z1), margin = *footprint, _MARGIN_CELLS
    return snapshot.stamp(Box((x0 - margin, LOWEST_Y, z0 - margin), (x1 + margin, MAX_CELL_Y, z1 + margin)))


class Tree(ABC):
    """The tiles of the regions that `area` touches. A subclass says where meshes and further tilesets are."""

    def __init__(self, service: Service, area: Box, options: MeshOptions) -> None:
        self.service = service
        self.area = area
        self.options = options._replace(skirts=True)

    @abstractmethod
    def tile_of_mesh(self, snapshot: Snapshot, placed: PlacedMesh) -> Tile | None:
        """The mesh's tile, if any of it is to be drawn. This runs on a build thread."""

    @abstractmethod
    async def link(self, snapshot: Snapshot, region: Region, bounds: Bounds, own: Tile | None) -> Tile | None:
        """A tile that refers to the tileset below a region, unless that is known to be empty.

        `bounds` hold all of that, and `own`, which is the region's mesh.
        """

    @abstractmethod
    def leave_out(self, region: Region, damage: Damaged) -> None: ...

    async def root(self, snapshot: Snapshot) -> Tile:
        return root_tile(await self._tiles_in(snapshot, root_level(self.area), self.area))

    async def tiles_below(self, snapshot: Snapshot, region: Region) -> list[Tile]:
        part = common_box(cells_of(region), self.area)
        if region.level > MAX_LEVEL:
            return await self._tiles_in(snapshot, region.level - 1, part)
        return await self._each(lambda column: self._fine_tiles(snapshot, column), columns_in(2, part))

    async def column_tiles(self, snapshot: Snapshot, column: Box) -> list[Tile]:
        """Those of level 3, in one column."""
        tops = [top for top in regions_in(MAX_LEVEL, column) if not is_bare_floor(snapshot, top)]
        tiles: list[Tile] = []
        below, meshes = await self._bounds_below(snapshot, column), await self._mesh_tiles(snapshot, tops)
        for top in tops:
            own, link = meshes.get(top), None
            if top in below:
                link = await self.link(snapshot, top, Bounds.around([below[top], *_bounds_of([own])]), own)
            tiles += _parent(top, own, [link] if link else [])
        return tiles

    async def _tiles_in(self, snapshot: Snapshot, level: int, box: Box) -> list[Tile]:
        if level == MAX_LEVEL:
            return await self._each(
                lambda column: self.column_tiles(snapshot, column), columns_in(level, box)
            )
        tiles = []
        for group in regions_in(level, box):
            bounds = await self.group_bounds(snapshot, group)
            if bounds and (link := await self.link(snapshot, group, bounds, None)):
                # Clients follow every link that they meet, however far off, so a tile stands before it.
                tiles.append(link._replace(uri=None, children=[link]))
        return tiles

    async def group_bounds(self, snapshot: Snapshot, group: Region) -> Bounds | None:
        part = common_box(cells_of(group), self.area)
        return await self.service.builds.run(lambda: bounds_of_group(snapshot, part), bulk=True)

    async def _fine_tiles(self, snapshot: Snapshot, column: Box) -> list[Tile]:
        """Those of level 2, in one column, which bounds the meshes that are held at once."""
        parents = {
            parent: regions_in(1, common_box(cells_of(parent), column)) for parent in regions_in(2, column)
        }
        meshes = await self._mesh_tiles(snapshot, [*parents, *regions_in(1, column)])
        return [
            tile
            for parent, children in parents.items()
            for tile in _parent(parent, meshes.get(parent), list(filter(None, map(meshes.get, children))))
        ]

    async def _mesh_tiles(self, snapshot: Snapshot, regions: Sequence[Region]) -> dict[Region, Tile]:
        rows = np.array(regions, np.int64).reshape(-1, 4)
        gathered = await gather(
            self.service, snapshot, rows, self.options, max_faces=sys.maxsize, may_omit=False
        )
        for region, damage in gathered.damaged:
            self.leave_out(region, damage)
        tiles = await self.service.builds.map(partial(self.tile_of_mesh, snapshot), gathered.meshes, cost=2)
        return {placed.region: tile for placed, tile in zip(gathered.meshes, tiles, strict=True) if tile}

    async def _bounds_below(self, snapshot: Snapshot, column: Box) -> dict[Region, Bounds]:
        key = "bounds", column, snapshot.fingerprint, stamp_of_columns(snapshot, column)
        found: dict[Region, Bounds] | None = self.service.cache.get(key)
        if found is None:
            found = await self.service.builds.run(lambda: bounds_below(snapshot, column), bulk=True)
            self.service.cache.put(key, found, 500 * len(found))
        return found

    async def _each(self, make: Callable[[Item], Awaitable[list[Tile]]], items: Iterable[Item]) -> list[Tile]:
        """As many at once as keep the threads busy. An error ends the others."""
        turns = asyncio.Semaphore(min(self.service.builds.threads, 4))

        async def in_turn(item: Item) -> list[Tile]:
            async with turns:
                return await make(item)

        tasks = [asyncio.create_task(in_turn(item)) for item in items]
        try:
            return [tile for tiles in await asyncio.gather(*tasks) for tile in tiles]
        finally:
            for task in tasks:
                task.cancel()


def _bounds_of(tiles: Iterable[Tile | None]) -> list[Bounds]:
    return [tile.bounds for tile in tiles if tile]


def _parent(region: Region, own: Tile | None, children: list[Tile]) -> list[Tile]:
    """The region's tile, or none if it would be empty.

    It has only children where coarse samples miss thin things.
    """
    if not children:
        return [own] if own else []
    bounds = Bounds.around(_bounds_of([own, *children]))
    own = own or Tile(bounds, GEOMETRIC_ERRORS[region.level], origin_cell=region.origin_cell)
    return [own._replace(bounds=bounds, children=children)]
