"""Writes models, clips, schematics and raw chunks into the world, each import as one transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.formats.clip import Clip
from chunkserve.formats.minecraft.schematics import Schematic
from chunkserve.formats.vox_chunks import COLOR_COUNT
from chunkserve.formats.vox_raster import Raster, count_swatches
from chunkserve.formats.vox_reader import Scene
from chunkserve.voxels.cell import FIRST_SHAPE_USE, MATERIAL_COUNT, cube_of, is_air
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
from chunkserve.world.config.schema import load_config, parse_config, require_document
from chunkserve.world.config.texture_adopting import adopt_textures
from chunkserve.world.edits.areas import check_fits
from chunkserve.world.edits.authors import IMPORT
from chunkserve.world.edits.draft import Draft
from chunkserve.world.minecraft.builds import make_build
from chunkserve.world.minecraft.matching import BlockOptions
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


class ImportedSchematic(NamedTuple):
    """What the import of a schematic did."""

    box: Box
    changed_count: int
    report: list[str]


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


def import_clip(
    world: OpenWorld, clip: Clip, min_cell: Vector, advance: Advance, *, air: bool = True
) -> ImportedClip:
    """Replaces the box with its data, and with `air` also where the clip is empty.

    `advance` counts slices of cells along x.
    """
    box = _checked_box(clip.cells.shape, min_cell, world.size, "the clip")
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
        renumbered = clip._replace(cells=renumber_materials(clip.cells, matches.ids, shape_ids))
        _write_clip(draft, renumbered, box, None if air else ~is_air(clip.cells), palette, advance)
        return ImportedClip(box, len(draft.changes()), matches)

    return _transact(world, change, may_add_materials=clip.materials is not None)


def import_schematic(
    world: OpenWorld,
    schematic: Schematic,
    min_cell: Vector,
    turns: int,
    options: BlockOptions,
    advance: Advance,
    *,
    air: bool = True,
) -> ImportedSchematic:
    """As `import_clip`. Where the schematic has no block at all, the world stays as it is."""
    box = _checked_box(np.rot90(schematic.numbers, -turns).shape, min_cell, world.size, "the schematic")

    def change(draft: Draft) -> ImportedSchematic:
        document, _ = _typed_settings(world)
        used_ids = materials_in_use(world.store, draft.snapshot)
        typed = load_config(world.store.document).make_palette()
        clip, is_given, matches = make_build(schematic, typed, used_ids, options)
        palette = _add_materials(world, draft, document, matches.entries, matches.pngs)
        clip = clip.turned(turns)
        _write_clip(
            draft, clip, box, np.rot90(is_given, -turns) if air else ~is_air(clip.cells), palette, advance
        )
        return ImportedSchematic(box, len(draft.changes()), matches.report)

    return _transact(world, change, may_add_materials=True)


def add_materials(world: OpenWorld, entries: Sequence[tuple[Material, bool]]) -> list[int]:
    """Adds the entries in one commit, and returns their ids.

    Each comes with whether it keeps its id, or else gets a free one. An entry that the palette already has
    is left as it is, so a script can run twice.
    """
    own_ids = {entry.id for entry, keeps_id in entries if keeps_id}

    def change(draft: Draft) -> list[int]:
        document, palette = _typed_settings(world)
        known = {each.name.casefold(): each for each in palette.materials}
        taken = {
            *(each.id for each in palette.materials),
            *materials_in_use(world.store, draft.snapshot),
            *own_ids,
        }
        free_ids = (each for each in range(1, MATERIAL_COUNT) if each not in taken)
        placed = []
        for entry, keeps_id in entries:
            old = known.get(entry.name.casefold())
            if not keeps_id:
                if (material_id := old.id if old else next(free_ids, None)) is None:
                    raise Problem(f"the palette has no room for {entry.name!r}")
                entry = entry.model_copy(update={"id": material_id})
            if old and old != entry:
                raise Problem(
                    f"the palette has another entry named {entry.name!r}; change that in world.toml"
                )
            placed.append(entry)
        added = [entry for entry in placed if entry.name.casefold() not in known]
        Palette([*palette.materials, *added])  # which refuses an id or a name that is there twice
        _add_materials(world, draft, document, added, {})
        return [entry.id for entry in placed]

    return _transact(world, change, may_add_materials=True)


def _checked_box(shape: tuple[int, ...], min_cell: Vector, size: WorldSize, what: str) -> Box:
    nx, nz, ny = shape
    check_replaceable(box := Grid(min_cell, (nx, ny, nz)).box, size, what)
    return box


def _write_clip(
    draft: Draft, clip: Clip, box: Box, mask: NDArray[np.bool_] | None, palette: Palette, advance: Advance
) -> None:
    """The clip has the world's own ids."""
    x, y, z = box.min
    for start in range(0, len(clip.cells), _SLICES_AT_ONCE):
        part = slice(start, start + _SLICES_AT_ONCE)
        check_cells(clip.cells[part], palette, first_x=start)
        draft.write((x + start, y, z), clip.cells[part], None if mask is None else mask[part])
        advance(len(clip.cells[part]))
    draft.data.clear(box, lambda at: mask is None or bool(mask[at[0] - x, at[2] - z, at[1] - y]))
    for each in clip.data:
        draft.data.replace((x + each.at[0], y + each.at[1], z + each.at[2]), each.data)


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
