"""What a terrain file says."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from chunkserve.errors import Problem
from chunkserve.terrain.heightmap import HeightmapSettings
from chunkserve.terrain.landscape.recipe import LandscapeSettings
from chunkserve.voxels.cell import MATERIAL_COUNT, ROTATIONS
from chunkserve.voxels.palette import Material
from chunkserve.voxels.shapes import Shape
from chunkserve.voxels.size import MAX_SIZE_CELLS, MIN_SIZE_CELLS, WorldSize

MAX_LAYERS = MAX_STRUCTURES = 64
MAX_OPERATIONS = 2000
MAX_TEXT_BYTES = 256 * 1024
MAX_MODEL_SIDE = 256
MAX_MODEL_CELLS = 1 << 23

# The keys and list positions that lead to a value of the file.
Place = tuple[str | int, ...]


class Mistake(Problem):
    """An error in a terrain file, with its place. `offset` counts the characters of a formula before it."""

    def __init__(self, cause: str, place: Place, offset: int | None = None) -> None:
        super().__init__(cause)
        self.place = place
        self.offset = offset


def nearest(name: str, known: Iterable[str], least_likeness: float = 0.7) -> str | None:
    """The known name that this one may be a misspelling of. One wrong letter in three is too many."""
    by_folded = {each.casefold(): each for each in known}
    matches = difflib.get_close_matches(name[:100].casefold(), by_folded, n=1, cutoff=least_likeness)
    return by_folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    return f"; did you mean {found!r}?" if (found := nearest(name, known)) else ""


def _as_formula(value: Any) -> Any:
    return repr(value) if isinstance(value, int | float) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _check_size(size: int) -> int:
    if size & size - 1 or not MIN_SIZE_CELLS <= size <= MAX_SIZE_CELLS:
        raise ValueError(f"it must be a power of two from {MIN_SIZE_CELLS} to {MAX_SIZE_CELLS:,}")
    return size


Formula = Annotated[str, BeforeValidator(_as_formula)]
Names = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1, max_length=MATERIAL_COUNT)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Layer(_Table):
    """One of a file's `layers`: a material, and the cells that get it."""

    material: str
    where: Formula = "True"
    over: Names | None = None
    on: Names | None = None
    shape: str | None = None
    rotation: Annotated[int, Field(ge=0, lt=ROTATIONS)] = 0


class Structure(_Table):
    """One of a file's `structures`: models, and where they stand."""

    model: Names
    on: Names | None = None
    spacing: Annotated[int, Field(ge=1, le=MAX_SIZE_CELLS)] = 64
    chance: Annotated[float, Field(ge=0, le=1)] = 1.0
    where: Formula = "True"
    turn: bool = False
    sink: Annotated[int, Field(ge=-4096, le=4096)] = 0
    level_within: Annotated[int, Field(ge=0, le=4096)] | None = None


class HeightmapBase(HeightmapSettings):
    """A file's `[heightmap]` table, which also names the image."""

    image: str


class LightSettings(_Table):
    """The `[light]` table, here and in `world.toml`."""

    least_sky: Annotated[int, Field(ge=0, le=15)] = 0


class Recipe(_Table):
    """The whole content of a terrain file."""

    size: Annotated[int, AfterValidator(_check_size)] = WorldSize().cells
    # Left out, it is false for the layers, and a base keeps its wedges.
    slopes: bool | None = None
    base: Literal["landscape", "classic", "heightmap"] | None = None
    landscape: LandscapeSettings | None = None
    heightmap: HeightmapBase | None = None
    values: dict[str, Formula] = {}
    layers: list[Layer] = []
    structures: list[Structure] = []
    palette: list[Material] = []
    shapes: list[Shape] = []
    light: LightSettings | None = None

    @property
    def base_settings(self) -> LandscapeSettings | HeightmapSettings | None:
        """The base's settings. It follows the file's `slopes`, unless its own table has one."""
        settings = (
            self.heightmap or self.landscape or (LandscapeSettings() if self.base == "landscape" else None)
        )
        if settings is None or self.slopes is None or "slopes" in settings.model_fields_set:
            return settings
        return settings.model_copy(update={"slopes": self.slopes})

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, limit in (("layers", MAX_LAYERS), ("structures", MAX_STRUCTURES)):
            if (count := len(getattr(self, name))) > limit:
                raise Mistake(f"the file has {count} {name}, and the limit is {limit}", (name, limit))
        if self.base and self.size != WorldSize().cells:
            raise Mistake(f"with a base the size is {WorldSize().cells}, so leave it out", ("size",))
        for name in ("landscape", "heightmap"):
            if getattr(self, name) and self.base != name:
                raise Mistake(f'these settings need base = "{name}"', (name,))
        if self.base == "heightmap" and not self.heightmap:
            raise Mistake('it needs a table [heightmap] with image = "FILE"', ("base",))
        return self
