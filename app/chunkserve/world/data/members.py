"""Which material a cell's data belongs to, and which of its members the palette opens to players."""

import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from chunkserve.formats.cell_data import Data, data_of
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, Packed, is_shaped, side_a_of, side_b_of
from chunkserve.voxels.palette import MOTIONS, Palette


class Members:
    """A palette's rules for data."""

    def __init__(self, palette: Palette) -> None:
        self.public = [frozenset[str]()] * MATERIAL_COUNT
        self.editable = [frozenset[str]()] * MATERIAL_COUNT
        for material in palette.materials:
            self.public[material.id] = frozenset(material.public or ())
            self.editable[material.id] = frozenset(material.editable or ())
        self._ranks = np.where(palette.motion == MOTIONS.index("source"), 1, 2)
        self._ranks[AIR] = 0

    def material_of(self, cell: Packed) -> Any:
        """Returns side A, except for a wedge that has only air or the sea there. It takes an array too."""
        side_a, side_b = side_a_of(cell), side_b_of(cell)
        is_side_b = (self._ranks[side_b] > self._ranks[side_a]) > is_shaped(cell)
        return side_a ^ (side_a ^ side_b) * is_side_b

    def shown(self, text: bytes, material: int, *, sees_private: bool) -> Data:
        """Returns as much of a cell's data as a reader may see. All that leaves a server comes from here."""
        if sees_private:
            return data_of(text)
        return only(data_of(text), public) if (public := self.public[material]) else {}


@functools.lru_cache(maxsize=64)
def members_of(palette: Palette) -> Members:
    return Members(palette)


def only(data: Data, names: Collection[str]) -> Data:
    return {name: value for name, value in data.items() if name in names}
