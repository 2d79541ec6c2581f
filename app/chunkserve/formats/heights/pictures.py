"""PNG and the other common picture formats."""

import warnings
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, UnidentifiedImageError

from chunkserve.errors import Problem
from chunkserve.formats.heights.samples import MAX_PIXELS, ORIENTATION_TAG, Samples, check_size

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TGA")
_PNG_DEPTH_OFFSET = 24
# Four channels of 16 bits that do not compress, and the bytes around them.
_MAX_FILE_BYTES = 9 * MAX_PIXELS


def read_picture(path: Path) -> Samples:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise Problem(f"it is too large: a picture's file may have {_MAX_FILE_BYTES:,} bytes")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            check_size(*image.size)
            orientation = image.getexif().get(ORIENTATION_TAG, 1)
            depth = _png_depth(path) if image.format == "PNG" else 8
            # Pillow keeps only eight bits of colour, and loses a colour key of two or four.
            needs_libpng = depth == 16 or (depth < 8 and image.mode == "L")
            pixels = imagecodecs.png_decode(path.read_bytes()) if needs_libpng else np.asarray(_plain(image))
    except Image.DecompressionBombError:
        raise Problem(f"it is too large: the limit is {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        formats = ", ".join((*_FORMATS, "TIFF"))
        raise Problem(f"it is no image in one of the formats {formats}, nor .raw, .r16 or .hgt") from None
    channels = np.atleast_3d(pixels)
    return Samples(
        channels[..., :3] if channels.shape[2] >= 3 else channels[..., 0],
        white=65_535 if depth == 16 else 255,
        is_blank=channels[..., -1] == 0 if channels.shape[2] in (2, 4) else None,
        orientation=orientation,
    )


def _png_depth(path: Path) -> int:
    with path.open("rb") as file:
        return file.read(_PNG_DEPTH_OFFSET + 1)[_PNG_DEPTH_OFFSET]


def _plain(image: Image.Image) -> Image.Image:
    """Converts a picture to grey or RGB, with alpha if it has any."""
    colors = "L" if image.mode in ("1", "L", "LA") else "RGB"
    return image.convert(colors + "A" if image.has_transparency_data else colors)
