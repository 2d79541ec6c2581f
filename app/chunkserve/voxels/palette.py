"""Materials, and the lookup tables that kernels read them from."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date, time
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from chunkserve.errors import Problem
from chunkserve.voxels.cell import AIR, MATERIAL_COUNT, MAX_MATERIAL, pack_cell, shaped_cell
from chunkserve.voxels.shapes import CUBE, WEDGE, Shape, Shapes
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.textures import NO_LAYER, TEXTURE_SIDES, Texture, TextureNames, names_by_side

Group = Literal["opaque", "emissive", "cutout", "translucent"]
Motion = Literal["none", "powder", "liquid", "gas", "source"]
GROUPS: tuple[Group, ...] = get_args(Group)
MOTIONS: tuple[Motion, ...] = get_args(Motion)
HIDING_GROUPS = ("opaque", "emissive")
MISSING_COLOR = "#ff00ff"
EMISSIVE_LIGHT = 14
# Some JSON libraries stop at 64, and an answer adds a few.
MAX_DATA_DEPTH = 32
_COLOR = "^#[0-9a-fA-F]{6}$"
_Name = Annotated[str, StringConstraints(min_length=1, max_length=64, strip_whitespace=True)]
_Members = Annotated[list[Annotated[str, StringConstraints(max_length=256)]], Field(max_length=256)]


def _as_json(value: Any, depth: int = 0) -> Any:
    """Converts TOML data to what JSON can carry, such as dates to text, and refuses all else."""
    if depth > MAX_DATA_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DATA_DEPTH} deep")
    if isinstance(value, dict):
        return {key: _as_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item, depth + 1) for item in value]
    if value is None:
        raise ValueError("world.toml cannot hold a null")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"JSON has no {value}")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError("a whole number has more than 64 bits, so put it in quotes")
    return value.isoformat() if isinstance(value, date | time) else value


def _as_color(text: str) -> str:
    if not re.fullmatch(_COLOR, text):
        raise ValueError('a colour is written "#rrggbb"')
    return text.lower()


def plain_name(name: str) -> str:
    """A form that is equal for names that look the same, such as with and without a no-break space."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Material(BaseModel):
    """One entry of a palette."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    id: Annotated[int, Field(ge=1, le=MAX_MATERIAL)]
    name: _Name
    color: Annotated[str, AfterValidator(_as_color), Field(json_schema_extra={"pattern": _COLOR})]
    group: Group = "opaque"
    solid: bool = True
    motion: Motion = "none"
    breakable: bool = True
    light: Annotated[int, Field(ge=0, le=15)] | None = None
    texture: TextureNames | None = None
    # What it is placed as, unless an edit names a shape.
    shape: _Name | None = None
    # The members of a cell's data that anybody may read, and those that a player may write.
    public: _Members | None = None
    editable: _Members | None = None
    # The game's own, and only passed through.
    data: Annotated[dict[str, Any], AfterValidator(_as_json)] | None = None

    @property
    def texture_names(self) -> list[str]:
        """The textures' names for the top, the side and the bottom. It is empty if there are none."""
        return [] if self.texture is None else names_by_side(self.texture)


def _stock(
    stock: Stock, color: str, group: Group = "opaque", solid: bool = True, motion: Motion = "none"
) -> Material:
    return Material(
        id=stock.value, name=stock.name.lower(), color=color, group=group, solid=solid, motion=motion
    )


DEFAULT_MATERIALS = (
    _stock(Stock.GRASS, "#74b04a"),
    _stock(Stock.DIRT, "#86603f"),
    _stock(Stock.STONE, "#8b8a8c"),
    _stock(Stock.BEACH, "#e6d7a3"),
    _stock(Stock.SEA, "#2a7cc2", "translucent", solid=False, motion="source"),
    _stock(Stock.GLASS, "#cfeaf2", "translucent"),
    _stock(Stock.SAND, "#dcbd6e", motion="powder"),
    _stock(Stock.WATER, "#3d96e0", "translucent", solid=False, motion="liquid"),
    _stock(Stock.SMOKE, "#77777d", "translucent", solid=False, motion="gas"),
    _stock(Stock.SNOW, "#f2f6fa"),
    _stock(Stock.GRAVEL, "#9a9486"),
    _stock(Stock.DUNE, "#e3c07c"),
    _stock(Stock.SANDSTONE, "#c48f5a"),
    _stock(Stock.DRY_GRASS, "#b3b457"),
    _stock(Stock.MOSS, "#559843"),
    _stock(Stock.TUNDRA, "#6f9669"),
    _stock(Stock.WOOD, "#69482c"),
    _stock(Stock.LEAVES, "#3b8036"),
    _stock(Stock.NEEDLES, "#285c42"),
    _stock(Stock.ACACIA, "#738f33"),
    _stock(Stock.CACTUS, "#4e9450"),
    _stock(Stock.BRICK, "#a9503e"),
    _stock(Stock.PLANKS, "#bd935a"),
    _stock(Stock.LAMP, "#ffe29a", "emissive"),
    _stock(Stock.LATTICE, "#4c4f55", "cutout"),
)


class Palette:
    """A world's materials, with tables that have a row for every id, even for air and ids with no entry."""

    def __init__(
        self,
        materials: Iterable[Material] = DEFAULT_MATERIALS,
        textures: Sequence[Texture] = (),
        shapes: Iterable[Shape] = (),
        least_sky: int = 0,
    ) -> None:
        """An entry is drawn in its colour unless its textures are among `textures`."""
        self.textures, self.shapes, self.least_sky = tuple(textures), Shapes(shapes), least_sky
        self._default_shapes: dict[int, str] = {}
        self._layers = {
            (id_, each.name): layer for layer, each in enumerate(textures) for id_ in each.material_ids
        }
        self.layers = np.full((MATERIAL_COUNT, len(TEXTURE_SIDES)), NO_LAYER, np.int64)
        self.light = np.zeros(MATERIAL_COUNT, np.uint8)
        self.materials = tuple(sorted(materials, key=lambda material: material.id))
        self.srgb = np.tile(_rgb(MISSING_COLOR), (MATERIAL_COUNT, 1))
        self.group = np.zeros(MATERIAL_COUNT, np.uint8)
        self.motion = np.zeros(MATERIAL_COUNT, np.uint8)
        self.solid = np.ones(MATERIAL_COUNT, np.uint8)
        self.hides = np.ones(MATERIAL_COUNT, np.uint8)
        self.solid[0] = self.hides[0] = 0
        self._ids = {"air": 0}
        self._names = {0: "air"}
        for material in self.materials:
            self._add(material)
        self.buries = self.hides & self.solid
        # Coarse meshes leave these out, as they are plants and the like.
        self.is_airy = (self.group == GROUPS.index("cutout")) & (self.solid == 0)

    def _add(self, material: Material) -> None:
        if material.id in self._names:
            raise Problem(f"the palette has two entries with id {material.id}")
        if material.name.casefold() in self._ids:
            raise Problem(f"the palette's name {material.name!r} is already taken")
        self._ids[material.name.casefold()] = material.id
        self._names[material.id] = material.name
        self.srgb[material.id] = _rgb(material.color)
        self.group[material.id] = GROUPS.index(material.group)
        self.motion[material.id] = MOTIONS.index(material.motion)
        self.solid[material.id] = material.solid
        self.hides[material.id] = material.group in HIDING_GROUPS
        default_light = EMISSIVE_LIGHT if material.group == "emissive" else 0
        self.light[material.id] = default_light if material.light is None else material.light
        if material.shape:
            self._default_shapes[material.id] = material.shape
        if material.texture:
            self.layers[material.id] = [
                self._layers.get((material.id, name), NO_LAYER) for name in material.texture_names
            ]

    def describe(self) -> list[dict[str, Any]]:
        """The entries as clients get them."""
        return [
            material.model_dump()
            | {
                "light": int(self.light[material.id]),
                "layers": None if NO_LAYER in layers else dict(zip(TEXTURE_SIDES, layers, strict=True)),
            }
            for material in self.materials
            for layers in [self.layers[material.id].tolist()]
        ]

    def textures_of(self, material_id: int) -> list[Texture]:
        return [self.textures[layer] for layer in self.layers[material_id] if layer != NO_LAYER]

    @property
    def strip_digest(self) -> str:
        return hashlib.sha256("".join(texture.digest for texture in self.textures).encode()).hexdigest()[:32]

    def id_of(self, name: str) -> int:
        if (material_id := self._ids.get(name.strip().casefold())) is not None:
            return material_id
        for material in self.materials:
            if plain_name(material.name) == plain_name(name):
                return material.id
        raise Problem(f"no material is named {name!r}; /v1/world lists the palette")

    def cell_of(self, material_id: int, shape: str | None = None, rotation: int = 0) -> int:
        """Returns a packed cell with no fill. `shape` defaults to the entry's own, and else to a cube."""
        name = (self._default_shapes.get(material_id, CUBE) if shape is None else shape).strip().casefold()
        if name in (CUBE, WEDGE):
            return pack_cell(rotation, material_id, material_id if name == CUBE else AIR)
        if material_id == AIR:
            raise Problem(f"air cannot have the shape {name!r}")
        return shaped_cell(self.shapes.id_of(name), rotation, material_id, AIR)

    def name_of(self, material_id: int) -> str:
        return self._names.get(material_id, str(material_id))


def _rgb(color: str) -> np.typing.NDArray[np.uint8]:
    return np.frombuffer(bytes.fromhex(color[1:]), np.uint8)
