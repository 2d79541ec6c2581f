"""Imports a file of any kind. `chunkserve import` and `World.import_file` both come here."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from chunkserve.errors import Problem
from chunkserve.formats import raw_chunks
from chunkserve.formats.clip import SUFFIX as CLIP_SUFFIX
from chunkserve.formats.clip import read_clip
from chunkserve.formats.minecraft import schematics
from chunkserve.formats.vox_raster import rasterize
from chunkserve.formats.vox_reader import MAX_FILE_BYTES, read_vox
from chunkserve.library.wording import counted, show_box
from chunkserve.voxels.color_matching import Matches
from chunkserve.voxels.coordinates import Box, Vector
from chunkserve.world.edits.importing import (
    MAX_IMPORT_CHUNKS,
    Advance,
    import_chunks,
    import_clip,
    import_model,
    import_schematic,
    materials_in_chunks,
    unknown_materials,
)
from chunkserve.world.minecraft.matching import BlockOptions
from chunkserve.world.world import OpenWorld
from chunkserve_storage.reading import read_limited

# Takes a title, a total and its unit, and yields a function to call with each number of finished units.
Progress = Callable[[str, int, str], AbstractContextManager[Advance]]


def no_progress(title: str, total: int, unit: str) -> AbstractContextManager[Advance]:
    return nullcontext(lambda _: None)


class ImportOptions(NamedTuple):
    """The flags of `chunkserve import`."""

    at: Vector | None = None
    turn: int = 0
    keep_palette: bool = False
    keep_ground: bool = False
    map_file: Path | None = None
    resource_pack: Path | None = None


class Imported(NamedTuple):
    """How many cells an import changed, and lines that tell the world's owner what it did."""

    changed_count: int
    report: list[str]


def import_file(
    world: AbstractContextManager[OpenWorld],
    path: Path,
    options: ImportOptions,
    progress: Progress = no_progress,
) -> Imported:
    """`world` is entered only once the options, and if possible the file, have been checked."""
    path.stat()  # a wrong path is the first thing to tell
    kind = raw_chunks.SUFFIX if path.is_dir() else path.suffix.lower()
    if kind in (".mca", ".mcr", ".zip", ".mcworld") or (path / "level.dat").exists():
        raise Problem(
            f"{path} looks like a Minecraft save, which becomes a new world: use `init --minecraft`"
        )
    if (options.map_file or options.resource_pack) and kind not in schematics.SUFFIXES:
        raise Problem("--map and --resource-pack are for Minecraft's schematics")
    if kind == raw_chunks.SUFFIX:
        if options != ImportOptions():
            raise Problem(
                "raw chunks go where their names say, and take no --at, --turn or --keep-palette, "
                "and no --keep-ground"
            )
        with world as opened:
            return _import_raw(opened, path, progress)
    if kind not in (".vox", CLIP_SUFFIX, *schematics.SUFFIXES):
        raise Problem(
            f"{path} is no .vox file, .npz clip, .bytes file or folder, and no .schem, .litematic or .nbt; "
            "an image goes to `init --heightmap`"
        )
    if options.at is None:
        raise Problem("say where it goes with --at X,Y,Z")
    if kind == ".vox":
        return _import_vox(world, path, options.at, options, progress)
    if options.keep_palette:
        raise Problem("--keep-palette is for .vox files; other files' materials go by their names")
    return (_import_clip if kind == CLIP_SUFFIX else _import_schematic)(
        world, path, options.at, options, progress
    )


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise Problem(f"{path}: {problem}") from None


def _import_vox(
    world: AbstractContextManager[OpenWorld],
    path: Path,
    at: Vector,
    options: ImportOptions,
    progress: Progress,
) -> Imported:
    with _blaming(path):
        scene = read_vox(read_limited(path, MAX_FILE_BYTES), turns=options.turn)
        raster = rasterize(scene, at, MAX_IMPORT_CHUNKS)
    with progress("Importing", len(raster.chunks), "chunks") as advance, world as opened:
        imported = import_model(opened, scene, raster, advance, may_add_colors=not options.keep_palette)
    report = [
        _describe_cells(imported.cell_count, raster.box, imported.changed_count),
        _describe_colors(imported.matches, options.keep_palette),
    ]
    if scene.stray_count:
        report.append(
            f"Left out {counted(scene.stray_count, 'voxel')} outside the size that the file gives its model"
        )
    return Imported(imported.changed_count, report)


def _import_clip(
    world: AbstractContextManager[OpenWorld],
    path: Path,
    at: Vector,
    options: ImportOptions,
    progress: Progress,
) -> Imported:
    with _blaming(path), path.open("rb") as file:
        clip = read_clip(file).turned(options.turn)
    with progress("Importing", len(clip.cells), "slices") as advance, world as opened:
        box, changed_count, (ids, added) = import_clip(opened, clip, at, advance, air=not options.keep_ground)
        unknown = unknown_materials(ids.values(), opened.snapshot().palette)
    report = [_describe_cells(clip.cells.size, box, changed_count)]
    if clip.materials is not None:
        matched_count = len(ids) - len(added) - len(unknown)
        report.append(f"Materials: {matched_count} matched by name, {len(added)} added to the palette")
    return Imported(changed_count, report + _describe_unknown(unknown))


def _import_schematic(
    world: AbstractContextManager[OpenWorld],
    path: Path,
    at: Vector,
    options: ImportOptions,
    progress: Progress,
) -> Imported:
    blocks = BlockOptions.read(options.map_file, options.resource_pack)
    with _blaming(path):
        schematic = schematics.read_schematic(read_limited(path, schematics.MAX_FILE_BYTES))
    with (
        progress("Importing", schematic.numbers.shape[options.turn % 2], "slices") as advance,
        world as opened,
    ):
        box, changed_count, report = import_schematic(
            opened, schematic, at, options.turn, blocks, advance, air=not options.keep_ground
        )
    return Imported(changed_count, [_describe_cells(schematic.numbers.size, box, changed_count), *report])


def _import_raw(world: OpenWorld, path: Path, progress: Progress) -> Imported:
    if path.is_dir():
        files = raw_chunks.list_raw_files(path, world.size)
    else:
        files = {raw_chunks.chunk_of_raw_file(path, world.size): path}
    if len(files) > MAX_IMPORT_CHUNKS:
        raise Problem(
            f"{path} holds {len(files):,} chunks, and one import takes {MAX_IMPORT_CHUNKS:,}: split it"
        )
    # All are read first, so that other writers do not wait for this disk.
    palette, raws = world.snapshot().palette, {}
    with progress("Reading", len(files), "chunks") as advance:
        for chunk, file in files.items():
            raws[chunk] = raw_chunks.read_raw_file(file, palette)
            advance(1)
    with progress("Importing", len(raws), "chunks") as advance:
        changed_count = import_chunks(world, raws, advance)
    unknown = unknown_materials(materials_in_chunks(raws.values()), world.snapshot().palette)
    summary = f"Imported {counted(len(raws), 'chunk')}; {counted(changed_count, 'cell')} changed"
    return Imported(changed_count, [summary, *_describe_unknown(unknown)])


def _describe_cells(cell_count: int, box: Box, changed_count: int) -> str:
    return f"Imported {counted(cell_count, 'cell')} from {show_box(box)}; {changed_count:,} changed"


def _describe_colors(matches: Matches, keep_palette: bool) -> str:
    ids, added, approximated = matches
    reason = "as asked" if keep_palette else "as the palette is full"
    counts = {
        "already in the palette": len(ids) - len(added) - len(approximated),
        "added to the palette": len(added),
        f"replaced by the nearest, {reason}": len(approximated),
    }
    return "Colours: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)


def _describe_unknown(ids: list[int]) -> list[str]:
    return (
        [f"These material ids are magenta until world.toml has entries for them: {str(ids)[1:-1]}"]
        if ids
        else []
    )
