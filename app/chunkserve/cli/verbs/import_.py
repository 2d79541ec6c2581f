from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli.amounts import counted, show_bytes
from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.places import parse_cell, show_box
from chunkserve.cli.progress import progress, track
from chunkserve.errors import Problem
from chunkserve.formats import raw_chunks
from chunkserve.formats.vox_raster import rasterize
from chunkserve.formats.vox_reader import MAX_FILE_BYTES, read_vox
from chunkserve.settings import load_settings
from chunkserve.voxels.color_matching import Matches
from chunkserve.voxels.coordinates import Vector
from chunkserve.world.importing import MAX_IMPORT_CHUNKS, import_chunks, import_model, unknown_materials
from chunkserve.world.world import open_world


def run(
    source: Annotated[
        Path, typer.Argument(help="A .vox file, a folder of raw .bytes chunks, or one of those.")
    ],
    at: Annotated[
        str | None,
        typer.Option(metavar="X,Y,Z", help="For .vox: where the minimum corner of its filled cells goes."),
    ] = None,
    keep_palette: Annotated[
        bool, typer.Option("--keep-palette", help="For .vox: add no colours, and use the nearest ones.")
    ] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Put a MagicaVoxel model or raw chunks into the world, all or nothing. A running server shows them.

    Example: chunkserve import castle.vox --at 10,4,-20

    Example: chunkserve import saved-chunks/
    """
    location = load_settings(world=world, store=store).location
    source.stat()  # a wrong path is the first thing to tell
    if source.is_dir() or source.suffix.lower() == raw_chunks.SUFFIX:
        if at or keep_palette:
            raise Problem("--at and --keep-palette are for .vox files; raw chunks go where their names say")
        _import_raw(location, source)
    elif source.suffix.lower() != ".vox":
        raise Problem(f"{source} is no .vox file, .bytes file or folder; an image goes to `init --heightmap`")
    elif at is None:
        raise Problem("say where the model goes with --at X,Y,Z")
    else:
        _import_vox(location, source, parse_cell("--at", at), keep_palette)


def _import_vox(location: str, path: Path, min_cell: Vector, keep_palette: bool) -> None:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise Problem(f"{path} has {show_bytes(size)}; the limit is {show_bytes(MAX_FILE_BYTES)}")
    try:
        scene = read_vox(path.read_bytes())
        raster = rasterize(scene, min_cell, MAX_IMPORT_CHUNKS)
    except Problem as problem:
        raise Problem(f"{path}: {problem}") from None
    with progress("Importing", len(raster.chunks)) as advance, closing(open_world(location)) as world:
        imported = import_model(world, scene, raster, advance, may_add_colors=not keep_palette)
    cells = counted(imported.cell_count, "cell")
    print(f"Imported {cells} from {show_box(raster.box)}; {imported.changed_count:,} changed")
    print(_describe_colors(imported.matches, keep_palette))


def _describe_colors(matches: Matches, keep_palette: bool) -> str:
    ids, added, approximated = matches
    reason = "as asked" if keep_palette else "as the palette is full"
    counts = {
        "already in the palette": len(ids) - len(added) - len(approximated),
        "added to the palette": len(added),
        f"replaced by the nearest, {reason}": len(approximated),
    }
    return "Colours: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)


def _import_raw(location: str, path: Path) -> None:
    with closing(open_world(location)) as world:
        size = world.size
    files = (
        raw_chunks.list_raw_files(path, size)
        if path.is_dir()
        else {raw_chunks.chunk_of_raw_file(path, size): path}
    )
    if len(files) > MAX_IMPORT_CHUNKS:
        raise Problem(
            f"{path} holds {len(files):,} chunks, and one import takes {MAX_IMPORT_CHUNKS:,}: split it"
        )
    # All are read first, so that other writers do not wait for this disk.
    raws = {
        chunk: raw_chunks.read_raw_file(file) for chunk, file in track(files.items(), "Reading", len(files))
    }
    with progress("Importing", len(raws)) as advance, closing(open_world(location)) as world:
        changed_count = import_chunks(world, raws, advance)
        unknown = unknown_materials(raws.values(), world.snapshot().palette)
    print(f"Imported {counted(len(raws), 'chunk')}; {counted(changed_count, 'cell')} changed")
    if unknown:
        print(f"These material ids are magenta until world.toml has entries for them: {str(unknown)[1:-1]}")
