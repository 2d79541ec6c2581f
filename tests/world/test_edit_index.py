import numpy as np

from chunkserve.runtime.cache import ByteCache
from chunkserve.voxels.coordinates import Box, key_of
from chunkserve.world.edit_index import EditIndex


def test_the_index_finds_what_a_dictionary_does_across_the_wrap():
    rng, index, model = np.random.default_rng(0), EditIndex(), {}
    for _ in range(30):
        chunks = rng.integers(-4, 4, (25, 3)) + [0, 1, 0] * rng.choice([-124, 0, 124], (25, 1))
        changes = {key_of(chunk): rng.bytes(16) if rng.random() < 0.8 else None for chunk in chunks.tolist()}
        index, model = (
            index.updated(changes),
            {key: digest for key, digest in (model | changes).items() if digest},
        )
        assert sorted(index.keys().tolist()) == sorted(model)

        low = rng.integers(-80, 40, 3) + rng.choice([-2048, 0, 2048]) * np.array([2, 1, -4])
        box = Box(tuple(low.tolist()), tuple((low + rng.integers(0, 120, 3)).tolist()))
        spanned = (
            np.mgrid[tuple(slice(a // 16, b // 16 + 1) for a, b in zip(*box, strict=True))].reshape(3, -1).T
        )
        expected = {
            (x, y, z): model[key_of((x, y, z))]
            for x, y, z in spanned.tolist()
            if -128 <= y < 128 and key_of((x, y, z)) in model
        }
        assert {
            (x, y, z): index.digest(number) for x, y, z, number in index.chunks_in(box).tolist()
        } == expected
        stamp = np.frombuffer(b"".join(expected.values()), "<u8").reshape(-1, 2).sum(axis=0)
        assert (index.stamps(np.array([box]).reshape(1, 6)) == stamp).all()


def test_a_cache_keeps_what_was_used_last_within_its_bytes():
    cache = ByteCache(35_000)
    for key in "abc":
        cache.put(key, key, 10_000)
    cache.get("a")
    cache.put("d", "d", 10_000)
    cache.put("too large", "", 40_000)
    assert [cache.get(key) for key in ("a", "b", "c", "d", "too large")] == ["a", None, "c", "d", None]
    assert cache.used_bytes <= 35_000
