"""Turns a schematic into the cells of one world."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.falling.flooding import REACH_CELLS
from chunkserve.formats.clip import Clip, ClipData
from chunkserve.formats.minecraft.schematics import Schematic
from chunkserve.voxels.cell import AIR, AIR_CUBE, is_cube, side_a_of, side_b_of, with_rotation
from chunkserve.voxels.palette import Palette
from chunkserve.world.minecraft.matching import BlockMatches, BlockOptions, match_blocks


class Build(NamedTuple):
    """A schematic as a clip that has the world's own ids."""

    clip: Clip
    # False where the schematic has no block at all.
    is_given: NDArray[np.bool_]
    matches: BlockMatches


def make_build(schematic: Schematic, palette: Palette, used_ids: Set[int], options: BlockOptions) -> Build:
    numbers, states, texts = schematic
    counts = sum(np.bincount(layer.ravel(), minlength=len(states)) for layer in numbers)
    present = {
        state: count for state, count in zip(states, np.asarray(counts).tolist(), strict=True) if count
    }
    matches = match_blocks(present, palette, used_ids, options)
    table = np.array([matches.cells.get(state, AIR_CUBE) for state in states], np.uint32)
    sources = [each.id for each in (*palette.materials, *matches.entries) if each.motion == "source"]
    is_wet = np.isin(side_b_of(table), sources)
    if is_wet.any() and _would_spill(is_wet[numbers], (side_b_of(table) == AIR)[numbers]):
        # A source's cube keeps in its rotation how far it has flowed. Past its reach, it flows no further.
        table = np.where(is_wet & is_cube(table), with_rotation(table, REACH_CELLS + 1), table)
    cells = table[numbers]
    data = tuple(
        ClipData(at=(x, y, z), data={"text": text})
        for (x, y, z), text in texts.items()
        if side_a_of(int(cells[x, z, y])) in matches.sign_ids
    )
    return Build(Clip(cells, None, data=data), numbers != 0, matches)


def _would_spill(is_wet: NDArray[np.bool_], is_open: NDArray[np.bool_]) -> bool:
    """Whether any water has an open cell, or the outside of the box, beside it or under it."""
    around = np.pad(is_open, 1, constant_values=True)
    sides = around[:-2, 1:-1, 1:-1], around[2:, 1:-1, 1:-1], around[1:-1, :-2, 1:-1], around[1:-1, 2:, 1:-1]
    return any((is_wet & side).any() for side in (*sides, around[1:-1, 1:-1, :-2]))
