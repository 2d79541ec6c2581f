"""What a custom world keeps of its terrain file.

The file and those that it names are copied as they are. Cells come from the models and images as they were
decoded at creation, so that no new version of a decoder can move them.
"""

import hashlib
import io
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.clip import NPZ_DAMAGE
from chunkserve.terrain.custom.generator import Assets
from chunkserve.terrain.custom.recipe import LightSettings, Recipe
from chunkserve.terrain.heightmap import Levels
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.cell_bytes import renumber_materials
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.shapes import Shape
from chunkserve.world.terrain_files.text import TerrainText

TERRAIN = "terrain.toml"
ASSETS = "terrain.npz"

_FIXED_FIELDS = {"id", "name", "color", "group", "solid", "shape"}
_ON_DRY_GROUND = "on_dry_ground"


class TerrainFile(NamedTuple):
    """One that gives terrain. It gives a new world only if it has no slip."""

    recipe: Recipe
    # Of what the file says, whatever its comments, spacing and line ends.
    digest: str
    palette: list[Material]
    # Its own, and those that its models bring.
    shapes: list[Shape]
    light: LightSettings | None
    # Of a base that is a heightmap.
    levels: Levels | None
    documents: dict[str, bytes]
    # The message about something that it would ignore or misread. Release 0.2.0 made worlds of such files.
    slip: str | None
    warnings: list[str]


def digest_of(text: TerrainText) -> str:
    return hashlib.sha256(json.dumps(text.table, sort_keys=True, default=str).encode()).hexdigest()[:32]


def name_copies(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """A document's name is flat, and may not clash with another in any letter case."""
    return {
        f"terrain-{number}-{re.sub(r'[^A-Za-z0-9_.-]', '_', name)[-64:]}": content
        for number, (name, content) in enumerate(files.items(), 1)
    }


def is_named_copy(name: str) -> bool:
    return bool(re.match(r"terrain-\d+-", name))


def pack_assets(palette: Palette, models: Mapping[str, Cells], images: Mapping[str, Levels]) -> bytes:
    """For a new world."""
    entries = [material.model_dump(include=_FIXED_FIELDS) for material in palette.materials]
    shapes = [shape.model_dump() for shape in palette.shapes.own]
    index = json.dumps(
        {
            "palette": entries,
            "shapes": shapes,
            "models": list(models),
            "images": list(images),
            _ON_DRY_GROUND: True,
        }
    )
    arrays: dict[str, Any] = {f"model{number}": cells for number, cells in enumerate(models.values())}
    arrays |= {f"image{number}": levels for number, levels in enumerate(images.values())}
    np.savez_compressed(file := io.BytesIO(), index=np.frombuffer(index.encode(), np.uint8), **arrays)
    return file.getvalue()


def unpack_assets(document: bytes) -> Assets:
    palette, models, images, on_dry_ground = _read_assets(document)
    return Assets(palette, models, images.__getitem__, on_dry_ground)


def renumber_assets(document: bytes, ids: Mapping[int, int], shape_ids: Mapping[int, int]) -> bytes:
    """Gives a new world's assets other ids. It leaves out the materials that get none."""
    old, models, images, _ = _read_assets(document)
    palette = Palette(
        [each.model_copy(update={"id": ids[each.id]}) for each in old.materials if each.id in ids],
        shapes=[each.model_copy(update={"id": shape_ids[each.id]}) for each in old.shapes.own],
    )
    models = {name: renumber_materials(cells, ids, shape_ids) for name, cells in models.items()}
    return pack_assets(palette, models, images)


def _read_assets(document: bytes) -> tuple[Palette, dict[str, Cells], dict[str, Levels], bool]:
    try:
        with np.load(io.BytesIO(document)) as arrays:
            index = json.loads(arrays["index"].tobytes())
            models = {name: arrays[f"model{number}"] for number, name in enumerate(index["models"])}
            images = {name: arrays[f"image{number}"] for number, name in enumerate(index["images"])}
        shapes = map(Shape.model_validate, index.get("shapes", ()))
        palette = Palette(map(Material.model_validate, index["palette"]), shapes=shapes)
        return palette, models, images, index.get(_ON_DRY_GROUND, False)
    except NPZ_DAMAGE as error:
        raise Problem(f"{ASSETS} is damaged ({error}); copy it from a backup of this world") from None
