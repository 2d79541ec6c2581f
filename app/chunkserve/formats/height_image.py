"""Reads a picture as 16-bit heights: black is 0, white 65,535."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from chunkserve.errors import Problem
from chunkserve.terrain.heightmap import WHITE, Levels

FORMATS = ("PNG", "TIFF", "JPEG", "BMP", "GIF", "WEBP", "TGA")
# Terrain tools like a power of two plus one.
MAX_PIXELS = 8193**2


# Rec. 601 luma in 65,536ths. They sum to one, so grey keeps its exact value.
_LUMA = (19_595, 38_470, 7_471)
_OTHER_BYTE_ORDER = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B"}
_DEEP_GREY_WITH_ALPHA = "LA;16B"


class HeightImage(NamedTuple):
    levels: Levels
    # What the user should know about how the picture was read.
    notes: list[str]


def read_height_image(path: Path) -> HeightImage:
    with warnings.catch_warnings(action="ignore"):
        try:
            with _open(path) as image:
                _check_size(path, image)
                return _read(path, image)
        except Image.DecompressionBombError:
            raise Problem(f"{path} is too large: the limit is {MAX_PIXELS:,} pixels") from None
        except UnidentifiedImageError:
            raise Problem(f"{path} is no image in one of the formats {', '.join(FORMATS)}") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise Problem(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def shrink(levels: Levels, max_side: int) -> Levels:
    """Averages pixels away along a side that is longer."""
    rows, columns = (min(side, max_side) for side in levels.shape)
    if (rows, columns) == levels.shape:
        return levels
    image = Image.fromarray(levels.astype(np.float32)).resize((columns, rows), Image.Resampling.BILINEAR)
    return np.asarray(np.rint(np.asarray(image)), np.uint16)


def _open(path: Path) -> ImageFile.ImageFile:
    return Image.open(path, formats=FORMATS)


def _check_size(path: Path, image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        size = f"{image.width:,}×{image.height:,}"
        raise Problem(f"{path} is too large: it has {size} pixels; the limit is {MAX_PIXELS:,}")


def _read(path: Path, image: ImageFile.ImageFile) -> HeightImage:
    if image.mode.startswith("I;16"):
        return HeightImage(_pixels(image).astype(np.uint16), [])
    if image.mode in ("I", "F"):
        return _stretch(path, _pixels(image).astype(np.float64))
    notes = ["Its transparency is ignored."] if image.has_transparency_data else []
    layout = _layout(image)
    if layout == _DEEP_GREY_WITH_ALPHA:
        high, low = np.moveaxis(_decode_as(path, "RGBA")[..., :2].astype(np.uint16), -1, 0)
        return HeightImage(high << 8 | low, notes)
    if layout[-4:] in _OTHER_BYTE_ORDER and image.mode in ("RGB", "RGBA"):
        # Pillow keeps only the high byte of 16-bit colour. Told the other byte order, it keeps the low one.
        low = _decode_as(path, layout[:-4] + _OTHER_BYTE_ORDER[layout[-4:]])
        return HeightImage(_luma(_pixels(image).astype(np.uint16) << 8 | low), notes)
    if image.mode == "L":
        return HeightImage(_widen(_pixels(image)), notes)
    return HeightImage(_luma(_widen(_pixels(image.convert("RGB")))), notes)


def _pixels(image: Image.Image) -> NDArray[np.generic]:
    """As picture viewers show them."""
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)


def _layout(image: ImageFile.ImageFile) -> str:
    """Pillow's name for the way that the file stores a pixel."""
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _decode_as(path: Path, layout: str) -> NDArray[np.uint8]:
    with _open(path) as image:
        image.tile = [
            tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)
            for tile in image.tile
        ]
        return _pixels(image).astype(np.uint8)


def _widen(pixels: NDArray[np.generic]) -> NDArray[np.uint16]:
    return pixels.astype(np.uint16) * np.uint16(WHITE // 255)


def _luma(pixels: NDArray[np.integer]) -> NDArray[np.uint16]:
    total = np.zeros(pixels.shape[:2], np.uint32)
    for channel, weight in enumerate(_LUMA):
        total += pixels[..., channel].astype(np.uint32) * np.uint32(weight)
    return (total >> 16).astype(np.uint16)


def _stretch(path: Path, values: NDArray[np.float64]) -> HeightImage:
    """Signed and floating-point pixels have no black and white, so their own range is taken."""
    lowest, highest = float(values.min()), float(values.max())
    if not np.isfinite(highest - lowest):
        raise Problem(f"{path} has pixels that are infinite or not a number; fill them in first")
    levels = np.rint((values - lowest) * (WHITE / (highest - lowest or 1))).astype(np.uint16)
    return HeightImage(
        levels, [f"Its lowest value, {lowest:g}, is black, and its highest, {highest:g}, white."]
    )
