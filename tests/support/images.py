"""Chunk images and documents for tests of stores, which never look inside them."""

import random

from storage.store import IMAGE_BYTES

DOCUMENTS = {"world.toml": b"seed = 1\n", "secret": b"hush"}


def image(seed):
    return random.Random(seed).randbytes(64) * (IMAGE_BYTES // 64)
