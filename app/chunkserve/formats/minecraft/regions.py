"""Reads a region file: up to 32×32 of the game's chunks, which are called columns here.

A column is a stack of sections. A section has 16³ blocks, and so becomes one of our chunks.
"""

import struct
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

import lz4.block
import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.formats.minecraft.nbt import (
    Tag,
    TooOld,
    expecting_tags,
    inflate,
    items_of,
    parse,
    signed,
    vector_of,
)
from chunkserve.formats.minecraft.saves import SAVE_TOO_OLD, Files, RegionFile, open_files
from chunkserve.formats.minecraft.signs import sign_text
from chunkserve.formats.minecraft.states import Numbers, State, StateList, unpack_bits
from chunkserve.voxels.boxes import common_box
from chunkserve.voxels.coordinates import (
    CHUNK_SHAPE,
    CHUNK_SIZE,
    MAX_CHUNK_Y,
    MIN_CHUNK_Y,
    Box,
    Grid,
    Vector,
    chunk_of,
    first_cell,
)

REGION_COLUMNS = 32
MAX_REGION_BYTES = 512 << 20
MAX_COLUMN_BYTES = 64 << 20

_SECTOR_BYTES = 4096
_GZIP, _ZLIB, _PLAIN, _LZ4, _IN_OWN_FILE = 1, 2, 3, 4, 128
_LZ4_HEADER, _LZ4_STORED = struct.Struct("<8sBIII"), 0x10
_STATUS_TAG = b"\x08\x00\x06Status"
# The last two are the names of 1.13.
_FULL = ("full", "postprocessed", "fullchunk")


class Region(NamedTuple):
    """The blocks of a region's fully generated columns."""

    states: list[State]
    # How many blocks have each state.
    counts: NDArray[np.int64]
    # The numbers of each section's states, compressed. `numbers_of` unpacks them.
    sections: dict[Vector, bytes]
    texts: dict[Vector, str]
    unfinished_count: int
    # A sentence for each column that cannot be read.
    damage: list[str]


def numbers_of(section: bytes) -> Numbers:
    return np.frombuffer(lz4.block.decompress(section), np.uint16).reshape(CHUNK_SHAPE)


def touches(box: Box, x: int, z: int, side_cells: int) -> bool:
    """Whether the box reaches a column or a region, whose coordinates are in units of its side."""
    (x0, _, z0), (x1, _, z1) = box
    return x0 // side_cells <= x <= x1 // side_cells and z0 // side_cells <= z <= z1 // side_cells


def read_region(file: RegionFile, box: Box) -> Region:
    """Takes only the blocks inside the box."""
    states, unfinished_count, damage = StateList(), 0, []
    sections: dict[Vector, bytes] = {}
    texts: dict[Vector, str] = {}
    counts = np.zeros(0, np.int64)
    with open_files(file.root) as files:
        try:
            content = files.read(file.name, MAX_REGION_BYTES)
            starts = _column_starts(content)
        except Problem as problem:
            return Region([], counts, {}, {}, 0, [f"{file.name}: {problem}"])
        for index, start in enumerate(starts):
            x, z = (
                file.x * REGION_COLUMNS + index % REGION_COLUMNS,
                file.z * REGION_COLUMNS + index // REGION_COLUMNS,
            )
            if not start or not touches(box, x, z, CHUNK_SIZE):
                continue
            try:
                own_file = str(PurePosixPath(file.name).with_name(f"c.{x}.{z}.mcc"))
                column = _column_nbt(content, start, files, own_file)
                if _is_surely_unfinished(column):
                    unfinished_count += 1
                    continue
                root = parse(column)
                with expecting_tags():
                    level = root["Level"] if "Level" in root else root  # noqa: SIM401 (its `get` has no default)
                    if "Status" not in level and "TerrainPopulated" in level:
                        raise TooOld(f"{file.name}, chunk {x},{z}: {SAVE_TOO_OLD}")
                    if not _is_full(level):
                        unfinished_count += 1
                        continue
                    stack = dict(_sections_of(level, states, x, z, box))
                    texts |= dict(_texts_of(level, stack))
            except TooOld:
                raise
            except Problem as problem:
                damage.append(f"{file.name}, chunk {x},{z}: {problem}")
                continue
            counts = np.concatenate([counts, np.zeros(len(states.numbers) - len(counts), np.int64)])
            for chunk, numbers in stack.items():
                counts += np.bincount(numbers.ravel(), minlength=len(counts))
                sections[chunk] = lz4.block.compress(numbers)
    return Region(list(states.numbers)[: len(counts)], counts, sections, texts, unfinished_count, damage)


def _column_starts(content: bytes) -> list[int]:
    """The game leaves empty files, which hold no columns."""
    if 0 < len(content) < 2 * _SECTOR_BYTES:
        raise Problem("its header is cut short")
    return [(entry >> 8) * _SECTOR_BYTES for entry in np.frombuffer(content[:_SECTOR_BYTES], ">u4").tolist()]


def _column_nbt(content: bytes, start: int, files: Files, own_file: str) -> bytes:
    end = start + 4 + int.from_bytes(content[start : start + 4])
    if end > len(content) or end < start + 5:
        raise Problem("it is cut short")
    method, packed = content[start + 4], content[start + 5 : end]
    if method & _IN_OWN_FILE:
        method, packed = method - _IN_OWN_FILE, files.read(own_file, MAX_COLUMN_BYTES)
    if method in (_GZIP, _ZLIB):
        return inflate(packed, MAX_COLUMN_BYTES)
    if method == _LZ4:
        return _unpack_lz4(packed)
    if method != _PLAIN:
        raise Problem(f"it has the unknown compression {method}")
    return packed


def _unpack_lz4(packed: bytes) -> bytes:
    """Reads the blocks that Java's `LZ4BlockOutputStream` writes. An empty one ends them."""
    content, start = bytearray(), 0
    try:
        while start < len(packed):
            magic, method, packed_size, size, _ = _LZ4_HEADER.unpack_from(packed, start)
            if magic != b"LZ4Block" or len(content) + size > MAX_COLUMN_BYTES:
                raise Problem("its compressed data is damaged")
            if not size:
                break
            start += _LZ4_HEADER.size + packed_size
            block = packed[start - packed_size : start]
            content += block if method & _LZ4_STORED else lz4.block.decompress(block, uncompressed_size=size)
    except (struct.error, lz4.block.LZ4BlockError):
        raise Problem("its compressed data is damaged") from None
    return bytes(content)


def _is_surely_unfinished(column: bytes) -> bool:
    """A save has a wide rim of unfinished columns, and a search of the bytes spares parsing them."""
    if (start := column.find(_STATUS_TAG)) < 0:
        return False
    status = column[start : start + 40]
    if b"full" in status or b"postprocessed" in status:
        return False
    # A second tag of that name belongs to an entity, and either one may come first.
    is_only = column.find(_STATUS_TAG, start + 1) < 0
    return is_only and b"below_zero_retrogen" not in column and b"TerrainPopulated" not in column


def _is_full(level: Tag) -> bool:
    """A column that the game was extending below y = 0 has gone back to an earlier status, but is whole."""
    return level["Status"].get_string().removeprefix("minecraft:") in _FULL or "below_zero_retrogen" in level


def _sections_of(level: Tag, states: StateList, x: int, z: int, box: Box) -> Iterator[tuple[Vector, Numbers]]:
    air = states.number_of(State("air"))
    low_y, high_y = max(MIN_CHUNK_Y, chunk_of(box.min)[1]), min(MAX_CHUNK_Y, chunk_of(box.max)[1])
    whole = Box(first_cell((x, low_y, z)), Grid.of_chunk((x, high_y, z)).box.max)
    is_cut = common_box(whole, box) != whole
    for section in items_of(level, "sections" if "sections" in level else "Sections"):
        if "block_states" in section:
            holder, palette, packed = section["block_states"], "palette", "data"
        elif "Palette" in section:
            holder, palette, packed = section, "Palette", "BlockStates"
        else:
            continue  # it holds only light
        y = signed(int(section["Y"]), 8)
        if not low_y <= y <= high_y:
            continue
        table = states.table_of(holder[palette])
        if len(table) != 1:
            numbers = unpack_bits(holder[packed], table, CHUNK_SHAPE, 4)
        elif table[0] == air:
            continue
        else:
            numbers = np.full(CHUNK_SHAPE, table[0], np.uint16)
        yield (x, y, z), _cropped(numbers, Grid.of_chunk((x, y, z)).box, box) if is_cut else numbers


def _cropped(numbers: Numbers, whole: Box, box: Box) -> Numbers:
    (x0, y0, z0), (x1, y1, z1) = np.subtract(common_box(whole, box), whole.min).tolist()
    part, cropped = np.s_[x0 : x1 + 1, z0 : z1 + 1, y0 : y1 + 1], np.zeros_like(numbers)
    cropped[part] = numbers[part]
    return cropped


def _texts_of(level: Tag, stack: dict[Vector, Numbers]) -> Iterator[tuple[Vector, str]]:
    for entity in items_of(level, "block_entities" if "block_entities" in level else "TileEntities"):
        if (text := sign_text(entity)) and chunk_of(cell := vector_of(entity)) in stack:
            yield cell, text
