"""Checks a texture's PNG, and joins a palette's textures into one strip."""

import functools
import hashlib
import io
import struct
from collections.abc import Sequence

import numpy as np
from PIL import Image, UnidentifiedImageError

from chunkserve.errors import Problem
from chunkserve.voxels.textures import Texture

MAX_FILE_BYTES = 1 << 20
MAX_SIZE_PIXELS = 256
# What every WebGL 2 browser takes as a texture array, and as one image.
MAX_LAYERS = 256
MAX_STRIP_PIXELS = 16_384

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_SIZE = struct.Struct(">II")


def read_texture(name: str, content: bytes) -> Texture:
    if len(content) > MAX_FILE_BYTES:
        raise Problem(f"{name} is too large: a texture's file may have {MAX_FILE_BYTES:,} bytes")
    if not content.startswith(_PNG_START) or len(content) < len(_PNG_START) + _SIZE.size:
        raise Problem(f"{name} is not a PNG file: save it as one")
    width, height = _SIZE.unpack_from(content, len(_PNG_START))
    if width != height or width > MAX_SIZE_PIXELS:
        raise Problem(
            f"{name} has {width:,}×{height:,} pixels; "
            f"a texture is square, and at most {MAX_SIZE_PIXELS} pixels wide"
        )
    try:
        return Texture(name, width, *_as_rgba(content))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = "its header is not valid" if isinstance(error, UnidentifiedImageError) else error
        raise Problem(f"{name} is damaged: {cause}") from None


def check_strip(textures: Sequence[Texture]) -> None:
    if len(textures) > MAX_LAYERS:
        raise Problem(f"the palette names {len(textures)} textures; the limit is {MAX_LAYERS}")
    for texture in textures:
        if texture.size_pixels * len(textures) > MAX_STRIP_PIXELS:
            raise Problem(
                f"{texture.name} is {texture.size_pixels} pixels wide, but in a palette with "
                f"{len(textures)} textures the limit is {MAX_STRIP_PIXELS // len(textures)}"
            )


def encode_strip(textures: Sequence[Texture]) -> bytes:
    """From top to bottom, each scaled to the largest."""
    size = max(texture.size_pixels for texture in textures)
    strip = Image.new("RGBA", (size, size * len(textures)))
    for layer, texture in enumerate(textures):
        image = Image.open(io.BytesIO(texture.png), formats=["PNG"])
        strip.paste(image.resize((size, size), Image.Resampling.NEAREST), (0, layer * size))
    return _encode(strip)


@functools.lru_cache(maxsize=MAX_LAYERS)  # the palette is loaded again whenever any document changes
def _as_rgba(content: bytes) -> tuple[bytes, str]:
    """The digest is of the pixels, as servers with another zlib must agree on it."""
    Image.open(io.BytesIO(content), formats=["PNG"]).verify()
    image: Image.Image = Image.open(io.BytesIO(content), formats=["PNG"])
    if image.mode == "I;16":  # Pillow would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    pixels = np.asarray(image.convert("RGBA"))
    return _encode(Image.fromarray(pixels)), hashlib.sha256(pixels.data).hexdigest()[:32]


def _encode(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
