import numpy as np
import pytest

from chunkserve.formats.patch import encode_patch
from tests.support.patches import apply_patch


def patched(old, new):
    content = encode_patch(np.ascontiguousarray(old), np.ascontiguousarray(new)).tobytes()
    result, rest = apply_patch(old, content)
    assert (result.tolist(), rest) == (new.tolist(), b"")
    return content


@pytest.mark.parametrize("planes", [8, 13])
def test_a_patch_is_exact_for_faces_that_repeat_move_or_are_missing(planes):
    random = np.random.default_rng(planes)
    for _ in range(500):
        kinds = random.integers(256, size=(planes, random.integers(1, 20)), dtype=np.uint8)
        old, new = (kinds[:, random.integers(kinds.shape[1], size=random.integers(12))] for _ in range(2))
        patched(old, new)


def test_a_patch_holds_only_the_faces_that_came_or_moved():
    old = np.random.default_rng(0).integers(256, size=(13, 40_000), dtype=np.uint8)
    assert patched(old, old) == b"\0"
    relit = old.copy()
    relit[12, 30_000] ^= 1
    assert len(patched(old, relit)) == 1 + 5 + 13
    for order in ([*range(1, 40_000), 0], [39_999, *range(39_999)]):
        assert len(patched(old, old[:, order])) <= 1 + 2 * 5 + 13
