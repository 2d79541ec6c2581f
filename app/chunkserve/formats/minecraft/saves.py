"""Finds the region files and the spawn of a save, in a folder or in a zip."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from chunkserve.errors import Problem
from chunkserve.formats.minecraft.nbt import BEDROCK, TooOld, expecting_tags, parse_file, signed, vector_of
from chunkserve.voxels.coordinates import Vector

ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
SAVE_TOO_OLD = (
    "it is from before Minecraft 1.13: in a later version of the game, choose Edit and then Optimize World"
)

_REGION_NAME = re.compile(r"r\.(-?\d{1,6})\.(-?\d{1,6})\.mca")
_OLD_FOLDERS = {"overworld": "region", "the_nether": "DIM-1/region", "the_end": "DIM1/region"}
_MAX_LEVEL_BYTES = 64 << 20


class Files:
    """The files in a folder or a zip, by their path inside it."""

    def __init__(self, root: Path, archive: zipfile.ZipFile | None) -> None:
        self._root, self._archive = root, archive

    def names(self) -> list[str]:
        if self._archive:
            return [name for name in self._archive.namelist() if not name.startswith("__MACOSX/")]
        return [
            Path(folder, name).relative_to(self._root).as_posix()
            for folder, _, names in os.walk(self._root)
            for name in names
        ]

    def read(self, name: str, max_bytes: int) -> bytes:
        try:
            with self._open(name) as file:
                content = file.read(min(self._size_of(name), max_bytes) + 1)
        except (KeyError, FileNotFoundError):
            raise Problem(f"the file {name} is missing") from None
        except ZIP_DAMAGE as error:
            raise Problem(f"{name} cannot be unpacked ({error})") from None
        if len(content) > max_bytes:
            raise Problem(f"{name} has more than the limit of {max_bytes >> 20} MiB")
        return content

    def _open(self, name: str) -> IO[bytes]:
        return self._archive.open(name) if self._archive else (self._root / name).open("rb")

    def _size_of(self, name: str) -> int:
        return self._archive.getinfo(name).file_size if self._archive else (self._root / name).stat().st_size


@contextmanager
def open_files(root: Path) -> Iterator[Files]:
    with ExitStack() as stack:
        try:
            archive = None if root.is_dir() else stack.enter_context(zipfile.ZipFile(root))
        except ZIP_DAMAGE:
            raise Problem("it is no folder or zip, or it is a zip that is cut short or damaged") from None
        yield Files(root, archive)


class RegionFile(NamedTuple):
    """Where a region's file is, and the region's coordinates in units of 512 blocks."""

    root: Path
    name: str
    x: int
    z: int


class Save(NamedTuple):
    """One dimension of a save."""

    regions: list[RegionFile]
    spawn: Vector | None


def dimension_name(given: str) -> str:
    name = given.lower().removeprefix("minecraft:")
    return f"the_{name}" if name in ("nether", "end") else name


def find_save(path: Path, dimension: str = "overworld") -> Save:
    """`path` is a save's folder or zip, a folder of regions, or one region's file."""
    path.stat()
    dimension = dimension_name(dimension)
    if path.suffix.lower() == ".mcr":
        raise TooOld(SAVE_TOO_OLD)
    if path.suffix.lower() == ".mca":
        if not (regions := _regions_in(path.parent, [path.name], PurePosixPath())):
            raise Problem(
                "a region's name says where it lies, so name it as the game did, such as r.0.-1.mca"
            )
        return Save(regions, None)
    with open_files(path) as files:
        names = files.names()
        if any(PurePosixPath(name).parts[-2:] == ("db", "CURRENT") for name in names):
            raise Problem(BEDROCK)
        folders = _dimension_folders(names)
        if not folders and any(name.endswith(".mcr") for name in names):
            raise TooOld(SAVE_TOO_OLD)
        if not folders:
            raise Problem("it holds no region file of Minecraft Java Edition, such as region/r.0.0.mca")
        if dimension not in folders:
            raise Problem(
                f"it has no dimension {dimension!r}; give --dimension {' or '.join(sorted(folders))}"
            )
        if len(found := folders[dimension]) > 1:
            raise Problem(f"it holds several saves, such as {found[0]} and {found[1]}: name one of them")
        levels = [str(each / "level.dat") for each in found[0].parents if str(each / "level.dat") in names]
        spawn = _read_spawn(files, levels[0]) if levels and dimension == "overworld" else None
        return Save(_regions_in(path, names, found[0]), spawn)


def _dimension_folders(names: list[str]) -> dict[str, list[PurePosixPath]]:
    holders = {path.parent for path in map(PurePosixPath, names) if _REGION_NAME.fullmatch(path.name)}
    folders: dict[str, list[PurePosixPath]] = {}
    # These two hold files of the same form, with no blocks in them.
    for folder in sorted(each for each in holders if each.name not in ("entities", "poi")):
        if own := re.search(r"(?:^|/)dimensions/([^/]+)/(.+)/region$", str(folder)):
            name = dimension_name(f"{own[1]}:{own[2]}")
        else:
            endings = (name for name, end in reversed(_OLD_FOLDERS.items()) if folder.match(end))
            name = next(endings, "overworld")
        folders.setdefault(name, []).append(folder)
    return folders


def _regions_in(root: Path, names: list[str], folder: PurePosixPath) -> list[RegionFile]:
    return sorted(
        RegionFile(root, name, int(match[1]), int(match[2]))
        for name in set(names)
        if (path := PurePosixPath(name)).parent == folder and (match := _REGION_NAME.fullmatch(path.name))
    )


def _read_spawn(files: Files, name: str) -> Vector | None:
    try:
        root = parse_file(files.read(name, _MAX_LEVEL_BYTES), _MAX_LEVEL_BYTES)
        with expecting_tags():
            data = root["Data"]
            if "spawn" in data:
                return vector_of(data["spawn"]["pos"])
            x, y, z = (signed(data[f"Spawn{axis}"].get_int()) for axis in "XYZ")
            return x, y, z
    except Problem:
        return None  # the blocks are whole without it, and the report says that the spawn is not the save's
