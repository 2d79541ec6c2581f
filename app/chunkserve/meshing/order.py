"""Puts a mesh's faces in order, with like beside like, which makes every compressed format smaller.

Faces are appended to a bin for their material or kind as they are found, and so are never sorted.
"""

from typing import NamedTuple

import numpy as np

from chunkserve.compiler.bits import at
from chunkserve.compiler.jit import helper, routine
from chunkserve.meshing.lines import Words
from chunkserve.voxels.cell import MATERIAL_COUNT

_BINS = MATERIAL_COUNT
_PAGE = 128
_USED = _BINS


class Bins(NamedTuple):
    """Lists of faces that can grow. Each is a chain of pages of `faces`. Page 0 is never used."""

    faces: Words
    ends: Words  # for each bin, where its next face goes; and then how much of `faces` is handed out
    links: Words  # for each bin its first page, and then for each page its next, as indices of `faces`


@routine
def make_bins(max_faces: int) -> Bins:
    """Returns empty bins. Only the pages that get written take memory."""
    pages = max_faces // _PAGE + _BINS + 1
    words = np.empty(2 * _BINS + 1 + pages * (1 + _PAGE), np.int64)
    for number in range(_BINS):
        words[number] = 0
    words[_USED] = _PAGE
    return Bins(words[2 * _BINS + 1 + pages :], words, words[_BINS + 1 :])


@helper
def append(bins: Bins, number: int, face: int) -> None:
    """Adds a face to the end of one bin."""
    end = bins.ends[at(number)]
    if end & _PAGE - 1 == 0:
        link, end = _BINS + end // _PAGE - 1 if end else number, bins.ends[_USED]
        bins.links[at(link)], bins.ends[_USED] = end, end + _PAGE
    bins.faces[at(end)], bins.ends[at(number)] = face, end + 1


@helper
def concatenate_bins(bins: Bins, target: Words) -> None:
    """Copies the bins into `target` one after another, each in the order that it was filled."""
    count = 0
    for number in range(_BINS):
        end, link, stop = bins.ends[number], number, 0
        while stop != end:
            start = bins.links[at(link)]
            link, stop = _BINS + start // _PAGE, end if end < start + _PAGE else start + _PAGE
            for index in range(stop - start):
                target[at(count + index)] = bins.faces[at(start + index)]
            count += stop - start
