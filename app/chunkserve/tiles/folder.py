"""Writes a tileset for a static host.

All files but `tileset.json` are named by their content, and that one is replaced last. So a file that is
there need not be written again, and until the very end the old tileset stays whole.
"""

import os
import re
import struct
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from chunkserve.errors import Problem
from chunkserve.formats.glb import encode_glb
from chunkserve.formats.mesh import PlacedMesh
from chunkserve.lod.regions import MAX_LEVEL, Region
from chunkserve.runtime.cache import MIB, ByteCache
from chunkserve.service.resource import short_hash
from chunkserve.service.service import Service
from chunkserve.tiles.bounds import Bounds
from chunkserve.tiles.cropping import cropped
from chunkserve.tiles.document import ASSET, GEOMETRIC_ERRORS, Tile, encode_tileset, mesh_tile, uris_in
from chunkserve.tiles.lattice import region_at, rounded_out
from chunkserve.tiles.tree import Tree
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.snapshot import Snapshot
from chunkserve_storage.disk import replace_durably, replace_quickly
from chunkserve_storage.locks import FileLock
from chunkserve_storage.reading import TooLarge, read_limited
from chunkserve_storage.store import Damaged

ROOT_NAME, _TILES = "tileset.json", "tiles"
# Nothing is asked for twice, so a larger cache would only take memory.
_CACHE_BYTES = 4 * MIB
# Only what is so named is ever deleted. A file that was being written has a process and a thread at its end.
_OUR_FOLDER = re.compile(r"\d(_-?\d+){3}")
_OUR_FILE = re.compile(r"(\d(_-?\d+){3}_)?[0-9a-f]{16}c?\.(glb|json)(\.\d+-\d+)?")
# Far above that of any export.
_MAX_ROOT_BYTES = 64 * MIB


class Exported(NamedTuple):
    """How many files an export has, and what it wrote and removed."""

    files: int
    written_files: int
    written_bytes: int
    removed_files: int


def holds_other_tileset(folder: Path) -> bool:
    with suppress(ValueError, LookupError, TypeError, IsADirectoryError, TooLarge):
        if (
            not (folder / ROOT_NAME).exists()
            or orjson.loads(read_limited(folder / ROOT_NAME, _MAX_ROOT_BYTES))["asset"] == ASSET
        ):
            return False
    return True


async def export_tiles(
    served: Service, folder: Path, *, area: Box, options: MeshOptions, advance: Callable[[int], None]
) -> Exported:
    """`advance` is told of each column of level-3 regions that is done."""
    service = Service(served.world)
    service.cache = ByteCache(_CACHE_BYTES).section()
    folder.mkdir(exist_ok=True)
    with closing(FileLock(folder)) as lock:
        if not lock.try_keep():
            raise Problem(f"another export is writing to {folder}")
        tree = _FolderTree(service, area, options, folder / _TILES, advance)
        root = await service.read(tree.root)
        if not root.children:
            raise Problem("the area holds nothing to draw")
        content, path = encode_tileset(root, below=None, base=f"{_TILES}/"), folder / ROOT_NAME
        if tree.is_new(content, path):
            os.sync()  # or after a power cut it might name files that never reached the disk
            replace_durably({path: content})
        removed_files = _sweep(folder / _TILES, uris_in(content))
    return Exported(tree.files, tree.written_files, tree.written_bytes, removed_files)


class _FolderTree(Tree):
    """A tree that writes its files.

    Each region of level 3 or above has a folder, and a URI is that and a file's name.
    """

    def __init__(
        self, service: Service, area: Box, options: MeshOptions, tiles: Path, advance: Callable[[int], None]
    ) -> None:
        # Land is shaded before it is cropped, or its rim would lose its slope.
        super().__init__(service, area, options._replace(normals=True))
        self.files = self.written_files = self.written_bytes = 0
        self._tiles = tiles
        self._advance = advance
        self._counting = threading.Lock()

    def tile_of_mesh(self, snapshot: Snapshot, placed: PlacedMesh) -> Tile | None:
        if placed.region.level > 1:
            placed = cropped(placed, rounded_out(1, self.area))
        region, mesh = placed
        if not mesh.face_count:
            return None
        top = region_at(MAX_LEVEL, region.origin_cell)
        uri = f"{_name(top)}/{_name(region)}_{mesh.etag.hex()}{'c' * self.options.compact}.glb"
        path = f"{self._tiles}/{uri}"
        if _is_whole_glb(path):
            self._count(None)
        else:
            content = encode_glb([placed], snapshot.palette, self.options, translated=False).join()
            replace_quickly(path, content)
            self._count(content)
        return mesh_tile(placed, uri)

    async def link(self, snapshot: Snapshot, region: Region, bounds: Bounds, own: Tile | None) -> Tile | None:
        # From the newest revision, as the edits of a running server would soon outdate one that was held.
        children = await self.service.read(lambda newest: self.tiles_below(newest, region))
        if not children:
            return None
        exact = Bounds.around(tile.bounds for tile in (own, *children) if tile)
        root = Tile(exact, GEOMETRIC_ERRORS[region.level], children=children)
        content = encode_tileset(root, below=region, base="../")
        uri = f"{_name(region)}/{short_hash(content).hex()}.json"
        if self.is_new(content, self._tiles / uri):
            replace_quickly(f"{self._tiles}/{uri}", content)
        return root._replace(uri=uri, children=())

    async def column_tiles(self, snapshot: Snapshot, column: Box) -> list[Tile]:
        column_tiles = super().column_tiles
        tiles = await self.service.read(lambda newest: column_tiles(newest, column))
        self._advance(1)
        return tiles

    def leave_out(self, region: Region, damage: Damaged) -> None:
        raise damage

    def is_new(self, content: bytes, path: Path) -> bool:
        """Counts a file, and says whether it must be written."""
        is_there = path.exists() and path.stat().st_size == len(content) and path.read_bytes() == content
        self._count(None if is_there else content)
        return not is_there

    def _count(self, written: bytes | None) -> None:
        with self._counting:
            self.files += 1
            if written:
                self.written_files += 1
                self.written_bytes += len(written)


def _name(region: Region) -> str:
    return region.id.replace("/", "_")


def _is_whole_glb(path: str) -> bool:
    """Whether the file has its full length.

    A power cut or a broken copy may leave a short one under the right name.
    """
    with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read(12)[8:] == struct.pack("<I", os.fstat(file.fileno()).st_size)
    return False


def _sweep(tiles: Path, root_uris: Iterable[str]) -> int:
    """Deletes our files that the tileset does not use, and says how many. It holds one folder's names."""
    visited: set[str] = set()

    def sweep_below(uris: Iterable[str]) -> int:
        removed = 0
        for folder, names in _by_folder(uris).items():
            visited.add(folder)
            for name in [name for name in names if name.endswith(".json")]:
                inner = uris_in((tiles / folder / name).read_bytes())
                names |= _by_folder(inner)[folder]
                removed += sweep_below(uri for uri in inner if uri.split("/")[-2] != folder)
            removed += _keep_only(tiles / folder, names)
        return removed

    removed = sweep_below(root_uris)
    unused = (
        path for path in tiles.iterdir() if _OUR_FOLDER.fullmatch(path.name) and path.name not in visited
    )
    return removed + sum(_keep_only(path, set()) for path in unused)


def _by_folder(uris: Iterable[str]) -> defaultdict[str, set[str]]:
    names = defaultdict(set)
    for *_, folder, name in (uri.split("/") for uri in uris):
        names[folder].add(name)
    return names


def _keep_only(folder: Path, names: set[str]) -> int:
    found = os.listdir(folder)  # noqa: PTH208
    unused = [name for name in found if name not in names and _OUR_FILE.fullmatch(name)]
    for name in unused:
        (folder / name).unlink()
    if len(unused) == len(found):
        folder.rmdir()
    return len(unused)
