"""Reads a terrain file and all that it names, and finds every mistake that would stop a world."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from chunkserve.errors import Problem
from chunkserve.formats.height_image import read_height_image
from chunkserve.formats.heights.samples import MAX_PIXELS
from chunkserve.formats.texture_images import read_texture
from chunkserve.terrain.classic import Classic
from chunkserve.terrain.custom.brushes import check_shape_name, material_named
from chunkserve.terrain.custom.generator import Assets, Custom
from chunkserve.terrain.custom.recipe import MAX_MODEL_CELLS, MAX_TEXT_BYTES, Mistake, Place, Recipe, suggest
from chunkserve.terrain.heightmap import Levels
from chunkserve.voxels.arrays import Cells
from chunkserve.voxels.materials import materials_in
from chunkserve.voxels.palette import HIDING_GROUPS, Material, Palette
from chunkserve.world.config.heightmaps import fit_heightmap
from chunkserve.world.config.terrain_documents import generated_motions
from chunkserve.world.config.texture_adopting import adopt_textures, reader_of_used
from chunkserve.world.config.textures import (
    STOCK_MATERIALS,
    load_textures,
    read_file,
    stock_files,
    texture_names,
)
from chunkserve.world.terrain_files.documents import (
    ASSETS,
    TERRAIN,
    TerrainFile,
    digest_of,
    name_copies,
    pack_assets,
)
from chunkserve.world.terrain_files.misplaced import find_misplaced_setting
from chunkserve.world.terrain_files.models import read_model
from chunkserve.world.terrain_files.text import TerrainText

PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = ("flat", "void", "islands", "canyons", "villages", "meadows")
MAX_NAMED_BYTES = 256 << 20

_MAX_WARNINGS = 5
_STILL_TWINS = {"sand": "beach", "water": "sea"}


def find_terrain(name: str | Path) -> Path:
    """A file, or else a preset."""
    if Path(name).is_file():
        return Path(name)
    if str(name).lower() in PRESETS:
        return PRESET_FOLDER / f"{str(name).lower()}.toml"
    raise Problem(f"there is no terrain file {name}, and the presets are {', '.join(PRESETS)}")


def copy_preset(name: str, target: Path) -> None:
    """With its models and textures beside it. Nothing is overwritten."""
    if name not in PRESETS:
        raise Problem(f"there is no preset {name!r}; there are {', '.join(PRESETS)}")
    source = PRESET_FOLDER / f"{name}.toml"
    if target.exists():
        raise Problem(f"{target} exists already, so leave out --from to go on with it")
    target.parent.mkdir(parents=True, exist_ok=True)
    recipe = TerrainText(name, source.read_bytes()).recipe
    models = (model for structure in recipe.structures for model in structure.model)
    for file in (*models, *texture_names(recipe.palette)):
        if not (target.parent / file).exists():
            shutil.copyfile(PRESET_FOLDER / file, target.parent / file)
    shutil.copyfile(source, target)


def read_terrain(path: Path, on_named: Callable[[Path], object] = lambda _: None) -> TerrainFile:
    """`on_named` hears of each file that it names, before that is read."""
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    text = TerrainText(str(path), content)
    with text.placing_mistakes():
        misplaced = find_misplaced_setting(text)
        try:
            reader = _Reader(path.parent, text.recipe, on_named)
        except Mistake as mistake:
            raise misplaced or mistake from None  # it is the likely cause
    slip = misplaced or next(iter(reader.formulas.slips), None)
    documents = {TERRAIN: content, ASSETS: pack_assets(reader.palette, reader.models, reader.images)}
    documents |= name_copies(reader.files) | reader.textures
    return TerrainFile(
        text.recipe,
        digest_of(text),
        list(reader.palette.materials),
        list(reader.palette.shapes.own),
        text.recipe.light,
        reader.levels,
        documents,
        slip=text.describe(slip) if slip else None,
        warnings=[text.describe(seam) for seam in reader.formulas.find_seams()[:_MAX_WARNINGS]],
    )


@contextmanager
def _blaming(*place: str | int, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise Mistake(f"{prefix}{problem}", place) from None


class _Reader:
    def __init__(self, folder: Path, recipe: Recipe, on_named: Callable[[Path], object]) -> None:
        self._folder, self._on_named = folder.resolve(), on_named
        self.files: dict[str, bytes] = {}
        self.models: dict[str, Cells] = {}
        self.images: dict[str, Levels] = {}
        self.levels: Levels | None = None
        self.palette = Palette(STOCK_MATERIALS)
        self.textures = stock_files(STOCK_MATERIALS)
        for number in range(len(recipe.shapes)):
            with _blaming("shapes", number):
                self.palette = Palette(STOCK_MATERIALS, shapes=recipe.shapes[: number + 1])
        for number, entry in enumerate(recipe.palette):
            with _blaming("palette", number):
                self._add_entry(entry)
        for number, structure in enumerate(recipe.structures):
            for name in structure.model:
                self._add_model(name, ("structures", number, "model"))
        for number, entry in enumerate(recipe.palette):
            check_shape_name(self.palette, entry.shape, ("palette", number, "shape"))
        for number, layer in enumerate(recipe.layers):
            place = "layers", number, "material"
            self._check_still({material_named(self.palette, layer.material, place)}, place)
        if recipe.heightmap:
            with _blaming("heightmap", "image"):
                self.levels = fit_heightmap(self._copy(recipe.heightmap.image), recipe.heightmap).levels
        with _blaming("palette"):
            used = {
                texture.name for texture in load_textures(list(self.palette.materials), self.textures.get)
            }
        self.textures = {name: content for name, content in self.textures.items() if name in used}
        # Any base will do to check the formulas, and this one costs nothing.
        base = Classic(0) if recipe.base else None
        self.formulas = Custom(0, recipe, Assets(self.palette, self.models, self._image), base).formulas

    def _add_entry(self, entry: Material) -> None:
        brought = {}
        for name in entry.texture_names:
            if name not in self.textures or (self._folder / name).exists():
                brought[name] = read_file(self._find(name))
                read_texture(name, brought[name])
        others = [material for material in self.palette.materials if material.id != entry.id]
        if stock := next((material for material in STOCK_MATERIALS if material.id == entry.id), None):
            entry = _restyled(stock, entry, free_id=max(material.id for material in others) + 1)
        [entry], textures = adopt_textures([entry], brought, reader_of_used(others, self.textures.get))
        self.textures |= textures
        self.palette = Palette(
            [*(others if stock else self.palette.materials), entry], shapes=self.palette.shapes.own
        )

    def _add_model(self, name: str, place: Place) -> None:
        if name in self.models:
            return
        with _blaming(*place):
            self._copy(name)
        with _blaming(*place, prefix=f"{name}: "):
            cells, added, pngs, shapes = read_model(name, self.files[name], self.palette)
            added, textures = adopt_textures(added, pngs, self.textures.get)
        self.textures |= textures
        self.palette = Palette([*self.palette.materials, *added], shapes=[*self.palette.shapes.own, *shapes])
        self.models[name] = cells
        if sum(model.size for model in self.models.values()) > MAX_MODEL_CELLS:
            raise Mistake(f"the models' boxes have more than the limit of {MAX_MODEL_CELLS:,} cells", place)
        self._check_still(materials_in(cells), place)

    def _image(self, name: str) -> Levels:
        if name not in self.images:
            self.images[name] = read_height_image(self._copy(name), "brightness").levels
            if sum(image.size for image in self.images.values()) > MAX_PIXELS:
                raise Problem(f"the images have more than the limit of {MAX_PIXELS:,} pixels")
        return self.images[name]

    def _check_still(self, material_ids: set[int], place: Place) -> None:
        for material in self.palette.materials:
            lies_still = material.motion in generated_motions(
                is_ground=bool(self.palette.buries[material.id])
            )
            if material.id in material_ids and not lies_still:
                twin = _STILL_TWINS.get(material.name)
                advice = f"use {twin!r}" if twin else "add an entry with no motion to [[palette]]"
                raise Mistake(f"{material.name!r} moves, and generated cells must lie still: {advice}", place)

    def _copy(self, name: str) -> Path:
        path = self._find(name)
        self.files[name] = path.read_bytes()
        return path

    def _find(self, name: str) -> Path:
        try:
            path = (self._folder / name.replace("\\", "/")).resolve()
            if not path.is_relative_to(self._folder):
                raise Problem(f"{name!r} is outside the terrain file's folder, so copy it into that")
            self._on_named(path)
            if not path.is_file():
                beside = [
                    each.name for each in path.parent.glob("*") if each.suffix.lower() == path.suffix.lower()
                ]
                raise Problem(f"there is no file {name!r} in {self._folder}{suggest(path.name, beside)}")
            if path.stat().st_size + sum(map(len, self.files.values())) > MAX_NAMED_BYTES:
                raise Problem(
                    f"with {name!r} the named files have more than the limit of {MAX_NAMED_BYTES >> 20} MiB"
                )
            path.open("rb").close()
        except (OSError, ValueError, RuntimeError) as error:  # the last two: a NUL, and a loop of links
            raise Problem(
                f"{name[:200]!r} cannot be read: {getattr(error, 'strerror', None) or error}"
            ) from None
        return path


def _restyled(stock: Material, entry: Material, free_id: int) -> Material:
    """An entry with a stock id and name changes that material's looks, and keeps the rest."""
    if entry.name.casefold() != stock.name:
        raise Problem(f"id {stock.id} is the stock material {stock.name!r}; {free_id} is free")
    given = {name: getattr(entry, name) for name in entry.model_fields_set}
    merged = stock.model_copy(update=({} if entry.color == stock.color else {"texture": None}) | given)
    if len({(each.solid, each.motion, each.group in HIDING_GROUPS) for each in (stock, merged)}) > 1:
        raise Problem(
            f"the stock material {stock.name!r} keeps how it blocks, hides and moves: add a new one"
        )
    return merged
