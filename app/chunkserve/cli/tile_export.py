"""`chunkserve export DIR --tiles`."""

from pathlib import Path

from chunkserve.cli.amounts import show_bytes
from chunkserve.cli.progress import progress
from chunkserve.errors import Problem
from chunkserve.library.wording import counted
from chunkserve.lod.regions import MAX_LEVEL
from chunkserve.runtime.loop import LOOP
from chunkserve.service.service import Service
from chunkserve.tiles.folder import ROOT_NAME, export_tiles, holds_other_tileset
from chunkserve.tiles.lattice import LOWEST_Y, column_count, whole_world
from chunkserve.voxels.coordinates import MAX_CELL_Y, Box, Grid
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.size import WorldSize

MAX_SIDE_CELLS = 65_536


def check_tiles_folder(folder: Path, *, force: bool) -> None:
    """Other files may be there, such as a page: an export leaves them alone."""
    if folder.exists() and not folder.is_dir():
        raise Problem(f"--tiles writes a folder, and {folder} is a file")
    if not force and holds_other_tileset(folder):
        raise Problem(f"{folder / ROOT_NAME} is not from an earlier export; --force writes over it")


def write_tiles(service: Service, folder: Path, box: Box | None, options: MeshOptions) -> str:
    """Returns what to tell the user."""
    size, most = service.world.size, WorldSize()
    area = _within_limits(box) if box else whole_world(min(size, most))
    with progress("Exporting", column_count(MAX_LEVEL, area), "columns of tiles") as advance:
        done = LOOP.wait_for(export_tiles(service, folder, area=area, options=options, advance=advance))
    report = (
        f"Wrote {counted(done.written_files, 'file')} to {folder}: {show_bytes(done.written_bytes)}; "
        f"{done.files - done.written_files:,} unchanged, {done.removed_files:,} removed"
    )
    if box is None and size > most:
        report += f"\nThat is the middle {most.cells:,} of {size.cells:,} cells; give an area for more."
    return report


def _within_limits(box: Box) -> Box:
    width, _, depth = Grid.of_box(box).shape
    if max(width, depth) > MAX_SIDE_CELLS:
        raise Problem(
            f"the area is {max(width, depth):,} cells across; the limit for tiles is {MAX_SIDE_CELLS:,}"
        )
    (x0, y0, z0), (x1, y1, z1) = box
    return Box((x0, max(y0, LOWEST_Y), z0), (x1, min(y1, MAX_CELL_Y), z1))
