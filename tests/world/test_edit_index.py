import numpy as np
import pytest

from chunkserve.runtime.cache import ByteCache
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.size import WorldSize
from chunkserve.world.edit_index import EditIndex


def total(digests):
    return np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2).sum(axis=0).tobytes()


@pytest.mark.parametrize("size", [WorldSize(256), WorldSize(), WorldSize(1 << 20)], ids=str)
def test_the_index_finds_what_a_dictionary_does_across_the_wrap(size, monkeypatch):
    monkeypatch.setattr("chunkserve.world.edit_index.MAX_RECENT_CHUNKS", 60)
    rng, index, model = np.random.default_rng(0), EditIndex(size), {}

    def edited_in(low, high):
        spanned = np.mgrid[tuple(map(slice, low, np.add(high, 1)))].reshape(3, -1).T.tolist()
        found = {(x, y, z): model.get(size.key_of((x, y, z))) for x, y, z in spanned if -128 <= y < 128}
        return {chunk: digest for chunk, digest in found.items() if digest}

    for _ in range(30):
        chunks = rng.integers(-4, 4, (25, 3)) + [0, 1, 0] * rng.choice([-124, 0, 124], (25, 1))
        changes = {
            size.key_of(chunk): rng.bytes(16) if rng.random() < 0.8 else None for chunk in chunks.tolist()
        }
        index = index.updated(changes)
        model = {key: digest for key, digest in (model | changes).items() if digest}
        assert (sorted(index.keys().tolist()), len(index)) == (sorted(model), len(model))
        assert index.total_stamp() == total(model.values())

        low = rng.integers(-80, 40, 3) + rng.integers(-1, 2) * np.array([size.cells, 2048, -2 * size.cells])
        high = low + rng.integers(0, 300, 3)
        box, expected = Box(tuple(low.tolist()), tuple(high.tolist())), edited_in(low // 16, high // 16)
        assert {
            tuple(at.tolist()): digest.tobytes() for at, digest in zip(*index.chunks_in(box), strict=True)
        } == expected
        assert index.stamps(np.array([box]).reshape(1, 6)).tobytes() == total(expected.values())
        bricks = {
            tuple(at.tolist()): stamp.tobytes() for at, stamp in zip(*index.bricks_in(box), strict=True)
        }
        assert bricks.keys() >= {tuple(along // 8 for along in chunk) for chunk in expected}
        for brick, stamp in list(bricks.items())[:2]:
            assert stamp == total(edited_in(np.multiply(brick, 8), np.multiply(brick, 8) + 7).values())
    whole_height = np.array([[-32, -2048, 0, 15, 2047, 31]])
    assert index.stamps(whole_height).tobytes() == total(edited_in((-2, -128, 0), (0, 127, 1)).values())


@pytest.mark.parametrize("size", [WorldSize(256), WorldSize(1 << 20)], ids=str)
def test_bricks_are_found_however_far_apart_they_are_in_a_box_of_three_worlds(size):
    rng, around = np.random.default_rng(1), size.chunks // 8
    chunks = np.column_stack([rng.integers(0, 20, 60), np.zeros(60, int), rng.integers(0, size.chunks, 60)])
    wrapped = {size.wrap_chunk(chunk) for chunk in chunks.tolist()}
    index = EditIndex(size).updated({size.key_of(chunk): rng.bytes(16) for chunk in wrapped})
    places, _ = index.bricks_in(Box((0, 0, -size.cells), (size.cells - 1, 0, 2 * size.cells - 1)))
    expected = {(x // 8, 0, z // 8 + lap * around) for x, _, z in wrapped for lap in (-1, 0, 1)}
    assert list(map(tuple, places.tolist())) == sorted(expected)


def test_a_cache_keeps_what_was_used_last_within_its_bytes():
    cache = ByteCache(35_000)
    for key in "abc":
        cache.put(key, key, 10_000)
    cache.get("a")
    cache.put("d", "d", 10_000)
    cache.put("too large", "", 40_000)
    assert [cache.get(key) for key in ("a", "b", "c", "d", "too large")] == ["a", None, "c", "d", None]
    assert cache.used_bytes <= 35_000
