"""Writes part of a world in each of the formats of `chunkserve export`."""

import itertools
import math
import operator
from collections.abc import Iterable
from pathlib import Path

from chunkserve.cli.amounts import show_bytes
from chunkserve.cli.progress import track
from chunkserve.errors import Problem
from chunkserve.formats.clip import MAX_CELLS, Clip, ClipData, encode_clip
from chunkserve.formats.encoded import Encoded
from chunkserve.formats.glb import encode_glb
from chunkserve.formats.raw_chunks import is_raw_name, raw_name
from chunkserve.formats.vox_reader import MAX_MODEL_SIDE, MAX_VOXELS
from chunkserve.formats.vox_writer import encode_vox
from chunkserve.library.rendering import render
from chunkserve.library.wording import counted
from chunkserve.meshes.box_mesh import mesh_within, regions_of
from chunkserve.meshes.gathering import MAX_FACES
from chunkserve.meshes.options import ViewChoices
from chunkserve.resources.meshes import ViewResource
from chunkserve.service.service import Service
from chunkserve.voxels.coordinates import CHUNK_BYTES, MAX_CELL_Y, MIN_CELL_Y, Box, Grid, Vector
from chunkserve.voxels.faces import MeshOptions
from chunkserve.voxels.size import chunk_of_key
from chunkserve.world.data.listing import Reader
from chunkserve.world.edits.areas import check_width, distinct_chunks, tiles_of
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.disk import free_bytes, staging_path

MAX_GLB_CELLS = 2**31
_WORLD_HEIGHT_CELLS = MAX_CELL_Y + 1 - MIN_CELL_Y
_TOO_MANY_FACES = f"that has more than the limit of {MAX_FACES:,} faces; export a smaller area"


def box_as_vox(snapshot: Snapshot, box: Box) -> Encoded:
    _check_size(snapshot, box, MAX_VOXELS)
    grids = list(tiles_of(box, MAX_MODEL_SIDE))
    tiles = (
        (grid.origin_cell, snapshot.sample(grid)) for grid in track(grids, "Exporting", len(grids), "models")
    )
    return Encoded.of(encode_vox(box, tiles, snapshot.palette))


def box_as_clip(snapshot: Snapshot, box: Box) -> Encoded:
    _check_size(snapshot, box, MAX_CELLS)
    data = tuple(
        ClipData(at=tuple(map(operator.sub, cell["at"], box.min)), data=cell["data"])
        for cell in Reader(snapshot, sees_private=True).cells_in_box(box)
    )
    clip = Clip.of(snapshot.sample(Grid.of_box(box)), snapshot.palette)
    return Encoded.of(encode_clip(clip._replace(data=data)))


def box_as_glb(snapshot: Snapshot, box: Box, options: MeshOptions) -> Encoded:
    _check_size(snapshot, box, MAX_GLB_CELLS)
    regions, meshes, face_count = regions_of(box), [], 0
    for region in track(regions, "Meshing", len(regions), "regions"):
        placed = mesh_within(snapshot, region, box, options)
        if placed.mesh.face_count:
            meshes.append(placed)
        if (face_count := face_count + placed.mesh.drawn_faces) > MAX_FACES:
            raise Problem(_TOO_MANY_FACES)
    if not meshes:
        raise Problem("the box holds nothing to draw")
    return encode_glb(meshes, snapshot.palette, options)


def view_as_glb(service: Service, player_chunk: Vector, asked: ViewChoices) -> Encoded:
    view, options = asked.view_options(), asked.mesh_options()
    try:
        return render(service, ViewResource(player_chunk, view, options, "glb", empty=asked.empty))
    except Problem as problem:
        if problem.members.get("limit") == MAX_FACES:
            raise Problem(f"{_TOO_MANY_FACES}, or lower --detail") from None
        raise


def write_file(path: Path, content: Encoded) -> None:
    """Whole or not at all, so that a failure does not cost the file that was there."""
    staged = Path(staging_path(path))
    try:
        with staged.open("wb") as file:
            file.writelines(content.pieces())
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def write_raw_chunks(snapshot: Snapshot, box: Box | None, folder: Path) -> str:
    """The chunks that the box touches, or with none the edited ones. Returns what to tell the user."""
    chunks: Iterable[Vector]
    if box is None:
        count, chunks = len(snapshot.edits), map(chunk_of_key, map(int, snapshot.edits.keys()))
        if not count:
            raise Problem("no chunk is edited; to export generated ones too, give an area")
    else:
        xs, ys, zs = distinct_chunks(box, snapshot.size)
        count = len(xs) * len(ys) * len(zs)
        chunks = ((x, y, z) for x, z, y in itertools.product(xs, zs, ys))
    if count * CHUNK_BYTES > (free := free_bytes(folder if folder.exists() else folder.parent)):
        needed = show_bytes(count * CHUNK_BYTES)
        raise Problem(f"{counted(count, 'chunk')} take {needed}, and the disk has {show_bytes(free)} free")
    folder.mkdir(exist_ok=True)
    names = set()
    for chunk in track(chunks, "Exporting", count):
        names.add(name := raw_name(chunk, snapshot.size))
        (folder / name).write_bytes(snapshot.chunk(chunk))
    # An import of the folder would bring them back.
    stale = [path for path in folder.iterdir() if is_raw_name(path) and path.name.lower() not in names]
    for path in stale:
        path.unlink()
    removal = f", and removed {counted(len(stale), 'older one')}" if stale else ""
    return f"Wrote {counted(count, 'chunk')} to {folder}{removal}"


def _check_size(snapshot: Snapshot, box: Box, max_cells: int) -> None:
    shape = Grid.of_box(box).shape
    check_width(box, snapshot.size, "the box")
    if shape[1] > _WORLD_HEIGHT_CELLS:
        raise Problem(f"the box is {shape[1]:,} cells high; the world is {_WORLD_HEIGHT_CELLS:,}")
    if math.prod(shape) > max_cells:
        raise Problem(f"the box has {math.prod(shape):,} cells; the limit for this format is {max_cells:,}")
