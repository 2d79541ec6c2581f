"""The resources for one region's mesh and for the view around a player."""

import asyncio
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import orjson

from chunkserve.formats.encoded import Encoded, Piece
from chunkserve.formats.glb import Measured, encode_glb, measure_regions
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.formats.mesh_json import mesh_json_pieces
from chunkserve.formats.quads import encode_quads
from chunkserve.lod.regions import Region
from chunkserve.lod.view import ViewOptions, plan_view, view_box
from chunkserve.meshes.deep import dropped_regions
from chunkserve.meshes.gathering import MAX_FACES, Gathered, gather, region_stamps
from chunkserve.meshes.listing import listing_entries, omitted_entries, view_query
from chunkserve.meshes.naming import empty_mesh
from chunkserve.meshes.options import MeshFormat
from chunkserve.service.resource import Rendered, Resource, make_stamp, short_hash
from chunkserve.service.service import Service
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.snapshot import Snapshot

MAX_JSON_FACES = 1_000_000
# What an encoder keeps for each region, beside its faces.
_DESCRIPTION_BYTES = 2000


@dataclass(frozen=True)
class MeshResource(Resource):
    """One region's mesh, in one format."""

    region: Region
    options: MeshOptions
    format: str

    def stamp(self, snapshot: Snapshot) -> bytes:
        stamps = region_stamps(snapshot, np.array([self.region]), self.options)
        return make_stamp(snapshot, "region", stamps.tobytes())

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        regions, limit = np.array([self.region]), _max_faces(self.format)
        gathered = await gather(
            service, snapshot, regions, self.options, empty=True, max_faces=limit, may_omit=False
        )
        for _, damage in gathered.damaged:
            raise damage
        meshes = gathered.meshes or [PlacedMesh(self.region, empty_mesh(self.region.level, self.options))]
        options, palette = self.options, snapshot.palette
        if self.format == "glb":
            body = await service.builds.run(
                lambda: encode_glb(meshes, palette, options, translated=False, linked=True)
            )
        elif self.format == "json":
            body = Encoded(None, lambda: mesh_json_pieces(meshes[0], palette.shapes, options))
        else:
            body = encode_quads(meshes, options)
        return _rendered(body, gathered, meshes[0].mesh.etag)


@dataclass(frozen=True)
class ViewResource(Resource):
    """The meshes of all the regions around a player, in one format, or a listing of them."""

    player_chunk: Vector
    view: ViewOptions
    options: MeshOptions
    format: str
    listing_only: bool = False
    empty: bool = False
    prefix: str = ""

    def stamp(self, snapshot: Snapshot) -> bytes:
        return make_stamp(snapshot, "view", snapshot.stamp(view_box(self.player_chunk, self.view)))

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        regions = plan_view(self.player_chunk, self.view)
        if self.view.drops_caves:
            regions = regions[~await dropped_regions(snapshot, regions, self.player_chunk, self.view)]
        max_faces = None if self.listing_only else _max_faces(self.format)
        gathered = await gather(
            service, snapshot, regions, self.options, empty=self.empty, max_faces=max_faces
        )
        measured = await self._measure(service, snapshot, gathered.meshes)
        body = await service.builds.run(lambda: self._encode(snapshot, gathered, measured), bulk=True)
        service.keep_generated(snapshot, regions)
        names = (region.id.encode() + mesh.etag for region, mesh in (*gathered.meshes, *gathered.too_dense))
        return _rendered(body, gathered, short_hash(repr(self).encode() + b"".join(names)))

    async def _measure(
        self, service: Service, snapshot: Snapshot, meshes: list[PlacedMesh]
    ) -> dict[Region, Measured]:
        if self.format != "glb" or self.options.compact:
            return {}
        builds, measure = (
            service.builds,
            functools.partial(measure_regions, palette=snapshot.palette, options=self.options),
        )
        shares = [meshes[first :: builds.threads] for first in range(min(builds.threads, len(meshes)))]
        found = await asyncio.gather(
            *(builds.run(functools.partial(measure, share), bulk=True) for share in shares)
        )
        return {region: measured for share in found for region, measured in share.items()}

    def _encode(self, snapshot: Snapshot, gathered: Gathered, measured: dict[Region, Measured]) -> Encoded:
        meshes, options, shapes = gathered.meshes, self.options, snapshot.palette.shapes
        if self.format == "glb":
            return encode_glb(meshes, snapshot.palette, options, measured=measured)
        if self.format == "quads":
            return encode_quads(meshes, options)
        head = self._listing_head(gathered)
        entries = list(map(listing_entries(snapshot.size, options, self.prefix), meshes))
        if self.listing_only:
            return Encoded.of(orjson.dumps(head | {"regions": entries}))

        def pieces() -> Iterator[Piece]:
            yield orjson.dumps(head)[:-1] + b',"regions":['
            for index, (entry, placed) in enumerate(zip(entries, meshes, strict=True)):
                yield (b"," if index else b"") + orjson.dumps(entry)[:-1] + b',"mesh":'
                yield from mesh_json_pieces(placed, shapes, options)
                yield b"}"
            yield b"]}"

        return Encoded(None, pieces)

    def _listing_head(self, gathered: Gathered) -> dict[str, Any]:
        path = self.prefix + "/v1/lod/{}/{}/{}".format(*self.player_chunk)
        query = view_query(self.view, self.options, self.empty)
        links = {"self": path + query} | {name: f"{path}.{name}{query}" for name in get_args(MeshFormat)}
        omitted = omitted_entries(gathered)
        return {"player": self.player_chunk, "links": links} | ({"omitted": omitted} if omitted else {})


def _max_faces(format: str) -> int:
    return MAX_JSON_FACES if format == "json" else MAX_FACES


def _rendered(body: Encoded, gathered: Gathered, etag: bytes) -> Rendered:
    return Rendered(
        body,
        held_bytes=body.held_bytes + sum(len(mesh.block) + _DESCRIPTION_BYTES for _, mesh in gathered.meshes),
        omitted=tuple(region.id for region, _ in (*gathered.damaged, *gathered.too_dense)),
        etag=etag,
        is_lasting=not gathered.damaged,
        face_count=sum(mesh.drawn_faces for _, mesh in gathered.meshes),
    )
