from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from chunkserve.cli import exporting
from chunkserve.cli.amounts import counted, show_bytes
from chunkserve.cli.options import StoreOption, WorldOption
from chunkserve.cli.places import (
    HOW_TO_GIVE_AN_AREA,
    Around,
    CenterOption,
    MaxOption,
    MinOption,
    RadiusOption,
    box_of,
    parse_area,
)
from chunkserve.errors import Problem
from chunkserve.lod.view import MAX_DETAIL, MIN_DETAIL, ViewOptions
from chunkserve.settings import load_settings
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.world import open_world

Result = TypeVar("Result")

_RAW_FOLDER = ""


def run(
    target: Annotated[Path, typer.Argument(help="A .vox file, a .glb file, or a folder for raw chunks.")],
    low: MinOption = None,
    high: MaxOption = None,
    radius: RadiusOption = None,
    center: CenterOption = None,
    detail: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=MIN_DETAIL,
            max=MAX_DETAIL,
            help="For a view: chunks that keep every cell.",
            show_default=str(ViewOptions().detail),
        ),
    ] = None,
    ao: Annotated[bool, typer.Option("--ao", help="For .glb: bake ambient occlusion.")] = False,
    uv: Annotated[bool, typer.Option("--uv", help="For .glb: add UVs and material ids.")] = False,
    collision: Annotated[bool, typer.Option("--collision", help="For .glb: only solid boundaries.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Write over files that are there.")] = False,
    world: WorldOption = None,
    store: StoreOption = None,
) -> None:
    """Save part of the world. A .glb of a --radius is a player's view; a folder with no area gets all edits.

    Example: chunkserve export house.vox --min 0,0,0 --max 63,40,63

    Example: chunkserve export view.glb --radius 15 --center 0,20,0 --ao

    Example: chunkserve export saved-chunks
    """
    location = load_settings(world=world, store=store).location
    area, kind = parse_area(low, high, radius, center), _kind_of(target, force)
    options = MeshOptions(ao=ao, uv=uv, collision=collision)
    if kind != ".glb" and options != MeshOptions():
        raise Problem("--ao, --uv and --collision are for .glb files")
    if detail is not None and not (kind == ".glb" and isinstance(area, Around)):
        raise Problem("--detail is for a view: a .glb file with --radius")

    if kind == _RAW_FOLDER:
        box = box_of(area) if area else None
        count = _read(location, lambda snapshot: exporting.write_raw_chunks(snapshot, box, target))
        print(f"Wrote {counted(count, 'chunk')} to {target}")
        return
    if area is None:
        raise Problem(f"say what to export: {HOW_TO_GIVE_AN_AREA}")
    if kind == ".vox":
        content = _read(location, lambda snapshot: exporting.box_as_vox(snapshot, box_of(area)))
    elif isinstance(area, Around):
        content = exporting.view_as_glb(location, area, detail or ViewOptions().detail, options)
    else:
        content = _read(location, lambda snapshot: exporting.box_as_glb(snapshot, area, options))
    exporting.write_file(target, content)
    print(f"Wrote {target}: {show_bytes(target.stat().st_size)}")


def _kind_of(target: Path, force: bool) -> str:
    """The file's extension, or `_RAW_FOLDER`."""
    kind = _RAW_FOLDER if target.is_dir() else target.suffix.lower()
    if kind not in (_RAW_FOLDER, ".vox", ".glb"):
        raise Problem(
            f"{target}: export writes .vox, .glb, or a folder that exists or has no dot in its name"
        )
    if not target.parent.is_dir():
        raise Problem(f"there is no folder {target.parent}")
    if not force and (any(target.iterdir()) if target.is_dir() else target.exists()):
        raise Problem(f"{target} {'is not empty' if target.is_dir() else 'exists'}; --force writes over it")
    return kind


def _read(location: str, reader: Callable[[Snapshot], Result]) -> Result:
    with closing(open_world(location)) as world:
        return world.read(reader)
