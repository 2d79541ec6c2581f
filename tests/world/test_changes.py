"""What is found of changed cells, against plain NumPy."""

from collections import Counter

import numpy as np
import pytest

from chunkserve.formats.compression import zstd
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.chunk_changes import Block

CHUNKS = [(-3, 5, 2), (0, -128, 7), (9, 0, -1)]


@pytest.mark.parametrize(
    ("share", "bits"), [(0.001, 0xFFFFFFFF), (0.3, 0x0301FFFF), (0.99, 0xFFFF), (1, 0xFFFFFFFF)]
)
def test_changed_cells_are_found_bounded_counted_and_laid_out(share, bits):
    rng = np.random.default_rng(0)
    before, other = rng.integers(0, 1 << 32, (2, 3, 16, 16, 16), np.uint32) & bits
    after = np.where(rng.random(before.shape) < share, other, before)
    after[1] = before[1]
    differs = before != after
    old, new = before[differs], after[differs]
    cells = np.array(
        [np.multiply(CHUNKS[number], 16) + np.array([x, y, z]) for number, x, z, y in np.argwhere(differs)]
    )

    changes = ChangedCells(zip(CHUNKS, before, after, strict=True))

    assert (len(changes), [change.chunk for change in changes.chunks]) == (len(cells), CHUNKS[::2])
    assert np.array_equal(np.concatenate([change.positions() for change in changes.chunks]), cells)
    assert np.array_equal(np.concatenate([change.before for change in changes.chunks]), old)
    assert np.array_equal(np.concatenate([change.after for change in changes.chunks]), new)
    assert changes.box() == (tuple(cells.min(axis=0)), tuple(cells.max(axis=0)))
    old_sides, new_sides = (packed[:, None].view(np.uint8)[:, 2:].tolist() for packed in (old, new))
    are_shaped = (both := np.array([old, new])) & 0x8000 > 0
    kinds = zip(map(tuple, old_sides), map(tuple, new_sides), *are_shaped.tolist(), strict=True)
    assert changes.sides == Counter(kinds)
    used = {*np.unique([old_sides, new_sides]).tolist(), *(256 + both[are_shaped] % 256).tolist()}
    assert changes.material_bits() == sum(1 << each for each in used)
    assert isinstance(changes.parts[0], Block) == (share > 0.001)
    if share > 0.001:
        planes = [chunks[0][differs[0]][:, None].view(np.uint8).T.tobytes() for chunks in (before, after)]
        assert zstd.decompress(changes.parts[0].frame) == b"".join(
            [np.packbits(differs[0]).tobytes(), *planes]
        )
