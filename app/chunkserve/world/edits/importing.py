"""Writes models, clips and raw chunks into the world, each import as one transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.clip import Clip
from chunkserve.formats.vox_chunks import COLOR_COUNT
from chunkserve.formats.vox_raster import Raster, count_swatches
from chunkserve.formats.vox_reader import Scene
from chunkserve.voxels.cell import FIRST_SHAPE_USE, cube_of
from chunkserve.voxels.cell_bytes import check_cells, renumber_materials
from chunkserve.voxels.color_matching import Matches, match_colors
from chunkserve.voxels.coordinates import Box, Grid, Vector
from chunkserve.voxels.materials import materials_in
from chunkserve.voxels.name_matching import NameMatches, match_names, match_shapes
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.shapes import Shape
from chunkserve.voxels.size import WorldSize
from chunkserve.world.config.accepting import Proposal, hand_edit, materials_in_use, put_config
from chunkserve.world.config.editing import with_materials, with_shapes
from chunkserve.world.config.schema import parse_config, require_document
from chunkserve.world.config.texture_adopting import adopt_textures
from chunkserve.world.edits.areas import check_fits
from chunkserve.world.edits.authors import IMPORT
from chunkserve.world.edits.draft import Draft
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.stored_chunks import cells_of_raw
from chunkserve.world.world import OpenWorld
from chunkserve_storage.formats import CONFIG

# A transaction is held in memory, at about 70 kB a chunk.
MAX_IMPORT_CHUNKS = 32_768
_SLICES_AT_ONCE = 64

Advance = Callable[[int], None]
Result = TypeVar("Result")


class ImportedModel(NamedTuple):
    """What the import of a model did."""

    cell_count: int
    changed_count: int
    matches: Matches


class ImportedClip(NamedTuple):
    """What the import of a clip did."""

    box: Box
    changed_count: int
    matches: NameMatches


def import_model(
    world: OpenWorld, scene: Scene, raster: Raster, advance: Advance, *, may_add_colors: bool = True
) -> ImportedModel:
    """The model's empty space leaves the world as it is."""
    check_fits(raster.box, world.size, "the model")
    looks, cell_counts = count_swatches(scene, raster)

    def change(draft: Draft) -> ImportedModel:
        document, palette = _typed_settings(world)
        used_ids = materials_in_use(world.store, draft.snapshot) if may_add_colors else None
        matches = match_colors(cell_counts, palette, used_ids=used_ids, may_add=may_add_colors)
        _add_materials(world, draft, document, matches.added, {})
        cubes = np.zeros(COLOR_COUNT, np.uint32)
        cubes[list(looks)] = [cube_of(matches.ids[look]) for look in looks.values()]
        for chunk, indices in zip(raster.chunks, raster.indices, strict=True):
            np.copyto(draft.chunk(chunk), cubes.take(indices), where=indices != 0)
            advance(1)
        draft.take_generated_rotations()
        return ImportedModel(sum(cell_counts.values()), len(draft.changes()), matches)

    return _transact(world, change, may_add_materials=may_add_colors)


def import_clip(world: OpenWorld, clip: Clip, min_cell: Vector, advance: Advance) -> ImportedClip:
    """Replaces the whole box, air and data included. `advance` counts slices of cells along x."""
    nx, nz, ny = clip.cells.shape
    box = Grid(min_cell, (nx, ny, nz)).box
    check_replaceable(box, world.size, "the clip")
    clip_ids = materials_in(clip.cells)

    def change(draft: Draft) -> ImportedClip:
        matches, palette = NameMatches({each: each for each in clip_ids}, []), draft.palette
        shape_ids: dict[int, int] = {}
        if clip.materials is not None or clip.shapes:
            document, palette = _typed_settings(world)
            used_ids = materials_in_use(world.store, draft.snapshot)
            if clip.materials is not None:
                matches = match_names(clip.materials, clip_ids, palette, used_ids)
            used_shapes = {each - FIRST_SHAPE_USE for each in used_ids}
            shape_ids, shapes = match_shapes(clip.shapes, palette.shapes, used_shapes)
            palette = _add_materials(world, draft, document, matches.added, clip.textures, shapes)
        x, y, z = min_cell
        for start in range(0, nx, _SLICES_AT_ONCE):
            slices = renumber_materials(clip.cells[start : start + _SLICES_AT_ONCE], matches.ids, shape_ids)
            check_cells(slices, palette, first_x=start)
            draft.write((x + start, y, z), slices)
            advance(len(slices))
        draft.data.clear(box)
        for each in clip.data:
            draft.data.replace((x + each.at[0], y + each.at[1], z + each.at[2]), each.data)
        return ImportedClip(box, len(draft.changes()), matches)

    return _transact(world, change, may_add_materials=clip.materials is not None)


def check_replaceable(box: Box, size: WorldSize, what: str) -> None:
    """Whether one transaction can write all of it."""
    check_fits(box, size, what)
    if box.chunk_count > MAX_IMPORT_CHUNKS:
        raise Problem(
            f"{what} touches {box.chunk_count:,} chunks, and the limit is {MAX_IMPORT_CHUNKS:,}",
            limit=MAX_IMPORT_CHUNKS,
        )


def unknown_materials(material_ids: Iterable[int], palette: Palette) -> list[int]:
    """Those that have no entry."""
    return sorted(set(material_ids) - {material.id for material in palette.materials})


def import_chunks(world: OpenWorld, raws: Mapping[Vector, bytes], advance: Advance) -> int:
    """Replaces whole chunks, and counts the cells that this changed."""

    def change(draft: Draft) -> int:
        for chunk, raw in raws.items():
            draft.chunk(chunk)[:] = cells_of_raw(raw)
            advance(1)
        return len(draft.changes())

    return _transact(world, change, may_add_materials=False)


def materials_in_chunks(raws: Iterable[bytes]) -> set[int]:
    return {each for raw in raws for each in materials_in(cells_of_raw(raw))}


def _typed_settings(world: OpenWorld) -> tuple[bytes, Palette]:
    """Not the draft's palette, which misses what its owner has typed in since."""
    document = require_document(world.store.document, CONFIG)
    return document, parse_config(document).make_palette()


def _add_materials(
    world: OpenWorld,
    draft: Draft,
    document: bytes,
    added: list[Material],
    pngs: Mapping[str, bytes],
    shapes: Sequence[Shape] = (),
) -> Palette:
    """Returns the palette that the world will have."""
    if added or shapes:
        added, files = adopt_textures(added, pngs, world.store.document)
        document = with_shapes(with_materials(document, added), shapes)
        put_config(Proposal(document, files), world.store, draft)
    elif edit := hand_edit(world.store):  # the cells may rest on it
        put_config(edit, world.store, draft)
    return parse_config(document).make_palette()


def _transact(world: OpenWorld, change: Callable[[Draft], Result], *, may_add_materials: bool) -> Result:
    if may_add_materials:
        # The first look at which ids are in use may be slow, and should not hold the write lock.
        world.read(Snapshot.used_materials)
    return world.transact(change, author=IMPORT).result
