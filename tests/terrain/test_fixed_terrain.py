"""Stored worlds rely on these hashes. If one changes, the generator has broken them."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from chunkserve.voxels.coordinates import Grid

CHUNKS = [(x, y, z) for x in range(0, 256, 17) for y in range(-4, 12) for z in range(0, 256, 23)]
HASHES = {
    ("classic", 0): "2ac78976163b8c63b719103455f7e4fa",
    ("landscape", 0): "998bacc90fd597dcf3cb77bd3afb6f92",
    ("landscape", -123456789012): "c18f5a064616296987db063854723930",
}


@pytest.mark.parametrize(("generator", "seed"), HASHES)
def test_chunks_made_in_any_order_on_any_thread_match_fixed_hashes(new_world, generator, seed):
    snapshot = new_world(generator=generator, seed=seed).snapshot()
    shuffled = random.sample(CHUNKS, len(CHUNKS))
    with ThreadPoolExecutor(4) as threads:
        images = dict(zip(shuffled, threads.map(snapshot.chunk, shuffled), strict=True))
    assert (
        hashlib.sha256(b"".join(images[chunk] for chunk in CHUNKS)).hexdigest()[:32]
        == HASHES[generator, seed]
    )


@pytest.mark.parametrize("generator", ["classic", "landscape"])
def test_x_and_z_wrap(new_world, generator):
    snapshot = new_world(generator=generator).snapshot()
    stacks = [snapshot.sample(Grid((16 * x, -32, 16 * x), (16, 96, 16))).tobytes() for x in (-1, 255, 511, 0)]
    assert stacks[0] == stacks[1] == stacks[2] != stacks[3]
