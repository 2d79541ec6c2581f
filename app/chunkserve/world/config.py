"""`world.toml`, and the other documents that fix a world's terrain when it is created."""

import hashlib
import io
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import lz4.frame
import numpy as np
import tomlkit
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.terrain.classic import Classic
from chunkserve.terrain.custom.generator import Custom
from chunkserve.terrain.generator import Generator
from chunkserve.terrain.height_field import HeightField
from chunkserve.terrain.heightmap import Heightmap, HeightmapSettings, Levels
from chunkserve.terrain.landscape.fields import FIELDS_SHAPE, make_fields
from chunkserve.terrain.landscape.generator import Landscape
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.textures import Texture
from chunkserve.world.config_editing import palette_tables
from chunkserve.world.custom.documents import ASSETS, TERRAIN, TerrainFile, digest_of, unpack_assets
from chunkserve.world.custom.text import TerrainText
from chunkserve.world.textures import STOCK_MATERIALS, load_textures, stock_files
from chunkserve_storage.formats import FORMAT

CONFIG = "world.toml"
# What `world.toml` said of the terrain at creation, to tell when someone has changed it since.
CREATED = "created.json"
FIELDS = "fields.lz4"
# An LZ4 frame of a NumPy .npy file.
HEIGHTMAP = "heightmap.npy.lz4"

_FILE_DIGEST = "terrain_file"

GeneratorName = Literal["landscape", "classic", "heightmap", "custom"]
DEFAULT_GENERATOR = "landscape"
SETTINGS: dict[str, type[BaseModel]] = {"landscape": LandscapeSettings, "heightmap": HeightmapSettings}
Seed = Annotated[int, Field(ge=-(2**53) + 1, le=2**53 - 1)]  # what JSON carries exactly
ReadDocument = Callable[[str], bytes | None]


class HistorySettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    days: Annotated[float, Field(gt=0, le=36_500)] = 30
    bytes: Annotated[int, Field(ge=1)] = 1 << 30


class WorldConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    format: Literal[1, 2]
    seed: Seed
    generator: GeneratorName
    landscape: LandscapeSettings | None = None
    heightmap: HeightmapSettings | None = None
    history: HistorySettings | None = None
    palette: list[Material]
    # Those that the palette names, once `load_config` has read them.
    _textures: tuple[Texture, ...] = PrivateAttr(())

    def terrain(self) -> dict[str, Any]:
        """All that is fixed at creation, by dotted name."""
        tables = self.model_dump(include=set(SETTINGS), exclude_none=True)
        named = {f"{table}.{name}": value for table in tables for name, value in tables[table].items()}
        return {"seed": self.seed, "generator": self.generator, **named}


@dataclass(frozen=True)
class WorldOptions:
    """What the user asked for. A new world takes it, and an existing one must agree with it."""

    seed: int | None = None
    generator: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    # The image of a new world whose generator is `heightmap`.
    levels: Levels | None = None
    # The file of a world whose generator is `custom`.
    file: TerrainFile | None = None

    def __post_init__(self) -> None:
        if self.file and self.generator not in (None, "custom"):
            raise Problem(f"a terrain file is a generator of its own, so leave out {self.generator}")
        if self.file and self.settings:
            raise Problem("a terrain file takes no --set: its settings go into the file")

    def terrain(self) -> dict[str, Any]:
        table = self.generator or DEFAULT_GENERATOR
        named = {f"{table}.{name}": value for name, value in self.settings.items()}
        if self.file:
            named = {"generator": "custom", _FILE_DIGEST: self.file.digest}
        asked = {"seed": self.seed, "generator": self.generator, **named}
        return {name: value for name, value in asked.items() if value is not None}


def new_config(options: WorldOptions) -> WorldConfig:
    generator = "custom" if options.file else options.generator or DEFAULT_GENERATOR
    if generator == "custom" and not options.file:
        raise Problem("the custom generator needs a file: run `chunkserve init --terrain FILE`")
    table = {
        "format": FORMAT,
        "seed": options.seed or 0,
        "generator": generator,
        "palette": options.file.palette if options.file else list(STOCK_MATERIALS),
    }
    if generator in SETTINGS:
        table[generator] = dict(options.settings)
    elif options.settings:
        raise Problem(f"the {generator} generator has no settings")
    return _validate("the new world", table)


def new_documents(options: WorldOptions) -> dict[str, bytes]:
    config = new_config(options)
    file, created = options.file, options.terrain() | config.terrain()
    documents = {CONFIG: _render(config).encode(), CREATED: json.dumps(created, indent=2).encode()}
    documents |= file.documents if file else stock_files(config.palette)
    settings = file.recipe.base_settings if file else config.landscape or config.heightmap
    if isinstance(settings, LandscapeSettings):
        documents[FIELDS] = _compress(make_fields(config.seed).tobytes())
    if isinstance(settings, HeightmapSettings):
        if (levels := file.levels if file else options.levels) is None:
            raise Problem("the heightmap generator needs an image: run `chunkserve init --heightmap FILE`")
        np.save(array_file := io.BytesIO(), levels.astype("<u2"))
        documents[HEIGHTMAP] = _compress(array_file.getvalue())
    return documents


def parse_config(document: bytes) -> WorldConfig:
    try:
        table = tomllib.loads(document.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Problem(f"{CONFIG} is not UTF-8 at line {line}: save it as UTF-8") from None
    except ValueError as error:
        raise Problem(f"{CONFIG} cannot be read: {error}{_quote_line(document, error)}") from None
    if isinstance(table.get("format"), int) and table["format"] > FORMAT:
        raise Problem(
            f"{CONFIG} has format {table['format']}, and this chunkserve reads {FORMAT}: upgrade it"
        )
    return _validate(CONFIG, table)


def load_config(read: ReadDocument, options: WorldOptions | None = None) -> WorldConfig:
    config = parse_config(require_document(read, CONFIG))
    try:
        created = json.loads(require_document(read, CREATED))
    except ValueError as error:
        raise Problem(f"{CREATED} is damaged: {error}") from None
    if created.get("generator") in SETTINGS:
        created.setdefault(f"{created['generator']}.slopes", True)  # a setting that format 1 lacks
    _check_unchanged(
        created, dict.fromkeys(created.keys() - {_FILE_DIGEST}) | config.terrain(), f"{CONFIG} now says"
    )
    if config.generator == "custom" and digest_of(_terrain_text(read)) != created.get(_FILE_DIGEST):
        raise Problem(
            f"{TERRAIN} has changed since this world was created. Terrain is fixed at creation: "
            "put the old file back, and try the new one with `chunkserve preview`"
        )
    _check_unchanged(created, (options or WorldOptions()).terrain(), "you asked for")
    config._textures = load_textures(config.palette, read)
    return config


def load_generator(config: WorldConfig, read: ReadDocument) -> Generator:
    if config.generator != "custom":
        return _load_built_in(config.seed, config.landscape or config.heightmap, read)
    recipe = _terrain_text(read).recipe
    base = _load_built_in(config.seed, recipe.base_settings, read) if recipe.base else None
    return Custom(config.seed, recipe, unpack_assets(require_document(read, ASSETS)), base)


def _terrain_text(read: ReadDocument) -> TerrainText:
    return TerrainText(TERRAIN, require_document(read, TERRAIN))


def _load_built_in(seed: int, settings: BaseModel | None, read: ReadDocument) -> HeightField:
    if isinstance(settings, LandscapeSettings):
        fields = _unpack(read, FIELDS, lambda data: np.frombuffer(data, "<i2").reshape(FIELDS_SHAPE).copy())
        return Landscape(seed, settings, fields)
    if isinstance(settings, HeightmapSettings):
        levels = _unpack(read, HEIGHTMAP, lambda data: np.load(io.BytesIO(data)))
        return Heightmap(seed, settings, levels)
    return Classic(seed)


def generated_motions(*, is_ground: bool) -> tuple[str, ...]:
    """Those that leave a generator's cells where they are."""
    return ("none",) if is_ground else ("none", "source")


def load_palette(config: WorldConfig, generator: Generator) -> Palette:
    palette = Palette(config.palette, config._textures)
    for material in palette.materials:
        where = f"{CONFIG}: the generator places {material.name!r} (id {material.id})"
        is_ground = material.id in generator.ground_materials
        if is_ground and not (palette.hides[material.id] and material.solid):
            raise Problem(f"{where} as ground, so it must be solid, and opaque or emissive")
        motions = generated_motions(is_ground=is_ground)
        if material.motion not in motions and (is_ground or material.id in generator.other_materials):
            raise Problem(f"{where}, so its motion must be {' or '.join(map(repr, motions))}")
    return palette


def fingerprint(config: WorldConfig, read: ReadDocument) -> bytes:
    palette = sorted(material.model_dump_json() for material in config.palette)
    palette += (texture.digest for texture in config._textures)
    shape = b"".join(read(name) or b"" for name in (HEIGHTMAP, FIELDS, TERRAIN, ASSETS))
    return hashlib.sha256(json.dumps([config.terrain(), palette]).encode() + shape).digest()


def require_document(read: ReadDocument, name: str) -> bytes:
    document = read(name)
    if document is None:
        raise Problem(f"the world has no {name}; copy it from a backup of this world")
    return document


def _quote_line(document: bytes, error: ValueError) -> str:
    """The line that a TOML error is about, with invisible characters spelt out."""
    place = re.search(r"\(at line (\d+),", str(error))
    lines = re.split("\r?\n", document.decode("utf-8-sig"))
    return f": {lines[int(place[1]) - 1][:120]!r}" if place else ""


def _compress(content: bytes) -> bytes:
    return bytes(lz4.frame.compress(content, content_checksum=True))


def _unpack(read: ReadDocument, name: str, parse: Callable[[bytes], NDArray[Any]]) -> NDArray[Any]:
    try:
        return parse(lz4.frame.decompress(require_document(read, name)))
    except (RuntimeError, ValueError, EOFError) as error:
        raise Problem(f"{name} is damaged ({error}); copy it from a backup of this world") from None


def _validate(source: str, table: dict[str, Any]) -> WorldConfig:
    try:
        return WorldConfig.model_validate(table)
    except ValidationError as error:
        complaints = (_in_users_terms(complaint, table) for complaint in error.errors())
        raise Problem(f"{source}: {describe_invalid(complaints)}") from None


def _in_users_terms(complaint: Mapping[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Names a palette entry by its id, as its place in the list would be taken for the id of another."""
    changes: dict[str, Any] = {}
    match complaint["loc"]:
        case ("palette", int(place), *keys) if isinstance(entry := table["palette"][place], dict):
            label = next((f"{key}={entry[key]!r}" for key in ("id", "name") if key in entry), "no id")
            changes["loc"] = (f"palette[{label}]", *keys)
    if complaint["type"] == "string_pattern_mismatch":
        changes["msg"] = 'a colour is written "#rrggbb"'
    return {**complaint, **changes}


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
    document.update(config.model_dump(exclude_none=True) | {"palette": palette_tables(config.palette)})
    if settings := SETTINGS.get(config.generator):
        for name, setting in settings.model_fields.items():
            document[config.generator].item(name).comment(setting.description)
    return tomlkit.dumps(document)
