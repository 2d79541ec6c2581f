"""What a valid request asks for, and what it gets."""

import hashlib
from abc import ABC, abstractmethod
from typing import NamedTuple

from chunkserve.formats.encoded import Encoded
from chunkserve.formats.mesh import ENCODER_VERSION
from chunkserve.service.service import Service
from chunkserve.world.snapshot import Snapshot

ETAG_BYTES = 8
MEDIA_TYPES = {
    "glb": "model/gltf-binary",
    "json": "application/json",
    "quads": "application/vnd.chunkserve.quads",
    "bytes": "application/octet-stream",
    "lz4": "application/x-lz4",
    "png": "image/png",
}
_COMPRESSED_FORMATS = {"lz4", "png"}


class Rendered(NamedTuple):
    """A resource's body, with what a cache must know of it."""

    body: Encoded
    # What the body keeps alive while it can still be asked for its pieces.
    held_bytes: int = 0
    # Ids of regions that were left out: too dense, or in need of a damaged chunk.
    omitted: tuple[str, ...] = ()
    face_count: int = 0
    # Named by its content, if that can stay the same under another stamp.
    etag: bytes | None = None
    # Whether the same stamp will give the same body, which is not so if a damaged file is put back.
    is_lasting: bool = True


def make_stamp(snapshot: Snapshot, request: str, edits_stamp: bytes) -> bytes:
    return short_hash(snapshot.fingerprint + request.encode() + edits_stamp)


def short_hash(content: bytes) -> bytes:
    return hashlib.sha256(b"%d %b" % (ENCODER_VERSION, content)).digest()[:ETAG_BYTES]


class Resource(ABC):
    """Something that a GET request can ask for. Each kind is a frozen dataclass, named by its `repr`."""

    format: str

    @abstractmethod
    def stamp(self, snapshot: Snapshot) -> bytes:
        """Keys the cache, so it changes whenever the body might. It builds nothing and reads no chunk."""

    @abstractmethod
    async def render(self, service: Service, snapshot: Snapshot) -> Rendered: ...

    @property
    def compressible(self) -> bool:
        return self.format not in _COMPRESSED_FORMATS
