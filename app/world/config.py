"""`world.toml`, and the other documents that fix a world's terrain when it is created."""

import hashlib
import json
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import lz4.frame
import numpy as np
import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from app.errors import Problem, describe_invalid
from app.terrain.classic import Classic
from app.terrain.fields import FIELDS_SHAPE, make_fields
from app.terrain.generator import Generator
from app.terrain.landscape import Landscape
from app.terrain.recipe import LandscapeSettings
from app.voxels.palette import DEFAULT_MATERIALS, Material, Palette

FORMAT = 1
CONFIG = "world.toml"
# What `world.toml` said of the terrain at creation, to tell when someone has changed it since.
CREATED = "created.json"
FIELDS = "fields.lz4"

GeneratorName = Literal["landscape", "classic"]
Seed = Annotated[int, Field(ge=-(2**53) + 1, le=2**53 - 1)]  # what JSON carries exactly
ReadDocument = Callable[[str], bytes | None]


class WorldConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    format: Literal[1]
    seed: Seed
    generator: GeneratorName
    landscape: LandscapeSettings | None = None
    palette: list[Material]

    def terrain(self) -> dict[str, Any]:
        """All that is fixed at creation, by dotted name."""
        settings = self.landscape.model_dump() if self.landscape else {}
        named = {f"landscape.{name}": value for name, value in settings.items()}
        return {"seed": self.seed, "generator": self.generator, **named}


@dataclass(frozen=True)
class Wishes:
    """What the user asked for. A new world takes it, and an existing one must agree with it."""

    seed: int | None = None
    generator: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    def terrain(self) -> dict[str, Any]:
        named = {f"landscape.{name}": value for name, value in self.settings.items()}
        asked = {"seed": self.seed, "generator": self.generator, **named}
        return {name: value for name, value in asked.items() if value is not None}


def new_documents(wishes: Wishes) -> dict[str, bytes]:
    generator = wishes.generator or "landscape"
    if wishes.settings and generator != "landscape":
        raise Problem(f"the {generator} generator has no settings")
    config = _validate(
        "the new world",
        {
            "format": FORMAT,
            "seed": wishes.seed or 0,
            "generator": generator,
            "landscape": dict(wishes.settings) if generator == "landscape" else None,
            "palette": list(DEFAULT_MATERIALS),
        },
    )
    documents = {CONFIG: _render(config).encode(), CREATED: json.dumps(config.terrain(), indent=2).encode()}
    if config.landscape:
        documents[FIELDS] = lz4.frame.compress(make_fields(config.seed).tobytes(), content_checksum=True)
    return documents


def load_config(read: ReadDocument, wishes: Wishes | None = None) -> WorldConfig:
    try:
        table = tomllib.loads(_require(read, CONFIG).decode("utf-8-sig"))
    except ValueError as error:
        raise Problem(f"{CONFIG} cannot be read: {error}") from None
    if isinstance(table.get("format"), int) and table["format"] > FORMAT:
        raise Problem(
            f"{CONFIG} has format {table['format']}, and this chunkserve reads {FORMAT}: upgrade it"
        )
    config = _validate(CONFIG, table)
    try:
        created = json.loads(_require(read, CREATED))
    except ValueError as error:
        raise Problem(f"{CREATED} is damaged: {error}") from None
    _check_unchanged(created, dict.fromkeys(created) | config.terrain(), f"{CONFIG} now says")
    _check_unchanged(created, (wishes or Wishes()).terrain(), "you asked for")
    return config


def load_generator(config: WorldConfig, read: ReadDocument) -> Generator:
    if config.landscape is None:
        return Classic(config.seed)
    try:
        fields = np.frombuffer(lz4.frame.decompress(_require(read, FIELDS)), "<i2").reshape(FIELDS_SHAPE)
    except (RuntimeError, ValueError) as error:
        raise Problem(f"{FIELDS} is damaged ({error}); copy it from a backup of this world") from None
    return Landscape(config.seed, config.landscape, fields.copy())


def load_palette(config: WorldConfig, generator: Generator) -> Palette:
    palette = Palette(config.palette)
    for material in palette.materials:
        where = f"{CONFIG}: the generator places {material.name!r} (id {material.id})"
        is_ground = material.id in generator.ground_materials
        if is_ground and not (palette.hides[material.id] and material.solid):
            raise Problem(f"{where} as ground, so it must be solid, and opaque or emissive")
        if material.motion != "none" and (is_ground or material.id in generator.other_materials):
            raise Problem(f"{where}, so its motion must be 'none'")
    return palette


def fingerprint(config: WorldConfig, read: ReadDocument) -> bytes:
    palette = sorted(material.model_dump_json() for material in config.palette)
    return hashlib.sha256(json.dumps([config.terrain(), palette]).encode() + (read(FIELDS) or b"")).digest()


def _require(read: ReadDocument, name: str) -> bytes:
    document = read(name)
    if document is None:
        raise Problem(f"the world has no {name}; copy it from a backup of this world")
    return document


def _validate(source: str, table: dict[str, Any]) -> WorldConfig:
    try:
        return WorldConfig.model_validate(table)
    except ValidationError as error:
        raise Problem(f"{source}: {describe_invalid(error.errors())}") from None


def _check_unchanged(created: Mapping[str, Any], asked: Mapping[str, Any], who: str) -> None:
    for name, value in asked.items():
        if created.get(name) != value:
            raise Problem(
                f"this world was created with {name} = {json.dumps(created.get(name))}, but {who} "
                f"{json.dumps(value)}. Terrain is fixed at creation: keep the old value, or start a new world"
            )


def _render(config: WorldConfig) -> str:
    document = tomlkit.document()
    document.add(
        tomlkit.comment("Seed, generator and its settings are fixed. Add to the palette or recolour it")
    )
    document.add(tomlkit.comment("between starts."))
    document.update(config.model_dump(exclude_none=True))
    for name, setting in LandscapeSettings.model_fields.items() if config.landscape else ():
        document["landscape"].item(name).comment(setting.description)  # type: ignore[union-attr]
    return tomlkit.dumps(document)
