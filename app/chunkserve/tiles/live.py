"""The tilesets that a server gives. Each is made when it is asked for, from the meshes that views use."""

from dataclasses import dataclass

from chunkserve.errors import NotFound
from chunkserve.formats.encoded import Encoded
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.lod.regions import MAX_LEVEL, Region
from chunkserve.meshes.listing import mesh_query, mesh_url
from chunkserve.runtime.allowance import Allowance
from chunkserve.service.resource import Rendered, Resource, make_stamp, short_hash
from chunkserve.service.service import Service
from chunkserve.tiles.bounds import Bounds
from chunkserve.tiles.document import GEOMETRIC_ERRORS, Tile, encode_tileset, mesh_tile, root_tile
from chunkserve.tiles.lattice import cells_of, regions_in, whole_world
from chunkserve.tiles.tree import Tree, stamp_of_columns
from chunkserve.voxels.boxes import common_box
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.store import Damaged

# Far more than views have, since a client asks for dozens at once and does not ask again after a refusal.
_TILESET_BUILDS = Allowance(512, "waiting tilesets")


@dataclass(frozen=True)
class TilesetResource(Resource):
    """One tileset of a live world."""

    # What it lies below; nothing for the whole world's.
    region: Region | None
    options: MeshOptions
    prefix: str
    format: str = "json"

    def stamp(self, snapshot: Snapshot) -> bytes:
        if self.region is None or self.region.level > MAX_LEVEL:
            return make_stamp(snapshot, "tileset", snapshot.edits.total_stamp())
        return make_stamp(snapshot, "tileset", stamp_of_columns(snapshot, cells_of(self.region)))

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        tree = _LiveTree(service, whole_world(snapshot.size), self.options)
        async with _TILESET_BUILDS.taken():
            root = await (tree.root_below(snapshot, self.region) if self.region else tree.root(snapshot))
        content = encode_tileset(root, below=self.region, base=self.prefix)
        omitted = tuple(sorted(set(tree.omitted)))
        return Rendered(
            Encoded.of(content), len(content), omitted, etag=short_hash(content), is_lasting=not omitted
        )


class _LiveTree(Tree):
    def __init__(self, service: Service, area: Box, options: MeshOptions) -> None:
        super().__init__(service, area, options)
        self.omitted: list[str] = []

    def tile_of_mesh(self, snapshot: Snapshot, placed: PlacedMesh) -> Tile:
        region, mesh = placed
        return mesh_tile(placed, mesh_url(region, snapshot.size, self.options, mesh.etag))

    async def link(self, snapshot: Snapshot, region: Region, bounds: Bounds, own: Tile | None) -> Tile:
        uri = f"/v1/tilesets/{region.id}.json{mesh_query(self.options._replace(skirts=False))}"
        return Tile(bounds, GEOMETRIC_ERRORS[region.level], uri)

    def leave_out(self, region: Region, damage: Damaged) -> None:
        self.omitted.append(region.id)

    async def root_below(self, snapshot: Snapshot, region: Region) -> Tile:
        """The root of the tileset below a region, with the box and the error of the tile that links to it.

        With a tighter box a client might refine that tile but not this one, which has nothing to draw.
        """
        if region not in regions_in(region.level, common_box(cells_of(region), self.area)):
            raise NotFound(f"this world's tileset has no tile {region.id}; start at /v1/tileset.json")
        children = await self.tiles_below(snapshot, region)
        bounds = [child.bounds for child in children]
        if link := await self._bounds_of_link(snapshot, region):
            bounds.append(link)
        return (
            Tile(Bounds.around(bounds), GEOMETRIC_ERRORS[region.level], children=children)
            if bounds
            else root_tile([])
        )

    async def _bounds_of_link(self, snapshot: Snapshot, region: Region) -> Bounds | None:
        if region.level > MAX_LEVEL:
            return await self.group_bounds(snapshot, region)
        tiles = await self.column_tiles(snapshot, common_box(cells_of(region), self.area))
        return tiles[0].bounds if tiles else None
