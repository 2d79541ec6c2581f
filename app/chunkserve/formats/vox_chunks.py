"""The container of a MagicaVoxel file: tagged chunks of integers, strings and dictionaries.

Described in ephtracy/voxel-model, MagicaVoxel-file-format-vox.txt and its extension.
A "chunk" here is a record of the file, and has nothing to do with the world's chunks.
"""

import struct
from collections.abc import Iterator, Mapping

from chunkserve.errors import Problem

# The colours of a file's palette. Index 0 is an empty voxel.
COLOR_COUNT = 256
MAGIC = b"VOX "
VERSIONS = (150, 200)
# Reading a field takes about a microsecond, so this bounds the time that a file can cost.
MAX_FIELDS = 2_000_000

Attributes = dict[bytes, bytes]


class _Budget:
    def __init__(self) -> None:
        self.fields = MAX_FIELDS


class VoxChunk:
    """One chunk of the file. It reads its fields in order, and never past its end."""

    def __init__(self, tag: bytes, content: memoryview, budget: _Budget) -> None:
        self.tag = tag
        self._content = content
        self._offset = 0
        self._budget = budget

    def take(self, count: int) -> memoryview:
        self._budget.fields -= 1
        if self._budget.fields < 0:
            raise Problem(f"the file has more than the limit of {MAX_FIELDS:,} fields")
        left = len(self._content) - self._offset
        if not 0 <= count <= left:
            raise Problem(f"the {self.name} is cut short: it needs {count:,} more bytes and has {left:,}")
        self._offset += count
        return self._content[self._offset - count : self._offset]

    def integer(self) -> int:
        return int.from_bytes(self.take(4), "little", signed=True)

    def count(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def string(self) -> bytes:
        return bytes(self.take(self.count()))

    def attributes(self) -> Attributes:
        return {self.string(): self.string() for _ in range(self.count())}

    def children(self) -> Iterator["VoxChunk"]:
        """The rest of the content, read as chunks. Their own children are skipped."""
        while self._offset < len(self._content):
            tag, content_bytes, child_bytes = struct.unpack("<4sII", self.take(12))
            yield VoxChunk(tag, self.take(content_bytes + child_bytes)[:content_bytes], self._budget)

    @property
    def name(self) -> str:
        return "file" if self.tag == MAGIC else f"{self.tag.decode('ascii')} chunk"


def read_chunks(data: bytes) -> Iterator[VoxChunk]:
    """The children of the MAIN chunk."""
    if data[:4] != MAGIC:
        raise Problem("this is no MagicaVoxel file: it does not start with 'VOX '")
    budget = _Budget()
    file = VoxChunk(MAGIC, memoryview(data)[4:], budget)
    version = file.integer()
    if version not in VERSIONS:
        raise Problem(f"the file has version {version}; versions 150 and 200 can be read")
    if bytes(file.take(4)) != b"MAIN":
        raise Problem("the file does not begin with a MAIN chunk")
    content_bytes, child_bytes = file.count(), file.count()
    file.take(content_bytes)
    return VoxChunk(b"MAIN", file.take(child_bytes), budget).children()


def pack_file(chunks: list[bytes]) -> bytes:
    sizes = struct.pack("<II", 0, sum(map(len, chunks)))
    return b"".join([MAGIC, _pack_field(VERSIONS[0]), b"MAIN", sizes, *chunks])


def pack_chunk(tag: bytes, *fields: int | bytes | Mapping[bytes, bytes]) -> bytes:
    content = b"".join(map(_pack_field, fields))
    return struct.pack("<4sII", tag, len(content), 0) + content


def _pack_field(field: int | bytes | Mapping[bytes, bytes]) -> bytes:
    if isinstance(field, int):
        return field.to_bytes(4, "little", signed=True)
    if isinstance(field, bytes):
        return field
    strings = (_pack_field(len(string)) + string for pair in field.items() for string in pair)
    return _pack_field(len(field)) + b"".join(strings)
