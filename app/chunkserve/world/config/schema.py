"""What `world.toml` may say, and whether it still says what the world was created with."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError

from chunkserve.errors import Problem, describe_invalid
from chunkserve.terrain.custom.recipe import LightSettings
from chunkserve.terrain.heightmap import HeightmapSettings, Levels
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.shapes import Shape
from chunkserve.voxels.textures import Texture
from chunkserve.world.config.editing import palette_tables
from chunkserve.world.config.textures import STOCK_MATERIALS, load_textures
from chunkserve.world.config.toml_text import decode_text, parse_toml
from chunkserve.world.terrain_files.documents import TERRAIN, TerrainFile, digest_of
from chunkserve.world.terrain_files.text import TerrainText
from chunkserve_storage.formats import CONFIG, FORMAT

# What `world.toml` said of the terrain at creation, to tell when someone has changed it since.
CREATED = "created.json"

_FILE_DIGEST = "terrain_file"

GeneratorName = Literal["landscape", "classic", "heightmap", "custom"]
DEFAULT_GENERATOR = "landscape"
SETTINGS: dict[str, type[BaseModel]] = {"landscape": LandscapeSettings, "heightmap": HeightmapSettings}
Seed = Annotated[int, Field(ge=-(2**53) + 1, le=2**53 - 1)]  # what JSON carries exactly
ReadDocument = Callable[[str], bytes | None]


class HistorySettings(BaseModel):
    """How long history is kept, and how large it may grow."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    days: Annotated[float, Field(gt=0, le=36_500)] = 30
    bytes: Annotated[int, Field(ge=1)] = 1 << 30


class WorldConfig(BaseModel):
    """The checked content of `world.toml`."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    format: Literal[1, 2, 3]
    seed: Seed
    generator: GeneratorName
    landscape: LandscapeSettings | None = None
    heightmap: HeightmapSettings | None = None
    history: HistorySettings | None = None
    light: LightSettings | None = None
    shapes: list[Shape] | None = None
    palette: list[Material]
    # Those that the palette names, once `load_config` has read them.
    _textures: tuple[Texture, ...] = PrivateAttr(())

    @property
    def textures(self) -> tuple[Texture, ...]:
        return self._textures

    def make_palette(self) -> Palette:
        least_sky = self.light.least_sky if self.light else 0
        return Palette(self.palette, self._textures, self.shapes or (), least_sky)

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
    if options.file:
        table |= {"shapes": options.file.shapes or None, "light": options.file.light}
    if generator in SETTINGS:
        table[generator] = dict(options.settings)
    elif options.settings:
        raise Problem(f"the {generator} generator has no settings")
    return _validate("the new world", table)


def parse_config(document: bytes) -> WorldConfig:
    table = parse_toml(CONFIG, decode_text(CONFIG, document))
    if isinstance(table.get("format"), int) and table["format"] > FORMAT:
        raise Problem(
            f"{CONFIG} has format {table['format']}, and this chunkserve reads {FORMAT}: upgrade it"
        )
    return _validate(CONFIG, table)


def load_config(read: ReadDocument, options: WorldOptions | None = None) -> WorldConfig:
    config = parse_config(require_document(read, CONFIG))
    try:
        created = dict(json.loads(require_document(read, CREATED)))
    except (ValueError, TypeError) as error:
        raise Problem(f"{CREATED} is damaged: {error}") from None
    created.pop("needs", None)  # some worlds of format 2 have it, only to keep release 0.2.0 out
    if created.get("generator") in SETTINGS:
        created.setdefault(f"{created['generator']}.slopes", True)  # a setting that format 1 lacks
    _check_unchanged(
        created,
        dict.fromkeys(created.keys() - {_FILE_DIGEST}) | config.terrain(),
        f"{CONFIG} now says",
    )
    if config.generator == "custom" and digest_of(terrain_text(read)) != created.get(_FILE_DIGEST):
        raise Problem(
            f"{TERRAIN} has changed since this world was created. Terrain is fixed at creation: "
            "put the old file back, and try the new one with `chunkserve preview`"
        )
    _check_unchanged(created, (options or WorldOptions()).terrain(), "you asked for")
    config._textures = load_textures(config.palette, read)
    return config


def terrain_text(read: ReadDocument) -> TerrainText:
    return TerrainText(TERRAIN, require_document(read, TERRAIN))


def require_document(read: ReadDocument, name: str) -> bytes:
    document = read(name)
    if document is None:
        raise Problem(f"the world has no {name}; copy it from a backup of this world")
    return document


def _validate(source: str, table: dict[str, Any]) -> WorldConfig:
    try:
        return WorldConfig.model_validate(table)
    except ValidationError as error:
        complaints = (_in_users_terms(complaint, table) for complaint in error.errors())
        raise Problem(f"{source}: {describe_invalid(complaints)}") from None


def _in_users_terms(complaint: Mapping[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """Names a palette entry by its id, as its place in the list would be taken for the id of another."""
    match complaint["loc"]:
        case ("palette" | "shapes" as name, int(number), *keys) if isinstance(
            entry := table[name][number], dict
        ):
            label = next((f"{key}={entry[key]!r}" for key in ("id", "name") if key in entry), "no id")
            return {**complaint, "loc": (f"{name}[{label}]", *keys)}
    return dict(complaint)


def _check_unchanged(created: Mapping[str, Any], asked: Mapping[str, Any], who: str) -> None:
    for name, value in asked.items():
        if created.get(name) != value:
            raise Problem(
                f"this world was created with {name} = {json.dumps(created.get(name))}, but {who} "
                f"{json.dumps(value)}. Terrain is fixed at creation: keep the old value, or start a new world"
            )


def render_config(config: WorldConfig) -> str:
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
