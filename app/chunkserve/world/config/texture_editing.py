"""Adds and replaces textures. It needs no open world, so it can mend one that lacks a texture."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.formats.texture_images import read_texture
from chunkserve.voxels.cell import AIR
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.textures import TextureNames, renamed
from chunkserve.world.config.editing import with_textures
from chunkserve.world.config.schema import parse_config, require_document
from chunkserve.world.config.texture_adopting import (
    adopt_textures,
    is_same_picture,
    name_by_content,
    reader_of_used,
)
from chunkserve.world.config.textures import (
    STOCK_MATERIALS,
    load_textures,
    stock_files,
    texture_names,
    users_of,
)
from chunkserve_storage.formats import ACCEPTED, CONFIG
from chunkserve_storage.store import Commit, Store

_NAMES: TypeAdapter[TextureNames] = TypeAdapter(TextureNames)
_STOCK_BY_ENTRY = {(each.id, each.name): each for each in STOCK_MATERIALS}


class StoredTextures(NamedTuple):
    """What `put_textures` has done."""

    revision: int
    # The given files that would have replaced another material's texture, with the names that they got.
    new_names: dict[str, str]
    # The files that had to make way for stock files, with the names that they got.
    set_aside: dict[str, str]


def put_textures(
    store: Store, files: Mapping[str, bytes], materials: Mapping[str, TextureNames], *, stock: bool = False
) -> StoredTextures:
    """Keeps the files, and gives the named materials those textures, in one commit.

    A file that is given to a material changes no other material. Any other file replaces the one of its name.
    With `stock`, lost or replaced stock files come back, and stock materials with no texture get their own.
    """
    try:
        for names in (*files, *materials.values()):
            _NAMES.validate_python(names)
    except ValidationError as error:
        raise Problem(describe_invalid({**each, "loc": ("texture",)} for each in error.errors())) from None
    for name, content in files.items():
        read_texture(name, content)
    change = _Change(store)

    def prepare() -> Commit:
        nonlocal change
        change = _Change(store)
        if stock:
            change.restore_stock()
        change.add(files, materials)
        return change.as_commit()

    return StoredTextures(store.commit(prepare), change.new_names, change.set_aside)


class _Change:
    """A world's palette entries and texture files, as one commit will leave them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._palette = Palette(parse_config(require_document(store.document, CONFIG)).palette)
        self._entries = {entry.id: entry for entry in self._palette.materials}
        self._assigned: dict[int, TextureNames] = {}
        self._files: dict[str, bytes] = {}
        self.new_names: dict[str, str] = {}
        self.set_aside: dict[str, str] = {}

    def restore_stock(self) -> None:
        for entry in self._palette.materials:
            if entry.texture is None and (stock := _stock_twin(entry)):
                self._assign(entry.id, stock.texture)
        for name, content in stock_files(self._entries.values()).items():
            if not (own := self._read(name)):
                self._files[name] = content
            elif not is_same_picture(own, content):
                self._replace_with_stock(name, own, content)

    def add(self, files: Mapping[str, bytes], materials: Mapping[str, TextureNames]) -> None:
        by_id = {self._palette.id_of(name): texture for name, texture in materials.items()}
        if AIR in by_id:
            raise Problem("air has no texture")
        given = [self._entries[id_].model_copy(update={"texture": texture}) for id_, texture in by_id.items()]
        others = [entry for entry in self._entries.values() if entry.id not in by_id]
        adopted, adopted_files = adopt_textures(given, files, reader_of_used(others, self._read))
        for old, new in zip(given, adopted, strict=True):
            self._assign(new.id, new.texture)
            pairs = zip(old.texture_names, new.texture_names, strict=True)
            self.new_names |= {name: new_name for name, new_name in pairs if name != new_name}
        loose_names = files.keys() - set(texture_names(given))
        self._files |= adopted_files | {name: files[name] for name in loose_names}

    def as_commit(self) -> Commit:
        load_textures(list(self._entries.values()), self._read)
        # Both, so that running servers follow even while a hand edit waits to be checked.
        settings = {name: self._store.document(name) for name in (CONFIG, ACCEPTED) if self._assigned}
        documents = {name: with_textures(text, self._assigned) for name, text in settings.items() if text}
        return Commit(documents=documents | self._files)

    def _replace_with_stock(self, name: str, own: bytes, stock_file: bytes) -> None:
        """The world's own file is kept, and stays with the materials that do not have its name by stock."""
        users = users_of(name, self._entries.values())
        keepers = [
            user for user in users if not (twin := _stock_twin(user)) or name not in twin.texture_names
        ]
        if keepers == users:
            return
        self.set_aside[name] = new_name = name_by_content(name, own)
        self._files |= {name: stock_file, new_name: own}
        for keeper in keepers:
            self._assign(keeper.id, renamed(keeper.texture, lambda each: new_name if each == name else each))

    def _assign(self, material_id: int, texture: TextureNames | None) -> None:
        if texture:
            self._entries[material_id] = self._entries[material_id].model_copy(update={"texture": texture})
            self._assigned[material_id] = texture

    def _read(self, name: str) -> bytes | None:
        return self._files.get(name) or self._store.document(name)


def _stock_twin(entry: Material) -> Material | None:
    return _STOCK_BY_ENTRY.get((entry.id, entry.name.casefold()))
