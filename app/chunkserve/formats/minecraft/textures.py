"""Finds a material's textures in a resource pack, or draws a plain one for a material that needs holes."""

import io
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from chunkserve.errors import Problem
from chunkserve.formats.minecraft.blocks import SEA_NAME, is_flower, is_plant
from chunkserve.formats.minecraft.saves import Files, open_files
from chunkserve.formats.texture_images import MAX_FILE_BYTES, read_texture

_TEXTURE_PATH = re.compile(r"(?:.*/)?assets/([^/]+)/textures/block/(\w+)\.png", re.ASCII)
# Materials whose textures go by another name.
_STEMS = {
    SEA_NAME: "water_still",
    "lava": "lava_still",
    "beach": "sand",
    "short_grass": "grass",
    "(soul_)?fire": r"\g<0>_0",
    "wheat": "wheat_stage7",
    "carrots|potatoes|beetroots": r"\g<0>_stage3",
    "(.*)_wood": r"\1_log",
    "(.*)_hyphae": r"\1_stem",
    "smooth_(.*sandstone)": r"\1_top",
    "smooth_quartz": "quartz_block_bottom",
    "(.*?)(_hanging)?_sign": r"\1_planks",
    "(.*)_(bed|banner)": r"\1_wool",
    "(snow|magma|dried_kelp)_block": r"\1",
}
_ON_DIRT = ("grass_block", "podzol", "mycelium", "dirt_path", "farmland")
# The game keeps these grey, and colours them by the biome.
_TINTS = {
    r"grass_block_(top|side_overlay)|(short_|tall_)?grass(_bottom)?|(large_)?fern(_bottom)?|bush": "#91bd59",
    "spruce_leaves": "#619961",
    "birch_leaves": "#80a755",
    "(oak|jungle|acacia|dark_oak|mangrove)_leaves|vine|lily_pad": "#77ab2f",
    "water_still": "#3f76e4",
}


class ResourcePack:
    """The block textures in a resource pack, or in the game's own `.jar`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with open_files(path) as files:
            matches = filter(None, map(_TEXTURE_PATH.fullmatch, files.names()))
            self._names = {f"{each[1]}:{each[2]}".removeprefix("minecraft:"): each[0] for each in matches}
        if not self._names:
            raise Problem(
                "it has no assets/minecraft/textures/block/, as packs for Java Edition 1.13 and later do"
            )

    def images_of(self, materials: list[str]) -> dict[str, dict[str, tuple[str, Image.Image]]]:
        """Returns each side's texture with its name, for those materials that have one that can be used."""
        found = {}
        with open_files(self._path) as files:
            for material in materials:
                stems = self._stems_of(material)
                images = {
                    side: (stem, image) for side, stem in stems.items() if (image := self._image(files, stem))
                }
                if "side" in images:
                    found[material] = images
        return found

    def _stems_of(self, material: str) -> dict[str, str]:
        others = [match.expand(new) for old, new in _STEMS.items() if (match := re.fullmatch(old, material))]
        for stem in (material, *others):
            if side := self._first(f"{stem}_side", stem, f"{stem}_bottom", f"{stem}_front", f"{stem}_top"):
                if is_plant(material) or material.endswith(("_door", "_wood", "_hyphae")):
                    return {"side": side}
                top = self._first(f"{stem}_top") or side
                bottom = self._first("dirt" if material in _ON_DIRT else f"{stem}_bottom") or top
                return {"top": top, "side": side, "bottom": bottom}
        return {}

    def _first(self, *stems: str) -> str | None:
        return next((stem for stem in stems if stem in self._names), None)

    def _image(self, files: Files, stem: str) -> Image.Image | None:
        try:
            png = read_texture(stem, files.read(self._names[stem], MAX_FILE_BYTES)).png
        except Problem:
            return None  # the report lists the materials that are left with their colour
        image: Image.Image = Image.open(io.BytesIO(png)).convert("RGBA")
        if tint := next((tint for pattern, tint in _TINTS.items() if re.fullmatch(pattern, stem)), None):
            image = ImageChops.multiply(image, Image.new("RGBA", image.size, tint))
        if f"{stem}_overlay" in self._names and (overlay := self._image(files, f"{stem}_overlay")):
            image = Image.alpha_composite(image, overlay.resize(image.size, Image.Resampling.NEAREST))
        return image


def draw_cutout(material: str, color: str) -> Image.Image:
    """Returns blades, a flower, rungs or specks. With no holes, a plant would be two coloured walls."""
    (row, column), image = np.indices((16, 16)), Image.new("RGBA", (16, 16))

    def paint(where: NDArray[np.bool_], paint_color: str) -> None:
        image.paste(paint_color, mask=Image.fromarray(where))

    if is_flower(material):
        paint((row >= 8) & (column == 8) | (row >= 11) & (abs(column - 8) == 14 - row), "#4a8a30")
        paint((row - 6) ** 2 + (column - 8) ** 2 <= 5, color)
    elif is_plant(material):
        is_tall = re.search("kelp|cane|tall_|large_|vines|cobweb", material)
        paint((row >= (0 if is_tall else 5 + column * 5 % 7)) & ((column + row // 6) % 3 == 1), color)
    elif re.search("ladder|rail|bars|grate|scaffolding|spawner", material):
        paint((row % 4 == 1) | (column % 12 // 2 == 1), color)
    else:
        paint((row // 2 * 3 + column // 2 * column // 3) % 5 < 3, color)
    return image


def png_of(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
