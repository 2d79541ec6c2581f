"""The process's one budget for memory. Each world takes a section of each share of the caches.

Shares keep one kind of entry from pushing out another: a horizon's surveys would evict every mesh.
"""

from typing import Any

from chunkserve.runtime.allowance import Allowance
from chunkserve.runtime.cache import MIB, ByteCache

CACHE_BYTES = 256 * MIB

_shares: list[ByteCache[Any]] = []


def _share(capacity_bytes: int) -> ByteCache[Any]:
    _shares.append(ByteCache(capacity_bytes))
    return _shares[-1]


CHUNKS = _share(32 * MIB)
DATA = _share(16 * MIB)
BRICKS = _share(32 * MIB)
GROUND = _share(32 * MIB)
SURVEYS = _share(16 * MIB)
LIGHT = _share(16 * MIB)
STEPS = _share(8 * MIB)
# Meshes and whole answers get what is left.
ANSWERS = _share(CACHE_BYTES - sum(share.capacity_bytes for share in _shares))

# Beside the caches.
STREAMS = Allowance(448 * MIB, "bytes of streams", room_for=32)
DOWNLOADS = Allowance(256 * MIB, "bytes of downloads", room_for=4)


def drop_ownerless() -> None:
    for share in _shares:
        share.drop_ownerless()


def used_bytes() -> int:
    return sum(share.used_bytes for share in _shares)
