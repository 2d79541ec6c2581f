"""Reads a picture or a file of elevations as 16-bit levels: black is 0, white 65,535."""

import struct
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from chunkserve.errors import Problem
from chunkserve.formats.heights.gaps import fill_gaps, find_known
from chunkserve.formats.heights.headerless import read_hgt, read_raw
from chunkserve.formats.heights.pictures import read_picture
from chunkserve.formats.heights.samples import Samples, upright
from chunkserve.formats.heights.tiff import SIGNATURES, read_tiff
from chunkserve.formats.heights.tiles import decode_tile, plain_encoding
from chunkserve.terrain.heightmap import WHITE, Levels

Encoding = Literal["brightness", "elevation", "terrarium", "mapbox"]

_READERS_BY_SUFFIX = {".hgt": read_hgt, ".raw": read_raw, ".r16": read_raw}
# What the decoders raise for a damaged file.
_DAMAGE = (
    OSError,
    SyntaxError,
    ValueError,
    RuntimeError,
    LookupError,
    TypeError,
    ArithmeticError,
    struct.error,
)
# Rec. 601 luma in 65,536ths. They sum to one, so grey keeps its exact value.
_LUMA = (19_595, 38_470, 7_471)


class HeightImage(NamedTuple):
    """The levels of an image, with notes for the user on how it was read."""

    levels: Levels
    # What the user should know about how the file was read.
    notes: list[str]
    # In a file of elevations, black and white are its lowest and highest value, and this is the level of 0 m.
    # It may lie outside black and white. A picture has none.
    zero_level: int | None = None

    @property
    def is_elevation(self) -> bool:
        return self.zero_level is not None


def read_height_image(path: Path, encoding: Encoding | None = None) -> HeightImage:
    """Reads a file of heights. With no `encoding`, its type and tags say what its values are."""
    try:
        samples = _decode(_read_samples(path), encoding)
        image = _from_elevations(samples) if samples.white is None else _from_picture(samples, samples.white)
    except Problem as problem:
        raise Problem(f"{path}: {problem}") from None
    return image._replace(levels=np.ascontiguousarray(upright(image.levels, samples.orientation)))


def shrink(levels: Levels, max_side: int) -> Levels:
    """Averages pixels away until no side is longer than `max_side`, and keeps the proportions."""
    if max(levels.shape) <= max_side:
        return levels
    rows, columns = (max(round(side * max_side / max(levels.shape)), 1) for side in levels.shape)
    image = Image.fromarray(levels.astype(np.float32)).resize((columns, rows), Image.Resampling.BILINEAR)
    return np.asarray(np.rint(np.asarray(image)), np.uint16)


def fill_square(levels: Levels) -> Levels:
    """Adds rows or columns until the image is square, and fills them in as missing pixels are."""
    rows, columns = levels.shape
    if rows == columns:
        return levels
    if rows > columns:
        return fill_square(levels.T).T
    # The world wraps, so the first row comes again after the gap.
    heights, is_known = np.zeros((columns + 1, columns), np.float32), np.ones((columns + 1, columns), bool)
    heights[:rows], heights[-1], is_known[rows:-1] = levels, levels[0], False
    fill_gaps(heights, is_known)
    return np.asarray(np.rint(heights[:-1]), np.uint16)


def stretch(values: NDArray[Any]) -> Levels:
    """Scales values to levels, so that the lowest becomes black and the highest white."""
    lowest, highest = float(values.min()), float(values.max())
    scaled = np.subtract(values, lowest, dtype=np.float32)
    scaled /= highest - lowest or 1
    scaled *= WHITE
    return np.asarray(np.rint(scaled, out=scaled), np.uint16)


def _read_samples(path: Path) -> Samples:
    try:
        with path.open("rb") as file:
            by_content = read_tiff if file.read(4) in SIGNATURES else read_picture
        return _READERS_BY_SUFFIX.get(path.suffix.lower(), by_content)(path)
    except _DAMAGE as error:
        raise Problem(f"it cannot be read: {getattr(error, 'strerror', None) or error}") from None


def _decode(samples: Samples, encoding: Encoding | None) -> Samples:
    match encoding:
        case "terrarium" | "mapbox":
            return decode_tile(samples, encoding)
        case "elevation":
            return samples._replace(white=None)
        case "brightness" if samples.white is None:
            if samples.values.dtype.kind != "u":
                raise Problem("its values are signed or floating-point, so they have no black and white")
            return samples._replace(white=np.iinfo(samples.values.dtype).max)
        case None if likely := plain_encoding(samples):
            raise Problem(
                f"its colours look like packed elevations: add --encoding {likely}, "
                "or --encoding brightness if it is a picture"
            )
    return samples


def _from_picture(samples: Samples, white: int) -> HeightImage:
    channels = np.atleast_3d(samples.values)
    total = np.zeros(channels.shape[:2], np.uint32)
    for channel, weight in enumerate(_LUMA if channels.shape[2] == 3 else [1 << 16]):
        widened: NDArray[Any] = channels[..., channel].astype(np.uint32 if white <= WHITE else np.float64)
        widened *= WHITE
        widened //= white
        total += widened.astype(np.uint32, copy=False) * np.uint32(weight)
    is_transparent = samples.is_blank is not None and samples.is_blank.any()
    return HeightImage(
        (total >> 16).astype(np.uint16), ["Its transparency is ignored."] * bool(is_transparent)
    )


def _from_elevations(samples: Samples) -> HeightImage:
    values = samples.values
    if values.ndim == 3:
        values = np.asarray(sum(values[..., channel] * (luma / 2**16) for channel, luma in enumerate(_LUMA)))
    is_known = find_known(values, samples.is_blank)
    if not is_known.any():
        raise Problem("none of its pixels has an elevation: all are marked as having no data")
    lowest, highest = (float(extreme(values[is_known])) for extreme in (np.min, np.max))
    notes = [f"Its elevations run from {lowest:,g} to {highest:,g}."]
    if gap_count := is_known.size - np.count_nonzero(is_known):
        notes.append(f"Pixels with no data, filled in from the ground around them: {gap_count:,}.")
    # Subtracted at full precision: float32 would round a small relief on a large number away.
    heights = np.zeros(values.shape, np.float32)
    np.subtract(values, np.float64(lowest), out=heights, where=is_known)
    fill_gaps(heights, is_known)
    zero_level = round(-lowest / (highest - lowest or abs(lowest) or 1) * WHITE)
    return HeightImage(stretch(heights), notes, zero_level)
