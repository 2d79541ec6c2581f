"""History in a backup: packs of segments. A later segment takes the place of those within its ids.

A pack is a run of records: the fields of `_HEAD`, then the label's materials and bloom, then the content.
"""

import struct
from collections.abc import Iterable, Iterator

from chunkserve_storage.history import Label, Segment

# The numbers of a label, and the lengths of its materials and its bloom.
_HEAD = struct.Struct("<6q2I")


def pack_segments(segments: Iterable[Segment]) -> bytes:
    return b"".join(
        _HEAD.pack(*label[:6], len(label.materials), len(label.bloom))
        + label.materials
        + label.bloom
        + content
        for label, content in segments
    )


def segments_in(pack: bytes) -> Iterator[Segment]:
    end = 0
    while end < len(pack):
        *numbers, materials_bytes, bloom_bytes = _HEAD.unpack_from(pack, end)
        end += _HEAD.size
        lengths = materials_bytes, bloom_bytes, numbers[-1]
        materials, bloom, content = [pack[end : (end := end + length)] for length in lengths]
        yield Segment(Label._make([*numbers, materials, bloom]), content)
