"""A folder of raw chunks named `000-255-012.bytes`, which is how CubeWalkGame saves."""

import re
from pathlib import Path

import numpy as np

from chunkserve.errors import Problem
from chunkserve.voxels.cell_bytes import check_cells
from chunkserve.voxels.coordinates import CHUNK_BYTES, CHUNK_SHAPE, Vector
from chunkserve.voxels.palette import Palette
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve_storage.keys import key_name, pack_key

SUFFIX = ".bytes"
_KEY = re.compile(r"(\d{3,5})-(\d{3})-(\d{3,5})", re.ASCII)


def raw_name(chunk: Vector, size: WorldSize) -> str:
    return key_name(size.key_of(chunk)) + SUFFIX


def list_raw_files(folder: Path, size: WorldSize) -> dict[Vector, Path]:
    """Finds each chunk's file. Hidden files, and other kinds such as Unity's `.meta`, are passed over."""
    files: dict[Vector, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() == SUFFIX and not path.name.startswith("."):
            earlier = files.setdefault(chunk_of_raw_file(path, size), path)
            if earlier != path:
                raise Problem(f"{earlier} and {path} name the same chunk")
    if not files:
        raise Problem(f"{folder} holds no files named like 000-255-012{SUFFIX}")
    return files


def is_raw_name(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX and bool(_KEY.fullmatch(path.stem))


def chunk_of_raw_file(path: Path, size: WorldSize) -> Vector:
    name = _KEY.fullmatch(path.stem)
    if name is None or max(int(name[1]), int(name[3])) >= size.chunks or int(name[2]) > 255:
        raise Problem(
            f"{path} is not named like 000-255-012{SUFFIX}, with x and z from 000 to {size.chunks - 1:03} "
            "and y from 000 to 255"
        )
    x, y, z = map(int, name.groups())
    return chunk_of_key(pack_key(x, y, z))


def read_raw_file(path: Path, palette: Palette | None = None) -> bytes:
    length = path.stat().st_size
    if length != CHUNK_BYTES:
        raise Problem(f"{path} has {length:,} bytes; a raw chunk has {CHUNK_BYTES:,}")
    raw = path.read_bytes()
    try:
        check_cells(np.frombuffer(raw, "<u4").reshape(CHUNK_SHAPE), palette)
    except Problem as problem:
        raise Problem(f"{path}: {problem}") from None
    return raw
