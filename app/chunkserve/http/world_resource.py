"""What a client asks first: the world's settings, palette, limits and spawn."""

from dataclasses import dataclass

import orjson

from chunkserve.formats.encoded import Encoded
from chunkserve.http.limits import LIMITS
from chunkserve.resources.spawn import find_spawn, stored_spawn
from chunkserve.resources.textures import palette_members
from chunkserve.service.resource import Rendered, Resource, make_stamp
from chunkserve.service.service import Service
from chunkserve.voxels.coordinates import chunk_of
from chunkserve.world.snapshot import Snapshot


@dataclass(frozen=True)
class WorldResource(Resource):
    """The answer of `/v1/world`."""

    prefix: str = ""
    format: str = "json"

    def stamp(self, snapshot: Snapshot) -> bytes:
        # Two worlds made alike may be at the same revision with other edits, and so another spawn.
        return make_stamp(snapshot, f"world {snapshot.revision} {LIMITS}", snapshot.edits.total_stamp())

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        config = service.world.config
        cell = await service.builds.run(lambda: stored_spawn(service.world.store) or find_spawn(snapshot))
        chunk = chunk_of(cell)
        document = {
            "seed": config.seed,
            "generator": config.generator,
            "settings": config.model_dump().get(config.generator) or {},
            "revision": snapshot.revision,
            "spawn": {
                "cell": cell,
                "chunk": chunk,
                "url": self.prefix + "/v1/lod/{}/{}/{}.glb".format(*chunk),
            },
            **palette_members(snapshot.palette, self.prefix),
            "limits": {"wrap_cells": snapshot.size.cells} | LIMITS,
        }
        return Rendered(Encoded.of(orjson.dumps(document)))
