import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from chunkserve.errors import Problem
from chunkserve.formats.height_image import read_height_image

GREY = np.random.default_rng(0).integers(0, 256, (5, 7), np.uint8)
DEEP = np.random.default_rng(1).integers(0, 65_536, (5, 7), np.uint16)


def png(width, height, color_type, pixels=b""):
    """16 bits a channel, which Pillow can write only for plain grey."""

    def chunk(tag, content):
        return struct.pack(">I", len(content)) + tag + content + struct.pack(">I", zlib.crc32(tag + content))

    header = struct.pack(">IIBBBBB", width, height, 16, color_type, 0, 0, 0)
    body = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(pixels)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + body


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        *((mode, "a.png") for mode in ("L", "LA", "RGB", "RGBA")),
        *(("L", name) for name in ("A.PNG", "a.tif", "a.bmp", "a.gif", "a.tga", "a.webp")),
    ],
)
def test_eight_bit_images_give_the_same_levels(tmp_path, mode, name):
    Image.fromarray(GREY).convert(mode).save(tmp_path / name, lossless=True)
    assert np.array_equal(read_height_image(tmp_path / name).levels, GREY.astype(int) * 257)


def test_a_palette_image_is_read_by_its_colours_and_not_its_indices(tmp_path):
    image = Image.fromarray(GREY)
    image.putpalette([255 - index for index in range(256) for _ in "rgb"])
    image.save(tmp_path / "a.png", transparency=int(GREY[0, 0]))
    levels, notes, _ = read_height_image(tmp_path / "a.png")
    assert np.array_equal(levels, (255 - GREY.astype(int)) * 257)
    assert notes == ["Its transparency is ignored."]


def test_colour_is_read_by_its_brightness(tmp_path):
    colors = np.random.default_rng(2).integers(0, 256, (5, 7, 3), np.uint8)
    Image.fromarray(colors).save(tmp_path / "a.png")
    expected = colors @ [0.299, 0.587, 0.114] * 257
    assert np.abs(read_height_image(tmp_path / "a.png").levels - expected).max() < 2


@pytest.mark.parametrize(("color_type", "greys", "alphas"), [(0, 1, 0), (4, 1, 1), (2, 3, 0), (6, 3, 1)])
def test_sixteen_bit_png_keeps_every_bit(tmp_path, color_type, greys, alphas):
    pixels = np.dstack([DEEP] * greys + [~DEEP] * alphas).astype(">u2")
    (tmp_path / "a.png").write_bytes(png(7, 5, color_type, b"".join(b"\0" + row.tobytes() for row in pixels)))
    assert np.array_equal(read_height_image(tmp_path / "a.png").levels, DEEP)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_turned_as_viewers_show_it(tmp_path, name, orientation):
    image = Image.fromarray(GREY)
    image.getexif()[0x0112] = orientation
    image.save(tmp_path / name, exif=image.getexif())
    shown = np.asarray(ImageOps.exif_transpose(image))
    assert np.array_equal(read_height_image(tmp_path / name).levels, shown.astype(int) * 257)


def hills(lowest, highest, side=96):
    x, z = np.meshgrid(*[np.linspace(0, 7, side)] * 2)
    shape = np.sin(x) * np.cos(1.3 * z) + x / 4
    return lowest + (shape - shape.min()) / np.ptp(shape) * (highest - lowest)


def assert_spans_black_to_white(levels, elevations):
    assert np.abs(levels - (elevations - elevations.min()) / np.ptp(elevations) * 65_535).max() <= 1


def terrarium(metres):
    raised = metres + 32_768
    return np.dstack([raised // 256, raised % 256 // 1, raised % 1 * 256]).astype(np.uint8)


def mapbox(metres):
    tenths = np.rint((metres + 10_000) * 10)
    return np.dstack([tenths // 65_536, tenths // 256 % 256, tenths % 256]).astype(np.uint8)


@pytest.mark.parametrize("encode", [terrarium, mapbox])
@pytest.mark.parametrize("extremes", [(0, 40), (200, 1800), (-400, 8800)])
def test_a_map_tile_is_refused_until_its_encoding_is_named(tmp_path, encode, extremes):
    metres = np.rint(hills(*extremes) * 2) / 2
    Image.fromarray(encode(metres)).save(path := tmp_path / "tile.png")
    with pytest.raises(Problem, match=f"add --encoding {encode.__name__}"):
        read_height_image(path)
    image = read_height_image(path, encode.__name__)
    assert_spans_black_to_white(image.levels, metres)
    assert image.notes == ["Its elevations run from {:,} to {:,}.".format(*extremes)]
    assert not read_height_image(path, "brightness").is_elevation


@pytest.mark.parametrize("tint", [(1, 1, 1), (0.9, 1, 0.7), (0, 1, 0), (0, 0.4, 1), (1, 0, 0)])
@pytest.mark.parametrize("extremes", [(0, 255), (100, 150), (0, 2)])
def test_a_grey_or_tinted_picture_is_not_taken_for_a_map_tile(tmp_path, tint, extremes):
    Image.fromarray((hills(*extremes)[..., None] * tint).astype(np.uint8)).save(tmp_path / "a.png")
    assert not read_height_image(tmp_path / "a.png").is_elevation


def test_a_grey_picture_can_be_read_as_elevations_but_not_as_a_tile(tmp_path):
    metres = np.rint(hills(1024, 2892))
    Image.fromarray(metres.astype(np.uint16)).save(path := tmp_path / "a.png")
    assert_spans_black_to_white(read_height_image(path, "elevation").levels, metres)
    with pytest.raises(Problem, match="for RGB images of 8 bits"):
        read_height_image(path, "mapbox")


@pytest.mark.parametrize(("name", "order"), [("a.raw", "<"), ("a.R16", "<"), ("a.raw", ">")])
@pytest.mark.parametrize("extremes", [(0, 65_535), (3000, 6000)])
def test_a_raw_square_is_read_in_either_byte_order(tmp_path, name, order, extremes):
    levels = hills(*extremes).astype(np.uint16)
    levels.astype(order + "u2").tofile(tmp_path / name)
    assert np.array_equal(read_height_image(tmp_path / name).levels, levels)


def test_a_raw_file_that_shows_no_byte_order_is_little_endian(tmp_path):
    for levels in (DEEP[:, :5], hills(0, 255).astype(np.uint16) << 8, np.full((4, 4), 300)):
        levels.astype("<u2").tofile(tmp_path / "a.raw")
        assert np.array_equal(read_height_image(tmp_path / "a.raw").levels, levels)


def test_an_srtm_tile_has_its_voids_filled_from_around_them(tmp_path):
    metres = np.rint(hills(-20, 2900, side=301))
    holed = metres.astype(">i2")
    holed[100:110, 200:212] = -32_768
    holed.tofile(tmp_path / "N46E007.hgt")
    levels, notes, _ = read_height_image(tmp_path / "N46E007.hgt")
    errors = np.abs(levels / 65_535 * 2920 - 20 - metres)
    assert errors[holed != -32_768].max() < 0.1
    assert errors.max() < np.ptp(metres[100:110, 200:212]) / 2  # a fill cannot know the crest in it
    assert notes[1].endswith("around them: 120.")


@pytest.mark.parametrize("size", [0, 33 * 33, 2 * 33 * 34, 4 * 33 * 33])
def test_a_raw_file_that_is_no_sixteen_bit_square_is_refused(tmp_path, size):
    (tmp_path / "a.raw").write_bytes(bytes(size))
    with pytest.raises(Problem, match=f"has {size:,} bytes, which is no square of 16-bit heights"):
        read_height_image(tmp_path / "a.raw")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (png(9000, 9000, 0), "too large: it has 9,000×9,000 pixels"),
        (png(2**20, 2**20, 0), "too large: the limit is"),
        (png(64, 64, 0, bytes(64 * 129))[:50], "truncated"),
        (b"height,width\n", "no image in one of the formats"),
    ],
    ids=["large", "huge", "cut", "text"],
)
def test_a_bad_image_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(Problem, match=cause):
        read_height_image(tmp_path / "a.png")
