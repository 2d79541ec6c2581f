"""Raw chunks and documents for tests of stores, which never look inside them."""

import random

from chunkserve_storage.store import CHUNK_BYTES

DOCUMENTS = {"world.toml": b"seed = 1\n", "secret": b"hush"}


def raw(seed):
    return random.Random(seed).randbytes(64) * (CHUNK_BYTES // 64)
