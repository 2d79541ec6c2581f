"""Squares of 16-bit numbers with no header: SRTM's `.hgt`, and the `.raw` and `.r16` of terrain tools."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.formats.heights.samples import Samples, check_size

_SRTM_VOID = -32_768


def read_hgt(path: Path) -> Samples:
    metres = _read_square(path, ">i2")
    return Samples(metres, white=None, is_blank=metres == _SRTM_VOID)


def read_raw(path: Path) -> Samples:
    """Reads a raw file. It does not say its byte order, so the one that gives smoother ground is taken."""
    little = _read_square(path, "<u2")
    big = little.view(">u2")
    return Samples(big if 2 * _roughness(big) < _roughness(little) else little, white=65_535)


def _read_square(path: Path, dtype: str) -> NDArray[Any]:
    size = path.stat().st_size
    side = math.isqrt(size // 2)
    if not size or size != 2 * side * side:
        raise Problem(f"it has {size:,} bytes, which is no square of 16-bit heights, such as 2×1,025×1,025")
    check_size(side, side)
    return np.fromfile(path, dtype).reshape(side, side)


def _roughness(heights: NDArray[Any]) -> float:
    """The usual step between neighbours, as a share of the usual difference between any two heights."""
    stride = len(heights) // 256 + 1
    lines = np.vstack([heights[::stride], heights.T[::stride]]).astype(np.float64)
    return float(np.abs(np.diff(lines)).mean() / lines.std()) if lines.std() else 0.0
