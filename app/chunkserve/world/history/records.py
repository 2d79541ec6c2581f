"""What a segment holds: tables of entries and of their cells.

    u32     bytes of the head
    head    an LZ4 frame: three u32 counts, that many ENTRY, CELL and BLOCK records, any sections,
            and the authors' names
    blocks  a zstd frame each: a bit for each of a chunk's cells, then the marked cells before and after

An entry has a CELL for each cell of a chunk in which it changed few, and a BLOCK for each other chunk.

A section is a u8 tag, a u32 count of bytes, and those bytes. An empty one is left out, and segments of
formats 1 and 2 have none. No tag is the separator with which the names begin. A merge joins them end to end.

    tag 1   a CAUSE record for each entry that has a cause
"""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import lz4.frame
import numpy as np
from numpy.typing import NDArray

from chunkserve.formats.compression import zstd
from chunkserve.world.edits.changes import ChangedCells
from chunkserve.world.edits.chunk_changes import Block, ChunkChange
from chunkserve_storage.store import StoreError

ENTRY = np.dtype(
    [
        ("id", "<i8"),
        ("revision", "<i8"),
        ("time_ms", "<i8"),
        ("author", "<u4"),
        ("changed", "<u4"),
        ("box", "<i4", (2, 3)),
    ]
)
CELL = np.dtype([("id", "<i8"), ("chunk", "<i2", 3), ("index", "<u2"), ("before", "<u4"), ("after", "<u4")])
BLOCK = np.dtype([("id", "<i8"), ("chunk", "<i2", 3), ("changed", "<u2"), ("bytes", "<u4")])
CAUSE = np.dtype([("id", "<i8"), ("cause", "<i8")])

# No UTF-8 has this byte.
_SEPARATOR = b"\xff"
_HEAD_BYTES = struct.Struct("<I")
_COUNTS = struct.Struct("<3I")
_SECTION = struct.Struct("<BI")
_CAUSES_TAG = 1

Decoded = TypeVar("Decoded")
Table = NDArray[Any]
# Gives that many bytes of a segment's content from an offset.
ReadContent = Callable[[int, int], bytes]


class DamagedHistory(StoreError):
    """A segment fails its checksum."""


class NewEntry(NamedTuple):
    """An entry of history that is about to be committed."""

    id: int
    author: str
    cells: ChangedCells
    # The id of the entry that set it off, or 0.
    cause: int = 0


class Records(NamedTuple):
    """The tables of a segment, each in the order of ids."""

    entries: Table
    cells: Table
    blocks: Table
    # In UTF-8, with a separator before and after each. A search for one author need not decode them.
    names: bytes
    # By their tags.
    sections: Mapping[int, bytes] = {}

    @property
    def causes(self) -> Table:
        return np.frombuffer(self.sections.get(_CAUSES_TAG, b""), CAUSE)

    def authors(self) -> list[str]:
        return [name.decode() for name in self.names.split(_SEPARATOR)[1:-1]]

    def number_of(self, author: str) -> int:
        """-1 if they have no entry here."""
        place = self.names.find(joined_names([author]))
        return -1 if place < 0 else self.names.count(_SEPARATOR, 0, place)

    @property
    def record_count(self) -> int:
        return len(self.cells) + len(self.blocks)


def joined_names(authors: Iterable[str]) -> bytes:
    return _SEPARATOR.join([b"", *map(str.encode, authors), b""])


def new_records(new_entries: Sequence[NewEntry], revision: int, time_ms: int) -> tuple[Records, list[bytes]]:
    """The records, and the frame of each block."""
    authors: dict[str, int] = {}
    entries, blocks, frames = [], [], []
    cells: list[tuple[Any, ...]] = []
    for entry_id, author, changed, _ in new_entries:
        author_number = authors.setdefault(author, len(authors))
        entries.append((entry_id, revision, time_ms, author_number, len(changed), changed.box()))
        for part in changed.parts:
            if isinstance(part, Block):
                frames.append(part.frame)
                blocks.append((entry_id, part.chunk, part.cell_count, len(part.frame)))
            else:
                columns = part.indices.tolist(), part.before.tolist(), part.after.tolist()
                cells += ((entry_id, part.chunk, *cell) for cell in zip(*columns, strict=True))
    causes = [(entry.id, entry.cause) for entry in new_entries if entry.cause]
    sections = {_CAUSES_TAG: np.array(causes, CAUSE).tobytes()}
    tables = np.array(entries, ENTRY), np.array(cells, CELL), np.array(blocks, BLOCK)
    return Records(*tables, joined_names(authors), sections), frames


def joined_records(parts: Sequence[Records]) -> Records:
    authors: dict[str, int] = {}
    author_numbers = []
    for part in parts:
        numbers = [authors.setdefault(author, len(authors)) for author in part.authors()]
        author_numbers.append(np.take(numbers, part.entries["author"]))
    # As bytes, since NumPy compares the fields of every pair of tables that it joins.
    entries, cells, blocks = (
        np.frombuffer(bytearray().join(part[number].tobytes() for part in parts), kind)  # type: ignore[union-attr]
        for number, kind in enumerate((ENTRY, CELL, BLOCK))
    )
    entries["author"] = np.concatenate(author_numbers)
    tags = sorted({tag for part in parts for tag in part.sections})
    sections = {tag: b"".join(part.sections.get(tag, b"") for part in parts) for tag in tags}
    return Records(entries, cells, blocks, joined_names(authors), sections)


def encode_head(records: Records) -> bytes:
    tables = records.entries, records.cells, records.blocks
    parts = [_COUNTS.pack(*map(len, tables)), *(table.tobytes() for table in tables)]
    parts += (_SECTION.pack(tag, len(part)) + part for tag, part in records.sections.items() if part)
    head: bytes = lz4.frame.compress(b"".join([*parts, records.names]), content_checksum=True)
    return _HEAD_BYTES.pack(len(head)) + head


def decode_head(read: ReadContent) -> tuple[Records, int]:
    """The records, and the offset of the first block."""
    head_bytes = int.from_bytes(read(0, _HEAD_BYTES.size), "little")
    frame = read(_HEAD_BYTES.size, head_bytes)
    head: bytes = _unless_damaged(lambda: lz4.frame.decompress(frame))
    tables, offset = [], _COUNTS.size
    for kind, count in zip((ENTRY, CELL, BLOCK), _COUNTS.unpack_from(head), strict=True):
        tables.append(np.frombuffer(head, kind, count, offset))
        offset += kind.itemsize * count
    entries, cells, blocks = tables
    sections = {}
    while not head.startswith(_SEPARATOR, offset):
        tag, length = _SECTION.unpack_from(head, offset)
        offset += _SECTION.size + length
        sections[tag] = head[offset - length : offset]
    return Records(entries, cells, blocks, head[offset:], sections), _HEAD_BYTES.size + head_bytes


def split_content(content: bytes) -> tuple[Records, bytes]:
    """The records of a whole segment, and its blocks."""
    records, blocks_offset = decode_head(lambda offset, length: content[offset : offset + length])
    return records, content[blocks_offset:]


def decode_block(block: Block) -> ChunkChange:
    return _unless_damaged(block.unpacked)


def _unless_damaged(decompress: Callable[[], Decoded]) -> Decoded:
    try:
        return decompress()
    except (zstd.ZstdError, RuntimeError) as error:
        raise DamagedHistory(f"the world's history is damaged ({error}); run `chunkserve verify`") from None
