import io
import json
import zipfile

import numpy as np
import pytest

from chunkserve.errors import Problem
from chunkserve.formats.clip import Clip, encode_clip, read_clip
from chunkserve.voxels.cell_bytes import pack_cells, unpack_cells
from chunkserve.voxels.palette import Palette

CELLS = np.random.default_rng(0).integers(0, (256, 24, 3, 4), (3, 4, 5, 4), np.uint8)
GOLD = {"id": 1, "name": "gold", "color": "#e8c547"}


def saved(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file


def test_numpy_reads_the_cells_and_only_the_entries_that_they_use():
    with np.load(io.BytesIO(encode_clip(Clip.of(pack_cells(CELLS), Palette())))) as arrays:
        assert np.array_equal(arrays["cells"], CELLS)
        assert [entry["name"] for entry in json.loads(arrays["palette"].item())] == ["grass", "dirt", "stone"]


@pytest.mark.parametrize("order", "CF")
def test_a_clip_that_numpy_wrote_is_read(order):
    clip = read_clip(saved(cells=np.asarray(CELLS, order=order), palette=json.dumps([GOLD])))
    assert np.array_equal(unpack_cells(clip.cells), CELLS)
    assert [material.name for material in clip.materials] == ["gold"]
    assert read_clip(saved(cells=CELLS)).materials is None


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": CELLS}, "and this file has arr_0"),
        ({"cells": CELLS, "pallete": "[]"}, "and this file has cells, pallete"),
        ({"cells": CELLS.astype(int)}, "must be uint8 .* not int64"),
        ({"cells": CELLS[..., 0]}, r"not uint8 with \(3, 4, 5\)"),
        ({"cells": CELLS[:0]}, r"not uint8 with \(0, 4, 5, 4\)"),
        ({"cells": np.full((1, 1, 2, 4), 24, np.uint8)}, "cell 0,0,0 has a rotation of 24"),
        ({"cells": CELLS, "palette": [GOLD]}, "one string of JSON"),
        ({"cells": CELLS, "palette": "["}, "palette: Invalid JSON"),
        ({"cells": CELLS, "palette": json.dumps([{"id": 1, "name": "a"}])}, "palette.0.color is missing"),
        ({"cells": CELLS, "palette": json.dumps([GOLD | {"data": {"a": [None]}}])}, "cannot hold a null"),
        ({"cells": CELLS, "palette": json.dumps([GOLD, GOLD])}, "two entries with id 1"),
    ],
)
def test_a_wrong_clip_is_refused_with_its_cause(arrays, message):
    with pytest.raises(Problem, match=message):
        read_clip(saved(**arrays))


def test_a_huge_clip_is_refused_by_its_header():
    header = {"descr": "|u1", "fortran_order": False, "shape": (2**20, 2**20, 2**10, 4)}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive, archive.open("cells.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(Problem, match="the limit is 67,108,864"):
        read_clip(file)


def test_a_damaged_header_is_refused_though_the_checksum_comes_much_later():
    whole = saved(cells=np.zeros((32, 32, 32, 4), np.uint8)).getvalue()
    with pytest.raises(Problem, match="damaged"):
        read_clip(io.BytesIO(whole.replace(b"4), }", b"4),  ")))


def test_a_cut_or_damaged_clip_is_refused_or_read_whole():
    whole = encode_clip(Clip.of(pack_cells(CELLS), Palette()))
    cut = [whole[:length] for length in range(len(whole))]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for data in cut + flipped:
        try:
            clip = read_clip(io.BytesIO(data))
        except Problem:
            continue
        assert np.array_equal(unpack_cells(clip.cells), CELLS)
        assert len(clip.materials) == 3
