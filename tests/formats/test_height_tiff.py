"""Files are put together here from the specification, and libtiff's `tiffcp` rearranges them."""

import struct
import subprocess

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from chunkserve.errors import Problem
from chunkserve.formats.height_image import read_height_image
from tests.support.programs import require

RAMP = np.tile(np.linspace(0, 1, 41), (37, 1))
DEEP = np.random.default_rng(1).integers(0, 65_536, RAMP.shape, np.uint16)
PHOTOMETRIC, PIXEL_SCALE, NO_DATA = 262, 33550, 42113


def tiff(pixels, extra_tags=(), order="<", strip=None):
    rows, columns, bands = np.atleast_3d(pixels).shape
    strip = strip or pixels.astype(pixels.dtype.newbyteorder(order)).tobytes()
    tags = {256: [columns], 257: [rows], 258: [8 * pixels.itemsize] * bands, 259: [1], 273: [8], 277: [bands]}
    tags |= {PHOTOMETRIC: [2 if bands == 3 else 1], 278: [rows], 279: [len(strip)]}
    tags |= {339: [1 + "uif".index(pixels.dtype.kind)] * bands, **dict(extra_tags)}
    body, entries = strip + bytes(len(strip) % 2), b""
    for tag, value in sorted(tags.items()):
        kind, code = (2, "B") if isinstance(value, bytes) else (12, "d") if tag == PIXEL_SCALE else (3, "H")
        packed = struct.pack(f"{order}{len(value)}{code}", *value)
        if len(packed) > 4:
            body, packed = body + packed + bytes(len(packed) % 2), struct.pack(order + "I", 8 + len(body))
        entries += struct.pack(order + "HHI4s", tag, kind, len(value), packed)
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(body))
    return header + body + struct.pack(order + "H", len(tags)) + entries + bytes(4)


@pytest.fixture
def read(tmp_path):
    def read(content, tiffcp_flags="", encoding=None):
        (path := tmp_path / "a.tif").write_bytes(content)
        if tiffcp_flags:
            subprocess.run([require("tiffcp"), *tiffcp_flags.split(), path, tmp_path / "b.tif"], check=True)
            path = tmp_path / "b.tif"
        return read_height_image(path, encoding)

    return read


def assert_is_the_ramp(levels, tolerance=1):
    assert np.abs(levels - RAMP * 65_535).max() <= tolerance


@pytest.mark.parametrize(
    ("dtype", "mark", "declared"),
    [
        ("f4", -3.4e38, "-3.4e38"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f8", np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("f4", np.nan, "nan"),
        ("f4", -99.9, "-99.9"),
        ("i2", -32_768, "-32768"),
        ("i2", 0, "0"),
        ("u2", 65_535, "65535.0"),
        ("f4", np.nan, None),
        ("f4", np.inf, None),
        ("f4", -9999, None),
        ("i2", -32_768, None),
    ],
)
def test_a_pixel_with_no_data_leaves_the_ramp_whole(read, dtype, mark, declared):
    metres = (200 + 1600 * RAMP).round().astype(dtype)
    metres[5, 20] = mark
    levels, notes, _ = read(tiff(metres, {NO_DATA: declared.encode() + b"\0"} if declared else {}))
    assert_is_the_ramp(levels)
    assert "from 200 to 1,800" in notes[0] and notes[1].endswith(": 1.")


def test_strips_that_a_sparse_file_leaves_out_have_no_data(read):
    metres = (200 + 1600 * RAMP).astype("f4")
    strips = {273: [8, 0], 278: [36], 279: [metres[:36].nbytes, 0], NO_DATA: b"-3.4e38\0"}
    assert_is_the_ramp(read(tiff(metres, strips)).levels, tolerance=65_535 / 40)  # one step of the ramp


def test_pixels_that_lerc_masks_have_no_data(read):
    metres = (200 + 1600 * RAMP).astype("f4")
    is_valid = np.ones(metres.shape, bool)
    is_valid[5, 20] = False
    strip = imagecodecs.lerc_encode(metres, masks=is_valid)
    assert_is_the_ramp(read(tiff(metres, {259: [34887], NO_DATA: b"nan\0"}, strip=strip)).levels)


def test_a_sea_floor_may_be_as_deep_as_a_customary_mark(read):
    assert_is_the_ramp(read(tiff((-9999 + 4000 * RAMP).round().astype("i2"))).levels)


def test_a_file_with_no_data_at_all_is_refused(read):
    with pytest.raises(Problem, match="none of its pixels has an elevation"):
        read(tiff(np.zeros((4, 4), "i2"), {NO_DATA: b"0\0"}))


def test_unsigned_numbers_are_elevations_in_a_geotiff_and_brightness_elsewhere(read):
    metres = (1024 + 1840 * RAMP).round().astype("u2")
    geotiff = tiff(metres, {PIXEL_SCALE: [30, 30, 0]})
    assert_is_the_ramp(read(geotiff).levels)
    assert np.array_equal(read(geotiff, encoding="brightness").levels, metres)
    assert np.array_equal(read(tiff(metres)).levels, metres)


@pytest.mark.parametrize("flags", ["", "-B -c lzw", "-B -c zip:2 -t -w 16 -l 16", "-L -8 -c packbits -r 5"])
@pytest.mark.parametrize(
    ("dtype", "lowest", "highest"),
    [
        ("i1", -120, 120),
        ("i2", -400, 8000),
        ("i4", -(10**9), 10**9),
        ("u4", 10**9, 4 * 10**9),
        ("u4", 4 * 10**9, 4 * 10**9 + 40),
        ("f4", -200, 1800),
        ("f8", -200, 1800),
    ],
)
def test_every_sample_type_and_layout_gives_the_ramp(read, flags, dtype, lowest, highest):
    values = (lowest + (highest - lowest) * RAMP).round().astype(dtype)
    assert_is_the_ramp(read(tiff(values, order=">"), flags).levels)


@pytest.mark.parametrize("flags", ["", "-B -c zip", "-L -c lzw:2"])
def test_sixteen_bit_pictures_keep_every_bit(read, flags):
    assert np.array_equal(read(tiff(DEEP), flags).levels, DEEP)
    assert np.array_equal(read(tiff(np.dstack([DEEP] * 3)), flags).levels, DEEP)


def test_planar_colour_is_read_like_interleaved(read):
    colors = np.dstack([DEEP, ~DEEP, DEEP // 2])
    planes = np.moveaxis(colors, 2, 0).copy().reshape(colors.shape)
    strips = {273: [8 + plane * DEEP.nbytes for plane in range(3)], 279: [DEEP.nbytes] * 3, 284: [2]}
    assert np.abs(read(tiff(planes, strips)).levels - colors @ [0.299, 0.587, 0.114]).max() < 2


def test_white_is_high_where_white_is_zero(read):
    assert np.array_equal(read(tiff(DEEP, {PHOTOMETRIC: [0]})).levels, 65_535 - DEEP)
    assert read(tiff(np.array([[0, 255]], "u1"), {PHOTOMETRIC: [0]})).levels.tolist() == [[65_535, 0]]


@pytest.mark.parametrize(("mode", "compression"), [("1", "group4"), ("P", "tiff_lzw"), ("YCbCr", "jpeg")])
def test_other_kinds_of_picture_read_as_they_look(tmp_path, mode, compression):
    image = Image.fromarray((RAMP * 255).astype(np.uint8)).convert("RGB").convert(mode)
    image.save(tmp_path / "a.tif", compression=compression)
    levels = read_height_image(tmp_path / "a.tif").levels
    assert np.abs(levels / 257 - np.asarray(image.convert("L"))).max() <= 3


def test_a_huge_file_is_refused_by_its_header(read):
    with pytest.raises(Problem, match="too large: it has 60,000×60,000 pixels"):
        read(tiff(DEEP, {256: [60_000], 257: [60_000]}))


def test_a_damaged_file_never_gives_a_traceback_and_a_cut_one_is_refused(tmp_path, read):
    Image.fromarray(DEEP).save(tmp_path / "whole.tif")  # its pixels come last
    whole, rng = (tmp_path / "whole.tif").read_bytes(), np.random.default_rng(3)
    for length in [*range(4, 130, 3), len(whole) - 1]:
        with pytest.raises(Problem):
            read(whole[:length])
    refused = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.integers(4, len(whole) - DEEP.nbytes)] = rng.integers(256)
        try:
            assert read(damaged).levels.ndim == 2
        except Problem:
            refused += 1
    assert refused > 50
