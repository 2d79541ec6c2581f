"""A world's textures are documents, each under the file name that palette entries call it by."""

from collections.abc import Callable, Iterable
from pathlib import Path

from chunkserve.errors import Problem
from chunkserve.formats.texture_images import MAX_FILE_BYTES, check_strip, read_texture
from chunkserve.voxels.palette import DEFAULT_MATERIALS, Material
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
    return {name: read_file(folder / name) for name in texture_names(materials) if (folder / name).is_file()}


def read_file(path: Path) -> bytes:
    """No more than it takes to tell that the file is too large."""
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def load_textures(materials: list[Material], read: Callable[[str], bytes | None]) -> tuple[Texture, ...]:
    textures = []
    for name in texture_names(materials):
        content = read(name)
        if content is None:
            user = next(material for material in materials if name in material.texture_names)
            raise Problem(
                f"the material {user.name!r} names the texture {name}, which the world does not have: "
                f"add it with `chunkserve textures {name}`"
            )
        textures.append(read_texture(name, content))
    check_strip(textures)
    return tuple(textures)
