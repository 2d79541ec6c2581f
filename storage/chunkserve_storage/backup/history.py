"""History in a backup: packs of segments. A later segment takes the place of those within its ids.

A pack is a run of records: the fields of `_HEAD`, then the label's materials and bloom, then the content.
"""

import struct
from collections.abc import Iterator

from chunkserve_storage.history import HistoryLog, Label, Segment, Series

_PACK_BYTES = 1 << 24
# The numbers of a label, and the lengths of its materials and its bloom.
_HEAD = struct.Struct("<6q2I")


class HistoryCopy:
    """Packs a store's history for a backup, a part at a time."""

    def __init__(self, log: HistoryLog) -> None:
        self._log = log
        self._copied_ids = dict.fromkeys(Series, 0)

    def new_packs(self) -> Iterator[bytes]:
        """All that was committed before the call and is in no earlier pack."""
        pack, newest_id = bytearray(), self._log.newest_id()
        for series in Series:
            for listed in self._log.all_labels(series, self._copied_ids[series]):
                if listed.first_id > newest_id:
                    break
                if listed.last_id > self._copied_ids[series]:
                    label, content = self._log.whole(listed)
                    self._copied_ids[series] = label.last_id
                    pack += _HEAD.pack(*label[:6], len(label.materials), len(label.bloom))
                    pack += label.materials + label.bloom + content
                if len(pack) >= _PACK_BYTES:
                    yield bytes(pack)
                    pack.clear()
        if pack:
            yield bytes(pack)


def segments_in(pack: bytes) -> Iterator[Segment]:
    end = 0
    while end < len(pack):
        *numbers, materials_bytes, bloom_bytes = _HEAD.unpack_from(pack, end)
        end += _HEAD.size
        lengths = materials_bytes, bloom_bytes, numbers[-1]
        materials, bloom, content = [pack[end : (end := end + length)] for length in lengths]
        yield Segment(Label._make([*numbers, materials, bloom]), content)
