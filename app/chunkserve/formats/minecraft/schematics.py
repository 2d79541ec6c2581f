"""Reads a build: Sponge's `.schem` of version 2 or 3, a `.litematic`, or a structure block's `.nbt`."""

import math
from typing import NamedTuple

import numpy as np

from chunkserve.errors import Problem
from chunkserve.formats.clip import MAX_CELLS
from chunkserve.formats.minecraft.nbt import (
    BEDROCK,
    Tag,
    TooOld,
    expecting_tags,
    items_of,
    parse_file,
    vector_of,
)
from chunkserve.formats.minecraft.signs import sign_text
from chunkserve.formats.minecraft.states import (
    MAX_STATES,
    Numbers,
    State,
    StateList,
    unpack_bits,
    unpack_varints,
)
from chunkserve.voxels.coordinates import Vector

# The last two are here so that they are refused with their cause.
SUFFIXES = (".schem", ".litematic", ".nbt", ".schematic", ".mcstructure")
MAX_FILE_BYTES = 256 << 20
FIRST_DATA_VERSION = 1519

# Bedrock's NBT is little-endian, and this is how its structures start.
_BEDROCK_START = b"\x0a\x00\x00\x03\x0e\x00format_version"
_TOO_OLD = (
    "it is from before Minecraft 1.13: load it in a later version, such as with WorldEdit, and save it again"
)


class Schematic(NamedTuple):
    """A box of blocks, whose lowest corner is at 0, 0, 0."""

    numbers: Numbers
    states: list[State]
    # The words of its signs.
    texts: dict[Vector, str]


def read_schematic(content: bytes, max_cells: int = MAX_CELLS) -> Schematic:
    """The format is told from the content."""
    if content.startswith(_BEDROCK_START):
        raise Problem(BEDROCK)
    root, reader = parse_file(content, MAX_FILE_BYTES), _Reader(max_cells)
    with expecting_tags():
        tag = root["Schematic"] if "Schematic" in root else root  # noqa: SIM401 (its `get` has no default)
        versions = [tag[name].get_int() for name in ("DataVersion", "MinecraftDataVersion") if name in tag]
        # Sponge's format began with the blocks of 1.13, and some tools write any version into it.
        is_old = "Width" not in tag and min(versions, default=FIRST_DATA_VERSION) < FIRST_DATA_VERSION
        if is_old or "Materials" in tag:
            raise TooOld(_TOO_OLD)
        if "Regions" in tag:
            numbers = reader.litematic(tag)
        elif "Width" in tag:
            numbers = reader.sponge(tag)
        elif "size" in tag and "blocks" in tag:
            numbers = reader.structure(tag)
        else:
            raise Problem("it is NBT, but no Sponge schematic, .litematic or structure")
    nx, nz, ny = numbers.shape
    texts = {
        (x, y, z): text
        for (x, y, z), text in reader.texts.items()
        if text and 0 <= x < nx and 0 <= y < ny and 0 <= z < nz
    }
    return Schematic(numbers, list(reader.states.numbers), texts)


class _Reader:
    def __init__(self, max_cells: int) -> None:
        self._max_cells = max_cells
        self.states = StateList()
        self.texts: dict[Vector, str] = {}

    def sponge(self, tag: Tag) -> Numbers:
        if (version := tag["Version"].get_int()) not in (1, 2, 3):
            raise Problem(f"it is a Sponge schematic of version {version}: save it as version 2 or 3")
        nx, ny, nz = (tag[name].get_short() & 0xFFFF for name in ("Width", "Height", "Length"))
        shape, blocks = self._shape_of(nx, ny, nz), tag["Blocks"] if version == 3 else tag
        by_index = {index.get_int(): text for text, index in blocks["Palette"].get_compound().items()}
        if not 0 <= min(by_index) <= max(by_index) < MAX_STATES:
            raise Problem("its palette has a number that is out of range")
        table = np.zeros(max(by_index) + 1, np.uint16)
        table[list(by_index)] = [self.states.number_of(State.parse(text)) for text in by_index.values()]
        numbers = unpack_varints(
            blocks["Data" if version == 3 else "BlockData"].get_byte_array(), table, shape
        )
        if not numbers.all():
            raise Problem("it has a block that its palette lacks")
        for entity in items_of(blocks, "TileEntities" if version == 1 else "BlockEntities"):
            is_nested = version == 3 and "Data" in entity
            self.texts[vector_of(entity["Pos"])] = sign_text(entity["Data"] if is_nested else entity)
        return numbers

    def litematic(self, tag: Tag) -> Numbers:
        """A region with a negative size reaches back from its position. Its blocks still start lowest."""
        regions = list(tag["Regions"].get_compound().values())
        if not regions:
            raise Problem("it has no regions")
        sizes = np.array([vector_of(region["Size"]) for region in regions])
        lows = np.array([vector_of(region["Position"]) for region in regions]) + np.minimum(sizes + 1, 0)
        lows, sizes = lows - lows.min(axis=0), abs(sizes)
        numbers = np.zeros(self._shape_of(*(lows + sizes).max(axis=0).tolist()), np.uint16)
        for region, (x, y, z), (nx, ny, nz) in zip(regions, lows.tolist(), sizes.tolist(), strict=True):
            table = self.states.table_of(region["BlockStatePalette"])
            part = unpack_bits(region["BlockStates"], table, (nx, nz, ny), 2)
            box = numbers[x : x + nx, z : z + nz, y : y + ny]
            # One region's air must not erase another's blocks.
            is_air = part == self.states.number_of(State("air"))
            np.copyto(box, part, where=~is_air | (box == 0))
            for entity in items_of(region, "TileEntities"):
                dx, dy, dz = vector_of(entity)
                self.texts[x + dx, y + dy, z + dz] = sign_text(entity)
        return numbers

    def structure(self, tag: Tag) -> Numbers:
        """Of several palettes, as a shipwreck has, it takes the first."""
        nx, ny, nz = vector_of(tag["size"])
        numbers = np.zeros(self._shape_of(nx, ny, nz), np.uint16)
        table = self.states.table_of(tag["palette"] if "palette" in tag else items_of(tag, "palettes")[0])
        for block in items_of(tag, "blocks"):
            (x, y, z), index = vector_of(block["pos"]), block["state"].get_int()
            if not (0 <= x < nx and 0 <= y < ny and 0 <= z < nz and 0 <= index < len(table)):
                raise Problem(f"its block at {x},{y},{z} is outside its size or its palette")
            numbers[x, z, y] = table[index]
            if "nbt" in block:
                self.texts[x, y, z] = sign_text(block["nbt"])
        return numbers

    def _shape_of(self, nx: int, ny: int, nz: int) -> Vector:
        if min(nx, ny, nz) < 1:
            raise Problem(f"it measures {nx}×{ny}×{nz}, so it has no blocks")
        if math.prod((nx, ny, nz)) > self._max_cells:
            raise Problem(f"it measures {nx:,}×{ny:,}×{nz:,}, and the limit is {self._max_cells:,} blocks")
        return nx, nz, ny
