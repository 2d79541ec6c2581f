"""Web map tiles, which pack an elevation into the three bytes of a colour."""

from typing import Literal

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.heights.samples import Samples

TileEncoding = Literal["terrarium", "mapbox"]

# Metres at black, and for each step of blue.
_SCALES: dict[TileEncoding, tuple[float, float]] = {"terrarium": (-32_768, 1 / 256), "mapbox": (-10_000, 0.1)}
# What red can be on Earth, from the deepest trench to the highest peak. Mapbox has no sea floor.
_REDS: dict[TileEncoding, range] = {"terrarium": range(84, 164), "mapbox": range(1, 3)}


def decode_tile(samples: Samples, encoding: TileEncoding) -> Samples:
    """Decodes a tile's colours to elevations in metres."""
    if not _is_byte_color(samples):
        raise Problem(f"the {encoding} encoding is for RGB images of 8 bits a channel, which this is not")
    steps = np.zeros(samples.values.shape[:2], np.uint32)
    for channel in range(3):
        steps = steps << 8 | samples.values[..., channel]
    black_metres, step_metres = _SCALES[encoding]
    is_blank = steps == 0 if samples.is_blank is None else samples.is_blank | (steps == 0)
    return samples._replace(values=black_metres + step_metres * steps, white=None, is_blank=is_blank)


def plain_encoding(samples: Samples) -> TileEncoding | None:
    """Guesses the encoding of a picture that is clearly a tile.

    Red is a tile's highest byte: it keeps to a narrow range, and changes far less than the other two.
    """
    if not _is_byte_color(samples):
        return None
    stride = max(samples.values.shape) // 512 + 1
    colors = samples.values[::stride, ::stride]
    is_known = colors.any(axis=2)
    if samples.is_blank is not None:
        is_known &= ~samples.is_blank[::stride, ::stride]
    colors = colors[is_known].astype(np.int64)
    red, green, blue = np.abs(np.diff(colors, axis=0)).sum(axis=0)
    if green + blue <= 16 * red:
        return None
    return next((name for name, reds in _REDS.items() if np.isin(colors[:, 0], reds).mean() > 0.99), None)


def _is_byte_color(samples: Samples) -> bool:
    return samples.values.ndim == 3 and samples.white == 255
