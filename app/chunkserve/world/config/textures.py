"""A world's textures are documents, each under the file name that palette entries call it by."""

import shlex
from collections.abc import Callable, Iterable
from pathlib import Path

from chunkserve.errors import Problem
from chunkserve.formats.texture_images import (
    MAX_FILE_BYTES,
    check_strip,
    max_layers,
    painted_on,
    read_texture,
)
from chunkserve.voxels.palette import DEFAULT_MATERIALS, HIDING_GROUPS, Material
from chunkserve.voxels.textures import Texture, TextureNames

_STOCK_FOLDER = Path(__file__).with_name("stock_textures")
_ON_DIRT = ("grass", "dry_grass", "moss", "tundra")
_WITH_ENDS = ("sandstone", "wood", "cactus")


def _stock_texture(name: str) -> TextureNames:
    if name not in _ON_DIRT + _WITH_ENDS:
        return f"{name}.png"
    top = f"{name}_top.png"
    return {"top": top, "side": f"{name}_side.png", "bottom": "dirt.png" if name in _ON_DIRT else top}


STOCK_MATERIALS = tuple(
    material.model_copy(update={"texture": _stock_texture(material.name)}) for material in DEFAULT_MATERIALS
)


def texture_names(materials: Iterable[Material]) -> list[str]:
    """In the order of their layers."""
    ordered = sorted(materials, key=lambda material: material.id)
    return list(dict.fromkeys(name for material in ordered for name in material.texture_names))


def stock_files(materials: Iterable[Material]) -> dict[str, bytes]:
    return files_in(_STOCK_FOLDER, materials)


def files_in(folder: Path, materials: Iterable[Material]) -> dict[str, bytes]:
    """Those of the materials' textures that the folder has."""
    names = (name for name in texture_names(materials) if (folder / name).is_file())
    return {name: read_file(folder / name) for name in names}


def read_file(path: Path) -> bytes:
    """No more than it takes to tell that the file is too large."""
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def load_textures(materials: list[Material], read: Callable[[str], bytes | None]) -> tuple[Texture, ...]:
    """The layers of the strip."""
    textures = []
    for name in texture_names(materials):
        content = read(name)
        if content is None:
            user = users_of(name, materials)[0]
            raise Problem(
                f"the material {user.name!r} names the texture {name}, which the world does not have: "
                f"add it with `chunkserve textures {shlex.quote(name)}`"
            )
        textures.append(read_texture(name, content))
    check_strip(textures)
    layers, spare_count = [], max_layers(textures) - len(textures)
    for texture in textures:
        own = _layers_of(texture, users_of(texture.name, materials), max_count=1 + spare_count)
        layers += own
        spare_count -= len(own) - 1
    return tuple(layers)


def users_of(name: str, materials: Iterable[Material]) -> list[Material]:
    return [material for material in materials if name in material.texture_names]


def _layers_of(texture: Texture, users: list[Material], max_count: int) -> list[Texture]:
    """A material that hides what is behind it shows its colour in clear pixels, so each colour takes a layer.

    Past `max_count`, a material shares the first layer, so that a palette with a full strip still opens.
    """
    ids_by_layer: dict[Texture, set[int]] = {}
    # Those that need the holes come first.
    for user in sorted(users, key=lambda user: (user.group in HIDING_GROUPS, user.id)):
        layer = painted_on(texture, user.color) if user.group in HIDING_GROUPS else texture
        if layer not in ids_by_layer and len(ids_by_layer) == max_count:
            layer = next(iter(ids_by_layer))
        ids_by_layer.setdefault(layer, set()).add(user.id)
    return [layer._replace(material_ids=frozenset(ids)) for layer, ids in ids_by_layer.items()]
