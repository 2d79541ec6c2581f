"""The kernels on changed cells, against plain NumPy."""

from collections import Counter

import numpy as np
import pytest

from chunkserve.voxels.differences import count_sides, find_bounds, find_differences, lay_out_planes


@pytest.mark.parametrize(("share", "bits"), [(0.001, 0xFFFFFFFF), (0.3, 0x0301FFFF), (1, 0xFFFFFFFF)])
def test_changed_cells_are_found_bounded_counted_and_laid_out(share, bits):
    rng = np.random.default_rng(0)
    before, other = rng.integers(0, 1 << 32, (2, 16, 16, 16), np.uint32) & bits
    after = np.where(rng.random(before.shape) < share, other, before)
    differs = before != after
    indices, old, new = find_differences(before, after)
    assert indices.tolist() == np.flatnonzero(differs).tolist()
    assert (old.tolist(), new.tolist()) == (before[differs].tolist(), after[differs].tolist())
    cells = np.argwhere(differs)[:, [0, 2, 1]]
    assert repr(find_bounds(indices)) == repr((*cells.min(axis=0).tolist(), *cells.max(axis=0).tolist()))
    assert dict(count_sides(old, new).tolist()) == Counter((old >> 16 | new >> 16 << 16).tolist())
    planes = [packed[:, None].view(np.uint8).T.tobytes() for packed in (old, new)]
    assert lay_out_planes(indices, old, new).tobytes() == b"".join([np.packbits(differs).tobytes(), *planes])
