"""The documents of a world with another terrain.

The world keeps its ids of materials and shapes, so its cells and its history stay as they are. The new
terrain takes the id of each name that the world has, and brings the other entries with it.
"""

import codecs
import json
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from chunkserve.errors import Problem
from chunkserve.terrain.generator import Generator
from chunkserve.voxels.cell import FIRST_SHAPE_USE
from chunkserve.voxels.name_matching import match_names, match_shapes
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.shapes import Shape
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.editing import with_materials, with_settings, with_shapes
from chunkserve.world.config.schema import (
    CREATED,
    SETTINGS,
    WorldOptions,
    load_config,
    new_config,
    parse_config,
)
from chunkserve.world.config.terrain_documents import FIELDS, HEIGHTMAP, load_generator, new_documents
from chunkserve.world.config.texture_adopting import adopt_textures
from chunkserve.world.terrain_files.documents import (
    ASSETS,
    TERRAIN,
    TerrainFile,
    digest_of,
    is_named_copy,
    renumber_assets,
)
from chunkserve.world.terrain_files.text import TerrainText
from chunkserve_storage.formats import ACCEPTED, CONFIG

Documents = Mapping[str, bytes]


class NewTerrain(NamedTuple):
    """What a clone has in place of its source's documents."""

    documents: dict[str, bytes]
    # The entries that its palette has gained.
    materials: list[Material]
    shapes: list[Shape]

    def is_same_terrain(self, other: "NewTerrain") -> bool:
        return _of_terrain(self.documents) == _of_terrain(other.documents)


def with_other_settings(source: Documents, settings: Mapping[str, Any]) -> NewTerrain:
    """For a world whose generator is built in. The settings that are not given stay."""
    config = parse_config(source[CONFIG])
    if config.generator == "custom":
        raise Problem("this world's settings are in its terrain file, so give a changed file as the terrain")
    table = config.model_dump().get(config.generator) or {}
    changed = new_config(WorldOptions(config.seed, config.generator, table | dict(settings)))
    document = with_settings(source[CONFIG], {config.generator: dict(settings)})
    created = json.dumps(changed.terrain(), indent=2).encode()
    return NewTerrain({**source, CONFIG: document, ACCEPTED: document, CREATED: created}, [], [])


class FileTerrain:
    """A terrain file, made ready for a world that has the generator `old`."""

    def __init__(self, file: TerrainFile, seed: int, old: Generator) -> None:
        self._old = old
        self._file = _of_size(file, old.size.cells)
        # Those of a new world with this terrain.
        self._fresh = fresh = new_documents(WorldOptions(seed, file=self._file))
        self._text = TerrainText(TERRAIN, fresh[TERRAIN])
        with self._text.placing_mistakes():
            new = load_generator(load_config(fresh.get), fresh.get)
        self._placed_ids = new.ground_materials | new.other_materials

    def put_into(self, source: Documents, used_ids: Set[int]) -> NewTerrain:
        """`used_ids` are as `materials_in_use` gives them. Those that have no entry get none here either."""
        file, fresh, palette = self._file, self._fresh, parse_config(source[CONFIG]).make_palette()
        ids, materials = self._match_materials(palette, used_ids)
        used_shapes = {each - FIRST_SHAPE_USE for each in used_ids}
        shape_ids, shapes = match_shapes(file.shapes, palette.shapes, used_shapes)
        # Of two names that differ only in their letter case, some file systems would keep only one.
        taken = {name.casefold(): content for name, content in source.items()}
        materials, textures = adopt_textures(materials, fresh, lambda name: taken.get(name.casefold()))

        light = {"light": file.light.model_dump()} if file.light else {}
        config = with_settings(source[CONFIG], {**dict.fromkeys(SETTINGS), "generator": "custom", **light})
        config = with_shapes(with_materials(config, materials), shapes)
        documents = {name: source[name] for name in source.keys() - _of_terrain(source).keys()}
        documents |= _of_terrain(fresh) | textures | {CONFIG: config, ACCEPTED: config}
        if FIELDS in source and FIELDS in fresh:
            documents[FIELDS] = source[FIELDS]  # the same seed gives the same land, on any machine
        documents[ASSETS] = renumber_assets(fresh[ASSETS], ids, shape_ids)
        return NewTerrain(documents, materials, shapes)

    def _match_materials(self, palette: Palette, used_ids: Set[int]) -> tuple[dict[int, int], list[Material]]:
        """Returns the world's id for each of the file's materials, and the entries that it must add."""
        entries, stock_ids = self._file.palette, set(map(int, Stock))
        # A base, and the rock under every world, place stock materials by their ids.
        fixed_ids = self._placed_ids & stock_ids if self._file.recipe.base else {Stock.STONE.value}
        added = _check_fixed([each for each in entries if each.id in fixed_ids], palette, self._old, used_ids)
        # A stock entry that the world has dropped comes back only if the file uses it.
        words = json.dumps(self._text.table, default=str, ensure_ascii=False).casefold()
        wanted_ids = {
            entry.id
            for entry in entries
            if entry.id not in stock_ids or entry.id in self._placed_ids or entry.name.casefold() in words
        }
        palette = Palette([*palette.materials, *added])
        taken_ids = {*used_ids, *(entry.id for entry in palette.materials)}
        try:
            matches = match_names(entries, wanted_ids - fixed_ids, palette, taken_ids)
        except Problem:
            raise Problem("the world's palette has no room for the materials of the new terrain") from None
        return {each: each for each in fixed_ids} | matches.ids, added + matches.added


def _of_terrain(documents: Documents) -> dict[str, bytes]:
    names = CREATED, FIELDS, HEIGHTMAP, TERRAIN, ASSETS
    return {name: content for name, content in documents.items() if name in names or is_named_copy(name)}


def _of_size(file: TerrainFile, size_cells: int) -> TerrainFile:
    """Returns the file with a line that gives the size, if it needs one."""
    if file.recipe.size == size_cells:
        return file
    if "size" in file.recipe.model_fields_set or file.recipe.base:
        raise Problem(
            f"the new terrain has the size {file.recipe.size}, and a clone keeps its source's, {size_cells}"
        )
    content = file.documents[TERRAIN]
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    content = f"size = {size_cells}\n{content.decode('utf-16' if is_wide else 'utf-8-sig')}".encode()
    text = TerrainText(TERRAIN, content)
    return file._replace(
        recipe=text.recipe, digest=digest_of(text), documents=file.documents | {TERRAIN: content}
    )


def _check_fixed(
    entries: list[Material], palette: Palette, old: Generator, used_ids: Set[int]
) -> list[Material]:
    """Raises unless the world can give each entry its own id. Returns those that it must add."""
    names = {entry.id: entry.name for entry in palette.materials}
    ids = {name.casefold(): material_id for material_id, name in names.items()}
    added = []
    for entry in entries:
        found_id = ids.get(entry.name.casefold())
        is_renamed = found_id is None and entry.id in old.ground_materials | old.other_materials
        if found_id is None and entry.id not in {*names, *used_ids}:
            added.append(entry)
        elif found_id != entry.id and not is_renamed:
            raise Problem(
                f"the new terrain places {entry.name!r} as id {entry.id}, which cannot change, "
                "and this world's palette uses that id or that name for something else"
            )
    return added
