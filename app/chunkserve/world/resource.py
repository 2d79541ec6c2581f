"""What a valid request asks for, and what it gets."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from chunkserve.formats.encoded import Encoded
from chunkserve.world.service import Service
from chunkserve.world.snapshot import Snapshot

MEDIA_TYPES = {
    "glb": "model/gltf-binary",
    "json": "application/json",
    "quads": "application/vnd.chunkserve.quads",
    "bytes": "application/octet-stream",
    "lz4": "application/x-lz4",
    "png": "image/png",
}
_COMPRESSED_FORMATS = {"quads", "lz4", "png"}


class Rendered(NamedTuple):
    body: Encoded
    # What the body keeps alive while it can still be asked for its pieces.
    held_bytes: int = 0
    # Ids of regions that were left out, because a chunk that they need is damaged.
    omitted: tuple[str, ...] = ()
    face_count: int = 0


class Resource(ABC):
    """Subclasses are frozen dataclasses, so equal requests have the same `repr`."""

    format: str

    @abstractmethod
    def etag(self, snapshot: Snapshot) -> bytes:
        """Changes whenever the body would. It builds nothing and reads no chunk."""

    @abstractmethod
    async def render(self, service: Service, snapshot: Snapshot) -> Rendered: ...

    @property
    def compressible(self) -> bool:
        return self.format not in _COMPRESSED_FORMATS
