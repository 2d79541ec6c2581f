"""The documents that fix a world's terrain when it is created, and the generator that they give."""

import hashlib
import io
import json
from collections.abc import Callable
from typing import Any

import lz4.frame
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from chunkserve.errors import Problem
from chunkserve.terrain.classic import Classic
from chunkserve.terrain.custom.generator import Custom
from chunkserve.terrain.generator import Generator
from chunkserve.terrain.height_field import HeightField
from chunkserve.terrain.heightmap import Heightmap, HeightmapSettings
from chunkserve.terrain.landscape.fields import FIELDS_SHAPE
from chunkserve.terrain.landscape.generator import Landscape
from chunkserve.terrain.landscape.new_fields import make_fields
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.palette import Palette
from chunkserve.world.config.schema import (
    CREATED,
    ReadDocument,
    WorldConfig,
    WorldOptions,
    new_config,
    render_config,
    require_document,
    terrain_text,
)
from chunkserve.world.config.textures import stock_files
from chunkserve.world.terrain_files.documents import ASSETS, TERRAIN, unpack_assets
from chunkserve_storage.formats import CONFIG

FIELDS = "fields.lz4"
# An LZ4 frame of a NumPy .npy file.
HEIGHTMAP = "heightmap.npy.lz4"


def new_documents(options: WorldOptions) -> dict[str, bytes]:
    config, file = new_config(options), options.file
    if file and file.slip:
        raise Problem(file.slip)
    created = options.terrain() | config.terrain()
    documents = {CONFIG: render_config(config).encode(), CREATED: json.dumps(created, indent=2).encode()}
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


def load_generator(config: WorldConfig, read: ReadDocument) -> Generator:
    if config.generator != "custom":
        return _load_built_in(config.seed, config.landscape or config.heightmap, read)
    recipe = terrain_text(read).recipe
    base = _load_built_in(config.seed, recipe.base_settings, read) if recipe.base else None
    return Custom(config.seed, recipe, unpack_assets(require_document(read, ASSETS)), base)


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
    palette = config.make_palette()
    for material in palette.materials:
        try:
            palette.cell_of(material.id)
        except Problem as problem:
            raise Problem(f"{CONFIG}: the material {material.name!r}: {problem}") from None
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
    palette += (texture.digest for texture in config.textures)
    palette.append(config.model_dump_json(include={"shapes", "light"}))
    shape = b"".join(read(name) or b"" for name in (HEIGHTMAP, FIELDS, TERRAIN, ASSETS))
    return hashlib.sha256(json.dumps([config.terrain(), palette]).encode() + shape).digest()


def _compress(content: bytes) -> bytes:
    return bytes(lz4.frame.compress(content, content_checksum=True))


def _unpack(read: ReadDocument, name: str, parse: Callable[[bytes], NDArray[Any]]) -> NDArray[Any]:
    try:
        return parse(lz4.frame.decompress(require_document(read, name)))
    except (RuntimeError, ValueError, EOFError) as error:
        raise Problem(f"{name} is damaged ({error}); copy it from a backup of this world") from None
