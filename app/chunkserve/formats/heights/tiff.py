"""TIFF, as a picture or as elevations."""

import logging
import math
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from chunkserve.errors import Problem
from chunkserve.formats.heights.samples import MAX_PIXELS, ORIENTATION_TAG, Samples, check_size

# Both byte orders, of TIFF and of BigTIFF.
SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_PHOTOMETRIC_TAG = 262
_NO_DATA_TAG = 42113
# Pixel scale, tie points, transformation and keys of GeoTIFF; then GDAL's metadata.
_GEOGRAPHIC_TAGS = (33550, 33922, 34264, 34735, 42112, _NO_DATA_TAG)
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_MAX_BYTES = 16 * MAX_PIXELS

# It warns of the usual no-data values of float32, which are dealt with here.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(path: Path) -> Samples:
    with TiffFile(path) as file:
        pages = [page.aspage() for page in file.pages[:16] if not page.aspage().is_reduced]
        if not pages:
            raise Problem("it is a TIFF file with no image in it; it may be cut short")
        page, bands = pages[0], _read_bands(pages[0])
        is_blank = _blank_pixels(page, bands)
        for mask in pages[1:2]:
            if mask.is_mask and mask.shape == is_blank.shape:
                is_blank |= _read_bands(mask)[..., 0] == 0
        values, white = _interpret(page, bands)
        return Samples(values, white, is_blank, page.tags.valueof(ORIENTATION_TAG, 1))


def _read_bands(page: TiffPage) -> NDArray[Any]:
    """Reads a page as an array indexed [row, column, band], however the file lays it out."""
    check_size(page.imagewidth, page.imagelength)
    if page.dtype is None or page.dtype.kind not in "buif" or page.imagedepth > 1 or not page.size:
        raise Problem("its pixels are no flat image of whole or floating-point numbers")
    if (size := max(page.size, math.prod(page.chunks)) * page.dtype.itemsize) > _MAX_BYTES:
        raise Problem(f"it is too large: its bands take {size:,} bytes; the limit is {_MAX_BYTES:,}")
    # The library fills in for pieces that are not there.
    ends = [start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=True)]
    if len(ends) < math.prod(page.chunked) or max(ends) > page.parent.filehandle.size:
        raise Problem("it is cut short: some of its pixels are missing")
    if page.dtype.kind == "f" and _NO_DATA_TAG in page.tags:
        page.nodata = math.nan  # for the tiles that a sparse file leaves out
    planes = page.asarray(squeeze=False)[:, 0]
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)


def _blank_pixels(page: TiffPage, bands: NDArray[Any]) -> NDArray[np.bool_]:
    is_blank = np.zeros(bands.shape[:2], bool)
    if page.compression == COMPRESSION.LERC:
        _mark_lerc_gaps(page, is_blank)
    if page.extrasamples[-1:] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)):
        is_blank |= bands[..., -1] == 0
    if declared := str(page.tags.valueof(_NO_DATA_TAG, "")).strip():
        # NumPy rounds a Python float to the array's own precision, as the file's writer did.
        with np.errstate(over="ignore"):
            is_marked = bands[..., : 1 if page.photometric in _GREYS else 3] == float(
                declared.replace(",", ".")
            )
        is_blank |= is_marked.all(axis=2)
    return is_blank


def _mark_lerc_gaps(page: TiffPage, is_blank: NDArray[np.bool_]) -> None:
    """Marks the blank pixels of a LERC page, which keeps them in a mask of its own and decodes them as 0."""
    file = page.parent.filehandle
    for index, (start, length) in enumerate(zip(page.dataoffsets, page.databytecounts, strict=True)):
        file.seek(start)
        if length and (is_valid := imagecodecs.lerc_decode(file.read(length), masks=True)[1]) is not None:
            _, (_, _, row, column, _), (_, rows, columns, _) = page.decode(None, index)
            area = is_blank[row : row + rows, column : column + columns]
            area |= ~is_valid[: len(area), : area.shape[1]]


def _interpret(page: TiffPage, bands: NDArray[Any]) -> tuple[NDArray[Any], int | None]:
    """The values, and that of white."""
    is_picture = bands.dtype.kind in "bu" and page.bitspersample <= 16
    white = 2**page.bitspersample - 1 if is_picture else None
    is_jpeg_color = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    if page.photometric == PHOTOMETRIC.RGB or is_jpeg_color:
        return bands[..., :3], white
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return page.colormap.T[bands[..., 0].astype(np.uint16)], 65_535
    if page.photometric not in _GREYS:
        raise Problem(f"its colours are {PHOTOMETRIC(page.photometric).name}; save it as grey or RGB")
    grey = bands[..., 0]
    if any(tag in page.tags for tag in _GEOGRAPHIC_TAGS):
        return grey, None
    if page.tags.valueof(_PHOTOMETRIC_TAG) == PHOTOMETRIC.MINISWHITE:
        return -grey.astype(np.float64) if white is None else white - grey.astype(np.uint16), white
    return grey, white
