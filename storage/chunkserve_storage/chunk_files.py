"""A chunk on disk: one standard LZ4 frame, in a file named for its key."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import lz4.frame
import numpy as np
from numpy.typing import NDArray

from chunkserve_storage.keys import key_name, pack_key
from chunkserve_storage.store import CHUNK_BYTES

# Well above the size of a frame that does not compress at all.
MAX_FRAME_BYTES = 2 * CHUNK_BYTES

_SUBFOLDER_NAME = re.compile(r"\d{3}|[1-9]\d{3,4}", re.ASCII)


class BadFrame(ValueError):
    """Its message says what is wrong with the frame."""


def encode(raw: bytes) -> bytes:
    if len(raw) != CHUNK_BYTES:
        raise ValueError(f"a chunk has {CHUNK_BYTES} bytes, not {len(raw)}")
    frame: bytes = lz4.frame.compress(raw, content_checksum=True)
    return frame


def decode(frame: bytes) -> bytes:
    """The raw chunk in a frame. It never expands more than a chunk, whatever the frame claims."""
    try:
        has_checksum = lz4.frame.get_frame_info(frame)["content_checksum"]
        raw: bytes
        raw, used, ended = lz4.frame.decompress_chunk(
            lz4.frame.create_decompression_context(), frame, max_length=CHUNK_BYTES + 1
        )
    except RuntimeError as error:
        raise BadFrame(f"it is not a whole LZ4 frame ({str(error).rpartition(' ')[2]})") from None
    if not has_checksum:
        raise BadFrame("its LZ4 frame has no content checksum")
    if not ended and len(raw) <= CHUNK_BYTES:
        raise BadFrame("it is cut short")
    if len(raw) != CHUNK_BYTES or used != len(frame):
        raise BadFrame(f"it does not hold exactly {CHUNK_BYTES:,} bytes")
    return raw


def chunk_path(folder: Path, key: int) -> Path:
    return Path(chunk_path_text(folder, key))


def chunk_path_text(folder: Path, key: int) -> str:
    """One subfolder for each x keeps directories small. Making a `Path` takes as long as linking a file."""
    name = key_name(key)
    return f"{folder}/{name.partition('-')[0]}/{name}.bytes.lz4"


def read_frame(path: Path | str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, MAX_FRAME_BYTES)
    finally:
        os.close(descriptor)


def subfolders_of(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*/") if _SUBFOLDER_NAME.fullmatch(path.name)]


def keys_in_subfolder(subfolder: Path) -> NDArray[np.int64]:
    """With no Python work for each file, as there may be a million."""
    names = "/{}/".format("/".join(os.listdir(subfolder)))  # noqa: PTH208
    file_name = rf"/{subfolder.name}-(\d{{3}}-(?:{_SUBFOLDER_NAME.pattern}))\.bytes\.lz4(?=/)"
    numbers = " ".join(re.findall(file_name, names, re.ASCII)).replace("-", " ")
    y, z = np.fromstring(numbers, np.int64, sep=" ").reshape(-1, 2).T
    x = np.full_like(y, int(subfolder.name))
    return pack_key(x, y, z)[(x < 1 << 16) & (y < 1 << 8) & (z < 1 << 16)]


def keys_in(folder: Path) -> Iterator[int]:
    for subfolder in subfolders_of(folder):
        yield from keys_in_subfolder(subfolder).tolist()
