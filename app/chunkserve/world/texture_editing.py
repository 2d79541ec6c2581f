"""Adds and replaces textures. It needs no open world, so it can mend one that lacks a texture."""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.formats.texture_images import read_texture
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.textures import TextureNames
from chunkserve.world.accepting import ACCEPTED
from chunkserve.world.config import CONFIG, parse_config, require_document
from chunkserve.world.config_editing import with_textures
from chunkserve.world.textures import STOCK_MATERIALS, load_textures, stock_files
from chunkserve_storage.store import Commit, Store

_NAMES: TypeAdapter[TextureNames] = TypeAdapter(TextureNames)


def put_textures(
    store: Store, files: Mapping[str, bytes], materials: Mapping[str, TextureNames], *, stock: bool = False
) -> int:
    """Keeps the files, and gives the named materials those textures, in one commit. Returns the revision.

    With `stock`, each stock material that has no texture gets its own, and lost stock files come back.
    """
    try:
        for names in (*files, *materials.values()):
            _NAMES.validate_python(names)
    except ValidationError as error:
        raise Problem(describe_invalid({**each, "loc": ("texture",)} for each in error.errors())) from None
    for name, content in files.items():
        read_texture(name, content)

    def change() -> Commit:
        document = require_document(store.document, CONFIG)
        palette = Palette(parse_config(document).palette)
        assigned = _stock_textures_for(palette) if stock else {}
        for name, texture in materials.items():
            if not (material_id := palette.id_of(name)):
                raise Problem("air has no texture")
            assigned[material_id] = texture
        # Both, so that running servers follow even while a hand edit waits to be checked.
        settings = {name: store.document(name) for name in (CONFIG, ACCEPTED) if assigned}
        documents = {name: with_textures(text, assigned) for name, text in settings.items() if text}
        entries = parse_config(documents.get(CONFIG, document)).palette
        if stock:
            documents |= {name: png for name, png in stock_files(entries).items() if not store.document(name)}
        documents |= files
        load_textures(entries, lambda name: documents.get(name) or store.document(name))
        return Commit(documents=documents)

    return store.commit(change)


def _stock_textures_for(palette: Palette) -> dict[int, TextureNames]:
    bare = {(each.id, each.name.casefold()) for each in palette.materials if each.texture is None}
    return {
        each.id: each.texture for each in STOCK_MATERIALS if each.texture and (each.id, each.name) in bare
    }
