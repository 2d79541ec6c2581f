"""Decodes a texture's file, and joins a palette's textures into one strip."""

import functools
import hashlib
import io
import struct
from collections.abc import Sequence
from contextlib import suppress

import imagecodecs
import numpy as np
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from chunkserve.errors import Problem
from chunkserve.voxels.textures import Texture

MAX_FILE_BYTES = 1 << 20
MAX_SIZE_PIXELS = 256
# All frames of an animation are decoded, though only the first is used.
MAX_FILE_PIXELS = 128 * MAX_SIZE_PIXELS**2
# What every WebGL 2 browser takes as a texture array, and as one image.
MAX_LAYERS = 256
MAX_STRIP_PIXELS = 16_384

_PNG_START, _JPEG_START = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
# What Pillow raises for a damaged file.
_DAMAGE = (OSError, SyntaxError, ValueError, TypeError, struct.error)


def read_texture(name: str, content: bytes) -> Texture:
    """Decodes a PNG or a JPEG. Of square frames in a row or a column, it takes the first."""
    if len(content) > MAX_FILE_BYTES:
        raise Problem(f"{name} is too large: a texture's file may have {MAX_FILE_BYTES:,} bytes")
    if not content.startswith((_PNG_START, _JPEG_START)):
        raise Problem(f"{name} is not a PNG or JPEG file: save it as one")
    try:
        return _decode(name, content)
    except _DAMAGE as error:
        raise Problem(f"{name} is damaged: {error}") from None


@functools.lru_cache(maxsize=MAX_LAYERS)
def painted_on(texture: Texture, color: str) -> Texture:
    """The texture with `color` behind its clear pixels, or the same one if it has none."""
    image = _open(texture.png)
    if np.asarray(image)[..., 3].min() == 255:
        return texture
    painted = _as_texture(texture.name, Image.alpha_composite(Image.new("RGBA", image.size, color), image))
    return painted._replace(clear_png=texture.png)


def max_layers(textures: Sequence[Texture]) -> int:
    """How many layers a strip can have if these textures are among them."""
    return min([MAX_LAYERS, *(MAX_STRIP_PIXELS // texture.size_pixels for texture in textures)])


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
    """Joins the textures into one PNG from top to bottom, each scaled to the largest."""
    size = max(texture.size_pixels for texture in textures)
    strip = Image.new("RGBA", (size, size * len(textures)))
    for layer, texture in enumerate(textures):
        image = _open(texture.png)
        strip.paste(image.resize((size, size), Image.Resampling.NEAREST), (0, layer * size))
    return _encode(strip)


@functools.lru_cache(maxsize=MAX_LAYERS)  # the palette is loaded again whenever any document changes
def _decode(name: str, content: bytes) -> Texture:
    image = _open(content)
    side = _frame_side(name, *image.size)
    rgba = _png_as_rgba(content) if image.format == "PNG" else ImageOps.exif_transpose(image).convert("RGBA")
    return _as_texture(name, rgba.crop((0, 0, side, side)))


def _open(content: bytes) -> Image.Image:
    """Reads only the header. `Image.open` would refuse a huge image without giving its sides."""
    return (PngImageFile if content.startswith(_PNG_START) else JpegImageFile)(io.BytesIO(content))


def _frame_side(name: str, width: int, height: int) -> int:
    side, length = sorted((width, height))
    if length % side or side > MAX_SIZE_PIXELS:
        raise Problem(
            f"{name} has {width:,}×{height:,} pixels; a texture is square, or a strip of square frames, "
            f"and at most {MAX_SIZE_PIXELS} pixels wide"
        )
    if width * height > MAX_FILE_PIXELS:
        raise Problem(
            f"{name} has {width:,}×{height:,} pixels; the limit is {MAX_FILE_PIXELS:,} for all frames"
        )
    return side


def _png_as_rgba(content: bytes) -> Image.Image:
    _open(content).verify()
    image = _open(content)
    has_key = _has_color_key(image)
    if image.mode == "I;16":  # Pillow would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    rgba = image.convert("RGBA")
    if has_key:
        # Pillow compares a key of any depth with pixels of eight bits. libpng is right, but refuses some
        # files that worlds already hold.
        with suppress(imagecodecs.PngError):
            channels = np.atleast_3d(imagecodecs.png_decode(content))
            if channels.shape[2] in (2, 4):
                rgba.putalpha(Image.fromarray(channels[..., -1] != 0))
    return rgba


def _has_color_key(image: Image.Image) -> bool:
    """Whether a PNG names one grey or RGB value as clear."""
    return image.mode != "P" and "transparency" in image.info


def _as_texture(name: str, rgba: Image.Image) -> Texture:
    """Makes a texture whose digest is that of its pixels, so that servers with another zlib agree on it."""
    pixels = np.asarray(rgba)  # which leaves the colour profile and the like behind
    digest = hashlib.sha256(pixels.data).hexdigest()[:32]
    return Texture(name, rgba.width, _encode(Image.fromarray(pixels)), digest)


def _encode(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
