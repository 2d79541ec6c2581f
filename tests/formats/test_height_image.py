import struct
import zlib

import numpy as np
import pytest
from PIL import Image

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


def rgb_tiff(pixels, order, deflate):
    strip = pixels.astype(order + "u2").tobytes()
    strip = zlib.compress(strip) if deflate else strip
    height, width, _ = pixels.shape
    tags = {
        256: width,
        257: height,
        258: 16,
        259: 8 if deflate else 1,
        262: 2,
        273: 8,
        277: 3,
        279: len(strip),
    }
    entries = b"".join(struct.pack(order + "HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(strip))
    return header + strip + struct.pack(order + "H", len(tags)) + entries + bytes(4)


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
    image.save(tmp_path / "a.png", transparency=3)
    levels, notes = read_height_image(tmp_path / "a.png")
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


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("deflate", [False, True])
def test_sixteen_bit_tiff_keeps_every_bit(tmp_path, order, deflate):
    Image.fromarray(DEEP.astype(order + "u2")).save(tmp_path / "grey.tif")
    (tmp_path / "rgb.tif").write_bytes(rgb_tiff(np.dstack([DEEP] * 3), order, deflate))
    assert np.array_equal(read_height_image(tmp_path / "grey.tif").levels, DEEP)
    assert np.array_equal(read_height_image(tmp_path / "rgb.tif").levels, DEEP)


def test_elevations_as_numbers_are_stretched_from_black_to_white(tmp_path):
    Image.fromarray(np.array([[-100, 0, 400]], np.float32)).save(tmp_path / "a.tif")
    levels, [note] = read_height_image(tmp_path / "a.tif")
    assert levels.tolist() == [[0, 13_107, 65_535]]
    assert "-100" in note and "400" in note
    Image.fromarray(np.array([[0, np.nan]], np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(Problem, match="not a number"):
        read_height_image(tmp_path / "a.tif")


def test_an_image_is_turned_as_its_exif_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(GREY).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_height_image(tmp_path / "a.png").levels, np.rot90(GREY, -1).astype(int) * 257)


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
