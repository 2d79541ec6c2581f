from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from chunkserve.cli import exporting
from chunkserve.cli.amounts import show_bytes
from chunkserve.cli.choices import flag_names, with_choices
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
from chunkserve.cli.tile_export import check_tiles_folder, write_tiles
from chunkserve.errors import Problem
from chunkserve.formats.vox_writer import EDITOR_REACH, is_within_reach
from chunkserve.library.arguments import checked
from chunkserve.meshes.options import ViewChoices
from chunkserve.service.service import Service
from chunkserve.settings import load_settings
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.world import open_world

_RAW_FOLDER, _TILES = "", "tiles"


@with_choices
def run(
    target: Annotated[
        Path, typer.Argument(help="An .npz clip, a .vox or .glb file, or a folder for raw chunks or tiles.")
    ],
    low: MinOption = None,
    high: MaxOption = None,
    radius: RadiusOption = None,
    center: CenterOption = None,
    tiles: Annotated[bool, typer.Option("--tiles", help="Write 3D Tiles into the folder.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Write over files that are there.")] = False,
    world: WorldOption = None,
    store: StoreOption = None,
    **choices: object,
) -> None:
    """Save part of the world. A .glb of a --radius is a player's view; a folder with no area gets all edits.

    Example: chunkserve export house.npz --min 0,0,0 --max 63,40,63

    Example: chunkserve export view.glb --radius 15 --center 0,20,0 --ao

    Example: chunkserve export saved-chunks

    Example: chunkserve export site --tiles --compact
    """
    area, kind = parse_area(low, high, radius, center), _kind_of(target, tiles=tiles, force=force)
    asked = _checked_choices(choices, kind, area)
    if area is None and kind not in (_RAW_FOLDER, _TILES):
        raise Problem(f"say what to export: {HOW_TO_GIVE_AN_AREA}")

    with closing(open_world(load_settings(world=world, store=store).location)) as opened:
        if kind == _TILES:
            print(write_tiles(Service(opened), target, box_of(area) if area else None, asked.mesh_options()))
            return
        if area is None or kind == _RAW_FOLDER:
            box = box_of(area) if area else None
            print(opened.read(lambda snapshot: exporting.write_raw_chunks(snapshot, box, target)))
            return
        if kind == ".vox":
            content = opened.read(lambda snapshot: exporting.box_as_vox(snapshot, box_of(area)))
        elif kind == ".npz":
            content = opened.read(lambda snapshot: exporting.box_as_clip(snapshot, box_of(area)))
        elif isinstance(area, Around):
            content = exporting.view_as_glb(Service(opened), area.center_chunk, asked)
        else:
            content = opened.read(lambda snapshot: exporting.box_as_glb(snapshot, area, asked.mesh_options()))
    exporting.write_file(target, content)
    print(f"Wrote {target}: {show_bytes(target.stat().st_size)}")
    if kind == ".vox" and not is_within_reach(box_of(area)):
        print(
            f"MagicaVoxel is reported to misplace what lies over {EDITOR_REACH:,} cells from its origin. "
            f"For it, export boxes of up to {2 * EDITOR_REACH:,} cells across and {EDITOR_REACH:,} high."
        )


def _kind_of(target: Path, *, tiles: bool, force: bool) -> str:
    """The file's extension, `_RAW_FOLDER` or `_TILES`."""
    if not target.parent.is_dir():
        raise Problem(f"there is no folder {target.parent}")
    if tiles:
        check_tiles_folder(target, force=force)
        return _TILES
    kind = _RAW_FOLDER if target.is_dir() else target.suffix.lower()
    if kind not in (_RAW_FOLDER, ".npz", ".vox", ".glb"):
        raise Problem(
            f"{target}: export writes .npz, .vox, .glb, or a folder that exists or has no dot in its name"
        )
    if not force and (any(target.iterdir()) if target.is_dir() else target.exists()):
        raise Problem(f"{target} {'is not empty' if target.is_dir() else 'exists'}; --force writes over it")
    return kind


def _checked_choices(choices: dict[str, object], kind: str, area: Box | Around | None) -> ViewChoices:
    given = {name: value for name, value in choices.items() if value is not None}
    if kind == ".glb" and isinstance(area, Around):
        return checked(ViewChoices, radius=area.radius_chunks, **given)
    if for_views := [name for name in given if name not in MeshOptions._fields]:
        raise Problem(f"only a view, which is a .glb file with --radius, takes {flag_names(for_views)}")
    if given and kind not in (".glb", _TILES):
        raise Problem(f"only a .glb file takes {flag_names(given)}")
    return checked(ViewChoices, **given)
