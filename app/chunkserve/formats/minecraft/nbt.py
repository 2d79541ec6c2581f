"""Inflates and parses NBT, the format of all of Minecraft's files."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from rapidnbt import CompoundTag

from chunkserve.compiler.jit import helper, kernel
from chunkserve.errors import Problem

# One of rapidnbt's tags. It is indexed by name or by number, and has a getter for each type.
Tag = Any
Bytes = Annotated[NDArray[np.uint8], 1]

BEDROCK = "it is from Bedrock Edition: convert it to Java Edition first, such as with Chunker"
GZIP_START = b"\x1f\x8b"
# The parser takes about 100 bytes for each.
MAX_TAGS = 2**23

_MAX_DEPTH = 512
_END, _BYTES, _STRING, _LIST, _COMPOUND, _INTS, _LONGS = 0, 7, 8, 9, 10, 11, 12
# By a tag's type: the size of a number, or of an array's item.
_SIZES = np.array([0, 1, 2, 4, 8, 4, 8, 1, 1, 0, 0, 4, 8])


class TooOld(Problem):
    """A file is from before Minecraft 1.13, when blocks had numbers and no names."""


def inflate(content: bytes, max_bytes: int) -> bytes:
    """Takes gzip or zlib."""
    inflater = isal_zlib.decompressobj(31 if content.startswith(GZIP_START) else 15)
    try:
        inflated = inflater.decompress(content, max_bytes + 1)
    except (isal_zlib.error, EOFError):  # type: ignore[misc]
        raise Problem("its compressed data is damaged") from None
    if len(inflated) > max_bytes:
        raise Problem(f"it inflates to more than the limit of {max_bytes >> 20} MiB")
    if not inflater.eof:
        raise Problem("it is cut short")
    return inflated


def parse(content: bytes) -> Tag:
    """Returns the root. Keep it for as long as any tag inside it is used."""
    # The parser trusts lengths and has no limit on depth, so a damaged file could hang or crash it.
    count = _count_tags(np.frombuffer(content, np.uint8))
    if count > MAX_TAGS:
        raise Problem(f"it has more than the limit of {MAX_TAGS:,} NBT tags")
    if count < 0 or (root := CompoundTag.from_binary_nbt(content, False)) is None:
        raise Problem("its NBT is cut short or damaged")
    return root


def parse_file(content: bytes, max_bytes: int) -> Tag:
    """Parses a file that may be compressed with gzip."""
    return parse(inflate(content, max_bytes) if content.startswith(GZIP_START) else content)


@contextmanager
def expecting_tags() -> Iterator[None]:
    """Turns the errors for a missing tag, or one of the wrong type, into a `Problem`."""
    try:
        yield
    except (TypeError, ValueError, LookupError, RuntimeError, OverflowError):
        raise Problem("it lacks a tag that its format needs, or has one of the wrong type") from None


def items_of(tag: Tag, name: str) -> list[Tag]:
    """Returns the items of a list that may be missing."""
    return list(tag[name].get_list()) if name in tag else []


def longs_of(tag: Tag) -> NDArray[np.int64]:
    numbers = tag.get_long_array()
    try:
        return np.frombuffer(array("Q", numbers), np.int64)
    except OverflowError:
        return np.frombuffer(array("q", numbers), np.int64)


def vector_of(tag: Tag) -> tuple[int, int, int]:
    """Reads a position or a size, in any of the three ways in which files keep one."""
    if tag.is_object():
        x, y, z = (tag[axis].get_int() for axis in "xyz")
    elif tag.is_array():
        x, y, z = (each.get_int() for each in tag.get_list())
    else:
        x, y, z = tag.get_int_array()
    return signed(x), signed(y), signed(z)


def signed(number: int, bits: int = 32) -> int:
    """The parser gives most numbers as if they had no sign."""
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


@helper
def _number_at(content: Bytes, start: int, size: int) -> int:
    """Past the end, it is more than any length that fits."""
    if start + size > len(content):
        return 1 << 32
    number = 0
    for index in range(start, start + size):
        number = number << 8 | int(content[index])
    return number


@kernel
def _count_tags(content: Bytes) -> int:
    """Returns −1 unless the content starts with a whole compound."""
    # For each open list, its items' type and how many are left. A compound has −1 left.
    kinds, left = np.zeros(_MAX_DEPTH, np.int64), np.zeros(_MAX_DEPTH, np.int64)
    if _number_at(content, 0, 1) != _COMPOUND:
        return -1
    position, depth, count = 3 + _number_at(content, 1, 2), 0, 0
    left[0] = -1
    while depth >= 0:
        if left[depth] < 0:
            kind = _number_at(content, position, 1)
            position += 1 if kind == _END else 3 + _number_at(content, position + 1, 2)
        else:
            kind = kinds[depth] if left[depth] else _END
            left[depth] -= 1
        if kind > _LONGS or position > len(content) or depth + 1 == _MAX_DEPTH:
            return -1
        count += kind != _END
        if kind == _END:
            depth -= 1
        elif kind == _COMPOUND:
            depth += 1
            left[depth] = -1
        elif kind == _LIST:
            depth += 1
            kinds[depth], left[depth] = _number_at(content, position, 1), _number_at(content, position + 1, 4)
            position += 5
            if kinds[depth] == _END and left[depth]:
                return -1
        elif kind == _STRING:
            position += 2 + _number_at(content, position, 2)
        elif kind in (_BYTES, _INTS, _LONGS):
            position += 4 + _SIZES[kind] * _number_at(content, position, 4)
        else:
            position += _SIZES[kind]
    return count
