"""The resources for one chunk and for one cell."""

from dataclasses import dataclass

import numpy as np
import orjson

from chunkserve.formats.encoded import Encoded
from chunkserve.service.resource import Rendered, Resource, make_stamp
from chunkserve.service.service import Service
from chunkserve.voxels.cell import describe_cell, is_shaped
from chunkserve.voxels.cell_bytes import sides_in
from chunkserve.voxels.coordinates import Grid, Vector
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.chunk_files import encode
from chunkserve_storage.keys import key_name


@dataclass(frozen=True)
class ChunkResource(Resource):
    """One chunk: its raw bytes, those as LZ4, or a description in JSON."""

    chunk: Vector
    format: str
    prefix: str = ""

    def stamp(self, snapshot: Snapshot) -> bytes:
        return make_stamp(snapshot, f"{self._key(snapshot)} {self.format}", self._digest(snapshot))

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        return Rendered(Encoded.of(await service.builds.run(lambda: self._encode(service, snapshot))))

    def _key(self, snapshot: Snapshot) -> int:
        return snapshot.size.key_of(self.chunk)

    def _digest(self, snapshot: Snapshot) -> bytes:
        return snapshot.stamp(Grid.of_chunk(chunk_of_key(self._key(snapshot))).box)

    def _encode(self, service: Service, snapshot: Snapshot) -> bytes:
        x, y, z = chunk = chunk_of_key(self._key(snapshot))
        raw = service.read_chunk(snapshot, chunk)
        if self.format != "json":
            return encode(raw) if self.format == "lz4" else raw
        # Each prism is half a cell, and a shape is a whole cell of its material.
        cells = np.frombuffer(raw, np.uint32)
        sides = sides_in(cells)
        prisms = np.bincount(np.where(is_shaped(cells)[:, None], sides[:, :1], sides).ravel())
        counts = {
            snapshot.palette.name_of(material): count / 2 for material, count in enumerate(prisms.tolist())
        }
        path = f"{self.prefix}/v1/chunks/{x}/{y}/{z}"
        return orjson.dumps(
            {
                "key": key_name(self._key(snapshot)),
                "chunk": chunk,
                "edited": any(self._digest(snapshot)),
                "materials": {
                    name: count if count % 1 else int(count) for name, count in counts.items() if count
                },
                "links": {
                    "bytes": f"{path}.bytes",
                    "lz4": f"{path}.lz4",
                    "mesh": f"{self.prefix}/v1/meshes/0/{x}/{y}/{z}.glb",
                },
            }
        )


@dataclass(frozen=True)
class CellResource(Resource):
    """The four bytes of one cell, as JSON."""

    cell: Vector
    format: str = "json"

    def stamp(self, snapshot: Snapshot) -> bytes:
        return make_stamp(snapshot, repr(self), snapshot.stamp(Grid(self.cell, (1, 1, 1)).box))

    async def render(self, service: Service, snapshot: Snapshot) -> Rendered:
        cells = await service.builds.run(lambda: snapshot.sample(Grid(self.cell, (1, 1, 1))))
        return Rendered(Encoded.of(orjson.dumps(describe_cell(cells.item()))))
