"""How a palette entry names its textures, and a texture as clients get it."""

import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

# In the order of `faces.TEXTURE_SIDE`.
TEXTURE_SIDES = ("top", "side", "bottom")
NO_LAYER = -1

_FILE_NAME = re.compile(r"(?=.{,100}$)\w[\w.() -]*\.(png|jpe?g)", re.ASCII | re.IGNORECASE)


class Texture(NamedTuple):
    """One layer of the strip. A file with clear pixels can give several, which share its name."""

    name: str
    size_pixels: int
    png: bytes  # 8-bit RGBA with no other chunk, whatever the stored file is
    digest: str
    # The materials that are drawn with it.
    material_ids: frozenset[int] = frozenset()
    # Only if a material's colour has been painted behind it: `png` as it was before.
    clear_png: bytes | None = None


def _checked(texture: Any) -> Any:
    if isinstance(texture, dict) and not {"side"} <= texture.keys() <= set(TEXTURE_SIDES):
        raise ValueError("a table of textures has `side`, and may have `top` and `bottom`")
    if not all(isinstance(name, str) and _FILE_NAME.fullmatch(name) for name in names_by_side(texture)):
        raise ValueError(
            'a texture is named like "stone.png" or "stone.jpg", with no folder, '
            "in up to 100 ASCII letters, digits, spaces, dots, round brackets, hyphens and underscores"
        )
    return texture


TextureNames = Annotated[str | dict[str, str], BeforeValidator(_checked)]


def names_by_side(texture: TextureNames) -> list[str]:
    """The file's name for each of TEXTURE_SIDES."""
    return [
        texture.get(side, texture["side"]) if isinstance(texture, dict) else texture for side in TEXTURE_SIDES
    ]


def renamed(texture: TextureNames | None, new_name: Callable[[str], str]) -> TextureNames | None:
    """The same textures, with each file's name passed through `new_name`."""
    if isinstance(texture, dict):
        return {side: new_name(name) for side, name in texture.items()}
    return texture and new_name(texture)
