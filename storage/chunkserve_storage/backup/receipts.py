"""Receipts in a backup, so that a request which is sent again after a restore is still applied only once.

A pack is one LZ4 frame of a JSON list of [name, content in Base64, expiry]. A later one takes a name's place.
"""

import base64
import json
import time
from collections.abc import Iterator

import lz4.frame

from chunkserve_storage.store import Receipt, Store

# Far more than can be committed in one second.
RECEIPTS_PER_PACK = 65_536


class ReceiptCopy:
    """Packs a store's receipts for a backup, a part at a time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._copied_expiry = int(time.time())

    def new_packs(self) -> Iterator[bytes]:
        """Receipts expire in the order of commits. A pack's last second is read again, as it may grow."""
        while receipts := self._store.receipts(self._copied_expiry, limit=RECEIPTS_PER_PACK):
            rows = [(name, base64.b64encode(content).decode(), expiry) for name, content, expiry in receipts]
            yield lz4.frame.compress(json.dumps(rows).encode())
            self._copied_expiry = receipts[-1].expiry
            if len(receipts) < RECEIPTS_PER_PACK:
                return


def receipts_in(pack: bytes) -> Iterator[Receipt]:
    for name, content, expiry in json.loads(lz4.frame.decompress(pack)):
        yield Receipt(name, base64.b64decode(content), expiry)
