from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.amounts import counted
from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.places import parse_cell, show_box
from chunkserve.cli.progress import progress, track
from chunkserve.errors import Problem
from chunkserve.formats import raw_chunks
from chunkserve.formats.clip import SUFFIX as CLIP_SUFFIX
from chunkserve.formats.clip import read_clip
from chunkserve.formats.vox_raster import rasterize
from chunkserve.formats.vox_reader import MAX_FILE_BYTES, read_vox
from chunkserve.settings import load_settings
from chunkserve.voxels.color_matching import Matches
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.turning import TURNS
from chunkserve.world.edits.importing import (
    MAX_IMPORT_CHUNKS,
    import_chunks,
    import_clip,
    import_model,
    materials_in_chunks,
    unknown_materials,
)
from chunkserve.world.world import OpenWorld, open_world
from chunkserve_storage.reading import read_limited


def run(
    source: Annotated[
        Path,
        typer.Argument(help="A .vox file, an .npz clip, a folder of raw .bytes chunks, or one of those."),
    ],
    at: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,Z", help="Where the minimum corner of a clip, or of a model's filled cells, goes."
        ),
    ] = None,
    turn: Annotated[
        int, typer.Option(metavar="N", min=0, max=TURNS - 1, help="Quarter turns, anticlockwise from above.")
    ] = 0,
    keep_palette: Annotated[
        bool, typer.Option("--keep-palette", help="For .vox: add no colours, and use the nearest ones.")
    ] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Put a MagicaVoxel model, a clip or raw chunks into the world, all or nothing. Servers show them.

    Example: chunkserve import castle.vox --at 10,4,-20

    Example: chunkserve import house.npz --at 40,4,0 --turn 1

    Example: chunkserve import saved-chunks/

    A .vox file has version 150 or 200, and its (x, y, z) becomes (x, z, -y). Groups, translations, rotations
    and flips apply; a model turns about the corner floor(size / 2). Where models overlap, the later one
    shows. Hidden objects and layers are left out, and an animation gives its first frame. It may have
    272 MiB, 67,108,864 placed voxels, 16,384 models and 100,000 nodes, 128 deep and 4,096 cells across.

    Its transparent materials become translucent entries, and emitting ones emissive. If the palette is short
    of room, the colours that would be most wrong get it, and earlier imports' colours make way unless they
    are in use or you have edited them.
    """
    location = load_settings(world=world, store=store).location
    source.stat()  # a wrong path is the first thing to tell
    kind = raw_chunks.SUFFIX if source.is_dir() else source.suffix.lower()
    if kind == raw_chunks.SUFFIX:
        if at or turn or keep_palette:
            raise Problem("raw chunks go where their names say, and take no --at, --turn or --keep-palette")
        with closing(open_world(location)) as opened:
            _import_raw(opened, source)
    elif kind not in (".vox", CLIP_SUFFIX):
        raise Problem(
            f"{source} is no .vox file, .npz clip, .bytes file or folder; an image goes to `init --heightmap`"
        )
    elif at is None:
        raise Problem("say where it goes with --at X,Y,Z")
    elif kind == ".vox":
        _import_vox(location, source, parse_cell("--at", at), turn, keep_palette)
    elif keep_palette:
        raise Problem("--keep-palette is for .vox files; a clip's materials go by their names")
    else:
        _import_clip(location, source, parse_cell("--at", at), turn)


def _import_vox(location: str, path: Path, min_cell: Vector, turns: int, keep_palette: bool) -> None:
    try:
        scene = read_vox(read_limited(path, MAX_FILE_BYTES), turns=turns)
        raster = rasterize(scene, min_cell, MAX_IMPORT_CHUNKS)
    except Problem as problem:
        raise Problem(f"{path}: {problem}") from None
    with progress("Importing", len(raster.chunks)) as advance, closing(open_world(location)) as world:
        imported = import_model(world, scene, raster, advance, may_add_colors=not keep_palette)
    cells = counted(imported.cell_count, "cell")
    print(f"Imported {cells} from {show_box(raster.box)}; {imported.changed_count:,} changed")
    print(_describe_colors(imported.matches, keep_palette))
    if scene.stray_count:
        print(
            f"Left out {counted(scene.stray_count, 'voxel')} outside the size that the file gives its model"
        )


def _import_clip(location: str, path: Path, min_cell: Vector, turns: int) -> None:
    try:
        with path.open("rb") as file:
            clip = read_clip(file)
    except Problem as problem:
        raise Problem(f"{path}: {problem}") from None
    clip = clip.turned(turns)
    with progress("Importing", len(clip.cells), "slices") as advance, closing(open_world(location)) as world:
        box, changed_count, (ids, added) = import_clip(world, clip, min_cell, advance)
        unknown = unknown_materials(ids.values(), world.snapshot().palette)
    print(f"Imported {counted(clip.cells.size, 'cell')} from {show_box(box)}; {changed_count:,} changed")
    if clip.materials is not None:
        matched_count = len(ids) - len(added) - len(unknown)
        print(f"Materials: {matched_count} matched by name, {len(added)} added to the palette")
    _tell_of_unknown(unknown)


def _describe_colors(matches: Matches, keep_palette: bool) -> str:
    ids, added, approximated = matches
    reason = "as asked" if keep_palette else "as the palette is full"
    counts = {
        "already in the palette": len(ids) - len(added) - len(approximated),
        "added to the palette": len(added),
        f"replaced by the nearest, {reason}": len(approximated),
    }
    return "Colours: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)


def _import_raw(world: OpenWorld, path: Path) -> None:
    if path.is_dir():
        files = raw_chunks.list_raw_files(path, world.size)
    else:
        files = {raw_chunks.chunk_of_raw_file(path, world.size): path}
    if len(files) > MAX_IMPORT_CHUNKS:
        raise Problem(
            f"{path} holds {len(files):,} chunks, and one import takes {MAX_IMPORT_CHUNKS:,}: split it"
        )
    # All are read first, so that other writers do not wait for this disk.
    palette = world.snapshot().palette
    raws = {
        chunk: raw_chunks.read_raw_file(file, palette)
        for chunk, file in track(files.items(), "Reading", len(files))
    }
    with progress("Importing", len(raws)) as advance:
        changed_count = import_chunks(world, raws, advance)
    unknown = unknown_materials(materials_in_chunks(raws.values()), world.snapshot().palette)
    print(f"Imported {counted(len(raws), 'chunk')}; {counted(changed_count, 'cell')} changed")
    _tell_of_unknown(unknown)


def _tell_of_unknown(ids: list[int]) -> None:
    if ids:
        print(f"These material ids are magenta until world.toml has entries for them: {str(ids)[1:-1]}")
