"""Encoders for two bitstreams of glTF's `EXT_meshopt_compression`: attributes and triangles."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from chunkserve.compiler.bits import at, word
from chunkserve.compiler.jit import helper, kernel

Bytes = Annotated[NDArray[np.uint8], 1]
# A row for each vertex, of at most 64 words.
Elements = Annotated[NDArray[np.uint32], 2]

_ATTRIBUTES_HEADER = 0xA0
_MAX_BLOCK_BYTES, _MAX_BLOCK_ELEMENTS = 8192, 256
_GROUP = 16
_MIN_TAIL_BYTES = 32
# How a group's deltas are stored. 0 says that all are 0.
_TWO_BITS, _FOUR_BITS, _WHOLE_BYTES = 1, 2, 3

_TRIANGLES_HEADER = b"\xe1"
# Three new vertices, by entry 0 of the table; then the newest edge with one new vertex.
_TRIANGLE, _RECTANGLE = b"\xf0", b"\xf0\x00"
_CODE_TABLE = bytes(16)


def encode_triangles(rectangles: int, triangles: int) -> bytes:
    """Encodes the indices of faces that share no vertex.

    Each rectangle has 0, 1, 2, 0, 2, 3, and the triangles follow.
    """
    return _TRIANGLES_HEADER + _RECTANGLE * rectangles + _TRIANGLE * triangles + _CODE_TABLE


@helper
def _write_packed(deltas: Bytes, first: int, stride: int, bits: int, out: Bytes, cursor: int) -> int:
    """Packs a group's deltas.

    One that does not fit is written as all ones, and follows the group as a whole byte.
    """
    sentinel, per_byte = (1 << bits) - 1, 8 // bits
    end = cursor + _GROUP // per_byte
    for byte in range(_GROUP // per_byte):
        packed = 0
        for member in range(per_byte):
            delta = word(deltas[at(first + (byte * per_byte + member) * stride)])
            packed = packed << bits | min(delta, sentinel)
            out[at(end)] = delta
            end += delta >= sentinel
        out[at(cursor + byte)] = packed
    return end


@helper
def _write_group(deltas: Bytes, first: int, stride: int, out: Bytes, cursor: int) -> tuple[int, int]:
    """Writes a group in the shortest way, and returns that way and where the group ends."""
    two_bit_bytes, four_bit_bytes = _GROUP // 4, _GROUP // 2
    for member in range(_GROUP):
        delta = deltas[at(first + member * stride)]
        two_bit_bytes += delta >= 3
        four_bit_bytes += delta >= 15
    if two_bit_bytes <= min(four_bit_bytes, _GROUP):
        return _TWO_BITS, _write_packed(deltas, first, stride, 2, out, cursor)
    if four_bit_bytes <= _GROUP:
        return _FOUR_BITS, _write_packed(deltas, first, stride, 4, out, cursor)
    for member in range(_GROUP):
        out[at(cursor + member)] = deltas[at(first + member * stride)]
    return _WHOLE_BYTES, cursor + _GROUP


@kernel
def encode_attributes(elements: Elements) -> Bytes:
    """Encodes the elements of a vertex buffer. There must be at least one."""
    count, words = elements.shape
    stride = 4 * words
    flat = elements.reshape(count * words).view(np.uint8)
    block_elements = min(_MAX_BLOCK_BYTES // stride & -_GROUP, _MAX_BLOCK_ELEMENTS)
    tail_bytes = max(stride, _MIN_TAIL_BYTES)
    # A group takes at most its 16 bytes and a byte of header.
    out = np.empty(1 + (count // _GROUP + 1) * (_GROUP + 1) * stride + tail_bytes, np.uint8)
    deltas = np.empty(block_elements * stride, np.uint8)
    delta_words = deltas.view(np.uint32)
    changed = np.empty(block_elements // _GROUP, np.int64)
    out[0] = _ATTRIBUTES_HEADER
    cursor = 1
    for first in range(0, count, block_elements):
        size = min(block_elements, count - first)
        groups = (size + _GROUP - 1) // _GROUP
        deltas[:] = 0
        # The first element is the baseline, so its deltas are 0.
        for byte in range(0 if first else stride, size * stride):
            source = first * stride + byte
            delta = np.int8(flat[at(source)] - flat[at(source - stride)])
            deltas[at(byte)] = delta << 1 ^ delta >> 7
        for column in range(words):
            # Most bytes stay the same through a group, which this finds for four at a time.
            for group in range(groups):
                any_bits = 0
                for element in range(_GROUP):
                    any_bits |= delta_words[at((group * _GROUP + element) * words + column)]
                changed[group] = any_bits
            for byte in range(4):
                header = cursor
                for _ in range((groups + 3) // 4):
                    out[cursor] = 0
                    cursor += 1
                for group in range(groups):
                    if changed[group] >> 8 * byte & 255:
                        way, cursor = _write_group(
                            deltas, group * _GROUP * stride + 4 * column + byte, stride, out, cursor
                        )
                        out[header + group // 4] |= way << 2 * (group % 4)
    for byte in range(-tail_bytes, 0):
        out[cursor + tail_bytes + byte] = flat[stride + byte] if byte >= -stride else 0
    return out[: cursor + tail_bytes]
