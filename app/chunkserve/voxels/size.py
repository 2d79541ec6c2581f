"""How far a world reaches along x and z before it repeats, and the keys that follow from that."""

from typing import NamedTuple

from chunkserve.voxels.coordinates import CHUNK_SIZE, Vector
from chunkserve_storage.keys import pack_key, unpack_key

MIN_SIZE_CELLS, MAX_SIZE_CELLS = 256, 1 << 20


class WorldSize(NamedTuple):
    """The distance along x and z after which a world repeats."""

    cells: int = 4096  # a power of two

    @property
    def chunks(self) -> int:
        return self.cells // CHUNK_SIZE

    def wrap_chunk(self, chunk: Vector) -> Vector:
        """The same chunk with x and z from 0 up."""
        (x, y, z), chunks = chunk, self.chunks
        return x % chunks, y, z % chunks

    def key_of(self, chunk: Vector) -> int:
        """The key that a chunk is stored under. Its y counts modulo 256."""
        x, y, z = self.wrap_chunk(chunk)
        return pack_key(x, y & 255, z)


def chunk_of_key(key: int) -> Vector:
    """The wrapped chunk that a key stands for, with y as a signed byte."""
    x, y, z = unpack_key(key)
    return x, (y ^ 128) - 128, z
