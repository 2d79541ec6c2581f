"""A chunk's cells or data on disk: one standard LZ4 frame, in a file named for its key."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import lz4.frame
import numpy as np
from numpy.typing import NDArray

from chunkserve_storage.keys import DATA, is_data_key, key_name, pack_key
from chunkserve_storage.store import CHUNK_BYTES, MAX_DATA_BYTES

# Well above the size of a frame that does not compress at all.
MAX_FRAME_BYTES = 2 * CHUNK_BYTES

_CELLS_SUFFIX, _DATA_SUFFIX = ".bytes.lz4", ".data.lz4"
_SUBFOLDER_NAME = re.compile(r"\d{3}|[1-9]\d{3,4}", re.ASCII)


class BadFrame(ValueError):
    """Its message says what is wrong with the frame."""


def encode(raw: bytes, key: int = 0) -> bytes:
    """The key tells cells from data, here and below."""
    if is_data_key(key):
        if not 0 < len(raw) <= MAX_DATA_BYTES:
            raise ValueError(f"a chunk's data has 1 to {MAX_DATA_BYTES} bytes, not {len(raw)}")
    elif len(raw) != CHUNK_BYTES:
        raise ValueError(f"a chunk has {CHUNK_BYTES} bytes, not {len(raw)}")
    frame: bytes = lz4.frame.compress(raw, content_checksum=True)
    return frame


def decode(frame: bytes, key: int = 0) -> bytes:
    """The raw chunk in a frame. It never expands more than the limit, whatever the frame claims."""
    max_bytes = MAX_DATA_BYTES if is_data_key(key) else CHUNK_BYTES
    try:
        info = lz4.frame.get_frame_info(frame)
        # The buffer is as large as the limit, and most data is far smaller.
        stated_bytes = info["content_size"] if is_data_key(key) else 0
        max_bytes = min(stated_bytes or max_bytes, max_bytes)
        raw: bytes
        raw, used, ended = lz4.frame.decompress_chunk(
            lz4.frame.create_decompression_context(), frame, max_length=max_bytes + 1
        )
    except RuntimeError as error:
        raise BadFrame(f"it is not a whole LZ4 frame ({str(error).rpartition(' ')[2]})") from None
    if not info["content_checksum"]:
        raise BadFrame("its LZ4 frame has no content checksum")
    if not ended and len(raw) <= max_bytes:
        raise BadFrame("it is cut short")
    if is_data_key(key):
        if not 0 < len(raw) <= max_bytes or used != len(frame):
            raise BadFrame(f"it does not hold one record of up to {MAX_DATA_BYTES:,} bytes")
    elif len(raw) != CHUNK_BYTES or used != len(frame):
        raise BadFrame(f"it does not hold exactly {CHUNK_BYTES:,} bytes")
    return raw


def chunk_path(folder: Path, key: int) -> Path:
    return Path(chunk_path_text(folder, key))


def chunk_path_text(folder: Path, key: int) -> str:
    """One subfolder for each x keeps directories small. Making a `Path` takes as long as linking a file."""
    name = key_name(key)
    return f"{folder}/{name.partition('-')[0]}/{name}{_DATA_SUFFIX if is_data_key(key) else _CELLS_SUFFIX}"


def read_frame(path: Path | str, key: int = 0) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if is_data_key(key):
            return os.read(descriptor, min(os.fstat(descriptor).st_size, 2 * MAX_DATA_BYTES))
        return os.read(descriptor, MAX_FRAME_BYTES)
    finally:
        os.close(descriptor)


def subfolders_of(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*/") if _SUBFOLDER_NAME.fullmatch(path.name)]


def keys_in_subfolder(subfolder: Path) -> NDArray[np.int64]:
    """With no Python work for each file, as there may be a million."""
    names = "/{}/".format("/".join(os.listdir(subfolder)))  # noqa: PTH208
    of_cells, of_data = (_keys_named(names, subfolder, suffix) for suffix in (_CELLS_SUFFIX, _DATA_SUFFIX))
    return np.concatenate([of_cells, of_data | DATA])


def _keys_named(names: str, subfolder: Path, suffix: str) -> NDArray[np.int64]:
    if suffix not in names:
        return np.empty(0, np.int64)
    file_name = rf"/{subfolder.name}-(\d{{3}}-(?:{_SUBFOLDER_NAME.pattern})){re.escape(suffix)}(?=/)"
    numbers = " ".join(re.findall(file_name, names, re.ASCII)).replace("-", " ")
    y, z = np.fromstring(numbers, np.int64, sep=" ").reshape(-1, 2).T
    x = np.full_like(y, int(subfolder.name))
    return pack_key(x, y, z)[(x < 1 << 16) & (y < 1 << 8) & (z < 1 << 16)]


def keys_in(folder: Path) -> Iterator[int]:
    for subfolder in subfolders_of(folder):
        yield from keys_in_subfolder(subfolder).tolist()
