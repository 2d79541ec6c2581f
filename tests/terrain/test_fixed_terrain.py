"""Stored worlds rely on these hashes. If one changes, the generator has broken them."""

import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from chunkserve.voxels.coordinates import Grid
from tests.support.terrains import custom, layer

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


# Not the presets, which may change: a world keeps its own copy of them.
EVERY_FEATURE = {
    "slopes": True,
    "values": {
        "warp": "9 * noise(x, y, z, size=33.3, seed=2)",
        "hills": "25 * noise(x, z, size=300, octaves=6) + 12 * image('a.png', x / 7, z / 7)",
        "land": "hills + 14 * noise(x, y * 1.5, z, octaves=3) + 5 * noise(x + warp, y + warp, z, size=20)",
    },
    "layers": [
        layer("stone", "y < land or abs(y - 40) < mix(-2, 3, smoothstep(0, 0.5, noise(x, z, size=25)))"),
        layer("grass", "depth <= floor(2 * random(x, z))", ["stone"]),
        layer("brick", "random(x, y, z, seed=1) < 0.02 or (y + sqrt(abs(x))) % 9 // 1 == 0", ["stone"]),
        layer("sea", "y < clamp(z, -9, -3)", ["air"]),
    ],
    "structures": [
        {"model": ["a", "b"], "spacing": 11, "chance": 0.7, "turn": True, "sink": 1, "level_within": 3}
    ],
}
CUSTOM_HASHES = {
    (256, 0): "d2336843945041550c0043148dd3d190",
    (4096, 7): "3556e5c4b9ac50ad9d41f3edf5694ac5",
    (2**20, -123456789012): "4c3191e779ba38af413933326f4119d8",
}


@pytest.mark.parametrize(("size", "seed"), CUSTOM_HASHES)
def test_custom_chunks_made_in_any_order_on_any_thread_match_fixed_hashes(size, seed):
    numbers = np.arange(60, dtype=np.uint32).reshape(3, 5, 4)
    models = {"a": 1 | numbers % 24 << 8 | numbers % 3 << 16, "b": np.full((2, 1, 6), 0x11110001, np.uint32)}
    generator, half = custom(EVERY_FEATURE | {"size": size}, seed, models=models), size // 32
    places = [0, 5, half - 1, half, 2 * half - 1]
    chunks = [(x, y, z) for x in places for y in range(-3, 4) for z in places]
    shuffled = random.sample(chunks, len(chunks))
    with ThreadPoolExecutor(4) as threads:
        cells = dict(zip(shuffled, threads.map(generator.sample, map(Grid.of_chunk, shuffled)), strict=True))
    assert (
        hashlib.sha256(np.stack([cells[chunk] for chunk in chunks])).hexdigest()[:32]
        == CUSTOM_HASHES[size, seed]
    )
