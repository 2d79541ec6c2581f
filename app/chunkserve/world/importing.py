"""Writes models and raw chunks into the world, each import as one transaction."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.vox_raster import Raster
from chunkserve.formats.vox_reader import Scene
from chunkserve.voxels.cell import AIR, Cell
from chunkserve.voxels.color_matching import Look, Matches, match_colors
from chunkserve.voxels.coordinates import CHUNK_SHAPE, MAX_CELL_Y, MIN_CELL_Y, Vector
from chunkserve.voxels.palette import Palette
from chunkserve.world.config import CONFIG, parse_config, require_document
from chunkserve.world.config_editing import with_materials
from chunkserve.world.transactions import Draft
from chunkserve.world.world import World

# A transaction is held in memory, at about 70 kB a chunk.
MAX_IMPORT_CHUNKS = 32_768

Advance = Callable[[int], None]


class ImportedModel(NamedTuple):
    cell_count: int
    changed_count: int
    matches: Matches


def import_model(
    world: World, scene: Scene, raster: Raster, advance: Advance, *, may_add_colors: bool = True
) -> ImportedModel:
    """The model's empty space leaves the world as it is."""
    low_y, high_y = raster.box.min[1], raster.box.max[1]
    if low_y < MIN_CELL_Y or high_y > MAX_CELL_Y:
        raise Problem(
            f"the model would span y = {low_y} to {high_y}; the world spans {MIN_CELL_Y} to {MAX_CELL_Y}"
        )
    counts = np.zeros(256, np.int64)
    for indices in raster.indices:
        counts += np.bincount(indices.ravel(), minlength=256)
    looks = {
        index: Look("#" + scene.colors[index].tobytes().hex(), scene.groups[index])
        for index in range(1, 256)
        if counts[index]
    }
    cell_counts = dict.fromkeys(looks.values(), 0)
    for index, look in looks.items():
        cell_counts[look] += int(counts[index])

    def change(draft: Draft) -> ImportedModel:
        # The document, not the draft's palette, which misses what its owner has typed in since.
        document = require_document(world.store.document, CONFIG)
        matches = match_colors(cell_counts, Palette(parse_config(document).palette), may_add=may_add_colors)
        if matches.added:
            draft.put_document(CONFIG, with_materials(document, matches.added))
        cubes = np.zeros(256, np.uint32)
        cubes[list(looks)] = [Cell.cube(matches.ids[look]).pack() for look in looks.values()]
        for chunk, indices in zip(raster.chunks, raster.indices, strict=True):
            np.copyto(draft.chunk(chunk), cubes.take(indices), where=indices != 0)
            advance(1)
        return ImportedModel(sum(cell_counts.values()), draft.changed_count(), matches)

    return world.transact(change).result


def unknown_materials(raws: Iterable[bytes], palette: Palette) -> list[int]:
    """The ids in these chunks that have no entry."""
    is_used = np.zeros(256, bool)
    for raw in raws:
        is_used[np.frombuffer(raw, np.uint8).reshape(-1, 4)[:, 2:]] = True
    is_used[[AIR, *(material.id for material in palette.materials)]] = False
    return list(np.flatnonzero(is_used).tolist())


def import_chunks(world: World, raws: Mapping[Vector, bytes], advance: Advance) -> int:
    """Replaces whole chunks, and counts the cells that this changed."""

    def change(draft: Draft) -> int:
        for chunk, raw in raws.items():
            draft.chunk(chunk)[:] = np.frombuffer(raw, "<u4").reshape(CHUNK_SHAPE)
            advance(1)
        return draft.changed_count()

    return world.transact(change).result
